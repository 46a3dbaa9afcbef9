# From sync to detection, and in a smaller copy from detection to viz.
SetContext context
CameraFrame[] frames
LidarScan[] scans
RadarReturns[] radars
Boxes3d[] boxes_3d
bool is_behind  # detection should spend as little time on this set as it can
