"""The ground under a scan, as a height map that follows slopes and kerbs."""

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.ground_plane import fit_plane, plane_near_car

CELL_M = 1.0
# How fast the ground may rise from the plane that fits it best: steeper than any street.
MAX_SLOPE = 0.12
# A cell whose lowest point is this near the lowest possible surface holds ground: a kerb's height.
KERB_M = 0.15
# Returns mirrored in a wet road or a car's side lie at least this far under their surroundings.
PIT_M = 0.4
# Returns spread over more height than this come from something that stands in the cell.
STANDING_M = 0.3


def estimate_ground(points_m: Array) -> tuple[Array, Array]:
    """Each point's height above the ground, and a point on the ground for each cell that has it."""
    x_m, y_m, z_m = np.ascontiguousarray(points_m.T)
    corner_m = np.floor([x_m.min(), y_m.min()])
    rows = ((x_m - corner_m[0]) / CELL_M).astype(np.int32)
    columns = ((y_m - corner_m[1]) / CELL_M).astype(np.int32)
    shape = rows.max() + 1, columns.max() + 1
    cells = rows * shape[1] + columns
    lowest_m = np.full(shape, np.inf, np.float32)
    np.minimum.at(lowest_m.ravel(), cells, z_m)
    bare = np.ones(shape, bool)
    bare.ravel()[cells[z_m > (lowest_m + STANDING_M).take(cells)]] = False

    centres_m = (np.moveaxis(np.indices(shape), 0, -1) + 0.5) * CELL_M + corner_m
    filled = np.isfinite(lowest_m)
    candidates_m = np.column_stack([centres_m[filled], lowest_m[filled]])
    plane = plane_near_car(candidates_m)
    plane = fit_plane(candidates_m) if plane is None else plane
    plane_m = (centres_m @ plane[:2] + plane[2]).astype(np.float32)

    relief_m = lowest_m - plane_m
    around_m = cv2.medianBlur(_fill(relief_m, filled), 5)
    pits = (relief_m < -PIT_M) & (relief_m < around_m - PIT_M)
    # Nor can the ground fall away from the car faster than the steepest slope.
    pits |= relief_m < -PIT_M - MAX_SLOPE * np.hypot(centres_m[..., 0], centres_m[..., 1])
    relief_m[pits] = np.inf
    is_ground = np.isfinite(relief_m) & (relief_m <= _lowest_surface(relief_m) + KERB_M)
    # Between the rings of a far or sparse scan, the lowest return of a body is off its knees.
    if (is_ground & bare).any():
        is_ground &= relief_m <= _fill(relief_m, is_ground & bare) + KERB_M
    ground_m = _fill(relief_m, is_ground) + plane_m
    samples_m = np.column_stack([centres_m[is_ground], ground_m[is_ground]]).astype(np.float32)
    return z_m - ground_m.take(cells), samples_m


def _fill(grid: Array, known: Array) -> Array:
    """Gives each cell the value of the nearest known one."""
    unknown = (~known).view(np.uint8)
    # Known cells are numbered from 1, row by row.
    _, nearest = cv2.distanceTransformWithLabels(
        unknown, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return grid[known].take(nearest - 1)


def _lowest_surface(relief_m: Array) -> Array:
    """The highest surface that lies under every cell and is nowhere steeper than MAX_SLOPE."""
    surface_m = relief_m
    for _ in range(4):
        rise_m = np.arange(surface_m.shape[1], dtype=np.float32) * MAX_SLOPE * CELL_M
        surface_m = np.rot90(np.minimum.accumulate(surface_m - rise_m, axis=1) + rise_m)
    return surface_m
