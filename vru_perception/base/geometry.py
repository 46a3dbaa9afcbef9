"""Rigid transforms as 4x4 matrices. `a_from_b` takes points from frame b into frame a.

SciPy's Rotation is not used here: it is slow for one pose, and costs each node 35 MB.
"""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from vru_perception.base.arrays import Array

# Optical frames look along z with x to the right; body frames look along x with z up.
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_NO_TURN = np.eye(3)


def make_pose(translation_m: ArrayLike, rotation: Array = _NO_TURN) -> Array:
    pose = np.eye(4)
    pose[:3, :3] = rotation
    pose[:3, 3] = translation_m
    return pose


def from_roll_pitch_yaw(angles_rad: ArrayLike) -> Array:
    roll, pitch, yaw = (cv2.Rodrigues(axis)[0] for axis in np.diag(np.asarray(angles_rad, float)))
    return yaw @ pitch @ roll


def roll_pitch_yaw(rotation: Array) -> Array:
    """Undoes `from_roll_pitch_yaw`. At a pitch of a quarter turn, all the rest is roll."""
    level = math.hypot(rotation[0, 0], rotation[1, 0])
    yaw_rad = math.atan2(rotation[1, 0], rotation[0, 0]) if level > 1e-6 else 0.0
    rest = from_roll_pitch_yaw([0, 0, -yaw_rad]) @ rotation
    roll_rad = math.atan2(-rest[1, 2], rest[1, 1])
    return np.array([roll_rad, math.atan2(-rotation[2, 0], level), yaw_rad])


def from_quaternion(x: float, y: float, z: float, w: float) -> Array:
    """It need not be of unit length."""
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return _NO_TURN + (w * cross + cross @ cross) * (2 / (x * x + y * y + z * z + w * w))


def to_quaternion(rotation: Array) -> Array:
    """x, y, z and w, which is never negative."""
    trace, twist = np.trace(rotation), (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    # Four times the quaternion's product with itself. Its longest row is the most exact.
    products = np.empty((4, 4))
    products[:3, :3] = rotation + rotation.T + (1 - trace) * _NO_TURN
    products[3, :3] = products[:3, 3] = twist
    products[3, 3] = 1 + trace
    row = products[products.diagonal().argmax()]
    return row / np.copysign(np.linalg.norm(row), row[3])


def invert(pose: Array) -> Array:
    inverse = np.eye(4)
    inverse[:3, :3] = pose[:3, :3].T
    inverse[:3, 3] = -pose[:3, :3].T @ pose[:3, 3]
    return inverse


def transform(pose: Array, points: Array) -> Array:
    """Moves points of shape (..., 3)."""
    if points.ndim == 2 and points.size and points.dtype == np.float32:
        # A scan. NumPy is several times slower across rows of three.
        return cv2.transform(points[None], pose[:3])[0]
    return points @ pose[:3, :3].T + pose[:3, 3]


def yaw_of(pose: Array) -> float:
    return float(np.arctan2(pose[1, 0], pose[0, 0]))


def rotation_2d(angle_rad: Array | float) -> Array:
    """Matrices of shape (..., 2, 2)."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return np.stack([np.stack([cos, -sin], -1), np.stack([sin, cos], -1)], -2)


def blend(start: Array, end: Array, fraction: float) -> Array:
    """The pose `fraction` of the way from start to end. Outside 0..1 it extrapolates."""
    *axis, cosine = to_quaternion(start[:3, :3].T @ end[:3, :3]).tolist()
    sine = math.hypot(*axis)
    turn_rad = np.multiply(axis, 2 * math.atan2(sine, cosine) / sine if sine else 0.0)
    rotation = start[:3, :3] @ cv2.Rodrigues(fraction * turn_rad)[0]
    return make_pose(start[:3, 3] + fraction * (end[:3, 3] - start[:3, 3]), rotation)
