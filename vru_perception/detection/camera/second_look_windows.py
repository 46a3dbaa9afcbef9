"""Chooses where in the horizon band to look again. Positions are in the band's pixels."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.detections import LidarClusters

# Width and height. It holds the tallest person who is worth a second look, with a bicycle.
WINDOW_PX = np.array([160, 192])
# Someone whose centre is this near a window's middle lies whole inside it.
COVERED_PX = np.array([48, 32])
# Neighbours overlap by a distant walker's width, so that nobody is cut by both.
SWEEP_STEP_PX = 128
# From a child to a tall rider, of whom few beams at long range miss the head.
PERSON_TOP_M = (0.7, 2.3)
# The root mean square distance from their middle of a bicycle's returns; a car's is more.
MAX_SPREAD_M = 0.7
MIN_RETURNS = 2


class WindowChooser:
    """Takes turns, so that no post or bush holds the budget for good."""

    def __init__(self) -> None:
        self._cluster_from_px = 0.0
        self._sweep_turn = 0

    def choose(self, suspects_px: Array, clusters_px: Array, band_px: Array, count: int) -> Array:
        """Top left corners: round suspects in their order, then clusters, then along the band."""
        size_px = np.minimum(WINDOW_PX, band_px)
        centres: list[Array] = []

        def cover(points_px: Array, until: int) -> Array:
            """Gives the points that no window covers."""
            middles_px = points_px.clip(size_px / 2, band_px - size_px / 2)
            is_open = np.ones(len(points_px), bool)
            for centre in centres:
                is_open &= _is_beyond(middles_px, centre)
            while is_open.any() and len(centres) < until:
                centres.append(middles_px[is_open.argmax()])
                is_open &= _is_beyond(middles_px, centres[-1])
            return points_px[is_open]

        # A quarter is kept for finding newcomers.
        cover(suspects_px, count - count // 4)
        ahead_px = (clusters_px[:, 0] - self._cluster_from_px) % band_px[0]
        waiting = cover(clusters_px[np.argsort(ahead_px, kind="stable")], count)
        self._cluster_from_px = waiting[0, 0] if len(waiting) else 0.0

        stops_px = np.arange(0, band_px[0], SWEEP_STEP_PX) + SWEEP_STEP_PX / 2
        for _ in stops_px:
            if len(centres) == count:
                break
            cover(np.array([[stops_px[self._sweep_turn % len(stops_px)], band_px[1] / 2]]), count)
            self._sweep_turn += 1
        return (np.reshape(centres, (-1, 2)) - size_px / 2).astype(int)


def _is_beyond(points_px: Array, centre_px: Array) -> Array:
    return np.asarray((np.abs(points_px - centre_px) > COVERED_PX).any(axis=1))


def person_sized_centres_m(lidar: LidarClusters) -> Array:
    """Generous, since a distant person has too few returns to show a shape."""
    labels, counts = lidar.labels, np.bincount(lidar.labels)
    tops_m = np.zeros(len(counts), np.float32)
    np.maximum.at(tops_m, labels, lidar.heights_m)
    x_m, y_m, z_m = lidar.points_m.T.astype(np.float64)
    x_m, y_m, ground_m, squared_m2 = (
        np.bincount(labels, values) / counts.clip(min=1)
        for values in (x_m, y_m, z_m - lidar.heights_m, x_m**2 + y_m**2)
    )
    fits = (counts >= MIN_RETURNS) & (squared_m2 - x_m**2 - y_m**2 < MAX_SPREAD_M**2)
    fits &= (tops_m > PERSON_TOP_M[0]) & (tops_m < PERSON_TOP_M[1])
    return np.column_stack([x_m, y_m, ground_m + tops_m / 2])[fits]
