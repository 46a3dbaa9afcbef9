"""Ray casting with Embree: the street's tree is built once, the people's for each moment."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from vru_perception.arrays import Array
from vru_perception.simulation.meshes import Mesh, unit

_MISS = -1
_NOISE_CELLS = 1024
_NOISE_CELL_M = 0.02


@dataclass(frozen=True)
class Hits:
    """What rays met, one row per ray that met something. `rays` gives their indices."""

    rays: Array
    directions: Array
    ranges_m: Array
    points_m: Array
    normals: Array  # On the side that the ray came from.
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

    def blocks(self, origins_m: Array, directions: Array, lengths_m: Array) -> Array:
        # Embree writes over the lengths.
        return self.embree.run(origins_m, directions, lengths_m.copy(), "OCCLUDED") != _MISS


@dataclass(frozen=True)
class Scene:
    """Origins and unit directions are float32 arrays of shape (rays, 3)."""

    street: IndexedMesh
    people: IndexedMesh

    def cast(self, origins_m: Array, directions: Array, *, with_people: bool = True) -> Hits:
        found = self.street.embree.run(origins_m, directions, output=1)
        # Few rays meet a person, and asking whether one does is cheaper than asking where.
        blocked = self.people.blocks(origins_m, directions, found["tfar"]) & with_people
        on_people = np.flatnonzero(blocked)
        nearer = self.people.embree.run(origins_m[on_people], directions[on_people], output=1)

        rays = np.flatnonzero((found["primID"] != _MISS) | blocked)
        ranges_m, normals, surfaces = _look_up(self.street.mesh, found, rays)
        rows = np.searchsorted(rays, on_people)
        ranges_m[rows], normals[rows], surfaces[rows] = _look_up(
            self.people.mesh, nearer, np.arange(len(rows))
        )
        directions = directions.take(rays, axis=0)
        points_m = origins_m.take(rays, axis=0) + directions * ranges_m[:, None]
        normals *= -np.sign(np.einsum("ij,ij->i", normals, directions))[:, None]
        warmth_k, gloss, grain, glow = surfaces.T[3:]
        blotches = grain * _noise(points_m)
        return Hits(
            rays,
            directions,
            ranges_m,
            points_m,
            normals,
            surfaces[:, :3],
            warmth_k,
            gloss,
            glow,
            blotches,
        )

    def is_clear(self, origins_m: Array, directions: Array, lengths_m: Array) -> Array:
        rays = origins_m, directions, lengths_m
        return ~(self.street.blocks(*rays) | self.people.blocks(*rays))


def rays_from(pose: Array, directions: Array) -> tuple[Array, Array]:
    """The origins and directions of a sensor's rays, given in its own frame."""
    pose = pose.astype(np.float32)
    # A matrix product would wake BLAS's threads, which then spin for longer than the work takes.
    turned = cv2.transform(directions[None], pose[:3, :3])[0]
    return np.tile(pose[:3, 3], (len(directions), 1)), turned


def _look_up(mesh: Mesh, found: dict[str, Array], rays: Array) -> tuple[Array, Array, Array]:
    triangles, u, v = found["primID"][rays], found["u"][rays], found["v"][rays]
    weights = np.column_stack([1 - u - v, u, v])
    normals = unit(np.einsum("ij,ijk->ik", weights, mesh.normals.take(triangles, axis=0)))
    return found["tfar"][rays], normals, mesh.surfaces.take(triangles, axis=0)


def _noise(points_m: Array) -> Array:
    # Height shears the pattern, so that one flat texture serves the road and the walls.
    x, y, z = points_m.T / np.float32(_NOISE_CELL_M)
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
