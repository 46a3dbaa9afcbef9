"""The visible light that comes back along rays: sun or street lamps, sky, shadows, mirroring."""

from dataclasses import dataclass

import numpy as np

from vru_perception.arrays import Array
from vru_perception.simulation.meshes import unit
from vru_perception.simulation.raycast import Hits, Scene
from vru_perception.simulation.street import FIRST_LAMP_M, LAMP_SPACING_M


def _vector(*values: float) -> Array:
    return np.array(values, np.float32)


# High, behind the car and to its left, so that faces and the right pavement are lit.
TOWARDS_SUN = unit(_vector(-0.55, 0.36, 0.75))

_SUNLIGHT = _vector(1.5, 1.36, 1.12)
_LAMPLIGHT_AT_1_M = _vector(24.0, 18.0, 10.0)
_HEADLIGHT_AT_1_M = _vector(70.0, 70.0, 64.0)
_HAZE_RANGE_M = 1200.0
# Keeps a ray that leaves a surface from meeting that surface.
_LIFT_M = 0.015


@dataclass(frozen=True)
class _Sky:
    horizon: Array
    zenith: Array
    ambient: Array


_DAY = _Sky(_vector(0.78, 0.86, 0.95), _vector(0.16, 0.36, 0.85), _vector(0.46, 0.51, 0.62))
_NIGHT = _Sky(
    _vector(0.012, 0.013, 0.022), _vector(0.001, 0.002, 0.007), _vector(0.02, 0.022, 0.035)
)


@dataclass(frozen=True)
class Lighting:
    scene: Scene
    night: bool
    headlights_m: Array  # They shine along x.

    def radiance(self, origins_m: Array, directions: Array, *, mirrored: bool = False) -> Array:
        """Linear RGB. What is seen in a mirror has no people, shadows or mirrors."""
        sky = _NIGHT if self.night else _DAY
        hits = self.scene.cast(origins_m, directions, with_people=not mirrored)
        lifted_m = hits.points_m + _LIFT_M * hits.normals
        light = self._direct_light(hits, lifted_m, shadows=not mirrored)
        light += np.outer(0.7 + 0.3 * hits.normals[:, 2], sky.ambient)
        shaded = hits.colours * light * (1 + hits.blotches)[:, None]
        if not mirrored:
            self._add_mirroring(shaded, hits, lifted_m)
        shaded += (sky.horizon - shaded) * (1 - np.exp(-hits.ranges_m / _HAZE_RANGE_M))[:, None]

        elevation = np.sqrt(np.clip(1.6 * directions[:, 2], 0, 1))
        radiance = sky.horizon + np.outer(elevation, sky.zenith - sky.horizon)
        radiance[hits.rays] = shaded
        return radiance

    def _direct_light(self, hits: Hits, lifted_m: Array, *, shadows: bool) -> Array:
        if self.night:
            to_lamp_m = _nearest_lamps_m(lifted_m) - lifted_m
            lengths_m = np.linalg.norm(to_lamp_m, axis=1)
            towards = to_lamp_m / lengths_m[:, None]
            # The lantern throws its light downwards.
            strength = np.maximum(towards[:, 2], 0) / lengths_m**2
        else:
            towards = np.broadcast_to(TOWARDS_SUN, lifted_m.shape)
            lengths_m = np.full(len(lifted_m), np.inf, np.float32)
            strength = np.float32(1)
        lit = strength * np.maximum(np.einsum("ij,ij->i", hits.normals, towards), 0)
        if shadows:
            facing = np.flatnonzero(lit > 0)
            rays = (column.take(facing, axis=0) for column in (lifted_m, towards, lengths_m))
            lit[facing] *= self.scene.is_clear(*rays)
        if not self.night:
            return np.outer(lit, _SUNLIGHT)
        headlight = np.outer(self._headlight(hits), _HEADLIGHT_AT_1_M)
        return np.outer(lit, _LAMPLIGHT_AT_1_M) + headlight + hits.glow[:, None]

    def _headlight(self, hits: Hits) -> Array:
        outwards_m = hits.points_m - self.headlights_m.astype(np.float32)
        beam = unit(outwards_m)
        # A dipped beam: wide, and cut off above the horizontal.
        spread = np.maximum(beam[:, 0], 0) ** 8 * np.clip(0.6 - 25 * beam[:, 2], 0.08, 1)
        # Rough surfaces throw grazing light back towards its source.
        facing = np.maximum(-np.einsum("ij,ij->i", hits.normals, beam), 0.5)
        return spread * facing / (np.einsum("ij,ij->i", outwards_m, outwards_m) + 30)

    def _add_mirroring(self, shaded: Array, hits: Hits, lifted_m: Array) -> None:
        shiny = np.flatnonzero(hits.gloss > 0)
        normals, directions, gloss = hits.normals[shiny], hits.directions[shiny], hits.gloss[shiny]
        facing = -np.einsum("ij,ij->i", normals, directions)
        onwards = directions + 2 * facing[:, None] * normals
        # Schlick's approximation, damped because nothing in a street is clean.
        share = gloss + 0.4 * (1 - facing) ** 5
        image = self.radiance(lifted_m[shiny], onwards, mirrored=True)
        shaded[shiny] += share[:, None] * (image - shaded[shiny])


def _nearest_lamps_m(points_m: Array) -> Array:
    lamps_m = np.tile(_vector(*FIRST_LAMP_M), (len(points_m), 1))
    lamps_m[:, 0] += LAMP_SPACING_M * np.round((points_m[:, 0] - lamps_m[:, 0]) / LAMP_SPACING_M)
    return lamps_m
