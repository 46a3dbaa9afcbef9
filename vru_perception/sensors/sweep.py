"""Undoes the car's motion during one LiDAR sweep."""

from collections.abc import Callable

import numpy as np

from vru_perception.base.arrays import Array, Points, Pose
from vru_perception.base.geometry import transform

# A car moves a few millimetres in this time.
_INSTANT_S = 1e-4


def deskew(points: Points, times_s: Array | None, pose_at: Callable[[float], Pose]) -> Points:
    """Moves each point by `pose_at(t)`, target_from_lidar at its time in seconds from the header.

    The poses at the sweep's start, middle and end are joined by a parabola. A straight blend
    would cut the corner by 6 cm at 50 m when the car turns at 1 rad/s.
    """
    points = np.asarray(points, np.float32)
    if times_s is None or len(points) == 0:
        return transform(pose_at(0.0).astype(np.float32), points)
    first_s, last_s = float(times_s.min()), float(times_s.max())
    middle_s, half_s = (first_s + last_s) / 2, (last_s - first_s) / 2
    middle = pose_at(middle_s)
    if half_s < _INSTANT_S:
        return transform(middle.astype(np.float32), points)

    start, end = pose_at(first_s), pose_at(last_s)
    terms = np.stack([(start + end) / 2 - middle, (end - start) / 2, middle]).astype(np.float32)
    phase = ((times_s - middle_s) / half_s).astype(np.float32, copy=False)
    # One row per axis, so that each step below runs along contiguous memory.
    moved = np.zeros((3, len(points)), np.float32)
    for term in terms:
        moved *= phase
        moved += term[:3, :3] @ points.T
        moved += term[:3, 3:]
    return np.stack(list(moved), axis=1)
