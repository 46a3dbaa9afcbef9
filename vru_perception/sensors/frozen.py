"""Notices a sensor that repeats one frame under fresh noise.

A standing car in a still street gives the same frame too, so it shows only once the car has moved.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, transform
from vru_perception.base.quick import quantile

# More than odometry drifts in a standing car, and enough to move a near edge by some pixels.
MIN_TRAVEL_M = 0.4
PICTURE_WIDTH_PX, BLOCK_PX = 160, 8
# In grey levels of the small picture. A block with less shows nothing that could move.
MIN_CONTRAST = 4.0
# Noise changes a block by far less than this share of its contrast, and travel by far more.
CHANGED_SHARE = 0.2
MIN_STILL_BLOCKS = 12
# Heavy noise leaves a block of the small picture within this, in grey levels.
NOISE_LEVELS = 2.5
# A level road looks the same from everywhere, so a scan is judged by what stands this high on it.
STANDING_M, SPARE_M = 0.5, 0.1
SAMPLED_RETURNS, CELL_M, MAP_CELLS = 2000, 0.2, 512
# The first share of those returns must lie where they did on the car, and the second share no
# longer where they did on the road.
MIN_STILL_RETURNS, MIN_CARRIED_RETURNS = 0.995, 0.1


class Change(Enum):
    CHANGED = auto()
    # The frame is the same, but a working sensor's could be too.
    UNDECIDED = auto()
    STUCK = auto()


@dataclass(frozen=True)
class _Reference:
    frame_id: str
    pose: Array
    sample: Array


class FrozenWatch:
    """`compare(old, new, move)` judges two samples, given the car's motion between them."""

    def __init__(self, compare: Callable[[Array, Array, Array], Change]) -> None:
        self._compare = compare
        self._reference: _Reference | None = None
        self._is_stuck = False

    def is_stuck(self, sample: Callable[[], Array], frame_id: str, pose: Array) -> bool:
        """`pose` is the car's in that frame."""
        old = self._reference
        if old is None or old.frame_id != frame_id:
            self._reference, self._is_stuck = _Reference(frame_id, pose, sample()), False
            return False
        move = invert(pose) @ old.pose
        # A stuck sensor is looked at every time, so that it is seen to recover in a standing car.
        if self._is_stuck or np.linalg.norm(move[:3, 3]) >= MIN_TRAVEL_M:
            change = self._compare(old.sample, new := sample(), move)
            self._is_stuck = change == Change.STUCK
            if change == Change.CHANGED:
                self._reference = _Reference(frame_id, pose, new)
        return self._is_stuck


def picture_sample(pixels: Array) -> Array:
    """Small enough that noise has averaged out."""
    while pixels.shape[1] >= 2 * PICTURE_WIDTH_PX and len(pixels) > 1:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, len(pixels) // 2))
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return cv2.blur(grey.astype(np.float32), (3, 3))


def compare_pictures(old: Array, new: Array, _: Array) -> Change:
    rows, columns = (side // BLOCK_PX for side in old.shape)
    if old.shape != new.shape or not rows * columns:
        return Change.CHANGED

    def spreads(values: Array) -> Array:
        blocks = values[: rows * BLOCK_PX, : columns * BLOCK_PX].reshape(
            rows, BLOCK_PX, columns, -1
        )
        return np.asarray(blocks.std(axis=(1, 3)))

    # A driver may write the time along the top or the bottom. Anything else may be a person.
    contrasts, changes = spreads(old)[1:-1], spreads(new - old)[1:-1]
    is_same = (changes < np.maximum(CHANGED_SHARE * contrasts, NOISE_LEVELS)).all()
    if not is_same:
        return Change.CHANGED
    is_still = (changes < CHANGED_SHARE * contrasts) & (contrasts >= MIN_CONTRAST)
    is_stuck = is_still.sum() >= max(MIN_STILL_BLOCKS, (contrasts >= MIN_CONTRAST).sum() / 2)
    return Change.STUCK if is_stuck else Change.UNDECIDED


def compare_scans(old_m: Array, new_m: Array, move: Array) -> Change:
    """Both are in the base frame. Only their outlines from above are compared."""
    some_m = old_m[:: len(old_m) // SAMPLED_RETURNS | 1]
    level_m = quantile(some_m[:, 2], 0.1) + STANDING_M
    some_m = some_m[some_m[:, 2] > level_m + SPARE_M]
    if not len(some_m):
        return Change.CHANGED
    occupied = np.zeros(MAP_CELLS**2, np.uint8)
    occupied[_cells(new_m.compress(new_m[:, 2] > level_m - SPARE_M, axis=0))] = 1
    occupied = cv2.dilate(occupied.reshape(MAP_CELLS, -1), np.ones((3, 3))).ravel()
    on_car, on_road = (occupied[_cells(each)].mean() for each in (some_m, transform(move, some_m)))
    if on_car < MIN_STILL_RETURNS:
        return Change.CHANGED
    return Change.STUCK if on_car - on_road >= MIN_CARRIED_RETURNS else Change.UNDECIDED


def _cells(points_m: Array) -> Array:
    x, y = ((points_m[:, axis] / CELL_M + MAP_CELLS / 2).clip(0, MAP_CELLS - 1) for axis in (0, 1))
    return np.asarray(x.astype(np.intp) * MAP_CELLS + y.astype(np.intp))
