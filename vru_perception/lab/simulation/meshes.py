"""Triangle meshes that carry their surfaces, and the few shapes that everything is built from."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import transform

Colour = tuple[float, float, float]


class Surface(NamedTuple):
    colour: Colour  # Linear RGB albedo.
    warmth_k: float = 0.0  # Above the air.
    gloss: float = 0.0  # The share of light that is mirrored.
    grain: float = 0.0  # The strength of blotches in colour and warmth.
    glow: float = 0.0  # Light given off at night, as a multiple of the colour.


SURFACE_COLUMNS = 7


@dataclass(frozen=True)
class Mesh:
    """One row per triangle. A surface row holds the fields of `Surface`, flattened."""

    corners_m: Array
    normals: Array
    surfaces: Array

    def moved(self, pose: Array, scale: float = 1.0) -> "Mesh":
        corners_m = transform(pose, scale * self.corners_m.reshape(-1, 3))
        normals = self.normals.reshape(-1, 3) @ pose[:3, :3].T
        return Mesh(corners_m.reshape(-1, 3, 3), normals.reshape(-1, 3, 3), self.surfaces)


def join(meshes: Iterable[Mesh]) -> Mesh:
    columns = zip(*((mesh.corners_m, mesh.normals, mesh.surfaces) for mesh in meshes), strict=True)
    return Mesh(*(np.concatenate(column, dtype=np.float32) for column in columns))


def placement(position_m: ArrayLike, yaw_rad: float = 0.0, pitch_rad: float = 0.0) -> Array:
    """A pose. Positive pitch dips the nose. SciPy's rotations are too slow to make per limb."""
    cos_yaw, cos_pitch = np.cos([yaw_rad, pitch_rad])
    sin_yaw, sin_pitch = np.sin([yaw_rad, pitch_rad])
    pose = np.eye(4)
    pose[0, :3] = cos_yaw * cos_pitch, -sin_yaw, cos_yaw * sin_pitch
    pose[1, :3] = sin_yaw * cos_pitch, cos_yaw, sin_yaw * sin_pitch
    pose[2, :3] = -sin_pitch, 0.0, cos_pitch
    pose[:3, 3] = position_m
    return pose


def unit(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, 1e-12)


def facets(corners_m: Array, surface: Surface) -> Mesh:
    """Flat triangles."""
    normals = np.cross(corners_m[:, 1] - corners_m[:, 0], corners_m[:, 2] - corners_m[:, 0])
    return _mesh(corners_m, np.repeat(normals[:, None], 3, axis=1), surface)


def box(x_m: ArrayLike, y_m: ArrayLike, z_m: ArrayLike, surface: Surface) -> Mesh:
    """The box between two values on each axis."""
    start_m, end_m = np.transpose(np.array([x_m, y_m, z_m]))
    return facets((start_m + end_m) / 2 + _unit_box() * (end_m - start_m), surface)


def ellipsoid(centre_m: ArrayLike, radii_m: ArrayLike, surface: Surface, detail: int = 1) -> Mesh:
    sphere, radii_m = _unit_sphere(detail), np.asarray(radii_m)
    return _mesh(sphere * radii_m + np.asarray(centre_m), sphere / radii_m, surface)


def loft(rings_m: Array, surface: Surface) -> Mesh:
    """A smooth skin over closed rings of shape (rings, sides, 3)."""
    along = np.gradient(rings_m, axis=0)
    around = np.roll(rings_m, -1, axis=1) - np.roll(rings_m, 1, axis=1)
    faces = _loft_faces(*rings_m.shape[:2])
    normals = np.cross(around, along)
    return _mesh(rings_m.reshape(-1, 3)[faces], normals.reshape(-1, 3)[faces], surface)


def tube(
    points_m: Iterable[ArrayLike], radii_m: ArrayLike, surface: Surface, sides: int = 10
) -> Mesh:
    """An open tube. Radii are one number, or a row per point: (round,) or (deep, wide along y)."""
    path_m = np.array(list(points_m), float)
    along = unit(np.gradient(path_m, axis=0))
    runs_along_y = np.abs(along[:, 1]).mean() > 0.9
    deep = unit(np.cross(np.eye(3)[2 if runs_along_y else 1], along))
    radii_m = np.broadcast_to(radii_m, (len(path_m), 2))
    axes_m = np.stack([deep * radii_m[:, :1], np.cross(along, deep) * radii_m[:, 1:]], axis=1)
    return loft(path_m[:, None] + circle(sides) @ axes_m, surface)


@cache
def circle(sides: int) -> Array:
    angles_rad = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    return np.column_stack([np.cos(angles_rad), np.sin(angles_rad)])


def _mesh(corners_m: Array, normals: Array, surface: Surface) -> Mesh:
    row = np.array([*surface.colour, *surface[1:]], np.float32)
    return Mesh(corners_m, unit(normals), np.broadcast_to(row, (len(corners_m), SURFACE_COLUMNS)))


@cache
def _unit_box() -> Array:
    return np.array(trimesh.creation.box().triangles)


@cache
def _unit_sphere(detail: int) -> Array:
    return np.array(trimesh.creation.icosphere(detail).triangles)


@cache
def _loft_faces(rings: int, sides: int) -> Array:
    here = np.arange(rings * sides).reshape(rings, sides)
    beside = np.roll(here, -1, axis=1)
    corners = [here[:-1], beside[:-1], beside[1:], here[:-1], beside[1:], here[1:]]
    return np.stack(corners, axis=-1).reshape(-1, 3)
