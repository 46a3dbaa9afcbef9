"""Where in a picture distant people stand, for any lens and any mounting."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from vru_perception.base.arrays import Array
from vru_perception.base.classes import ADULT_HEIGHT_M

# The rows that the detector sees at full size. They hold everyone who is too small for the
# reduced picture, and leave about 60 rows either way for bumps and slopes.
BAND_ROWS = 224
# The heights at which people are found in the band alone.
FARTHEST_PX, NEAREST_PX = 20, 90
# The line is found at this many places across the picture, among this many down it.
COLUMNS, ROWS = 9, 25
# How far to the side, and how much nearer or farther, the ground still tells of a place.
GROUND_SPREAD_RAD, GROUND_SPREAD_LOG_RANGE = 0.25, 0.4
# With much less weight than this, the ground that was measured gives way to a level road.
LEVEL_ROAD_WEIGHT = 0.05


class Lens(Protocol):
    @property
    def width_px(self) -> int: ...
    @property
    def height_px(self) -> int: ...
    @property
    def matrix(self) -> Array: ...
    def rays(self, uv_px: ArrayLike) -> Array: ...


def far_rows(lens: Lens, mounting: Array, band_width_px: float, ground_m: Array) -> Array:
    """The band's middle at even steps from the left edge to the right, in picture heights.

    `mounting` is the pose of an upright optical frame, and `ground_m` (N, 3) holds any places
    on the ground. Both are in a frame whose z is the height above the road under the car.
    """
    across, down = np.meshgrid(np.linspace(0, 1, COLUMNS), np.linspace(0, 1, ROWS), indexing="ij")
    uv_px = np.column_stack([across.ravel() * lens.width_px, down.ravel() * lens.height_px]) - 0.5
    x, y, z = (lens.rays(uv_px) @ mounting[:3, :3].T).T.reshape(3, COLUMNS, ROWS)
    # Past straight down, or in a fisheye's black corners, the rays would seem to rise again.
    dips_rad = np.maximum.accumulate(-np.arcsin(z.clip(-1, 1)), axis=1)
    level = np.arange(COLUMNS), np.abs(z).argmin(axis=1)
    headings_rad = np.arctan2(y[level], x[level])

    focal_px = lens.matrix[1, 1] * band_width_px / lens.width_px
    ranges_m = focal_px * ADULT_HEIGHT_M / np.array([FARTHEST_PX, NEAREST_PX])
    grades = _grades(ground_m[:, :2] - mounting[:2, 3], ground_m[:, 2], headings_rad, ranges_m)
    feet_rad = np.arctan(mounting[2, 3] / ranges_m - grades)
    heads_rad = np.arctan((mounting[2, 3] - ADULT_HEIGHT_M) / ranges_m - grades)
    middles_rad = (heads_rad.min(axis=1) + feet_rad.max(axis=1)) / 2
    return np.array([np.interp(*each, down[0]) for each in zip(middles_rad, dips_rad, strict=True)])


def _grades(places_m: Array, heights_m: Array, headings_rad: Array, ranges_m: Array) -> Array:
    """Height over range, by heading and range. A hill is taken to go on past the last return."""
    distances_m = np.hypot(*places_m.T).clip(min=1)
    turns_rad = np.arctan2(places_m[:, 1], places_m[:, 0]) - headings_rad[:, None]
    turns_rad = (turns_rad + np.pi) % (2 * np.pi) - np.pi
    beside = np.exp(-0.5 * (turns_rad / GROUND_SPREAD_RAD) ** 2)
    reached_m = np.minimum(ranges_m, distances_m.max(initial=1))[:, None]
    along = np.exp(-0.5 * (np.log(distances_m / reached_m) / GROUND_SPREAD_LOG_RANGE) ** 2)
    return (beside * heights_m / distances_m) @ along.T / (beside @ along.T + LEVEL_ROAD_WEIGHT)
