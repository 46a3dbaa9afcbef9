"""The cells round the base frame's origin in which coverage is told, and the bodies told of."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import ADULT_HEIGHT_M

# A child of six and an adult.
CHILD, ADULT = 0, 1
BODY_HEIGHTS_M = np.array([1.15, ADULT_HEIGHT_M])
BEARINGS, RANGES = 180, 32
BEARING_STEP_RAD = 2 * np.pi / BEARINGS
# Each ring is a sixth deeper than the last. The first also holds all that is nearer.
RANGE_EDGES_M = np.geomspace(1, 128, RANGES + 1)
# Python's floats leave a scan's float32 as it is, whose logarithm is several times quicker.
_LOG_STEP, _FARTHEST_M = float(np.log(RANGE_EDGES_M[1])), float(RANGE_EDGES_M[-1])
# The middles of the cells. The first bearing is straight ahead.
BEARINGS_RAD = BEARING_STEP_RAD * np.arange(BEARINGS)
RANGES_M = np.sqrt(RANGE_EDGES_M[:-1] * RANGE_EDGES_M[1:])
PLACES_M = np.stack([np.outer(way(BEARINGS_RAD), RANGES_M) for way in (np.cos, np.sin)], axis=-1)
SHAPE = (len(BODY_HEIGHTS_M), BEARINGS, RANGES)


def bearing_cells(x_m: Array, y_m: Array) -> Array:
    cells = np.rint(np.arctan2(y_m, x_m) / BEARING_STEP_RAD).astype(np.intp)
    return np.asarray(cells + BEARINGS * (cells < 0))


def ring_places(ranges_m: Array) -> Array:
    """From 0 to RANGES. The whole part is the ring that holds each range."""
    return np.asarray(np.log(ranges_m.clip(1, _FARTHEST_M)) / _LOG_STEP)


def cells_of(places_m: Array) -> Array:
    """For places (..., 2 or 3), their indices in a flat table of bearings by rings."""
    x_m, y_m = places_m[..., 0], places_m[..., 1]
    rings = ring_places(np.hypot(x_m, y_m)).astype(np.intp).clip(max=RANGES - 1)
    return np.asarray(bearing_cells(x_m, y_m) * RANGES + rings)


def chances_at(table: Array, places_m: Array, heights_m: Array | float) -> Array:
    """From a table of SHAPE in percent. Someone shorter than a child is seen less in proportion."""
    child, adult = table.reshape(len(BODY_HEIGHTS_M), -1)[:, cells_of(places_m)] / 100
    grown = np.interp(heights_m, BODY_HEIGHTS_M, [0, 1])
    shrunk = np.minimum(heights_m / BODY_HEIGHTS_M[CHILD], 1)
    return np.asarray(shrunk * (child + grown * (adult - child)))


def in_percent(chances: Array) -> Array:
    return np.asarray(np.rint(100 * chances).astype(np.uint8))
