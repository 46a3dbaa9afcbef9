# From fusion to tracking: a row for each person seen, in context.frame_id.
SetContext context
int64[] stamps_ns
float64[] positions_m     # body centre: x, y, z
float64[] covariances_m2  # xx, xy, yx, yy
float64[] sizes_m         # length, width, height
float64[] headings_rad    # of its length; NaN unless that and its width were measured
float64[] scores          # 0..1
uint8[] classes           # RoadUser.CLASS_*
uint8[] are_obstacles     # 1 if it is reported only because it is in the car's way
uint64[] sensor_masks     # bit i: context.sensors[i] saw it
float64[] outlines        # its box as tangents from straight ahead; NaN if none or far to the side
float64[] stretches       # x, y, z moved per metre of body height; zero if the range is measured
float32[] boxes_px        # left, top, right, bottom in the first camera that saw it; else NaN
float32[] appearances     # a row of colour histograms each; zeros if unknown
uint8[] are_shapeless     # 1 if only radars saw it, which tell neither its height nor what it is
float64[] radial_mps      # a radar's measure of its speed along radial_axes; NaN if none
float64[] radial_axes     # x, y of a unit vector, along its sight or a trail; zeros if none
Posture[] postures        # of those who were posed
