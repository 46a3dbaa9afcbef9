# Between stages: one sweep, corrected for the car's motion.
string name
int64 stamp_ns
float32[] points_m  # x, y, z triples in the base frame at the stamp of the set
float64[3] origin_m # the sensor in the same frame
float64 range_m     # returns that were farther from the base frame have been left out
bool is_tilted      # mounted far from upright, as to watch the ground beside the car
