# Between stages: where a camera was when it took a frame. The model and the pose are those of the
# upright picture, which is the source's own unless the camera is rolled.
string name
string frame_id            # of the source image
int64 stamp_ns             # the frame's own
CameraModel model
float64[16] pose           # of the optical frame: z forward, x right
float64[9] source_from_px  # from the upright picture's pixels to the source's
