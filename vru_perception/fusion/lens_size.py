"""Tells a calibration that was made at another size of picture, by where its axis lies."""

from dataclasses import replace

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.sensors.camera_model import CameraModel

# A lens's axis meets its sensor within this factor of the middle, and one mode of a camera
# differs from the next by more.
MAX_OFF_CENTRE = 1.18
_RATIOS = np.array([5 / 4, 4 / 3, 3 / 2, 8 / 5, 2, 5 / 2, 8 / 3, 3, 4])
USUAL_SCALES = np.concatenate([_RATIOS, 1 / _RATIOS])


def centring_scales(model: CameraModel) -> Array:
    """In x and y: by how much K must be scaled for its axis to meet the middle of the picture."""
    return np.array([model.width_px, model.height_px]) / (2 * model.matrix[:2, 2].clip(min=1))


def usual_scale(scale: float) -> float:
    """The ratio of two common sizes, if one is within the play of a lens on its sensor."""
    nearest = USUAL_SCALES[np.abs(np.log(USUAL_SCALES / scale)).argmin()]
    return float(nearest if abs(np.log(nearest / scale)) < 0.03 else scale)


def resized(model: CameraModel, scale_x: float, scale_y: float) -> CameraModel:
    return replace(model, matrix=np.diag([scale_x, scale_y, 1]) @ model.matrix)


def missing_scale(model: CameraModel) -> float | None:
    """None unless the axis is off in x and y alike. A picture that was cropped is seldom so."""
    logs = np.log(centring_scales(model))
    is_off = np.abs(logs).min() > np.log(MAX_OFF_CENTRE) and logs[0] * logs[1] > 0
    # Modes of 4:3 and 16:9 differ by a third.
    return usual_scale(np.exp(logs[0])) if is_off and np.ptp(logs) < np.log(1.4) else None


def size_remark(model: CameraModel, scale: float) -> str:
    fx_px, fy_px, cx_px, cy_px = scale * model.matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
    return (
        f"Its K is for a picture about {model.width_px / scale:.0f} px wide, not {model.width_px}; "
        f"at this size fx is {fx_px:.1f}, fy {fy_px:.1f}, cx {cx_px:.1f} and cy {cy_px:.1f}."
    )
