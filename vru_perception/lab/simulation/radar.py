"""A simulated radar at the front bumper. Fog and darkness do nothing to it."""

from functools import cache

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.raycast import Scene, rays_from
from vru_perception.lab.simulation.scans import beam_directions

BASE_FROM_RADAR = placement((3.6, 0.0, 0.6), -0.01)
RETURN_TYPE = np.dtype([(name, "<f4") for name in ("x", "y", "z", "doppler", "rcs")])

_HALF_VIEW_RAD, _REACH_M = np.radians(60), 80.0
# Whatever lies within one such cell gives one return.
_CELL_M, _CELL_RAD = 0.5, np.radians(3)
_NOISE_M, _NOISE_RAD, _NOISE_MPS = 0.1, np.radians(0.7), 0.05
# Echoes flicker about their mean. That of a person is found half of the time at this range.
_PERSON_DBSM, _STREET_DBSM, _FLICKER_DB, _PERSON_RANGE_M = -6.0, 0.0, 4.0, 50.0
# The speed of the part of a body that gives the echo, as a share of the trunk's.
_LIMB_SPREAD = 0.25
_FALSE_RETURNS, _FALSE_SPEED_MPS = 2.0, 10.0


def render_radar(
    scene: Scene, base: Array, own_mps: Array, people_mps: Array, rng: np.random.Generator
) -> Array:
    """Records of RETURN_TYPE, whose `doppler` is the rate of the range.

    The velocities are the sensor's and those of `scene.people`, in the scene's frame.
    """
    beams = _beams()
    origin_m, directions = rays_from(base @ BASE_FROM_RADAR, beams)
    hits = scene.cast(origin_m, directions)
    on_person = hits.ranges_m < scene.cast(origin_m, directions, with_people=False).ranges_m
    # The road, and any surface met at a slant, throws the wave onwards.
    (rays,) = ((hits.ranges_m < _REACH_M) & (on_person | (hits.facing > 0.3))).nonzero()
    rays, around_rad = rng.permutation(rays), np.arctan2(beams[1], beams[0])
    cells = hits.ranges_m[rays] // _CELL_M + 1j * (around_rad[rays] // _CELL_RAD)
    rays = rays[np.unique(cells, return_index=True)[1]]
    rcs_dbsm = rng.normal(np.where(on_person[rays], _PERSON_DBSM, _STREET_DBSM), _FLICKER_DB)
    is_heard = rcs_dbsm > _PERSON_DBSM + 40 * np.log10(hits.ranges_m[rays] / _PERSON_RANGE_M)
    rays, rcs_dbsm = rays[is_heard], rcs_dbsm[is_heard]

    velocities_mps = np.tile(-own_mps, (len(rays), 1))
    places_m = np.reshape([person.pose[:3, 3] for person in scene.people], (-1, 3))
    for row in np.flatnonzero(on_person[rays]):
        who = np.linalg.norm(places_m - hits.points_m[:, rays[row]], axis=1).argmin()
        velocities_mps[row] += people_mps[who] * rng.normal(1, _LIMB_SPREAD)
    speeds_mps = rng.normal((velocities_mps * directions[:, rays].T).sum(axis=1), _NOISE_MPS)
    ranges_m = rng.normal(hits.ranges_m[rays], _NOISE_M)
    real = np.column_stack(
        [ranges_m, rng.normal(around_rad[rays], _NOISE_RAD), speeds_mps, rcs_dbsm]
    )
    false = rng.uniform(
        [1, -_HALF_VIEW_RAD, -_FALSE_SPEED_MPS - float(np.linalg.norm(own_mps)), -15],
        [_REACH_M, _HALF_VIEW_RAD, _FALSE_SPEED_MPS, 0],
        (rng.poisson(_FALSE_RETURNS), 4),
    )
    ranges_m, around_rad, *rest = np.vstack([real, false]).T
    # Like most, it measures no elevation.
    columns = ranges_m * np.cos(around_rad), ranges_m * np.sin(around_rad), 0 * ranges_m, *rest
    return np.column_stack(columns).astype("<f4").view(RETURN_TYPE).ravel()


@cache
def _beams() -> Array:
    azimuths_rad = np.linspace(-_HALF_VIEW_RAD, _HALF_VIEW_RAD, 480)
    return np.ascontiguousarray(beam_directions(azimuths_rad, np.radians([0, 0.5, 1.5, 4])).T)
