"""Rigid transforms as 4x4 matrices. `a_from_b` takes points from frame b into frame a."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from vru_perception.arrays import Array

# Optical frames look along z with x to the right; body frames look along x with z up.
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def make_pose(translation_m: ArrayLike, rotation: Rotation) -> Array:
    pose = np.eye(4)
    pose[:3, :3] = rotation.as_matrix()
    pose[:3, 3] = translation_m
    return pose


def invert(pose: Array) -> Array:
    inverse = np.eye(4)
    inverse[:3, :3] = pose[:3, :3].T
    inverse[:3, 3] = -pose[:3, :3].T @ pose[:3, 3]
    return inverse


def transform(pose: Array, points: Array) -> Array:
    """Moves points of shape (..., 3)."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def yaw_of(pose: Array) -> float:
    return float(np.arctan2(pose[1, 0], pose[0, 0]))


def rotation_2d(angle_rad: Array | float) -> Array:
    """Matrices of shape (..., 2, 2)."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return np.stack([np.stack([cos, -sin], -1), np.stack([sin, cos], -1)], -2)


def blend(start: Array, end: Array, fraction: float) -> Array:
    """The pose `fraction` of the way from start to end. Outside 0..1 it extrapolates."""
    turn = Rotation.from_matrix(start[:3, :3].T @ end[:3, :3]).as_rotvec()
    pose = np.eye(4)
    pose[:3, :3] = start[:3, :3] @ Rotation.from_rotvec(fraction * turn).as_matrix()
    pose[:3, 3] = start[:3, 3] + fraction * (end[:3, 3] - start[:3, 3])
    return pose
