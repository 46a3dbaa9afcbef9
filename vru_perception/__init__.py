"""Pedestrian and cyclist perception from cameras, thermal and LiDAR."""

import os

# ONNX Runtime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
