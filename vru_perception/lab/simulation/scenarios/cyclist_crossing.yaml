# A cyclist comes out of a side street.
person: cyclist
moves: from_right
speed_kmh: 15
