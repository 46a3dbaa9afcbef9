# An adult hurries across from the far pavement.
person: adult
moves: from_left
speed_kmh: 8
