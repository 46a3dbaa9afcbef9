"""Tells the detector where a camera's far people stand, from its calibration and the ground."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.far_rows import far_rows
from vru_perception.base.geometry import invert
from vru_perception.detection.camera.canvas import Band
from vru_perception.detection.camera.finder import ScaledImage
from vru_perception.sensors.sets import CameraFrame

# The ground changes slowly, so this many places tell it as well as all of them.
GROUND_SAMPLES = 400


def scaled_image(
    frame: CameraFrame, car_pose: Array, base_height_m: float, ground_m: Array
) -> ScaledImage:
    """`ground_m` is in the base frame, which lies `base_height_m` above the road."""
    model, lift_m = frame.view.model, np.array([0, 0, base_height_m])
    mounting = invert(car_pose) @ frame.view.pose
    mounting[:3, 3] += lift_m
    ground_m = ground_m[:: 1 + len(ground_m) // GROUND_SAMPLES] + lift_m
    sharp = frame.bands[0] if frame.bands else None
    rows = far_rows(model, mounting, frame.sharpest_px, ground_m)
    band = Band(rows, sharp.pixels, sharp.top_px / model.height_px) if sharp else Band(rows)
    return ScaledImage(frame.pixels, model.width_px, model.height_px, band)
