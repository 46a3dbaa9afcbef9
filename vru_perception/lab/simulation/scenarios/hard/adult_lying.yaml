# An adult lies across the lane.
person: adult
moves: ahead
speed_kmh: 0
posture: lying
car_speeds_kmh: [20, 30, 40]
