# A cyclist comes out of a side street that a site's wall hides.
person: cyclist
moves: from_right
speed_kmh: 10
hidden_by: wall
