"""What a scan would have shown, from how many of its rays pass where a body could stand."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import maximum_filter1d

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.sensors.sets import Coverage, LidarScan

# About this many rays tell the coverage as well as all of them do.
SAMPLED_RAYS = 20_000
# Lower returns are taken for the ground.
LOWEST_M = 0.18
# Of the body's outline, legs and neck included.
WIDTH_PER_HEIGHT = 0.25
# The chance that a body with so many returns is found.
RETURNS, CHANCES = (3, 10, 30, 100), (0.0, 0.3, 0.7, 0.95)
# What lies this near is dirt, snow or a bag on the sensor, and not something in the street.
ON_THE_SENSOR_M = 0.7
# A LiDAR is judged by whether it could show an adult at this range, where it has any returns.
JUDGED_RING = int(polar.ring_places(np.array(10.0)))


def lidar_coverage(scan: LidarScan, heights_m: Array, mounted_m: float) -> Coverage:
    """`heights_m` are of the returns, and `mounted_m` of the sensor, above the ground.

    Mud and an open sky both give no return, so nothing counts past the farthest one at a bearing.
    """
    # An odd step does not fall in with a count of beams.
    step = len(heights_m) // SAMPLED_RAYS | 1
    x_m, y_m = (scan.points_m[::step, axis] - np.float32(scan.origin_m[axis]) for axis in (0, 1))
    ranges_m = np.sqrt(x_m * x_m + y_m * y_m)
    (rays,) = (ranges_m > ON_THE_SENSOR_M).nonzero()
    bearings, ranges_m = polar.bearing_cells(x_m[rays], y_m[rays]), ranges_m[rays]
    # Over the ground and not the horizontal, so that hills and the car's pitch do not count.
    slopes = (heights_m[::step][rays] - np.float32(mounted_m)) / ranges_m
    slopes[slopes == 0] = -1e-6
    # A ray that ends in a ring would have met a body at the ring's near edge.
    ends = polar.ring_places(ranges_m).astype(np.intp) + 1

    reaches = np.zeros(polar.BEARINGS, np.intp)
    np.maximum.at(reaches, bearings, ends)
    is_reached = np.arange(polar.RANGES) < maximum_filter1d(reaches, 3, mode="wrap")[:, None]

    tables = np.empty((2, *polar.SHAPE))
    feet, *heads = (
        np.rint(polar.ring_places((level_m - mounted_m) / slopes)).astype(np.intp)
        for level_m in (LOWEST_M, *polar.BODY_HEIGHTS_M.tolist())
    )
    for body, (height_m, head) in enumerate(zip(polar.BODY_HEIGHTS_M.tolist(), heads, strict=True)):
        enters, leaves = np.minimum(feet, head), np.maximum(feet, head)
        aimed = _passing(bearings, enters, leaves)
        arrived = _passing(bearings, enters, np.minimum(leaves, ends).clip(min=enters))
        rays_on_body = np.maximum(aimed, _by_density(aimed) * is_reached)
        width_cells = WIDTH_PER_HEIGHT * height_m / polar.RANGES_M / polar.BEARING_STEP_RAD
        returns = step * width_cells * rays_on_body
        unhidden = np.where(aimed, arrived / aimed.clip(min=1), 1)
        tables[:, body] = np.interp([returns, returns * unhidden], RETURNS, CHANCES)

    has_returns = np.bincount(bearings, minlength=polar.BEARINGS) > 0
    # One that is aimed at the ground is not meant to see so far.
    rings = np.s_[0 if scan.is_tilted else JUDGED_RING : JUDGED_RING + 1]
    judged = tables[0, polar.ADULT, has_returns, rings].max(axis=1) >= Coverage.USABLE
    cells = _own_cells(*np.round(scan.origin_m[:2], 1).tolist())
    able, seen = polar.in_percent(tables).reshape(2, len(polar.BODY_HEIGHTS_M), -1)[..., cells] * (
        scan.range_m > polar.RANGES_M
    )
    usable_share = float(judged.sum() / max(len(judged), 1))
    return Coverage(scan.name, scan.origin_m, able, seen, usable_share, ranged_percent=able)


def _by_density(aimed: Array) -> Array:
    """Rays that would meet a far body fly on over an open road and never return. The fan is taken
    to be as dense there as where its rays do return, for as far as any of them does.
    """
    near = slice(JUDGED_RING - 1, JUDGED_RING + 2)
    density = (aimed[:, near] * polar.RANGES_M[near]).mean(axis=1, keepdims=True)
    return np.asarray(density / polar.RANGES_M * (np.arange(polar.RANGES) >= near.start))


def _passing(bearings: Array, firsts: Array, ends: Array) -> Array:
    """By bearing and ring: how many rays span it."""
    width, size = polar.RANGES + 1, polar.BEARINGS * (polar.RANGES + 1)
    starts, stops = (np.bincount(bearings * width + at, minlength=size) for at in (firsts, ends))
    return np.asarray((starts - stops).reshape(-1, width).cumsum(axis=1)[:, :-1])


@lru_cache(maxsize=256)
def _own_cells(x_m: float, y_m: float) -> Array:
    """For each cell round the base frame, the one that holds it round the sensor."""
    return polar.cells_of(polar.PLACES_M - np.array([x_m, y_m]))
