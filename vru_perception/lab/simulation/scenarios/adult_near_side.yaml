# An adult walks across from the near pavement.
person: adult
moves: from_right
speed_kmh: 5
impact: 0.25
