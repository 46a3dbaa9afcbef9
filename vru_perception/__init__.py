"""Pedestrian and cyclist perception from cameras, thermal and LiDAR."""
