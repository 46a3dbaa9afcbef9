# Between stages: people in one image, a row each.
CameraView view
float32[] xyxy_px  # left, top, right, bottom in the source image
float32[] scores   # 0..1
uint8[] classes    # RoadUser.CLASS_*
