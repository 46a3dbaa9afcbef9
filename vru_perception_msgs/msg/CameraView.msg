# Between stages: where a camera was when it took a frame.
string name
string frame_id   # of the source image
int64 stamp_ns    # the frame's own
CameraModel model
float64[16] pose  # of the optical frame: z forward, x right
