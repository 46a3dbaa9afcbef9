"""Describes the returns under and round each peak, as the cluster classifier sees them.

Reflectivity is left out, since no two makes of LiDAR agree on it.
"""

from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.trunks import MIN_RETURNS, TRUNK_FROM_HEIGHT, TRUNK_REACH_M
from vru_perception.detection.detections import LidarClusters
from vru_perception.detection.lidar.screening import screening

# Outer radii: head, shoulders, stride, a neighbour, a bicycle's wheels, and clear space.
RINGS_M = np.array([0.15, 0.3, TRUNK_REACH_M, 0.65, 0.9, 1.1], np.float32)
BODY_RINGS, BICYCLE_RINGS = 3, 5
BICYCLE_HEIGHT_M = 1.1
# Upper ends, as shares of the peak's height: shins, thighs, hips, chest, head, and just above it.
BANDS = np.array([0.27, TRUNK_FROM_HEIGHT, 0.65, 0.86, 1.001, 1.3], np.float32)
TRUNK_BANDS, BODY_BANDS = slice(2, 5), slice(0, 5)
LAYER_M, LAYERS = 0.1, 22
HEIGHT_FEATURE, LOG_RANGE_FEATURE, UNIT_RANGE_M = 0, 1, 10
BOTTOM_FEATURE, LOG_RETURNS_FEATURE = -8, -7


@dataclass(frozen=True)
class PeakShapes:
    """A row for each peak that has returns enough."""

    peaks: Array
    features: Array
    trunks_m: Array  # x and y of the mean return off the trunk
    trunk_counts: Array


def describe_peaks(lidar: LidarClusters, peaks: Array) -> PeakShapes:
    xy_m, tops_m, count = lidar.points_m[:, :2], lidar.heights_m[peaks], len(peaks)
    by_axis_m = np.ascontiguousarray(xy_m.T)
    peaks_m = by_axis_m[:, peaks]
    sights = peaks_m.T - lidar.origins_of(peaks)[:, :2].astype(np.float32)
    ranges_m = np.hypot(*sights.T).clip(0.01)
    sights /= ranges_m[:, None]

    owners, points, gaps_m = _neighbours(peaks_m, by_axis_m, float(RINGS_M[-1]))
    heights_m = lidar.heights_m.take(points)
    rings = _bin(gaps_m, RINGS_M[:-1])
    bands = _bin(heights_m / tops_m.take(owners), BANDS)
    slots = owners * (len(BANDS) + 1) + bands
    occupancy = _tally(slots * len(RINGS_M) + rings, count, (len(BANDS) + 1) * len(RINGS_M))

    def spread(among: Array) -> Array:
        """By band: sums of 1, u, v, uu, vv and uv, with u along the line of sight."""
        own, slot = owners.take(among), slots.take(among)
        dx_m, dy_m = by_axis_m.take(points.take(among), axis=1) - peaks_m.take(own, axis=1)
        cos, sin = sights.T.take(own, axis=1)
        u_m, v_m = dx_m * cos + dy_m * sin, dy_m * cos - dx_m * sin
        terms = None, u_m, v_m, u_m * u_m, v_m * v_m, u_m * v_m
        return np.array([_tally(slot, count, len(BANDS) + 1, weights=term) for term in terms])

    on_body = np.flatnonzero((rings < BODY_RINGS) & (bands < BODY_BANDS.stop))
    # Between two people who touch, a return belongs to the nearer head.
    nearest_m = np.full(len(xy_m), np.inf, np.float32)
    np.minimum.at(nearest_m, points[on_body], gaps_m[on_body])
    on_body = on_body[gaps_m[on_body] <= nearest_m[points[on_body]]]
    body = spread(on_body)[..., BODY_BANDS]
    # With what lies round it at the height of a bicycle: its wheels, or the rest of a lying body.
    low = spread(np.flatnonzero((rings < BICYCLE_RINGS) & (heights_m < BICYCLE_HEIGHT_M)))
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
            *_axes(low.sum(axis=2)),
            *_axes(trunk),
            bottoms_m,
            np.log(returns),
            # Together these say how sparse the scan is here, whatever the sensor and the range.
            filled.sum(axis=1) * LAYER_M / (tops_m - bottoms_m + LAYER_M),
            np.log(returns / filled.sum(axis=1)),
            np.log(np.bincount(lidar.labels)[lidar.labels[peaks]] / returns).clip(-1, 4),
            *screening(lidar, sights, ranges_m),
        ]
    ).astype(np.float32)
    along_m, aside_m = trunk[1:3, :, None] / trunk[0, :, None]
    trunks_m = peaks_m.T + along_m * sights + aside_m * sights[:, ::-1] * [-1, 1]
    kept = returns >= MIN_RETURNS
    return PeakShapes(peaks[kept], features[kept], trunks_m[kept], trunk[0, kept])


def _neighbours(centres_m: Array, xy_m: Array, radius_m: float) -> tuple[Array, Array, Array]:
    """Each pair of a centre and a return within the radius, and its gap. Inputs are (2, N).

    A k-d tree takes longer to build than this takes in all.
    """
    # The plane is cut into strips, which are laid end to end.
    strip_m, pitch_m = radius_m / 2, 2 * float(np.abs(xy_m[1]).max(initial=0) + radius_m) + 1
    places_m, middles_m = (
        np.floor(x_m / strip_m).astype(float) * pitch_m + y_m for x_m, y_m in (xy_m, centres_m)
    )
    order = np.argsort(places_m)
    middles_m = (middles_m[:, None] + pitch_m * np.arange(-2, 3)).ravel()
    starts, ends = np.searchsorted(places_m[order], [middles_m - radius_m, middles_m + radius_m])
    lengths = ends - starts
    points = order.take(np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths))
    per_centre = lengths.reshape(-1, 5).sum(axis=1)
    dx_m, dy_m = xy_m.take(points, axis=1) - np.repeat(centres_m, per_centre, axis=1)
    gaps_m = np.sqrt(dx_m * dx_m + dy_m * dy_m)
    near = gaps_m <= radius_m
    return np.repeat(np.arange(len(per_centre)), per_centre)[near], points[near], gaps_m[near]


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
