"""The lenses that a camera may have instead of the one that it states."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import CalibrationError
from vru_perception.fusion.lens_size import (
    MAX_OFF_CENTRE,
    centring_scales,
    resized,
    size_remark,
    usual_scale,
)
from vru_perception.messages.camera_info import read_camera_info
from vru_perception.sensors.camera_model import CameraModel


@dataclass(frozen=True)
class Lens:
    """For the picture as the camera sends it. `fixes` are by the sensor's own settings."""

    model: CameraModel
    frame_from_optical: Array
    fault: str = ""
    fixes: dict[str, Any] = field(default_factory=dict)


def given_lens(model: CameraModel, fault: str) -> Lens:
    """One that the config file has to spell out."""
    name = "rational_polynomial" if len(model.distortion) > 5 else "plumb_bob"
    focals_and_centre_px = model.matrix[[0, 1, 0, 1], [0, 1, 2, 2]].round(2).tolist()
    intrinsics = {
        "width_px": model.width_px,
        "height_px": model.height_px,
        **dict(zip(("fx_px", "fy_px", "cx_px", "cy_px"), focals_and_centre_px, strict=True)),
        "distortion_model": "equidistant" if model.fisheye else name,
        "distortion": np.round(model.distortion, 6).tolist() or [0.0] * 4,
    }
    return Lens(model, np.eye(4), fault, {"intrinsics": intrinsics})


def other_lenses(stated: CameraModel, info: Any, is_rectified: bool) -> list[Lens]:
    """`info` is the camera's CameraInfo, or None if its lens comes from the settings."""
    return _other_reading(stated, info, is_rectified) + _other_sizes(stated)


def _other_reading(stated: CameraModel, info: Any, is_rectified: bool) -> list[Lens]:
    if info is None:
        return []
    try:
        model, pose = read_camera_info(info, stated.width_px, stated.height_px, not is_rectified)
    except CalibrationError:
        return []
    corners_px = np.array([(u, v) for u in (0.1, 0.9) for v in (0.1, 0.9)])
    corners_px *= [stated.width_px, stated.height_px]
    if np.abs(model.rays(corners_px) - stated.rays(corners_px)).max() < np.radians(0.3):
        return []
    fault = (
        "Its pictures are not rectified: they fit K and D, and not P."
        if is_rectified
        else "Its pictures are already rectified: they fit P, and not K and D."
    )
    return [Lens(model, pose, fault, {"rectified": not is_rectified})]


def _other_sizes(stated: CameraModel) -> list[Lens]:
    scales = centring_scales(stated)
    if abs(np.log(scales[0])) < np.log(MAX_OFF_CENTRE) / 2:
        return []
    scale_x, scale_y = map(usual_scale, scales)
    scaled = resized(stated, scale_x, scale_x)
    lenses = [given_lens(scaled, size_remark(stated, scale_x))]
    others = [(_centred(stated), "cropped")]
    if abs(np.log(scale_y / scale_x)) > np.log(MAX_OFF_CENTRE):
        others += [(_centred(scaled), "scaled and cropped")]
        others += [(resized(stated, scale_x, scale_y), "stretched")]
    return lenses + [
        given_lens(model, f"Its K is for another size of picture, which has been {how} since.")
        for model, how in others
    ]


def _centred(model: CameraModel) -> CameraModel:
    matrix = model.matrix.copy()
    matrix[:2, 2] = (model.width_px - 1) / 2, (model.height_px - 1) / 2
    return replace(model, matrix=matrix)
