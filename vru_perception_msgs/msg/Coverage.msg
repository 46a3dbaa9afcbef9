# Between stages: the chance that a frame would have shown someone at each place round the car.
# A table has two bodies (child, adult), by 180 bearings from ahead, by 32 rings from 1 to 128 m.
string name           # the sensor's, or empty for all together
float64[3] origin_m   # the sensor in the base frame
uint8[] able_percent  # if nothing in the street were in the way
uint8[] seen_percent  # as things stand
float64 usable_share  # of its own field of view
bool needs_motion     # the tables hold only for someone who moves, as a radar's do
uint8[] ranged_percent  # as able_percent, of the sensors that can tell what is hidden
