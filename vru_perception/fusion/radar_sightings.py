"""Adds a radar's targets to the sightings of the other sensors, in the base frame."""

from dataclasses import replace

import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.assignment import match_positions
from vru_perception.base.classes import ADULT_HEIGHT_M, RoadUserClass
from vru_perception.base.scores import reweighed
from vru_perception.detection.detections import RadarTargets
from vru_perception.fusion.cluster_sightings import odds_if_missed
from vru_perception.fusion.merging import AGREEMENT_ODDS, gaussians
from vru_perception.fusion.observations import Sighting
from vru_perception.sensors.sets import SetContext

# A street is full of small things that stand still. Those farther off than these are left out.
MAX_TARGETS = 100


def add_radar(
    known: list[Sighting], radar: RadarTargets, context: SetContext, ground_plane: Array
) -> list[Sighting]:
    """What moves is paired first, lest a walker be taken for the post that they pass."""
    targets, merged = _sightings(radar, context, ground_plane), list(known)
    free, alone = np.arange(len(known)), []
    for moves in (True, False):
        (columns,) = (radar.are_moving == moves).nonzero()
        columns = columns[np.hypot(*radar.centres_m[columns].T).argsort()[:MAX_TARGETS]]
        rows, paired = match_positions(*gaussians(known, free), *gaussians(targets, columns))
        for row, column in zip(free[rows], columns[paired], strict=True):
            merged[row] = _joined(known[row], targets[column], moves)
        alone += [targets[column] for column in np.delete(columns, paired)]
        free = np.delete(free, rows)
    return merged + alone


def _sightings(radar: RadarTargets, context: SetContext, ground_plane: Array) -> list[Sighting]:
    """Each target as it counts if no other sensor turns out to have seen it."""
    ground_m = radar.centres_m @ ground_plane[:2] + ground_plane[2]
    middles_m = np.column_stack([radar.centres_m, ground_m + ADULT_HEIGHT_M / 2])
    # Hidden ground counts as seen, because what hides it is often the vehicle that gave the echo.
    chances = [
        polar.chances_at(c.able_percent, middles_m, ADULT_HEIGHT_M) for c in context.coverage
    ]
    scores = reweighed(radar.likeness, odds_if_missed(chances, len(middles_m)))
    rays = radar.centres_m - radar.origin_m[:2]
    rays /= np.hypot(*rays.T).clip(min=1e-6)[:, None]
    # A crosser's radial speed alone would tell the filter that they stand, so it gets the trail's.
    crosses, speeds = radar.across_mps != 0, radar.radial_mps + 1j * radar.across_mps
    axes = (rays @ [1, 1j]) * np.exp(1j * np.angle(speeds) * crosses)
    speeds_mps = np.where(crosses, np.abs(speeds), radar.radial_mps)
    # Without the car's motion, tracks are relative to the car, and a speed over the ground is not.
    speeds_mps = speeds_mps + (0 if context.ego.known else np.nan)
    return [
        Sighting(
            radar.stamp_ns,
            middles_m[row],
            radar.covariances_m2[row],
            ADULT_HEIGHT_M,
            scores[row],
            RoadUserClass.UNKNOWN,
            context.sensor_bit(radar.name),
            is_shapeless=True,
            radial_mps=speeds_mps[row],
            radial_axis=np.array([axes[row].real, axes[row].imag]),
        )
        for row in range(len(middles_m))
    ]


def _joined(known: Sighting, target: Sighting, moves: bool) -> Sighting:
    if not (moves or known.ranged):
        # Along a camera's line of sight there is nearly always something that stands still.
        return known
    known = replace(known, sensor_mask=known.sensor_mask | target.sensor_mask)
    if not np.isnan(known.radial_mps):
        return known
    known = replace(known, radial_mps=target.radial_mps, radial_axis=target.radial_axis)
    if not moves:
        return known
    # What is taken for a person seldom moves unless it is one. Two radars share their mistakes.
    odds = 1.0 if known.is_shapeless else AGREEMENT_ODDS
    score = max(float(reweighed(np.array(known.score), odds)), target.score)
    return replace(known if known.ranged else _ranged(known, target), score=score)


def _ranged(box: Sighting, target: Sighting) -> Sighting:
    """The camera's bearing with the radar's range, which also tells the person's height."""
    gain = box.covariance_m2 @ np.linalg.inv(box.covariance_m2 + target.covariance_m2)
    shift_m = gain @ (target.position_m - box.position_m)[:2]
    taller_m = shift_m @ box.stretch[:2] / max(box.stretch[:2] @ box.stretch[:2], 1e-9)
    covariance_m2 = gain @ target.covariance_m2
    return replace(
        box,
        position_m=box.position_m + np.append(shift_m, taller_m * box.stretch[2]),
        covariance_m2=(covariance_m2 + covariance_m2.T) / 2,
        height_m=box.height_m + taller_m,
        ranged=True,
        stretch=np.zeros(3),
    )
