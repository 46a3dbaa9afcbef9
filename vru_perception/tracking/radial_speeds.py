"""A radar's radial speeds, as evidence of who is who and as a measure of velocity."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.fusion.observations import Observations
from vru_perception.tracking import imm
from vru_perception.tracking.table import TrackTable

# The radar is ten times as exact, but its returns come from swinging limbs as well as the trunk.
RADIAL_STD_MPS = 0.4
# Past this squared distance a speed may be a neighbour's or a post's, and counts for less.
OUTLIER_DISTANCE = 4.0


def distances(states: Array, covariances: Array, seen: Observations, columns: Array) -> Array:
    """Squared and in standard deviations, from a state for each of `columns`. Zero if no speed."""
    axes = seen.radial_axes[columns]
    errors_mps = np.nan_to_num(seen.radial_mps[columns] - (states[:, 2:] * axes).sum(axis=1))
    spreads = np.einsum("ti,tij,tj->t", axes, covariances[:, 2:, 2:], axes)
    return np.asarray(errors_mps**2 / (spreads + RADIAL_STD_MPS**2))


def absorb(tracks: TrackTable, rows: Array, seen: Observations, columns: Array) -> None:
    """The tracks in `rows` were seen as the observations in `columns`."""
    has_speed = ~np.isnan(seen.radial_mps[columns])
    if not has_speed.any():
        return
    rows, columns = rows[has_speed], columns[has_speed]
    modes = tracks.weights[rows], tracks.states[rows], tracks.covariances[rows]
    doubts = np.maximum(distances(*imm.combine(*modes), seen, columns) / OUTLIER_DISTANCE, 1)
    tracks.weights[rows], tracks.states[rows], tracks.covariances[rows] = imm.update_speed(
        *modes, seen.radial_axes[columns], seen.radial_mps[columns], (RADIAL_STD_MPS * doubts) ** 2
    )
