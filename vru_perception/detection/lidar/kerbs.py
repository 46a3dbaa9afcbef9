"""Road and pavement in one scan, from the steps in the ground beside the car's line.

The ground is cut into strips across that line. In each, the road runs outwards from the line until
the ground steps up by a kerb's height, and the pavement is the raised ground after the step. Level
ground that ends in no kerb may be a square, so only the car's own lane across it is called road.
"""

import numpy as np

from vru_perception.base import road_grid
from vru_perception.base.arrays import Array

# Up to a bus stop's platform. A lower step cannot be told from camber and noise.
KERB_HEIGHTS_M = (0.06, 0.25)
# Across ground that was not seen, the road itself may rise by this slope.
MAX_CAMBER = 0.04
# The car's line is taken to leave the road at any step, also that of a dropped kerb.
DROPPED_KERB_M = 0.045
# Returns from higher up are of something that stands there, up to where they are of a crown.
STANDING_M = (0.3, 1.5)
# Fewer raised cells are litter, or the foot of a wall.
MIN_PAVEMENT_CELLS = 3
# A person or a post hides this much of a strip. Behind more, a kerb may have been missed.
MAX_GAP_M = 1.25
PAVEMENT_M, OWN_LANE_M = 3.5, 1.25
# The road's slope may change by this much from that of the plane near the car.
MAX_BEND = 0.015
SAME_KERB_M = 0.8
# One scan is not believed, and two that agree are.
LOG_ODDS = 1.5
SAMPLED_RETURNS = 30_000

# Strips deepen with range, so that each holds a ring of a LiDAR's returns.
_DEPTHS_M = np.maximum(1.0, 0.12 * np.abs(road_grid.X_M))
_STRIP_OF_COLUMN = np.cumsum(road_grid.CELL_M / _DEPTHS_M).astype(np.intp)
_STRIPS_X_M = np.bincount(_STRIP_OF_COLUMN, road_grid.X_M) / np.bincount(_STRIP_OF_COLUMN)
_SHAPE = len(_STRIPS_X_M), road_grid.SHAPE[0]
_HALF = _SHAPE[1] // 2
_OUT_M = road_grid.Y_M[_HALF:]


def road_log_odds(points_m: Array, heights_m: Array, plane: Array, turn_per_m: float) -> Array:
    """On the road grid. `heights_m` are above the ground, `plane` fits that near the car, and
    `turn_per_m` is the curvature of the car's course.
    """
    levels_m = _levels_m(points_m, heights_m, plane)
    # In a bend, the car's line soon leaves the ground that it will drive on.
    is_own = _is_level_ahead(levels_m) & (abs(turn_per_m) * _STRIPS_X_M**2 / 2 < OWN_LANE_M)
    sides = np.vstack([levels_m[:, _HALF:], levels_m[:, _HALF - 1 :: -1]])
    left, right = np.split(_outwards(sides, np.tile(is_own, 2)), 2)
    strips = np.hstack([right[:, ::-1], left]) * round(LOG_ODDS / road_grid.LOG_ODDS_STEP)
    return np.asarray(strips.T.take(_STRIP_OF_COLUMN, axis=1))


def _levels_m(points_m: Array, heights_m: Array, plane: Array) -> Array:
    """By strip and cell: the bare ground's height over the plane, or NaN."""
    step = len(heights_m) // SAMPLED_RETURNS | 1
    (x_m, y_m, z_m), heights_m = np.ascontiguousarray(points_m[::step].T), heights_m[::step]
    back_m, right_m = road_grid.CORNER_M.tolist()
    columns, rows = (x_m - back_m) / road_grid.CELL_M, (y_m - right_m) / road_grid.CELL_M
    is_inside = (columns >= 0) & (columns < road_grid.SHAPE[1]) & (rows >= 0) & (rows < _SHAPE[1])
    (kept,) = (is_inside & (heights_m > -STANDING_M[0]) & (heights_m < STANDING_M[1])).nonzero()
    cells = _STRIP_OF_COLUMN[columns[kept].astype(np.intp)] * _SHAPE[1] + rows[kept].astype(np.intp)
    a, b, c = plane.tolist()
    relief_m = (z_m - a * x_m - b * y_m - c)[kept]
    relief_m[heights_m[kept] > STANDING_M[0]] = np.nan
    sums_m, counts = (np.bincount(cells, each, _SHAPE[0] * _SHAPE[1]) for each in (relief_m, None))
    return (sums_m / np.where(counts, counts, np.nan)).reshape(_SHAPE)


