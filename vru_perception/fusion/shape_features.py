"""Describes the returns under and round each peak, as the cluster classifier sees them.

Reflectivity is left out, since no two makes of LiDAR agree on it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from vru_perception.arrays import Array
from vru_perception.detection.detections import LidarClusters
from vru_perception.fusion.lidar_ranging import TRUNK_FROM_HEIGHT, TRUNK_REACH_M

# Fewer returns than this have no shape.
MIN_RETURNS = 4
# Outer radii: head, shoulders, stride, a neighbour, a bicycle's wheels, and clear space.
RINGS_M = np.array([0.15, 0.3, TRUNK_REACH_M, 0.65, 0.9, 1.1], np.float32)
BODY_RINGS, BICYCLE_RINGS = 3, 5
# Upper ends, as shares of the peak's height: shins, thighs, hips, chest, head, and just above it.
BANDS = np.array([0.27, TRUNK_FROM_HEIGHT, 0.65, 0.86, 1.001, 1.3], np.float32)
TRUNK_BANDS, BODY_BANDS = slice(2, 5), slice(0, 5)
LAYER_M, LAYERS = 0.1, 22
# Anything taller than this can hide a person's legs.
SCREEN_HEIGHT_M = 0.7
AZIMUTH_BINS = 1024
HEIGHT_FEATURE, LOG_RANGE_FEATURE, UNIT_RANGE_M = 0, 1, 10


@dataclass(frozen=True)
class PeakShapes:
    """A row for each peak that has returns enough."""

    peaks: Array
    features: Array
    trunks_m: Array  # x and y of the mean return off the trunk
    trunk_counts: Array


def describe_peaks(lidar: LidarClusters, peaks: Array) -> PeakShapes:
    xy_m, tops_m, count = lidar.points_m[:, :2], lidar.heights_m[peaks], len(peaks)
    sights = xy_m[peaks] - lidar.origin_m[:2].astype(np.float32)
    ranges_m = np.hypot(*sights.T).clip(0.01)
    sights /= ranges_m[:, None]

    pairs = _tree(xy_m[peaks]).sparse_distance_matrix(
        _tree(xy_m), float(RINGS_M[-1]), output_type="ndarray"
    )
    owners, points = np.ascontiguousarray(pairs["i"]), np.ascontiguousarray(pairs["j"])
    heights_m = lidar.heights_m.take(points)
    rings = _bin(pairs["v"].astype(np.float32), RINGS_M[:-1])
    bands = _bin(heights_m / tops_m.take(owners), BANDS)
    slots = owners * (len(BANDS) + 1) + bands
    occupancy = _tally(slots * len(RINGS_M) + rings, count, (len(BANDS) + 1) * len(RINGS_M))

    def spread(among: Array) -> Array:
        """By band: sums of 1, u, v, uu, vv and uv, with u along the line of sight."""
        own, slot = owners.take(among), slots.take(among)
        dx_m, dy_m = (lidar.points_m.take(points.take(among), 0)[:, :2] - xy_m[peaks][own]).T
        cos, sin = sights.take(own, axis=0).T
        u_m, v_m = dx_m * cos + dy_m * sin, dy_m * cos - dx_m * sin
        terms = None, u_m, v_m, u_m * u_m, v_m * v_m, u_m * v_m
        return np.array([_tally(slot, count, len(BANDS) + 1, weights=term) for term in terms])

    on_body = np.flatnonzero((rings < BODY_RINGS) & (bands < BODY_BANDS.stop))
    body = spread(on_body)[..., BODY_BANDS]
    beside = spread(np.flatnonzero((rings >= BODY_RINGS) & (rings < BICYCLE_RINGS) & (bands < 3)))
    returns, trunk = body[0].sum(axis=1), body[..., TRUNK_BANDS].sum(axis=2)
    layers = (heights_m.take(on_body) / LAYER_M).astype(int)
    filled = _tally(owners.take(on_body) * LAYERS + layers, count, LAYERS) > 0
    bottoms_m = filled.argmax(axis=1) * LAYER_M

    features = np.column_stack(
        [
            tops_m,
            np.log(ranges_m / UNIT_RANGE_M),
            np.sqrt(occupancy / returns[:, None]).clip(max=2),
            *_outline(body),
            *_outline(trunk),
            *_axes(body[..., :3].sum(axis=2) + beside.sum(axis=2)),
            *_axes(trunk),
            bottoms_m,
            np.log(returns),
            # Together these say how sparse the scan is here, whatever the sensor and the range.
            filled.sum(axis=1) * LAYER_M / (tops_m - bottoms_m + LAYER_M),
            np.log(returns / filled.sum(axis=1)),
            np.log(np.bincount(lidar.labels)[lidar.labels[peaks]] / returns).clip(-1, 4),
            *_screening(lidar, sights, ranges_m),
        ]
    ).astype(np.float32)
    along_m, aside_m = trunk[1:3, :, None] / trunk[0, :, None]
    trunks_m = xy_m[peaks] + along_m * sights + aside_m * sights[:, ::-1] * [-1, 1]
    kept = returns >= MIN_RETURNS
    return PeakShapes(peaks[kept], features[kept], trunks_m[kept], trunk[0, kept])


def _tree(xy_m: Array) -> KDTree:
    return KDTree(xy_m, leafsize=32, compact_nodes=False, balanced_tree=False)


def _bin(values: Array, edges: Array) -> Array:
    """As np.digitize, which is several times slower for so few edges."""
    return (values > edges[:, None]).sum(axis=0, dtype=np.uint8)


def _tally(slots: Array, *shape: int, weights: Array | None = None) -> Array:
    return np.bincount(slots, weights, minlength=int(np.prod(shape))).reshape(shape)


def _moments(sums: Array) -> tuple[Array, ...]:
    u, v, uu, vv, uv = sums[1:] / sums[0].clip(1)
    return u, v, (uu - u * u).clip(0), (vv - v * v).clip(0), uv - u * v


def _outline(sums: Array) -> list[Array]:
    """Offset from the peak, depth and width. A body and its mirror image are alike."""
    u, v, uu, vv, _ = _moments(sums)
    return [u, np.abs(v), np.sqrt(uu), np.sqrt(vv)]


def _axes(sums: Array) -> list[Array]:
    """Length and thickness, whichever way it is turned."""
    _, _, uu, vv, uv = _moments(sums)
    mean, half_gap = (uu + vv) / 2, np.hypot((uu - vv) / 2, uv)
    return [np.sqrt(mean + half_gap), np.sqrt((mean - half_gap).clip(0))]


def _screening(lidar: LidarClusters, sights: Array, ranges_m: Array) -> list[Array]:
    """How far in front things stand: a wall seen through a gap is as narrow as a person."""
    tall_m = lidar.points_m[lidar.heights_m > SCREEN_HEIGHT_M]
    x_m, y_m = (tall_m[:, axis] - np.float32(lidar.origin_m[axis]) for axis in (0, 1))

    def bins(azimuths_rad: Array) -> Array:
        return np.floor(azimuths_rad * (AZIMUTH_BINS / (2 * np.pi))).astype(int) % AZIMUTH_BINS

    nearest_m = np.full(AZIMUTH_BINS, np.inf, np.float32)
    np.minimum.at(nearest_m, bins(np.arctan2(y_m, x_m)), np.sqrt(x_m * x_m + y_m * y_m))
    aside_m = np.array([[-0.6, -0.45, -0.3], [-0.1, 0.0, 0.1], [0.3, 0.45, 0.6]])[..., None]
    looks = bins(np.arctan2(sights[:, 1], sights[:, 0]) + aside_m / ranges_m)
    right, ahead, left = (ranges_m - nearest_m[looks].min(axis=1) - 0.5).clip(0, 1)
    return [ahead, np.minimum(left, right), np.maximum(left, right)]
