# A child steps out from behind two parked cars.
person: child
moves: from_right
speed_kmh: 5
waits_at_m: 4
hidden_by: cars
