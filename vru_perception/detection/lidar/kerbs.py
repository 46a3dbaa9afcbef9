"""Road and pavement in one set's scans, from the steps in the ground beside the car's line.

The ground is cut into strips across that line. In each, the road runs outwards from the line until
the ground steps up by a kerb's height, and the pavement is the raised ground after the step. Level
ground that ends in no kerb may be a square or a drive, so nothing is said of it.
"""

import cv2
import numpy as np

from vru_perception.base import road_grid
from vru_perception.base.arrays import Array

# From a dropped kerb's ramp to a bus stop's platform. Camber gives under 0.03 m across a step.
KERB_HEIGHTS_M = (0.06, 0.25)
# Returns from higher up are of something that stands there, up to where they are of a crown.
STANDING_M = (0.3, 1.5)
# A step is measured between the means of so many cells on each side of the one that holds it.
SIDE_CELLS = 2
# A person or a post hides this much of a strip. Behind more, a kerb may have been missed.
MAX_GAP_M = 1.25
MAX_ROAD_M, PAVEMENT_M, OWN_LANE_M = 13.0, 3.5, 1.25
# The road's slope may change by this much from that of the plane near the car.
MAX_BEND = 0.02
# One scan is right about three times in four.
LOG_ODDS = 1.1
SAMPLED_RETURNS = 40_000

# Strips deepen with range, so that each holds a ring of a LiDAR's returns.
_DEPTHS_M = np.maximum(1.0, 0.12 * np.abs(road_grid.X_M))
_STRIP_OF_COLUMN = np.cumsum(road_grid.CELL_M / _DEPTHS_M).astype(np.intp)
_STRIPS_X_M = np.bincount(_STRIP_OF_COLUMN, road_grid.X_M) / np.bincount(_STRIP_OF_COLUMN)
_SHAPE = len(_STRIPS_X_M), road_grid.SHAPE[0]
_HALF = _SHAPE[1] // 2
_OUT_M = road_grid.Y_M[_HALF:]


def road_log_odds(points_m: Array, heights_m: Array, plane: Array) -> Array:
    """On the road grid. `heights_m` are above the ground, and `plane` fits that near the car."""
    levels_m = _levels_m(points_m, heights_m, plane)
    own_m = _own_levels_m(levels_m)
    sides = np.vstack([levels_m[:, _HALF:], levels_m[:, _HALF - 1 :: -1]])
    left, right = np.split(_outwards(sides, np.tile(own_m, 2)), 2)
    strips = np.hstack([right[:, ::-1], left]) * round(LOG_ODDS / road_grid.LOG_ODDS_STEP)
    return np.asarray(strips.T.take(_STRIP_OF_COLUMN, axis=1))


def _levels_m(points_m: Array, heights_m: Array, plane: Array) -> Array:
    """By strip and cell: the bare ground's height over the plane, or NaN."""
    step = len(heights_m) // SAMPLED_RETURNS | 1
    (x_m, y_m, z_m), heights_m = np.ascontiguousarray(points_m[::step].T), heights_m[::step]
    left_m, right_m = road_grid.CORNER_M.tolist()
    columns, rows = (x_m - left_m) / road_grid.CELL_M, (y_m - right_m) / road_grid.CELL_M
    is_inside = (columns >= 0) & (columns < road_grid.SHAPE[1]) & (rows >= 0) & (rows < _SHAPE[1])
    (kept,) = (is_inside & (heights_m > -STANDING_M[0]) & (heights_m < STANDING_M[1])).nonzero()
    cells = _STRIP_OF_COLUMN[columns[kept].astype(np.intp)] * _SHAPE[1] + rows[kept].astype(np.intp)
    a, b, c = plane.tolist()
    relief_m = (z_m - a * x_m - b * y_m - c)[kept]
    relief_m[heights_m[kept] > STANDING_M[0]] = np.nan
    sums_m, counts = (np.bincount(cells, each, _SHAPE[0] * _SHAPE[1]) for each in (relief_m, None))
    return (sums_m / np.where(counts, counts, np.nan)).reshape(_SHAPE)


