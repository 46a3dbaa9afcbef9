"""Random LiDARs, with the flaws of real ones, for the cluster classifier to learn from."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.raycast import IndexedMesh
from vru_perception.lab.simulation.scans import ranges_to
from vru_perception.sensors.sets import LidarScan

SECTOR_RAD = np.radians(48)
MAX_RANGE_M = 60.0
# Between the beams near the horizon, which are those that meet people. Common LiDARs have
# 0.11 (128 beams), 0.17 to 0.42 (64), 0.33 to 1.33 (32 or 40) and 2 (16).
BEAM_GAPS_DEG = (0.12, 2.1)
STEPS_DEG = (0.1, 0.4)
# Farther from the horizon than this, many makes spread their beams out.
DENSE_WITHIN_DEG = 5.0
# From a bumper to the roof of a van, and most often the roof of a car.
HEIGHTS_M = (0.6, 1.9, 2.7)
# A beam returns from whatever its edge touches, so bodies and posts look wider than they are.
MAX_HALF_WIDTH_RAD = 0.003
# A second LiDAR is calibrated, and sees a walker, this far from where the first does.
MISALIGNMENT_M = 0.06
SHARE_WITH_TWO = 0.2


def random_scan(world: IndexedMesh, rng: np.random.Generator) -> LidarScan:
    """By one LiDAR, or the pooled returns of two."""
    origin_m = np.array([*rng.uniform(-1, 1, 2), rng.triangular(*HEIGHTS_M)])
    points_m = _sweep(world, origin_m, rng)
    if rng.random() < SHARE_WITH_TWO:
        other_m = _sweep(world, origin_m + rng.uniform(-1, 1, 3) * (0.8, 0.8, 0.3), rng)
        points_m = np.vstack([points_m, other_m + rng.normal(0, MISALIGNMENT_M, 3) * (1, 1, 0.3)])
    return LidarScan("lidar", 0, points_m.astype(np.float32), origin_m)


def measured_ranges_m(
    world: IndexedMesh, origin_m: Array, directions: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The range to the nearest thing in each beam's width, and whether its return is lost."""
    aside = np.cross(directions, (0, 0, rng.uniform(0, MAX_HALF_WIDTH_RAD))).astype(np.float32)
    edges_m = [ranges_to(world, origin_m, directions + side * aside) for side in (-1, 1)]
    noise_m = rng.normal(0, rng.uniform(0.005, 0.04), len(directions))
    # Dark or wet surfaces swallow returns.
    return np.minimum(*edges_m) + noise_m, rng.random(len(directions)) < 0.4 * rng.random() ** 2


def directions_at(azimuths_rad: Array, elevations_rad: Array) -> Array:
    around, up = (each.ravel() for each in np.broadcast_arrays(azimuths_rad, elevations_rad))
    beams = np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    return beams.astype(np.float32)


def _sweep(world: IndexedMesh, origin_m: Array, rng: np.random.Generator) -> Array:
    gap_deg = np.exp(rng.uniform(*np.log(BEAM_GAPS_DEG)))
    outer_gap_deg = max(gap_deg, rng.uniform(0.3, 2.0) if rng.random() < 0.5 else 0.3)
    elevations_deg, top_deg = [rng.uniform(-28, -15)], rng.uniform(2, 12)
    while (last_deg := elevations_deg[-1]) < top_deg:
        is_dense = abs(last_deg + 1.5) < DENSE_WITHIN_DEG
        elevations_deg.append(last_deg + (gap_deg if is_dense else outer_gap_deg))
    step_rad = np.radians(rng.uniform(*STEPS_DEG))
    # Each beam fires at its own moment.
    staggers_rad = rng.uniform(0, step_rad, (len(elevations_deg), 1))
    directions = directions_at(
        np.arange(-SECTOR_RAD, SECTOR_RAD, step_rad) + staggers_rad,
        np.radians(elevations_deg)[:, None],
    )
    ranges_m, lost = measured_ranges_m(world, origin_m, directions, rng)
    kept = (ranges_m < MAX_RANGE_M) & ~lost
    return np.asarray(directions[kept] * ranges_m[kept, None] + origin_m)
