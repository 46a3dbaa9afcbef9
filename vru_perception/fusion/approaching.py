"""Finds small upright things that come towards the car's path, which no post or bush does."""

from collections import deque

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.geometry import transform
from vru_perception.base.quick import rows_in_box
from vru_perception.detection.detections import LidarClusters
from vru_perception.sensors.sets import EgoState

# From a toddler to a tall adult, and a long stride across.
HEIGHTS_M, MAX_WIDTH_M = (0.7, 2.1), 1.1
# In this time a slow walker goes well past the jitter of a post's middle.
TRAIL_NS, MIN_TRAIL_NS = to_ns(0.45), to_ns(0.35)
SPEEDS_MPS = (0.8, 4.0)
# How far the middle of a walker's returns strays from a steady line.
JITTER_M = 0.15
# Whoever is farther from the path than this cannot reach it before the car could stop.
BESIDE_M = 4.0


class ApproachFinder:
    def __init__(self) -> None:
        self._past: deque[tuple[int, KDTree]] = deque()

    def labels(self, lidar: LidarClusters, ego: EgoState, path_m: Array) -> Array:
        """Of the clusters that do. `path_m` runs along the middle of the car's way."""
        stamp_ns = lidar.stamp_ns
        while self._past and not (ego.known and 0 < stamp_ns - self._past[0][0] < TRAIL_NS):
            self._past.popleft()
        labels, middles_m = _upright_things(lidar, path_m)
        places_m = transform(ego.pose, middles_m)[:, :2]
        comes = np.zeros(len(labels), bool)
        if len(labels) and self._past and stamp_ns - self._past[0][0] > MIN_TRAIL_NS:
            inwards_m = path_m[cdist(middles_m[:, :2], path_m).argmin(axis=1)] - middles_m[:, :2]
            comes = self._have_come(places_m, inwards_m @ ego.pose[:2, :2].T, stamp_ns)
        self._past.append((stamp_ns, KDTree(places_m)))
        return labels[comes]

    def _have_come(self, places_m: Array, inwards_m: Array, stamp_ns: int) -> Array:
        """Each must have been on one straight line, at a steady pace, in every scan since."""
        first_ns, first = self._past[0]
        if not first.n:
            return np.zeros(len(places_m), bool)
        steps_m, trail_ns = places_m - first.data[first.query(places_m)[1]], stamp_ns - first_ns
        slowest_m, fastest_m = np.multiply(SPEEDS_MPS, trail_ns / SECOND_NS)
        gaps_m = np.hypot(*inwards_m.T)
        comes = ((steps_m * inwards_m).sum(axis=1) > slowest_m * gaps_m) & (gaps_m < BESIDE_M)
        comes &= np.hypot(*steps_m.T) < fastest_m
        for then_ns, then in self._past:
            comes &= then.query(places_m - steps_m * (stamp_ns - then_ns) / trail_ns)[0] < JITTER_M
        return np.asarray(comes)


def _upright_things(lidar: LidarClusters, path_m: Array) -> tuple[Array, Array]:
    """The labels and middles of those round the path, and of those that soon will be."""
    xy_m, margin_m = lidar.points_m[:, :2], 2 * BESIDE_M
    rows = rows_in_box(xy_m, path_m.min(axis=0) - margin_m, path_m.max(axis=0) + margin_m)
    if not len(rows):
        return rows, np.empty((0, 3))
    rows = rows[lidar.labels[rows].argsort(kind="stable")]
    labels, starts, counts = np.unique(lidar.labels[rows], return_index=True, return_counts=True)
    tops_m = np.maximum.reduceat(lidar.heights_m[rows], starts)
    near_m = lidar.points_m.take(rows, axis=0)
    spans_m = [
        np.maximum.reduceat(v, starts) - np.minimum.reduceat(v, starts) for v in near_m.T[:2]
    ]
    fits = (tops_m > HEIGHTS_M[0]) & (tops_m < HEIGHTS_M[1]) & (np.hypot(*spans_m) < MAX_WIDTH_M)
    middles_m = np.add.reduceat(near_m, starts) / counts[:, None]
    return labels[fits], middles_m[fits]