def _own_levels_m(levels_m: Array) -> Array:
    """Of the car's line in each strip. NaN where it is not seen, and from where it meets a kerb."""
    lane_m = levels_m[:, np.abs(road_grid.Y_M) < OWN_LANE_M]
    counts = np.isfinite(lane_m).sum(axis=1)
    means_m = np.nansum(lane_m, axis=1) / counts.clip(min=1)
    spans_m = np.fmax.reduce(lane_m, axis=1) - np.fmin.reduce(lane_m, axis=1)
    own_m = np.full(len(means_m), np.nan)
    (seen,) = (counts >= lane_m.shape[1] / 3).nonzero()
    for strips in (seen[_STRIPS_X_M[seen] > 0], seen[_STRIPS_X_M[seen] < 0][::-1]):
        runs_m = np.abs(np.diff(_STRIPS_X_M[strips], prepend=0))
        rises_m = np.abs(np.diff(means_m[strips], prepend=means_m[strips[:1]]))
        is_level = rises_m < KERB_HEIGHTS_M[0] + MAX_BEND * (runs_m - 1).clip(min=0)
        is_level &= spans_m[strips] < 1.5 * KERB_HEIGHTS_M[0]
        strips = strips[np.logical_and.accumulate(is_level)]
        own_m[strips] = means_m[strips]
    return own_m


def _outwards(levels_m: Array, own_m: Array) -> Array:
    """For half strips that start at the car's line: 1 for road, -1 for pavement, or 0."""
    levels_m = np.column_stack([own_m, levels_m[:, 1:]])
    cells, strips = np.arange(_HALF), np.arange(len(levels_m))[:, None]
    is_seen = np.isfinite(levels_m)
    last_seen = np.maximum.accumulate(is_seen * cells, axis=1)
    is_lost = ((cells - last_seen) * road_grid.CELL_M > MAX_GAP_M) | np.isnan(own_m)[:, None]
    is_lost = np.logical_or.accumulate(is_lost, axis=1)
    filled_m = np.nan_to_num(levels_m[strips, last_seen])
    # The least that the ground after a cell lies above the ground before it: a kerb stays up.
    window = np.ones((1, SIDE_CELLS), np.uint8)
    padded_m = np.pad(filled_m, ((0, 0), (1, 1)), "edge")
    before_m = cv2.blur(padded_m, (SIDE_CELLS, 1), anchor=(SIDE_CELLS - 1, 0))[:, :-2]
    after_m = cv2.erode(padded_m, window, anchor=(0, 0))[:, 2:]
    steps_m = after_m - before_m
    ends = (np.abs(steps_m) > KERB_HEIGHTS_M[0]) | is_lost | (_OUT_M > MAX_ROAD_M)
    first = ends.argmax(axis=1)[:, None]
    # A step shows in up to three cells, and is in the middle one.
    near = np.minimum(first + np.arange(3), _HALF - 1)
    kerbs = first + steps_m[strips, near].argmax(axis=1)[:, None]
    kerbs = np.minimum(kerbs + (filled_m - before_m < steps_m / 2)[strips, kerbs], _HALF - 1)
    rises_m = filled_m - before_m[strips, first]
    is_raised = (rises_m > KERB_HEIGHTS_M[0]) & (rises_m < KERB_HEIGHTS_M[1]) & ~is_lost
    beyond_m = (cells - kerbs) * road_grid.CELL_M
    is_past = (beyond_m >= 0) & (beyond_m < PAVEMENT_M)
    is_pavement = is_past & np.logical_and.accumulate(is_raised | (beyond_m <= 0), axis=1)
    has_kerb = (is_pavement & is_seen).sum(axis=1, keepdims=True) > SIDE_CELLS
    has_kerb &= (steps_m[strips, first] > 0) & ~is_lost[strips, first]
    is_road = np.where(has_kerb, beyond_m < 0, (_OUT_M < OWN_LANE_M) & (cells < first))
    return np.asarray(is_road.astype(np.int8) - (is_pavement & has_kerb))
