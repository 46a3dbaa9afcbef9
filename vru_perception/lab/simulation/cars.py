"""A parked hatchback facing x, centred on the origin."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.meshes import (
    Colour,
    Mesh,
    Surface,
    box,
    circle,
    ellipsoid,
    join,
    loft,
    tube,
)

_GLASS = Surface((0.008, 0.012, 0.015), -2.0, gloss=0.16)
_TYRE = Surface((0.012, 0.012, 0.012), 2.0)
_ALLOY = Surface((0.45, 0.45, 0.47))
_PLATE = Surface((0.75, 0.75, 0.7))
_HEAD_LAMP = Surface((0.7, 0.72, 0.75), gloss=0.2)
_TAIL_LAMP = Surface((0.4, 0.01, 0.01), gloss=0.1)

# Sections from tail to nose. Rows: x, half width, bottom, top.
_BODY = [
    (-2.12, 0.0, 0.55, 0.55),
    (-2.11, 0.68, 0.34, 0.8),
    (-2.0, 0.83, 0.24, 0.98),
    (-1.5, 0.89, 0.18, 1.02),
    (0.0, 0.9, 0.17, 0.98),
    (1.05, 0.89, 0.17, 0.97),
    (1.7, 0.86, 0.19, 0.87),
    (2.03, 0.77, 0.21, 0.76),
    (2.13, 0.6, 0.28, 0.64),
    (2.14, 0.0, 0.45, 0.45),
]
_CABIN = [
    (-1.98, 0.7, 0.8, 0.95),
    (-1.5, 0.73, 0.7, 1.4),
    (-0.5, 0.76, 0.7, 1.45),
    (0.3, 0.74, 0.7, 1.41),
    (1.2, 0.74, 0.8, 0.94),
]
_ROOF = [
    (-1.58, 0.0, 1.39, 1.39),
    (-1.52, 0.64, 1.34, 1.43),
    (-0.5, 0.69, 1.38, 1.48),
    (0.28, 0.66, 1.35, 1.44),
    (0.36, 0.0, 1.39, 1.39),
]
# Rows: x at the waist, x at the roof, radius.
_PILLARS = [(-1.85, -1.45, 0.075), (-0.4, -0.48, 0.04), (1.1, 0.27, 0.04)]


def parked_car(colour: Colour, warmth_k: float) -> Mesh:
    paint = Surface(colour, warmth_k, gloss=0.07)
    parts = [
        loft(_rings(_BODY), paint),
        loft(_rings(_CABIN), _GLASS),
        loft(_rings(_ROOF), paint),
        box((2.1, 2.15), (-0.42, 0.42), (0.5, 0.62), _TYRE),
        box((2.1, 2.16), (-0.25, 0.25), (0.34, 0.45), _PLATE),
        box((-2.13, -2.1), (-0.25, 0.25), (0.5, 0.61), _PLATE),
    ]
    for side in (1, -1):
        parts += [
            ellipsoid((1.96, 0.6 * side, 0.67), (0.15, 0.19, 0.075), _HEAD_LAMP),
            ellipsoid((-2.0, 0.66 * side, 0.82), (0.1, 0.17, 0.08), _TAIL_LAMP),
            ellipsoid((0.85, 0.93 * side, 1.02), (0.05, 0.1, 0.06), paint),
        ]
        for waist_m, roof_m, radius_m in _PILLARS:
            pillar_m = [(waist_m, 0.76 * side, 0.92), (roof_m, 0.67 * side, 1.38)]
            parts.append(tube(pillar_m, radius_m, paint, sides=6))
        for axle_m in (-1.3, 1.35):
            tread_m = [(axle_m, out_m * side, 0.33) for out_m in (0.66, 0.89, 0.915, 0.916)]
            parts += [
                tube(tread_m, [[0.33], [0.33], [0.29], [0.0]], _TYRE, sides=18),
                ellipsoid(tread_m[-1], (0.2, 0.015, 0.2), _ALLOY),
            ]
    return join(parts)


def _rings(sections: list[tuple[float, float, float, float]]) -> Array:
    # A superellipse: a rectangle with round corners.
    across, up = (np.sign(circle(24)) * np.abs(circle(24)) ** 0.35).T
    x_m, half_width_m, bottom_m, top_m = np.array(sections).T[..., None]
    z_m = bottom_m + (top_m - bottom_m) * (up + 1) / 2
    return np.stack(np.broadcast_arrays(x_m, half_width_m * across, z_m), axis=-1)
