# Between stages: the car at the stamp of a set.
bool known
string detail           # why not
float64[16] pose        # of the base frame
float64 speed_mps       # negative in reverse; NaN when not known
float64 yaw_rate_radps  # positive to the left; NaN when not known
float64[] plan_m        # x, y in the base frame, from beside the car on; empty without a plan
float64[16] map_pose    # of the map's frame; NaN when not known
