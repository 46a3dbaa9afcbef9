"""Finds every place in a scan where a head could be.

People who walk together, or stand by a car or a hedge, share a cluster but not a highest point.
"""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.detections import LidarClusters

CELL_M = 0.1
# From the crown of a short person to the shoulder of a tall one beside them.
APART_CELLS = 2.3
# Far away, returns are so thin that a shoulder would be a peak beside its own head.
FAR_M, FAR_APART_CELLS = 24.0, 3.2
# From the chest of a person lying down to a tall rider's helmet.
PEAK_HEIGHT_M = (0.24, 2.15)
# What passes higher than this, as a crown or an awning does, leaves room for a head under it.
OVERHEAD_M = 2.35
# A lower peak on something tall is a wheel, a bumper or a step.
TODDLER_M = 0.8


def _offsets_within(radius_cells: float) -> Array:
    steps = np.arange(-int(radius_cells), int(radius_cells) + 1)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    return offsets[np.hypot(*offsets.T) <= radius_cells]


# Each with the range from which it counts. The first only leaves few returns for the others.
_NEIGHBOURHOODS = [
    (0.0, _offsets_within(1.5)),
    (0.0, _offsets_within(APART_CELLS)),
    (FAR_M, _offsets_within(FAR_APART_CELLS)),
]
_MARGIN_CELLS = int(FAR_APART_CELLS)


def find_peaks(lidar: LidarClusters) -> Array:
    """Indices of the returns that are higher than all others round them."""
    peaks = np.flatnonzero(lidar.heights_m < OVERHEAD_M)
    if not len(peaks):
        return peaks
    rows, columns = (np.floor(lidar.points_m[peaks, axis] / CELL_M).astype(int) for axis in (0, 1))
    width = np.ptp(columns) + 2 * _MARGIN_CELLS + 1
    cells = (rows - rows.min() + _MARGIN_CELLS) * width + columns - columns.min() + _MARGIN_CELLS
    # By rank, no two returns tie.
    ranks = np.empty(len(peaks), np.int32)
    ranks[np.argsort(lidar.heights_m[peaks])] = np.arange(1, len(peaks) + 1)
    highest = np.zeros(cells.max() + (_MARGIN_CELLS + 1) * width, np.int32)
    np.maximum.at(highest, cells, ranks)

    kept = np.flatnonzero(highest[cells] == ranks)
    for from_m, offsets in _NEIGHBOURHOODS:
        around = highest[(offsets @ [width, 1])[:, None] + cells[kept]]
        nearer = np.hypot(rows[kept], columns[kept]) * CELL_M < from_m
        kept = kept[nearer | (around.max(axis=0) == ranks[kept])]
    peaks = peaks[kept]
    heights_m, labels = lidar.heights_m[peaks], lidar.labels[peaks]
    cluster_tops_m = np.zeros(lidar.labels.max() + 1, np.float32)
    np.maximum.at(cluster_tops_m, lidar.labels, lidar.heights_m)
    plausible = (heights_m > PEAK_HEIGHT_M[0]) & (heights_m < PEAK_HEIGHT_M[1])
    return peaks[plausible & ((heights_m > TODDLER_M) | (cluster_tops_m[labels] < TODDLER_M))]
