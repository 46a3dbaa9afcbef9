"""A bicycle facing x, centred between its wheels, and the posture of its rider."""

from functools import cache

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.figures import LEFT_RIGHT, Outfit, Posture, figure
from vru_perception.lab.simulation.meshes import (
    Mesh,
    Surface,
    circle,
    ellipsoid,
    join,
    placement,
    tube,
)

_WHEEL_RADIUS_M = 0.35
_CRANK_M = 0.17
# A middle gear: 60 turns a minute at 18 km/h.
TRAVEL_PER_CRANK_TURN_M = 5.0

_REAR_HUB_M = np.array([-0.54, 0.0, _WHEEL_RADIUS_M])
_FRONT_HUB_M = np.array([0.54, 0.0, _WHEEL_RADIUS_M])
_BRACKET_M = np.array([-0.1, 0.0, 0.29])
_GRIPS_M = np.array([[0.33, 0.27, 1.04], [0.33, -0.27, 1.04]])

_PAINT = Surface((0.02, 0.25, 0.4), 1.5, gloss=0.05)
_RUBBER = Surface((0.012, 0.012, 0.012), 4.0)
_STEEL = Surface((0.55, 0.55, 0.57), 1.0)
_REAR_LAMP = Surface((0.6, 0.01, 0.01), 2.0, glow=5.0)


def cyclist(outfit: Outfit, travelled_m: float, lean_rad: float = 0.5) -> Mesh:
    crank_rad = 2 * np.pi * travelled_m / TRAVEL_PER_CRANK_TURN_M + np.array([0.0, np.pi])
    pedals_m = _BRACKET_M + np.column_stack(
        [_CRANK_M * np.cos(crank_rad), 0.12 * LEFT_RIGHT, -_CRANK_M * np.sin(crank_rad)]
    )
    posture = Posture(
        pelvis_m=np.array([-0.27, 0.0, 1.02]),
        lean_rad=lean_rad,
        ankles_m=pedals_m + np.array([-0.08, 0.0, 0.105]),
        foot_pitches_rad=0.25 - 0.15 * np.cos(crank_rad),
        wrists_m=_GRIPS_M + np.array([-0.05, 0.0, 0.05]),
    )
    cranks = [tube([_BRACKET_M, pedal_m], 0.013, _STEEL, sides=4) for pedal_m in pedals_m]
    return join([figure(outfit, posture), bicycle(travelled_m), *cranks])


def bicycle(travelled_m: float = 0.0) -> Mesh:
    rolled_rad = travelled_m / _WHEEL_RADIUS_M
    wheels = [
        _wheel().moved(placement(hub_m, pitch_rad=rolled_rad))
        for hub_m in (_REAR_HUB_M, _FRONT_HUB_M)
    ]
    return join([_frame(), *wheels])


def _hoop(radius_m: float) -> Array:
    points_m = radius_m * np.insert(circle(24), 1, 0.0, axis=1)
    return np.vstack([points_m, points_m[:1]])


@cache
def _wheel() -> Mesh:
    return join(
        [
            tube(_hoop(_WHEEL_RADIUS_M - 0.026), 0.026, _RUBBER, sides=6),
            tube(_hoop(0.292), 0.013, _STEEL, sides=4),
            ellipsoid((0, 0, 0), (0.035, 0.06, 0.035), _STEEL, detail=0),
            *(tube([np.zeros(3), end_m], 0.003, _STEEL, sides=3) for end_m in _hoop(0.29)[1:]),
        ]
    )


@cache
def _frame() -> Mesh:
    seat_m, head_top_m, head_low_m = np.array([(-0.25, 0, 0.78), (0.35, 0, 0.87), (0.39, 0, 0.74)])
    stem_m = np.array([0.36, 0.0, 1.02])
    parts = [
        tube([_BRACKET_M, seat_m], 0.02, _PAINT),
        tube([_BRACKET_M, head_low_m], 0.026, _PAINT),
        tube([seat_m, head_top_m], 0.021, _PAINT),
        tube([head_low_m, head_top_m], 0.024, _PAINT),
        tube([head_top_m, stem_m], 0.015, _STEEL),
        tube([seat_m, (-0.29, 0, 0.91)], 0.014, _STEEL),
        tube([_GRIPS_M[0] * (1, 1.2, 1), stem_m, _GRIPS_M[1] * (1, 1.2, 1)], 0.015, _RUBBER),
        ellipsoid((-0.29, 0, 0.915), (0.14, 0.085, 0.032), _RUBBER),
        ellipsoid(_BRACKET_M - (0, 0.05, 0), (0.1, 0.008, 0.1), _STEEL),
        ellipsoid((-0.82, 0, 0.72), (0.015, 0.045, 0.025), _REAR_LAMP),
    ]
    for side in LEFT_RIGHT:
        aside_m = np.array([0.0, 0.06 * side, 0.0])
        rear_m, carrier_m = _REAR_HUB_M + aside_m, (-0.8, 0.06 * side, 0.75)
        parts += [
            tube([rear_m, seat_m], 0.012, _PAINT, sides=6),
            tube([rear_m, _BRACKET_M], 0.013, _PAINT, sides=6),
            tube([_FRONT_HUB_M + aside_m, head_low_m + aside_m / 2], 0.016, _PAINT, sides=6),
            tube([rear_m, carrier_m], 0.007, _STEEL, sides=4),
            tube([carrier_m, seat_m], 0.008, _STEEL, sides=4),
        ]
    return join(parts)
