# Between stages: the car at the stamp of a set.
bool known
string detail           # why not
float64[16] pose        # of the base frame
float64 speed_mps       # negative in reverse; NaN when not known
float64 yaw_rate_radps  # positive to the left; NaN when not known
