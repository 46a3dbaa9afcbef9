# Between stages: one image, scaled down to what its reader needs.
CameraView view
sensor_msgs/Image pixels  # bgr8, or mono8 for thermal
string aligned_with       # for thermal: the visible camera that shows the same view, or empty
DetailBand[] bands        # one round the horizon if the image was scaled down, or none
