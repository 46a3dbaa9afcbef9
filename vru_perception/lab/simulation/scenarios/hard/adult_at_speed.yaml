# An adult crosses a fast road.
person: adult
moves: from_right
speed_kmh: 5
car_speeds_kmh: [80, 100, 120]
