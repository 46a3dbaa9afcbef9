# The car backs towards a small child, whom only the LiDAR can see.
person: child
height_m: 1.0
moves: ahead
speed_kmh: 0
reverses: true
car_speeds_kmh: [5, 10, 15]
