"""Turns the picture of a rolled camera upright, so that no later stage need know of the roll."""

from dataclasses import dataclass

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import from_roll_pitch_yaw
from vru_perception.sensors.camera_model import CameraModel

# People lean this much as they walk, so the detector does not mind it, and turning would blur.
HARMLESS_ROLL_RAD = np.radians(8)
# A camera that looks within 12 degrees of straight down has no up.
MIN_LEVEL_SHARE = 0.2
CORNER_GREY = (114,) * 3


@dataclass(frozen=True)
class Upright:
    """The camera that would have taken the upright picture."""

    pixels: Array
    model: CameraModel
    mounting: Array
    source_from_px: Array


def upright(pixels: Array, model: CameraModel, mounting: Array) -> Upright:
    """`pixels` has 8 bits, and `mounting` is the optical frame's pose on the car."""
    roll_rad = _roll_rad(mounting)
    if not roll_rad:
        return Upright(pixels, model, mounting, np.eye(3))
    turn = from_roll_pitch_yaw(np.array([0, 0, -roll_rad]))
    size_px = np.array([model.width_px, model.height_px])
    # Along and across each new axis. The new picture ends where its middle row and column
    # leave the source, so the camera claims no wider a view than it has.
    shares = np.abs(turn[:2, :2]).clip(min=1e-9)
    new_size_px = np.rint((size_px / shares).min(axis=1).clip(max=size_px.max())).astype(int)
    matrix = np.diag([*np.linalg.norm(shares * model.matrix.diagonal()[:2], axis=1), 1])
    centre = turn @ np.linalg.solve(model.matrix, [*(size_px - 1) / 2, 1])
    matrix[:2, 2] = (new_size_px - 1) / 2 - (matrix @ centre)[:2]
    source_from_px = model.matrix @ turn.T @ np.linalg.inv(matrix)

    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    width_px, height_px = new_size_px.tolist()
    turned = cv2.warpAffine(
        pixels, source_from_px[:2], (width_px, height_px), flags=flags, borderValue=CORNER_GREY
    )
    lens = CameraModel(width_px, height_px, matrix, _distortion(model, turn), model.fisheye)
    new_mounting = mounting.copy()
    new_mounting[:3, :3] = mounting[:3, :3] @ turn.T
    return Upright(turned, lens, new_mounting, source_from_px)


def _roll_rad(mounting: Array) -> float:
    """Near a quarter turn it is exactly that, which moves pixels without blending them."""
    up_right, up_down = mounting[2, :2]
    if np.hypot(up_right, up_down) < MIN_LEVEL_SHARE:
        return 0.0
    roll_rad = float(np.arctan2(up_right, -up_down))
    quarters_rad = round(roll_rad / (np.pi / 2)) * np.pi / 2
    return quarters_rad if abs(roll_rad - quarters_rad) < HARMLESS_ROLL_RAD else roll_rad


def _distortion(model: CameraModel, turn: Array) -> Array:
    """Radial terms do not change. The tangential and prism terms are vectors in the image."""
    if model.fisheye:
        return model.distortion
    terms = np.pad(model.distortion, (0, 12 - len(model.distortion)))
    for pair in ([3, 2], [8, 10], [9, 11]):
        terms[pair] = turn[:2, :2] @ terms[pair]
    return terms
