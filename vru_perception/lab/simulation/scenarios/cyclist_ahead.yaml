# A cyclist rides in the middle of the lane.
person: cyclist
moves: ahead
speed_kmh: 15
