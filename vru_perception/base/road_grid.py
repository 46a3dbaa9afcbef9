"""The cells in the base frame in which road and pavement are told. Rows run along y."""

import numpy as np

from vru_perception.base.arrays import Array

CELL_M = 0.25
CORNER_M = np.array([-16.0, -16.0])
SHAPE = (128, 256)
# The middles of the columns and of the rows.
X_M, Y_M = (CORNER_M[axis] + CELL_M * (np.arange(SHAPE[1 - axis]) + 0.5) for axis in (0, 1))
# Evidence is in tenths of a natural log odds, for road and against pavement.
LOG_ODDS_STEP = 0.1


def values_at(grid: Array, places_m: Array) -> Array:
    """For places (..., 2). Zero beyond the grid."""
    columns, rows = np.moveaxis(np.floor((places_m - CORNER_M) / CELL_M), -1, 0)
    is_inside = (rows >= 0) & (rows < SHAPE[0]) & (columns >= 0) & (columns < SHAPE[1])
    cells = np.where(is_inside, rows * SHAPE[1] + columns, 0).astype(np.intp)
    return np.asarray(grid.take(cells) * is_inside)
