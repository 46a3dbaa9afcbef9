# Between stages: a row for each thing of a body's size in one radar's scan, in the base frame.
string name
int64 stamp_ns
float64[3] origin_m       # the sensor
float64[] centres_m       # x, y
float64[] covariances_m2  # xx, xy, yx, yy
float64[] radial_mps      # over the ground, positive away from the sensor
float64[] across_mps      # to the sensor's left, from the target's trail; 0 if it has none
uint8[] are_moving        # 1 if its radial speed or its trail shows that it moves
float64[] likeness        # 0..1, that it is a person
