# From sync to detection, and in a smaller copy from detection to viz.
SetContext context
CameraFrame[] frames
LidarScan[] scans  # one or none
