"""Ray casting with Embree: each shape's tree is built once, and rays are moved to meet it.

Vectors and colours are float32 arrays of shape (3, rays), on which NumPy is several times faster
than on rows of three. An origin that all rays share has shape (3, 1).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, transform
from vru_perception.lab.simulation.meshes import Mesh

SKY_RANGE_M = 1e4
_MISS = -1
_NOISE_CELLS = 1024
_NOISE_CELL_M = 0.02


@dataclass(frozen=True)
class Hits:
    """What each ray met. For one that met nothing, only the range of SKY_RANGE_M has a meaning."""

    ranges_m: Array
    points_m: Array
    normals: Array  # On the side that the ray came from.
    facing: Array  # The cosine between the normal and the way back along the ray.
    colours: Array
    warmth_k: Array
    gloss: Array
    glow: Array
    blotches: Array  # Relative change of the surface at this point, about zero.


class IndexedMesh:
    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.embree = EmbreeScene()
        TriangleMesh(self.embree, mesh.corners_m)

    @cached_property
    def bounding_sphere(self) -> tuple[Array, float]:
        corners_m = self.mesh.corners_m.reshape(-1, 3)
        centre_m = (corners_m.min(axis=0) + corners_m.max(axis=0)) / 2
        return centre_m, float(length((corners_m - centre_m).T).max())

    def nearest(self, origins_m: Array, directions: Array) -> dict[str, Array]:
        return dict(self.embree.run(*_as_rows(origins_m, directions), output=1))

    def blocks(self, origins_m: Array, directions: Array, lengths_m: Array) -> Array:
        # Embree writes over the lengths.
        rays = *_as_rows(origins_m, directions), lengths_m.astype(np.float32)
        return self.embree.run(*rays, "OCCLUDED") != _MISS

    def look_up(self, found: dict[str, Array]) -> Array:
        """Rows: the normal, not of unit length, and then the fields of the surface."""
        triangles = found["primID"]
        columns = np.ascontiguousarray(self._first_normals_and_surfaces.take(triangles, axis=0).T)
        curved = np.flatnonzero(self._is_curved.take(triangles) & (triangles != _MISS))
        first, second, third = self.mesh.normals.take(triangles[curved], axis=0).transpose(1, 2, 0)
        u, v = found["u"][curved], found["v"][curved]
        columns[:3, curved] = (1 - u - v) * first + u * second + v * third
        return columns

    @cached_property
    def _first_normals_and_surfaces(self) -> Array:
        return np.hstack([self.mesh.normals[:, 0], self.mesh.surfaces], dtype=np.float32)

    @cached_property
    def _is_curved(self) -> Array:
        return np.asarray((self.mesh.normals[:, 0] != self.mesh.normals[:, 1]).any(axis=1))


@dataclass(frozen=True)
class Placed:
    shape: IndexedMesh
    pose: Array

    def passing(self, origins_m: Array, directions: Array) -> tuple[Array, Array, Array]:
        """The indices of the rays that come near, and those rays in the shape's own frame."""
        centre_m, radius_m = self.shape.bounding_sphere
        to_centre_m = transform(self.pose, centre_m).astype(np.float32)[:, None] - origins_m
        along_m = np.maximum(dot(to_centre_m, directions), 0)
        rays = np.flatnonzero(dot(to_centre_m, to_centre_m) - along_m**2 < radius_m**2)
        shift_m, turned = rays_from(own := invert(self.pose), directions.take(rays, axis=1))
        starts_m = origins_m if origins_m.shape[1] == 1 else origins_m.take(rays, axis=1)
        return rays, rays_from(own, starts_m)[1] + shift_m, turned


@dataclass(frozen=True)
class Scene:
    street: IndexedMesh
    people: Sequence[Placed]

    def cast(self, origins_m: Array, directions: Array, *, with_people: bool = True) -> Hits:
        found = self.street.nearest(origins_m, directions)
        ranges_m = np.minimum(found["tfar"], np.float32(SKY_RANGE_M))
        columns = self.street.look_up(found)
        for person in self.people if with_people else []:
            rays, *in_own_frame = person.passing(origins_m, directions)
            if len(rays):
                found = person.shape.nearest(*in_own_frame)
                is_nearer = found["tfar"] < ranges_m[rays]
                met = person.shape.look_up(found)[:, is_nearer]
                met[:3] = rays_from(person.pose, met[:3])[1]
                rays = rays[is_nearer]
                ranges_m[rays], columns[:, rays] = found["tfar"][is_nearer], met
        points_m = origins_m + directions * ranges_m
        normals, colours, (warmth_k, gloss, grain, glow) = np.split(columns, [3, 6])
        normals /= np.maximum(length(normals), 1e-6)
        along = dot(normals, directions)
        normals *= -np.sign(along)
        blotches = grain * _noise(points_m)
        gloss[ranges_m == SKY_RANGE_M] = 0
        return Hits(
            ranges_m, points_m, normals, np.abs(along), colours, warmth_k, gloss, glow, blotches
        )

    def is_clear(self, origins_m: Array, directions: Array, lengths_m: Array) -> Array:
        blocked = self.street.blocks(origins_m, directions, lengths_m)
        for person in self.people:
            rays, starts_m, turned = person.passing(origins_m, directions)
            if len(rays):
                blocked[rays] |= person.shape.blocks(starts_m, turned, lengths_m[rays])
        return ~blocked

    def share_in_sight(self, eye_m: Array, points_m: Array, within_m: float = 0.0) -> float:
        """Of points in rows of three. What lies `within_m` of a point does not hide it."""
        sight_m = (points_m - eye_m).astype(np.float32).T
        lengths_m, origin_m = length(sight_m), eye_m.astype(np.float32)[:, None]
        return float(self.is_clear(origin_m, sight_m / lengths_m, lengths_m - within_m).mean())


def rays_from(pose: Array, directions: Array) -> tuple[Array, Array]:
    """The origin and directions of a sensor's rays, given in its own frame."""
    pose = pose.astype(np.float32)
    # A matrix product would wake BLAS's threads, which then spin for longer than the work takes.
    return pose[:3, 3:], np.einsum("ij,jk->ik", pose[:3, :3], directions)


def dot(first: Array, second: Array) -> Array:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def length(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


def _as_rows(origins_m: Array, directions: Array) -> list[Array]:
    return [each.T for each in np.broadcast_arrays(origins_m, directions)]


def _noise(points_m: Array) -> Array:
    # Height shears the pattern, so that one flat texture serves the road and the walls.
    x, y, z = points_m / np.float32(_NOISE_CELL_M)
    rows = (x + 0.6 * z).astype(np.int32) & (_NOISE_CELLS - 1)
    columns = (y + 0.8 * z).astype(np.int32) & (_NOISE_CELLS - 1)
    return _noise_texture().take(rows * _NOISE_CELLS + columns)


@cache
def _noise_texture() -> Array:
    """Tiling noise of unit variance, with detail at every scale."""
    white = np.random.default_rng(0).normal(size=(_NOISE_CELLS, _NOISE_CELLS))
    frequency = np.hypot(np.fft.fftfreq(_NOISE_CELLS)[:, None], np.fft.rfftfreq(_NOISE_CELLS))
    texture = np.fft.irfft2(np.fft.rfft2(white) / (frequency + 0.002))
    return (texture / texture.std()).astype(np.float32)
