# One possible future of the body centre, in the frame of the enclosing RoadUserArray.
# Element i of each array holds at the array's stamp plus (i + 1) * step_s.

float32 weight  # 0..1
float32 step_s
float64[] x_m
float64[] y_m
float32[] var_x_m2
float32[] cov_xy_m2
float32[] var_y_m2
