# Between stages: rows of a large image, across its width, in which distant people stand.
int32 top_px  # in the source image
sensor_msgs/Image pixels
