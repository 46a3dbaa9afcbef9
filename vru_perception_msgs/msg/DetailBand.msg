# Between stages: rows of a large image, across its width, for a second look at distant people.
int32 top_px  # in the source image
sensor_msgs/Image pixels
