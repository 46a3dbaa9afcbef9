"""Video files, whose camera has no calibration."""
