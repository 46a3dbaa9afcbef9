# Between stages: one image, scaled down to what its reader needs.
CameraView view
sensor_msgs/Image pixels  # bgr8, or mono8 for thermal
