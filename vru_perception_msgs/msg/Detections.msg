# From detection to fusion.
SetContext context
CameraBoxes[] cameras
LidarClusters[] lidars  # all the LiDARs' returns as one, or none
ClusterShapes[] shapes  # for each of lidars
Coverage[] coverages    # for each sensor that gave a frame
RadarTargets[] radars
Boxes3d[] boxes_3d
