"""Each track's measured length, width and heading.

A detector often takes the back for the front. So the axis is averaged as twice the angle, which a
flip does not change, and the direction along it goes to the majority.
"""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.fusion.observations import FOOTPRINT_M, Observations
from vru_perception.tracking.table import TrackTable

FOOTPRINT_GAIN = 0.2
# Short, so that the heading keeps up with a bicycle in a bend.
MEMORY_S = 0.25
# What is left of one measurement after 0.6 s, or of several that contradict each other.
MIN_WEIGHT = 0.1
_USUAL_M = np.array([FOOTPRINT_M[RoadUserClass.PEDESTRIAN], FOOTPRINT_M[RoadUserClass.CYCLIST]])


def age(tracks: TrackTable, dt_s: float) -> None:
    tracks.heading_sums = tracks.heading_sums * np.exp(-dt_s / MEMORY_S)


def turn(tracks: TrackTable, yaw_rad: float) -> None:
    tracks.heading_sums = tracks.heading_sums * np.exp([1j * yaw_rad, 2j * yaw_rad])


def absorb(tracks: TrackTable, rows: Array, seen: Observations, columns: Array) -> None:
    """The tracks in `rows` were seen as the observations in `columns`."""
    is_measured = ~np.isnan(seen.headings_rad[columns])
    if not is_measured.any():
        return
    rows, columns = rows[is_measured], columns[is_measured]
    old_m, new_m = tracks.footprints_m[rows], seen.sizes_m[columns, :2]
    tracks.footprints_m[rows] = np.where(old_m > 0, old_m + FOOTPRINT_GAIN * (new_m - old_m), new_m)
    tracks.heading_sums[rows] += np.exp(np.outer(seen.headings_rad[columns], [1j, 2j]))


def sizes_m(tracks: TrackTable, rows: Array, are_riding: Array) -> Array:
    """Length, width and height. The first two are the class's usual ones until measured."""
    measured_m = tracks.footprints_m[rows]
    footprints_m = np.where(measured_m > 0, measured_m, _USUAL_M.take(are_riding, 0))
    return np.column_stack([footprints_m, tracks.heights_m[rows]])


def headings_rad(tracks: TrackTable, rows: Array) -> Array:
    """NaN unless lately measured."""
    directions, doubled = tracks.heading_sums[rows].T
    axes = np.sqrt(doubled)
    axes[(axes * directions.conj()).real < 0] *= -1
    return np.where(np.abs(doubled) > MIN_WEIGHT, np.angle(axes), np.nan)
