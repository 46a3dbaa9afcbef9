"""A straight street along x that repeats block by block. The car's lane is centred on y = 0."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.buildings import house
from vru_perception.lab.simulation.cars import parked_car
from vru_perception.lab.simulation.meshes import (
    Mesh,
    Surface,
    box,
    ellipsoid,
    facets,
    join,
    placement,
    tube,
    unit,
)

BLOCK_M = 75.0
CROSSING_X_M = 31.0
CYCLE_LANE_Y_M = -2.6
RIGHT_KERB_Y_M, LEFT_KERB_Y_M = -3.5, 7.1
LAMP_SPACING_M = 25.0
FIRST_LAMP_M = (21.0, -2.4, 6.4)
# At a junction: the middle of the side street's lane that leads to the left.
SIDE_LANE_X_M = 14.0

_KERB_HEIGHT_M = 0.12
_PAVEMENT_WIDTH_M = 4.0
# From the kerb to the backs of the houses.
_PLOT_DEPTH_M = 14.0
_SIDE_KERBS_X_M = SIDE_LANE_X_M - LEFT_KERB_Y_M, SIDE_LANE_X_M - RIGHT_KERB_Y_M
# Enough that the ends of the street are lost in the haze, seen from anywhere in block 0.
_BLOCKS = range(-1, 4)
# Both leave the view of the crossing clear.
_PARKING_X_M = (2.0, 8.0, 14.0, 19.5, 46.0, 52.0, 58.0, 69.0)
_TREES_M = ((5.0, 8.0), (21.0, 8.0), (44.0, 8.0), (60.0, 8.0), (54.0, -4.3), (64.0, -4.3))

_ASPHALT = Surface((0.105, 0.105, 0.11), 2.0, grain=0.1)
_CYCLE_LANE = Surface((0.21, 0.095, 0.08), 2.0, grain=0.1)
_MARKING = Surface((0.66, 0.66, 0.62), 1.0, grain=0.07)
_JOINTS = Surface((0.17, 0.16, 0.15), 1.0)
_KERB = Surface((0.42, 0.41, 0.39), 1.0, grain=0.1)
_METAL = Surface((0.06, 0.07, 0.075), 0.5)
_LANTERN = Surface((0.8, 0.7, 0.5), 14.0, glow=12.0)
_BARK = Surface((0.09, 0.065, 0.045), 1.0, grain=0.25)
_LEAVES = [(0.05, 0.12, 0.02), (0.1, 0.19, 0.03), (0.17, 0.25, 0.045)]
_CAR_PAINTS = [
    (0.6, 0.6, 0.6),
    (0.02, 0.02, 0.025),
    (0.35, 0.02, 0.02),
    (0.02, 0.07, 0.25),
    (0.22, 0.24, 0.26),
]


def build_street(rng: np.random.Generator, start_x_m: float = 0.0) -> Mesh:
    """It reaches back to `start_x_m` at least."""
    along_m = [*_blocks_back_to_m(start_x_m), *(n * BLOCK_M for n in _BLOCKS)]
    return _laid_out(rng, [placement((x_m, 0, 0)) for x_m in along_m])


def build_junction(rng: np.random.Generator, start_x_m: float = 0.0) -> Mesh:
    """A side street crosses in a gap from x = 0 to the length of one lamp's spacing."""
    along_m = (*_blocks_back_to_m(start_x_m), -BLOCK_M, LAMP_SPACING_M, LAMP_SPACING_M + BLOCK_M)
    behind_left_m, behind_right_m = LEFT_KERB_Y_M + _PLOT_DEPTH_M, RIGHT_KERB_Y_M - _PLOT_DEPTH_M
    across_m = (behind_left_m, behind_right_m - BLOCK_M)
    places = [placement((x_m, 0, 0)) for x_m in along_m]
    places += [placement((SIDE_LANE_X_M, y_m, 0), np.pi / 2) for y_m in across_m]
    near_m, far_m = _SIDE_KERBS_X_M
    corners = [
        box(x_m, y_m, (0, _KERB_HEIGHT_M), _KERB)
        for x_m in ((0, near_m), (far_m, LAMP_SPACING_M))
        for y_m in ((behind_right_m, RIGHT_KERB_Y_M), (LEFT_KERB_Y_M, behind_left_m))
    ]
    return join([_laid_out(rng, places), *corners, _lamp(FIRST_LAMP_M[0])])


def junction_ground_height_m(x_m: float, y_m: float) -> float:
    return min(ground_height_m(y_m), ground_height_m(SIDE_LANE_X_M - x_m))


def random_car(rng: np.random.Generator) -> Mesh:
    return parked_car(_CAR_PAINTS[rng.integers(len(_CAR_PAINTS))], rng.uniform(-1.0, 4.0))


def ground_height_m(y_m: float) -> float:
    """The height of a person's feet, who takes a kerb in half a metre."""
    onto_pavement_m = max(RIGHT_KERB_Y_M - y_m, y_m - LEFT_KERB_Y_M)
    return float(np.interp(onto_pavement_m, [-0.4, 0.1], [0.0, _KERB_HEIGHT_M]))


