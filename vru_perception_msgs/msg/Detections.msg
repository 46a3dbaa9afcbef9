# From detection to fusion.
SetContext context
CameraBoxes[] cameras
LidarClusters[] lidars  # one or none
ClusterShapes[] shapes  # for each of lidars
