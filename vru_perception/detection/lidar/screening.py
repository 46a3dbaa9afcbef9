"""Says whether a shape's edges are its own: a wall seen through a gap is as narrow as a person."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.detections import LidarClusters

# Anything taller than this can hide a person's legs.
SCREEN_HEIGHT_M = 0.7
# A power of two, so that a mask wraps them.
AZIMUTH_BINS = 1024
# Where a sector this wide holds neither ground nor anything else, the LiDAR does not look.
BLIND_BINS = AZIMUTH_BINS // 8
# Nearer cells of the ground are too wide to give a bearing.
FAR_GROUND_M = 12.0
# Where to look, as metres to the left of the shape: on its right, at it, and on its left.
ASIDE_M = np.array([[-0.6, -0.45, -0.3], [-0.1, 0.0, 0.1], [0.3, 0.45, 0.6]])
BODY_DEPTH_M = 0.5


def screening(lidar: LidarClusters, sights: Array, ranges_m: Array) -> list[Array]:
    """From 0 to 1, whether something stands before each shape, on both sides, and on either."""
    origin_m = lidar.origins_m.mean(axis=0)
    tall_m = lidar.points_m.compress(lidar.heights_m > SCREEN_HEIGHT_M, axis=0)
    nearest_m = np.full(AZIMUTH_BINS, np.inf, np.float32)
    np.minimum.at(nearest_m, *_polar(tall_m, origin_m))

    ground_bins, ground_ranges_m = _polar(lidar.ground_m, origin_m)
    seen = np.isfinite(nearest_m)
    seen[ground_bins[ground_ranges_m > FAR_GROUND_M]] = True
    starts = np.flatnonzero(seen)
    steps = np.diff(starts, append=starts[:1] + AZIMUTH_BINS)
    for start, step in zip(starts[steps > BLIND_BINS], steps[steps > BLIND_BINS], strict=True):
        nearest_m[np.arange(start + 1, start + step) % AZIMUTH_BINS] = 0

    looks = _bins(np.arctan2(sights[:, 1], sights[:, 0]) + ASIDE_M[..., None] / ranges_m)
    right, ahead, left = (ranges_m - nearest_m[looks].min(axis=1) - BODY_DEPTH_M).clip(0, 1)
    return [ahead, np.minimum(left, right), np.maximum(left, right)]


def _polar(points_m: Array, origin_m: Array) -> tuple[Array, Array]:
    x_m, y_m = (points_m[:, axis] - np.float32(origin_m[axis]) for axis in (0, 1))
    return _bins(np.arctan2(y_m, x_m)), np.sqrt(x_m * x_m + y_m * y_m)


def _bins(azimuths_rad: Array) -> Array:
    return np.floor(azimuths_rad * (AZIMUTH_BINS / (2 * np.pi))).astype(int) & AZIMUTH_BINS - 1
