# Between stages: the projection of a camera's source image.
uint32 width_px
uint32 height_px
float64[9] matrix     # row-major intrinsics, px
float64[] distortion  # OpenCV's order; empty for a rectified image
bool fisheye          # the equidistant model
