"""The visible light that comes back along rays: sun or street lamps, sky, shadows, mirroring."""

from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.raycast import SKY_RANGE_M, Hits, Scene, dot, length
from vru_perception.lab.simulation.street import FIRST_LAMP_M, LAMP_SPACING_M


def _vector(*values: float) -> Array:
    return np.array(values, np.float32)[:, None]


# High, behind the car and to its left, so that faces and the right pavement are lit.
TOWARDS_SUN = _vector(-0.5514, 0.3609, 0.7520)
# The visibility is three times this, 75 m: there a twentieth of the contrast is left.
FOG_RANGE_M = 25.0

_SUNLIGHT = _vector(1.5, 1.36, 1.12)
_LAMPLIGHT_AT_1_M = _vector(24.0, 18.0, 10.0)
_HEADLIGHT_AT_1_M = _vector(70.0, 70.0, 64.0)
# Keeps a ray that leaves a surface from meeting that surface.
_LIFT_M = 0.015


@dataclass(frozen=True)
class _Sky:
    horizon: Array
    zenith: Array
    ambient: Array
    haze_range_m: float = 1200.0


_DAY = _Sky(_vector(0.78, 0.86, 0.95), _vector(0.16, 0.36, 0.85), _vector(0.46, 0.51, 0.62))
_NIGHT = _Sky(
    _vector(0.012, 0.013, 0.022), _vector(0.001, 0.002, 0.007), _vector(0.02, 0.022, 0.035)
)
_FOG = _Sky(
    _vector(0.6, 0.62, 0.65), _vector(0.6, 0.62, 0.65), _vector(0.85, 0.87, 0.9), FOG_RANGE_M
)


@dataclass(frozen=True)
class Lighting:
    scene: Scene
    night: bool
    fog: bool  # By day only.
    headlights_m: Array
    heading: Array  # The way that the headlights shine.

    def radiance(self, origins_m: Array, directions: Array, *, mirrored: bool = False) -> Array:
        """Linear RGB. What is seen in a mirror has no people, shadows or mirrors."""
        sky = _FOG if self.fog else _NIGHT if self.night else _DAY
        hits = self.scene.cast(origins_m, directions, with_people=not mirrored)
        lifted_m = hits.points_m + _LIFT_M * hits.normals
        light = sky.ambient * (0.7 + 0.3 * hits.normals[2])
        if not self.fog:
            light += self._direct_light(hits, lifted_m, shadows=not mirrored)
        shaded = hits.colours * light * (1 + hits.blotches)
        if not mirrored:
            self._add_mirroring(shaded, hits, directions, lifted_m)
        shaded += (sky.horizon - shaded) * (1 - np.exp(hits.ranges_m / -sky.haze_range_m))

        misses = np.flatnonzero(hits.ranges_m == SKY_RANGE_M)
        elevation = np.sqrt(np.clip(1.6 * directions[2, misses], 0, 1))
        shaded[:, misses] = sky.horizon + (sky.zenith - sky.horizon) * elevation
        return shaded

    def _direct_light(self, hits: Hits, lifted_m: Array, *, shadows: bool) -> Array:
        if self.night:
            to_lamp_m = _to_nearest_lamp_m(lifted_m)
            lengths_m = length(to_lamp_m)
            towards = to_lamp_m / lengths_m
            # The lantern throws its light downwards.
            strength = np.maximum(towards[2], 0) / lengths_m**2
        else:
            towards = np.broadcast_to(TOWARDS_SUN, lifted_m.shape)
            lengths_m = np.full(len(hits.ranges_m), np.inf, np.float32)
            strength = np.float32(1)
        lit = strength * np.maximum(dot(hits.normals, towards), 0)
        if shadows:
            rays = np.flatnonzero((lit > 0) & (hits.ranges_m < SKY_RANGE_M))
            starts_m, ways = lifted_m.take(rays, axis=1), towards.take(rays, axis=1)
            lit[rays] *= self.scene.is_clear(starts_m, ways, lengths_m[rays])
        if not self.night:
            return _SUNLIGHT * lit
        return _LAMPLIGHT_AT_1_M * lit + _HEADLIGHT_AT_1_M * self._headlight(hits) + hits.glow

    def _headlight(self, hits: Hits) -> Array:
        outwards_m = hits.points_m - _vector(*self.headlights_m)
        ranges_m = length(outwards_m)
        beam = outwards_m / ranges_m
        # A dipped beam: wide, and cut off above the horizontal.
        spread = np.maximum(dot(beam, _vector(*self.heading)), 0.01) ** 8
        spread *= np.clip(0.6 - 25 * beam[2], 0.08, 1)
        # Rough surfaces throw grazing light back towards its source.
        facing = np.maximum(-dot(hits.normals, beam), 0.5)
        return spread * facing / (ranges_m**2 + 30)

    def _add_mirroring(self, shaded: Array, hits: Hits, directions: Array, lifted_m: Array) -> None:
        shiny = np.flatnonzero(hits.gloss > 0)
        facing = hits.facing[shiny]
        onwards = directions.take(shiny, axis=1) + 2 * facing * hits.normals.take(shiny, axis=1)
        # Schlick's approximation, damped because nothing in a street is clean.
        share = hits.gloss[shiny] + 0.4 * np.abs(1 - facing) ** 5
        image = self.radiance(lifted_m.take(shiny, axis=1), onwards, mirrored=True)
        shaded[:, shiny] += share * (image - shaded.take(shiny, axis=1))


def _to_nearest_lamp_m(points_m: Array) -> Array:
    to_lamp_m = _vector(*FIRST_LAMP_M) - points_m
    to_lamp_m[0] -= LAMP_SPACING_M * np.round(to_lamp_m[0] / LAMP_SPACING_M)
    return to_lamp_m
