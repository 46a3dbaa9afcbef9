# Between stages: what one frame says of the ground, in the base frame at the stamp of the set.
# The grid has 128 rows along y by 256 columns along x, in cells of 0.25 m from (-16, -16).
string name      # the sensor's
int8[] log_odds  # in tenths, for road and against pavement; 0 says nothing
