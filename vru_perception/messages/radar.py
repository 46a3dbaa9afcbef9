"""A radar's scan, from sensor_msgs/PointCloud2 or radar_msgs/RadarScan."""

from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError
from vru_perception.base.limits import MAX_RADAR_RETURNS
from vru_perception.messages.clouds import RADIAL_SPEED_NAMES, read_field

# Drivers mark an empty slot with zeros, NaN or a huge number.
RANGES_M, MAX_SPEED_MPS = (0.05, 1000.0), 500.0


def decode_radar(message: Any) -> Array:
    """A row for each real return: x, y, z, its radial speed as sent, and its cross section."""
    is_scan = hasattr(message, "returns")
    count = len(message.returns) if is_scan else message.width * message.height
    if count > MAX_RADAR_RETURNS:
        raise BadDataError(f"The scan has {count} returns, past the limit of {MAX_RADAR_RETURNS}.")
    if count == 0:
        return np.empty((0, 5))
    with np.errstate(over="ignore", invalid="ignore"):
        rows = _scan_rows(message) if is_scan else _cloud_rows(message)
        ranges_m = np.linalg.norm(rows[:, :3], axis=1)
        is_real = (ranges_m > RANGES_M[0]) & (ranges_m < RANGES_M[1])
        return np.asarray(rows[is_real & (np.abs(rows[:, 3]) < MAX_SPEED_MPS)])


def _scan_rows(message: Any) -> Array:
    """Its amplitude is in decibels of no stated unit, so it says nothing of a target's size."""
    ranges_m, around_rad, up_rad, speeds_mps = np.transpose(
        [(r.range, r.azimuth, r.elevation, r.doppler_velocity) for r in message.returns]
    )
    level_m = ranges_m * np.cos(up_rad)
    places_m = level_m * np.cos(around_rad), level_m * np.sin(around_rad), ranges_m * np.sin(up_rad)
    return np.column_stack([*places_m, speeds_mps, np.full(len(ranges_m), np.nan)])


def _cloud_rows(message: Any) -> Array:
    x_m, y_m, z_m, rcs_dbsm = (read_field(message, [name]) for name in ("x", "y", "z", "rcs"))
    speeds_mps = read_field(message, RADIAL_SPEED_NAMES)
    if x_m is None or y_m is None or speeds_mps is None:
        raise BadDataError(
            f"A radar's cloud needs x, y and a radial speed ({', '.join(RADIAL_SPEED_NAMES)}), "
            f"and this has {[field.name for field in message.fields][:12]}."
        )
    z_m = np.zeros(len(x_m)) if z_m is None else z_m
    rcs_dbsm = np.full(len(x_m), np.nan) if rcs_dbsm is None else rcs_dbsm
    return np.column_stack([x_m, y_m, z_m, speeds_mps, rcs_dbsm])
