# Between stages: how the person in one box stands. An angle of 0 faces the camera; pi/2, image right.
int32 box_row
float64[] facing_harmonics  # the log-likelihood of an angle: weights of its cos, sin, cos 2x, sin 2x
float64 head_rad            # NaN if the face is too small or unclear
float32[] keypoints         # x, y in the camera's source pixels, confidence; 17 in COCO order
