"""A camera's height and tilt, from the people in its pictures and the direction of travel.

On a level road, someone's feet lie below the horizon by their own size in the picture, times the
camera's height over theirs. People at several distances therefore give both (Hoiem et al. 2006).
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import BODY_FROM_OPTICAL, from_roll_pitch_yaw
from vru_perception.fusion.body_sizes import ADULT_M
from vru_perception.sensors.camera_model import CameraModel

# Behind a car's windscreen. The spread is of the logarithm, and leaves room for a van.
USUAL_HEIGHT_M, HEIGHT_SPREAD = 1.35, 0.2
ROLL_STD_RAD, PITCH_STD_RAD = np.radians(1.5), np.radians(15)
# Of the feet's place: the road's slope and the car's pitching, and a share of the person's size.
SLOPE_STD, SIZE_STD = 0.01, 0.1
# A short clip shows the same few people again and again, so boxes count for no more than this many.
MAX_INDEPENDENT_BOXES = 20
# The car's pitching moves the direction of travel, and more so does steering.
TRAVEL_STD_RAD, MAX_YAW_SPREAD_RAD = np.radians(1.0), np.radians(3.0)
MIN_TRAVELS = 3


@dataclass(frozen=True)
class Guess:
    height_m: float
    roll_pitch_yaw_rad: Array
    # How many of each it rests on.
    box_count: int
    travel_count: int

    def horizon_row_px(self, lens: CameraModel) -> float:
        return float(lens.matrix[1, 2] - lens.matrix[1, 1] * np.tan(self.roll_pitch_yaw_rad[1]))


def guess_mounting(
    lens: CameraModel, boxes_px: Array, travels_px: Array, height_m: float | None = None
) -> Guess:
    """`boxes_px` (N, 4) are of whole, upright people, and `travels_px` (M, 2) foci of expansion."""
    left, top, right, bottom = boxes_px.T
    feet, heads = (_rays(lens, np.column_stack([(left + right) / 2, row])) for row in (bottom, top))
    travels = _rays(lens, travels_px if len(travels_px) >= MIN_TRAVELS else travels_px[:0])
    ahead = np.median(travels, axis=0, keepdims=True) if len(travels) else travels
    weight = min(1.0, MAX_INDEPENDENT_BOXES / max(len(feet), 1))

    def misfits(values: Array) -> Array:
        roll_rad, pitch_rad, log_height = values
        rotation = from_roll_pitch_yaw([roll_rad, pitch_rad, 0])
        foot_slopes, head_slopes = _slopes(feet @ rotation.T), _slopes(heads @ rotation.T)
        sizes = head_slopes - foot_slopes
        off_road = foot_slopes + sizes * (height_m or USUAL_HEIGHT_M * np.exp(log_height)) / ADULT_M
        measured = [
            np.sqrt(weight) * _softened(off_road / np.hypot(SLOPE_STD, SIZE_STD * sizes)),
            _softened(_slopes(ahead @ rotation.T) / TRAVEL_STD_RAD),
        ]
        return np.concatenate([*measured, values / [ROLL_STD_RAD, PITCH_STD_RAD, HEIGHT_SPREAD]])

    # Heads are near the horizon at any distance, which gives a start that outliers cannot move.
    level = heads if len(heads) else ahead
    start_rad = np.median(np.arctan2(level[:, 2], level[:, 0])) if len(level) else 0.0
    roll_rad, pitch_rad, log_height = least_squares(misfits, [0, start_rad, 0], x_scale="jac").x
    yaw_rad = _yaw_rad(travels @ from_roll_pitch_yaw([roll_rad, pitch_rad, 0]).T)
    height_m = height_m or float(USUAL_HEIGHT_M * np.exp(log_height))
    return Guess(height_m, np.array([roll_rad, pitch_rad, yaw_rad]), len(feet), len(travels))


def _rays(lens: CameraModel, uv_px: Array) -> Array:
    """With x forward and z up."""
    return lens.rays(uv_px) @ BODY_FROM_OPTICAL[:3, :3].T if len(uv_px) else np.zeros((0, 3))


def _slopes(rays: Array) -> Array:
    return rays[:, 2] / np.hypot(rays[:, 0], rays[:, 1])


def _softened(misfits: Array) -> Array:
    """Its squares are those of Student's t, so that a child or a poster pulls little."""
    return np.sign(misfits) * np.sqrt(4 * np.log1p(misfits**2 / 3))


def _yaw_rad(travels: Array) -> float:
    """Straight ahead, unless the moments agree on something else."""
    if not len(travels):
        return 0.0
    low, middle, high = np.percentile(np.arctan2(travels[:, 1], travels[:, 0]), [25, 50, 75])
    return -float(middle) if high - low < MAX_YAW_SPREAD_RAD else 0.0