def _blocks_back_to_m(start_x_m: float) -> Array:
    """Those that a fast car needs, before the one that every street has behind x = 0."""
    return BLOCK_M * np.arange(start_x_m // BLOCK_M, -1)


def _laid_out(rng: np.random.Generator, places: list[Array]) -> Mesh:
    block = join([*_road(), *_pavements(rng), *_terraces(rng), *_furniture(rng)])
    ground = box((-2000, 2000), (-2000, 2000), (-1, 0), _ASPHALT)
    return join([ground, *map(block.moved, places)])


def _road() -> list[Mesh]:
    def paint(x_m: float, length_m: float, y_m: float, width_m: float) -> Mesh:
        return box((x_m, x_m + length_m), (y_m, y_m + width_m), (0, 0.004), _MARKING)

    parts = [paint(CROSSING_X_M - 1.6, 3.2, y_m, 0.5) for y_m in np.arange(-3.2, 6.7, 1.0)]
    for start_m, end_m in ((0.0, CROSSING_X_M - 2.5), (CROSSING_X_M + 2.5, BLOCK_M)):
        parts += [
            box((start_m, end_m), (RIGHT_KERB_Y_M, -1.8), (0, 0.002), _CYCLE_LANE),
            paint(start_m, end_m - start_m, -1.85, 0.15),
            *(paint(x_m, 2.5, 1.7, 0.12) for x_m in np.arange(start_m + 1, end_m - 2.5, 6.0)),
        ]
    return parts


def _pavements(rng: np.random.Generator) -> list[Mesh]:
    parts = []
    for kerb_m, outwards in ((RIGHT_KERB_Y_M, -1), (LEFT_KERB_Y_M, 1)):
        rows_m = kerb_m + outwards * np.linspace(0.18, _PAVEMENT_WIDTH_M, 5)
        parts += [
            box((0, BLOCK_M), (kerb_m, rows_m[0]), (0, _KERB_HEIGHT_M + 0.005), _KERB),
            box((0, BLOCK_M), rows_m[[0, -1]], (0, _KERB_HEIGHT_M - 0.002), _JOINTS),
        ]
        for row in range(4):
            y_m = rows_m[row : row + 2] + outwards * np.array([0.025, 0.0])
            for x_m in np.arange(0.0, BLOCK_M, 1.5):
                shade = rng.uniform(0.3, 0.36)
                slab = Surface((shade, 0.95 * shade, 0.87 * shade), 1.2, grain=0.06)
                parts.append(box((x_m, x_m + 1.47), y_m, (0, _KERB_HEIGHT_M), slab))
    return parts


def _terraces(rng: np.random.Generator) -> list[Mesh]:
    parts = []
    for side, kerb_m in ((1, LEFT_KERB_Y_M), (-1, RIGHT_KERB_Y_M)):
        shares = rng.uniform(1.0, 1.6, 7)
        widths_m = BLOCK_M * shares / shares.sum()
        for end_m, width_m in zip(np.cumsum(widths_m), widths_m, strict=True):
            y_m = kerb_m + side * (_PAVEMENT_WIDTH_M - rng.uniform(0.0, 0.2))
            x_m, yaw_rad = (end_m - width_m, 0.0) if side > 0 else (end_m, np.pi)
            parts.append(house(width_m, rng).moved(placement((x_m, y_m, 0), yaw_rad)))
    return parts


def _furniture(rng: np.random.Generator) -> list[Mesh]:
    parts = [_tree(rng).moved(placement((x_m, y_m, 0))) for x_m, y_m in _TREES_M]
    parts += [_lamp(x_m) for x_m in np.arange(FIRST_LAMP_M[0], BLOCK_M, LAMP_SPACING_M)]
    for x_m in _PARKING_X_M:
        car = random_car(rng)
        place = placement((x_m + rng.uniform(-0.4, 0.4), LEFT_KERB_Y_M - 1.05, 0), np.pi)
        parts.append(car.moved(place, scale=rng.uniform(0.95, 1.05)))
    return parts


def _lamp(x_m: float) -> Mesh:
    _, lamp_y_m, lamp_z_m = FIRST_LAMP_M
    foot_y_m = RIGHT_KERB_Y_M - 0.45
    mast_m = [
        (x_m, foot_y_m, 0),
        (x_m, foot_y_m, lamp_z_m - 0.5),
        (x_m, foot_y_m + 0.3, lamp_z_m + 0.1),
        (x_m, lamp_y_m, lamp_z_m + 0.3),
    ]
    return join(
        [
            tube(mast_m, [[0.08], [0.05], [0.04], [0.035]], _METAL),
            ellipsoid((x_m, lamp_y_m, lamp_z_m + 0.25), (0.17, 0.38, 0.09), _LANTERN),
        ]
    )


def _tree(rng: np.random.Generator) -> Mesh:
    fork_m = np.array([0.0, 0.0, 3.0])
    parts = [tube([(0, 0, 0), (0.03, 0, 0.6), fork_m], [[0.2], [0.14], [0.11]], _BARK)]
    for bough_m in rng.uniform((-1.3, -1.2, 4.0), (1.3, 1.2, 6.6), (9, 3)):
        parts += [
            tube([fork_m, bough_m], [[0.08], [0.03]], _BARK, sides=5),
            # A dark core stands in for the leaves that would be hidden.
            ellipsoid(bough_m, 0.7, Surface((0.025, 0.06, 0.015), grain=0.3)),
        ]
        for colour in _LEAVES:
            twigs_m = unit(rng.normal(size=(110, 1, 3))) * rng.uniform(0.7, 1.2, (110, 1, 1))
            leaves_m = bough_m + twigs_m + rng.uniform(-0.17, 0.17, (110, 3, 3))
            parts.append(facets(leaves_m, Surface(colour)))
    return join(parts)
