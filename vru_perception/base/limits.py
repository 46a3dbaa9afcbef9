"""Sizes past which input is refused or cut. All lie well above real rigs."""

MAX_IMAGE_PIXELS = 8192 * 4320
MAX_CLOUD_POINTS = 2_000_000
MAX_RADAR_RETURNS = 50_000
MAX_BOXES_3D = 10_000
MAX_OBJECTS = 500
MAX_PLAN_POSES = 20_000
# One bit each in a 64-bit mask.
MAX_SENSORS = 64
