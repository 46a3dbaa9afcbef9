# Between stages: the people in one image, a row each.
float32[] xyxy_px  # left, top, right, bottom in the source image
float32[] scores   # 0..1
uint8[] classes    # RoadUser.CLASS_*
