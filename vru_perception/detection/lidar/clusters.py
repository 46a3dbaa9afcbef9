"""Removes the ground from a scan and groups the rest into things that stand apart."""

from collections.abc import Sequence

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.detections import LidarClusters
from vru_perception.detection.lidar.ground import estimate_ground
from vru_perception.sensors.sets import LidarScan

# Above a kerb, and under the chest of a person who lies on the road.
MIN_HEIGHT_M = 0.18
# Above this, crowns and awnings would join what stands under them.
HEAD_HEIGHT_M = 2.1
# Kept higher than that, so that a pole shows as taller than a person.
MAX_HEIGHT_M = 3.0
VOXEL_M = 0.1
# Points in touching cells belong together. At 50 m, returns 0.2 degrees apart still touch.
CELL_M = 0.2


def find_clusters(*scans: LidarScan) -> LidarClusters:
    """Pooled, so that someone too sparse in each scan still has a shape."""
    points_m = pooled_m(scans)
    return clusters_above(scans, points_m, *estimate_ground(points_m))


def pooled_m(scans: Sequence[LidarScan]) -> Array:
    return scans[0].points_m if len(scans) == 1 else np.vstack([scan.points_m for scan in scans])


def clusters_above(
    scans: Sequence[LidarScan], points_m: Array, heights_m: Array, ground_m: Array
) -> LidarClusters:
    """For the scans' pooled points, once their ground is known."""
    standing = np.flatnonzero((heights_m > MIN_HEIGHT_M) & (heights_m < MAX_HEIGHT_M))
    standing = standing[one_per_voxel(points_m.take(standing, axis=0), VOXEL_M)]
    points_m, heights_m = points_m.take(standing, axis=0), heights_m[standing]
    labels = _label(points_m, heights_m < HEAD_HEIGHT_M)
    kept = labels >= 0
    ends = np.cumsum([len(scan.points_m) for scan in scans])
    return LidarClusters(
        names=[scan.name for scan in scans],
        stamp_ns=scans[0].stamp_ns,
        origins_m=np.array([scan.origin_m for scan in scans]),
        sources=np.searchsorted(ends, standing[kept], side="right").astype(np.uint8),
        points_m=points_m.compress(kept, axis=0),
        heights_m=heights_m[kept],
        labels=labels[kept],
        ground_m=ground_m,
    )


def one_per_voxel(points_m: Array, voxel_m: float) -> Array:
    """Indices of the points to keep."""
    x, y, z = np.floor(points_m.T / np.float32(voxel_m), order="C").astype(np.int64) & 0x1FFF
    # With each point's index in the low bits, a plain sort does the work of a slower argsort.
    keys = np.sort((((x << 13 | y) << 13 | z) << 24) | np.arange(len(points_m)))
    return keys[np.diff(keys >> 24, prepend=-1) != 0] & 0xFFFFFF


def _label(points_m: Array, joins: Array) -> Array:
    """Clusters as seen from above, from 0; -1 for a high point with nothing under it."""
    if not len(points_m):
        return np.zeros(0, np.int32)
    rows, columns = (np.floor(points_m[:, axis] / CELL_M).astype(np.int32) for axis in (0, 1))
    rows, columns = rows - rows.min(), columns - columns.min()
    occupied = np.zeros((rows.max() + 1, columns.max() + 1), np.uint8)
    cells = rows * occupied.shape[1] + columns
    occupied.ravel()[cells[joins]] = 1
    return cv2.connectedComponents(occupied, connectivity=8)[1].take(cells) - 1
