# An adult who stands in the lane falls as the car comes.
person: adult
moves: ahead
speed_kmh: 0
posture: falls
car_speeds_kmh: [20, 30, 40]
