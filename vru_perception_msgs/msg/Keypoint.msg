# A body joint in pixels of the camera's source image: x right, y down.
float32 x_px
float32 y_px
float32 confidence  # 0..1
