# The car turns left into a side street that an adult is crossing.
person: adult
moves: from_right
speed_kmh: 5
turn: left
