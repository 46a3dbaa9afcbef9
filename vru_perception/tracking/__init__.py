"""The tracking stage: observations become tracks in the odometry frame."""
