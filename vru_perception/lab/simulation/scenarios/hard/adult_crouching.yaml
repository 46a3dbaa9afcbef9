# An adult crouches in the lane.
person: adult
moves: ahead
speed_kmh: 0
posture: crouching
car_speeds_kmh: [20, 30, 40]
