"""Measures each LiDAR cluster, and scores how much it looks like a person on its own."""

from dataclasses import dataclass

import numpy as np

from vru_perception.arrays import Array
from vru_perception.detection.detections import LidarClusters

MIN_POINTS = 8
# Under this the spread of returns is range noise, and over it the head is left out of a trunk.
TRUNK_BAND = (0.45, 0.85)


@dataclass(frozen=True)
class ClusterShapes:
    """A row for each cluster label."""

    centres_m: Array  # of the returns; z is the ground's
    heights_m: Array
    likeness: Array  # 0..1

    @classmethod
    def of(cls, lidar: LidarClusters) -> "ClusterShapes":
        labels, heights_m = lidar.labels, lidar.heights_m
        counts = np.bincount(labels)
        tops_m, bottoms_m = np.zeros(len(counts), np.float32), np.full(len(counts), 9, np.float32)
        np.maximum.at(tops_m, labels, heights_m)
        np.minimum.at(bottoms_m, labels, heights_m)
        x_m, y_m, z_m = lidar.points_m.T.astype(np.float64)
        up = heights_m / tops_m[labels]

        def mean(values: Array, among: Array | float = 1.0) -> Array:
            weights = np.broadcast_to(among, labels.shape)
            return np.bincount(labels, values * weights) / np.bincount(labels, weights).clip(1)

        def length_m(among: Array) -> Array:
            """Along the longest horizontal axis, as for evenly spread points."""
            dx_m, dy_m = x_m - mean(x_m, among)[labels], y_m - mean(y_m, among)[labels]
            xx, yy, xy = mean(dx_m**2, among), mean(dy_m**2, among), mean(dx_m * dy_m, among)
            return np.sqrt(12 * ((xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)))

        trunk_m = length_m((up > TRUNK_BAND[0]) & (up <= TRUNK_BAND[1]))
        head_m, legs_m = length_m(up > 0.9), length_m(up <= TRUNK_BAND[0])
        likeness = (
            (counts >= MIN_POINTS)
            * _within(tops_m, 0.8, 1.4, 1.95, 2.15)  # from a child to a tall rider
            * _within(bottoms_m, -1, 0, 0.5, 0.9)  # stands on the ground
            * _within(trunk_m, 0.25, 0.4, 0.8, 1.2)  # wider than a post, narrower than a bush
            * _within(legs_m, 0.1, 0.25, 1.9, 2.4)  # up to a bicycle's length
            * _within(head_m / trunk_m.clip(0.01), -1, 0, 0.7, 1.1)  # narrows at the head
        )
        centres_m = np.column_stack([mean(x_m), mean(y_m), mean(z_m - heights_m)])
        return cls(centres_m, tops_m.astype(np.float64), likeness)


def _within(values: Array, never: float, low: float, high: float, beyond: float) -> Array:
    return np.interp(values, [never, low, high, beyond], [0, 1, 1, 0])
