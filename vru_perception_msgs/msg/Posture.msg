# Between stages: how one person stood in one image. Angles are yaws in context.frame_id.
int32 observation_row       # in this set's Observations
string camera
float64[] facing_harmonics  # the log-likelihood of a yaw: weights of its cos, sin, cos 2x, sin 2x
float64 head_yaw_rad        # NaN if the face is too small or unclear
float32[] keypoints         # x, y in the camera's source pixels, confidence; 17 in COCO order