def _is_level_ahead(levels_m: Array) -> Array:
    """By strip: whether the car's own lane is seen there, with no step on the way to it."""
    lane_m = levels_m[:, np.abs(road_grid.Y_M) < OWN_LANE_M]
    counts = np.isfinite(lane_m).sum(axis=1)
    means_m = np.nansum(lane_m, axis=1) / counts.clip(min=1)
    spans_m = np.fmax.reduce(lane_m, axis=1) - np.fmin.reduce(lane_m, axis=1)
    (seen,) = ((counts >= lane_m.shape[1] / 3) & (_STRIPS_X_M > 0)).nonzero()
    is_level = spans_m[seen] < 1.5 * KERB_HEIGHTS_M[0]
    most_m = DROPPED_KERB_M + MAX_BEND * (np.diff(_STRIPS_X_M[seen]) - 1).clip(min=0)
    is_level[1:] &= np.abs(np.diff(means_m[seen])) < most_m
    is_own = np.zeros(len(levels_m), bool)
    is_own[seen] = np.logical_and.accumulate(is_level)
    return is_own


def _runs_on(kerbs_m: Array) -> Array:
    """A kerb is a line, so most of the strips round one that shows it must show it too."""
    padded_m = np.full((2, _SHAPE[0] + 4), np.nan)
    padded_m[:, 2:-2] = kerbs_m.reshape(2, -1)
    around_m = padded_m[:, np.arange(_SHAPE[0])[:, None] + np.arange(5)].reshape(-1, 5)
    return np.asarray((np.abs(around_m - kerbs_m) < SAME_KERB_M).sum(axis=1, keepdims=True) >= 3)


def _outwards(levels_m: Array, is_own: Array) -> Array:
    """For half strips that start at the car's line: 1 for road, -1 for pavement, or 0."""
    cells, strips = np.arange(_HALF), np.arange(len(levels_m))[:, None]
    is_seen = np.isfinite(levels_m)
    last_seen = np.maximum.accumulate(is_seen * cells, axis=1)
    filled_m, gaps_m = levels_m[strips, last_seen], (cells - last_seen) * road_grid.CELL_M
    # From the two cells before each to the lower of the two after it, since a kerb stays up.
    padded_m = filled_m[:, np.arange(-2, _HALF + 2).clip(0, _HALF - 1)]
    before_m = (padded_m[:, :-4] + padded_m[:, 1:-3]) / 2
    steps_m = np.minimum(padded_m[:, 3:-1], padded_m[:, 4:]) - before_m
    is_step = np.abs(steps_m) > KERB_HEIGHTS_M[0] + MAX_CAMBER * gaps_m
    first = is_step.argmax(axis=1)[:, None]

    rises_m = filled_m - before_m[strips, first]
    is_raised = (rises_m > KERB_HEIGHTS_M[0]) & (rises_m < KERB_HEIGHTS_M[1]) & (cells >= first)
    kerbs = is_raised.argmax(axis=1)[:, None]
    beyond_m, is_lost = (cells - kerbs) * road_grid.CELL_M, gaps_m > MAX_GAP_M
    is_pavement = np.logical_and.accumulate(is_raised & ~is_lost | (beyond_m < 0), axis=1)
    is_pavement &= (beyond_m >= 0) & (beyond_m < PAVEMENT_M)
    has_kerb = (is_step & (steps_m > 0) & ~is_lost)[strips, first] & (kerbs - first <= 2)
    has_kerb &= (is_pavement & is_seen).sum(axis=1, keepdims=True) >= MIN_PAVEMENT_CELLS
    has_kerb &= _runs_on(np.where(has_kerb, _OUT_M[kerbs], np.nan))

    # The road reaches back from the kerb for as far as the ground was seen.
    is_cut = (is_lost | np.isnan(filled_m)) & (beyond_m < 0)
    is_road = (
        (beyond_m < 0) & has_kerb & ~np.logical_or.accumulate(is_cut[:, ::-1], axis=1)[:, ::-1]
    )
    is_pavement &= has_kerb
    is_road |= is_own[:, None] & (_OUT_M < OWN_LANE_M) & ~is_pavement
    return np.asarray(is_road.astype(np.int8) - is_pavement)
