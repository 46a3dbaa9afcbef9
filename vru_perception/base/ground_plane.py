"""The plane that fits points on the ground."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.quick import quantile

NEAR_M = 25.0
MIN_PLANE_CELLS = 20
# Keeps the plane level where the points leave its tilt open.
_RIDGE = np.diag([1.0, 1.0, 1e-9])


def fit_plane(points_m: Array) -> Array:
    """(a, b, c) of z = ax + by + c through the lower part of the points, ignoring strays."""
    columns = np.ones((3, len(points_m)))
    columns[:2] = points_m.T[:2]
    z_m = points_m[:, 2].astype(np.float64)
    plane = np.array([0.0, 0.0, quantile(z_m, 0.25)])
    for scale_m in (0.8, 0.4, 0.2, 0.1):
        weights = 1 / (1 + ((z_m - plane @ columns) / scale_m) ** 2) ** 2
        normal = (columns * weights) @ columns.T + _RIDGE
        plane = np.linalg.solve(normal, columns @ (weights * z_m))
    return plane


def plane_near_car(ground_m: Array) -> Array | None:
    near_m = ground_m.compress(ground_m[:, 0] ** 2 + ground_m[:, 1] ** 2 < NEAR_M**2, axis=0)
    return fit_plane(near_m) if len(near_m) >= MIN_PLANE_CELLS else None
