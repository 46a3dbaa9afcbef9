"""A terraced house. Its front runs from the origin along x and faces -y."""

import numpy as np

from vru_perception.lab.simulation.meshes import Mesh, Surface, box, join, loft

_STOREY_M = 3.1
_DEPTH_M = 10.0
_WALLS = [
    (0.62, 0.52, 0.36),
    (0.4, 0.16, 0.1),
    (0.66, 0.63, 0.56),
    (0.6, 0.4, 0.2),
    (0.36, 0.43, 0.44),
    (0.55, 0.34, 0.26),
]
_SHOP_FRONTS = [(0.02, 0.1, 0.07), (0.2, 0.02, 0.02), (0.02, 0.05, 0.14), (0.05, 0.04, 0.035)]
_TRIM = Surface((0.72, 0.7, 0.65), 1.5)
_PLINTH = Surface((0.22, 0.21, 0.2), 1.5, grain=0.12)
_TILES = Surface((0.2, 0.075, 0.05), -1.0, grain=0.15)
# Panes leak the heat of the rooms.
_DARK_PANE = Surface((0.015, 0.02, 0.025), 3.5, gloss=0.22)
_LIT_PANE = Surface((0.1, 0.065, 0.028), 4.5, gloss=0.18, glow=6.0)


def house(width_m: float, rng: np.random.Generator) -> Mesh:
    storeys = int(rng.integers(2, 5))
    eaves_m = storeys * _STOREY_M + 0.6
    wall = Surface(_WALLS[rng.integers(len(_WALLS))], rng.uniform(1.0, 2.5), grain=0.04)
    joinery = Surface(_SHOP_FRONTS[rng.integers(len(_SHOP_FRONTS))], 2.0)
    front_m = (0.0, width_m)
    gable_m = [(-0.3, eaves_m), (_DEPTH_M / 2, eaves_m + 3.5), (_DEPTH_M, eaves_m)]
    roof_m = [[(x_m, *corner_m) for corner_m in gable_m] for x_m in front_m]
    ridge_ends_m = [[(x_m, _DEPTH_M / 2, eaves_m)] * 3 for x_m in front_m]
    parts = [
        box(front_m, (0, _DEPTH_M), (0, eaves_m), wall),
        box(front_m, (-0.04, 0), (0, 0.65), _PLINTH),
        box(front_m, (-0.1, 0), (_STOREY_M + 0.3, _STOREY_M + 0.45), _TRIM),
        box(front_m, (-0.3, 0), (eaves_m - 0.25, eaves_m), _TRIM),
        loft(np.array([ridge_ends_m[0], *roof_m, ridge_ends_m[1]]), _TILES),
    ]
    bays = int(width_m / 2.4)
    door_bay = rng.integers(bays)
    is_shop = rng.random() < 0.5
    if is_shop:
        parts.append(box((0.3, width_m - 0.3), (-0.2, 0), (2.8, 3.3), joinery))
    for bay in range(bays):
        x_m = (bay + 0.5) * width_m / bays
        if bay == door_bay:
            parts += [
                box((x_m - 0.7, x_m + 0.7), (-0.06, 0), (0, 2.6), _TRIM),
                box((x_m - 0.55, x_m + 0.55), (-0.08, 0), (0, 2.45), joinery),
            ]
        elif is_shop:
            parts += _window(x_m, 1.0, (0.75, 2.65), joinery, rng)
        else:
            parts += _window(x_m, 0.55, (1.15, 2.7), _TRIM, rng)
        for sill_m in np.arange(1, storeys) * _STOREY_M + 1.1:
            parts += _window(x_m, 0.55, (sill_m, sill_m + 1.6), _TRIM, rng)
    return join(parts)


def _window(
    x_m: float,
    half_width_m: float,
    z_m: tuple[float, float],
    frame: Surface,
    rng: np.random.Generator,
) -> list[Mesh]:
    left_m, right_m = x_m - half_width_m, x_m + half_width_m
    sill_m, top_m = z_m
    pane = _LIT_PANE if rng.random() < 0.3 else _DARK_PANE
    return [
        box((left_m - 0.09, right_m + 0.09), (-0.02, 0), (sill_m, top_m + 0.1), frame),
        box((left_m, right_m), (-0.025, 0), z_m, pane),
        box((x_m - 0.03, x_m + 0.03), (-0.035, 0), z_m, frame),
        box((left_m - 0.15, right_m + 0.15), (-0.12, 0), (sill_m - 0.09, sill_m), frame),
    ]
