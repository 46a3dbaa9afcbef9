# An adult crosses after the LiDAR has been blocked ahead.
person: adult
moves: from_left
speed_kmh: 5
faults: blocked_lidar
car_speeds_kmh: [20, 30, 40]
