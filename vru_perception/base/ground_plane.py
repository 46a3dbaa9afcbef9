"""The plane that fits points on the ground."""

import numpy as np

from vru_perception.base.arrays import Array

NEAR_M = 25.0
MIN_PLANE_CELLS = 20


def fit_plane(points_m: Array) -> Array:
    """(a, b, c) of z = ax + by + c through the lower part of the points, ignoring strays."""
    design = np.column_stack([points_m[:, :2], np.ones(len(points_m))])
    z_m = points_m[:, 2].astype(np.float64)
    plane = np.array([0.0, 0.0, np.percentile(z_m, 25)])
    for scale_m in (0.8, 0.4, 0.2, 0.1):
        weights = 1 / (1 + ((z_m - design @ plane) / scale_m) ** 2) ** 2
        # The ridge keeps the plane level where the points leave its tilt open.
        normal = (design.T * weights) @ design + np.diag([1.0, 1.0, 1e-9])
        plane = np.linalg.solve(normal, design.T @ (weights * z_m))
    return plane


def plane_near_car(ground_m: Array) -> Array | None:
    near_m = ground_m[np.hypot(ground_m[:, 0], ground_m[:, 1]) < NEAR_M]
    return fit_plane(near_m) if len(near_m) >= MIN_PLANE_CELLS else None
