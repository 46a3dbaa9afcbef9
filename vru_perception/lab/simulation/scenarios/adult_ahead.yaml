# An adult walks in the lane, away from the car.
person: adult
moves: ahead
speed_kmh: 5
impact: 0.25
