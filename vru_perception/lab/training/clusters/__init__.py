"""Training of the classifier of the LiDAR's shapes."""
