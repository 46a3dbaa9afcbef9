"""A clothed human figure, 1.75 m tall, facing x with the ground at z = 0, and its postures."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import transform
from vru_perception.lab.simulation.meshes import (
    Colour,
    Mesh,
    Surface,
    ellipsoid,
    join,
    placement,
    tube,
    unit,
)

HEIGHT_M = 1.75
STRIDE_M = 1.4
LEFT_RIGHT = np.array([1.0, -1.0])

_THIGH_M, _SHIN_M, _UPPER_ARM_M, _FOREARM_M = 0.43, 0.42, 0.29, 0.26
_SKINS = [(0.62, 0.38, 0.27), (0.5, 0.28, 0.17), (0.3, 0.15, 0.08), (0.16, 0.08, 0.045)]
_HAIRS = [(0.012, 0.01, 0.01), (0.05, 0.025, 0.012), (0.12, 0.06, 0.02), (0.3, 0.2, 0.08)]
_TOPS = [
    (0.5, 0.035, 0.03),
    (0.03, 0.12, 0.4),
    (0.65, 0.38, 0.04),
    (0.03, 0.2, 0.15),
    (0.6, 0.6, 0.58),
    (0.25, 0.05, 0.15),
]
_TROUSERS = [(0.025, 0.05, 0.12), (0.018, 0.018, 0.022), (0.05, 0.09, 0.17), (0.2, 0.15, 0.09)]
_SHOES = [(0.015, 0.015, 0.015), (0.6, 0.6, 0.6), (0.09, 0.04, 0.02)]

# Rows: place along the limb (0 at its root, 1 at the middle joint, 2 at its end), radius.
_LEG = np.array(
    [
        (0, 0.088),
        (0.3, 0.091),
        (0.6, 0.079),
        (0.88, 0.064),
        (1.12, 0.06),
        (1.35, 0.063),
        (1.7, 0.05),
        (2, 0.045),
    ]
)
_ARM = np.array([(0, 0.054), (0.35, 0.055), (0.85, 0.046), (1.15, 0.046), (1.5, 0.042), (2, 0.031)])
# Rows: ahead of and above the hip joints, half depth, half width.
_JACKET = np.array(
    [
        (0.0, -0.02, 0.122, 0.178),
        (0.0, 0.06, 0.12, 0.172),
        (0.005, 0.17, 0.11, 0.155),
        (0.01, 0.3, 0.122, 0.167),
        (0.005, 0.41, 0.122, 0.18),
        (-0.005, 0.49, 0.095, 0.195),
        (-0.01, 0.54, 0.072, 0.14),
        (-0.01, 0.57, 0.062, 0.068),
        (-0.005, 0.595, 0.06, 0.062),
    ]
)
# One stride from heel strike. Rows: phase, ankle ahead of the hip, ankle height, foot pitch.
_GAIT = np.array(
    [
        (0.0, 0.3, 0.095, -0.3),
        (0.1, 0.17, 0.08, 0.0),
        (0.35, -0.18, 0.08, 0.0),
        (0.5, -0.36, 0.13, 0.35),
        (0.62, -0.45, 0.22, 1.0),
        (0.73, -0.28, 0.24, 0.9),
        (0.86, 0.1, 0.125, 0.1),
        (0.95, 0.3, 0.105, -0.25),
    ]
)


@dataclass(frozen=True)
class Outfit:
    skin: Surface
    hair: Surface
    top: Surface
    trousers: Surface
    shoes: Surface
    long_hair: bool
    backpack: bool


@dataclass(frozen=True)
class Posture:
    """Pairs are left, then right. Knees and elbows follow from these."""

    pelvis_m: Array
    lean_rad: float
    ankles_m: Array
    foot_pitches_rad: Array
    wrists_m: Array


def random_outfit(rng: np.random.Generator) -> Outfit:
    def pick(colours: list[Colour], warmth_k: float, grain: float = 0.0) -> Surface:
        return Surface(colours[rng.integers(len(colours))], warmth_k, grain=grain)

    # In air of 15 C, bare skin is near 33 C and the outside of clothes near 25 C.
    return Outfit(
        skin=pick(_SKINS, 18.0),
        hair=pick(_HAIRS, 12.0),
        top=pick(_TOPS, 10.0, grain=0.08),
        trousers=pick(_TROUSERS, 11.5, grain=0.08),
        shoes=pick(_SHOES, 7.0),
        long_hair=rng.random() < 0.4,
        backpack=rng.random() < 0.4,
    )


def walking(strides: float) -> Posture:
    phases = strides + np.array([0.0, 0.5])
    ahead_m, height_m, pitches_rad = (
        np.interp(phases, _GAIT[:, 0], column, period=1.0) for column in _GAIT.T[1:]
    )
    hip_height_m = 0.905 - 0.02 * np.cos(4 * np.pi * strides)
    # Each arm swings against the leg on its side.
    swing = -np.cos(2 * np.pi * phases)
    wrist_heights_m = hip_height_m - 0.035 + 0.04 * swing + 0.055 * swing**2
    return Posture(
        pelvis_m=np.array([0.0, 0.0, hip_height_m]),
        lean_rad=0.05,
        ankles_m=np.column_stack([ahead_m, 0.08 * LEFT_RIGHT, height_m]),
        foot_pitches_rad=pitches_rad,
        wrists_m=np.column_stack([0.06 + 0.21 * swing, 0.24 * LEFT_RIGHT, wrist_heights_m]),
    )


def standing() -> Posture:
    return Posture(
        pelvis_m=np.array([0.0, 0.0, 0.92]),
        lean_rad=0.0,
        ankles_m=np.array([[0.06, 0.14, 0.08], [-0.04, -0.11, 0.08]]),
        foot_pitches_rad=np.zeros(2),
        wrists_m=np.array([[0.05, 0.26, 0.87], [0.2, -0.17, 1.05]]),
    )


def crouching() -> Posture:
    return Posture(
        pelvis_m=np.array([-0.15, 0.0, 0.3]),
        lean_rad=0.6,
        ankles_m=np.array([[0.08, 0.14, 0.08], [0.0, -0.14, 0.08]]),
        foot_pitches_rad=np.zeros(2),
        wrists_m=np.array([[0.35, 0.15, 0.3], [0.35, -0.15, 0.3]]),
    )


def figure(outfit: Outfit, posture: Posture) -> Mesh:
    trunk = placement(posture.pelvis_m, pitch_rad=posture.lean_rad)
    # The head stays nearly level however far the trunk leans.
    head = placement(transform(trunk, np.array([0.0, 0.0, 0.6])), pitch_rad=posture.lean_rad / 4)
    parts = [_trunk(outfit).moved(trunk), _head(outfit).moved(head)]
    for index, side in enumerate(LEFT_RIGHT):
        hip_m = transform(trunk, np.array([0.0, 0.085 * side, 0.0]))
        shoulder_m = transform(trunk, np.array([-0.005, 0.18 * side, 0.465]))
        ankle_m, wrist_m = posture.ankles_m[index], posture.wrists_m[index]
        knee_m = _middle_joint(hip_m, ankle_m, _THIGH_M, _SHIN_M, np.array([1.0, 0.0, 0.2]))
        outwards = np.array([-1.0, 0.35 * side, -0.2])
        elbow_m = _middle_joint(shoulder_m, wrist_m, _UPPER_ARM_M, _FOREARM_M, outwards)
        hand_m = wrist_m + np.outer([-0.02, 0.05, 0.11, 0.16], unit(wrist_m - elbow_m))
        parts += [
            _limb(np.array([hip_m, knee_m, ankle_m]), _LEG, outfit.trousers),
            _limb(np.array([shoulder_m, elbow_m, wrist_m]), _ARM, outfit.top),
            tube(hand_m, [(0.025, 0.02), (0.042, 0.022), (0.036, 0.02), (0.01, 0.0)], outfit.skin),
            _shoe(outfit).moved(placement(ankle_m, 0.1 * side, posture.foot_pitches_rad[index])),
        ]
    return join(parts)


def _middle_joint(
    root_m: Array, end_m: Array, upper_m: float, lower_m: float, bend_towards: Array
) -> Array:
    """Two-bone inverse kinematics. A limb that cannot reach is stretched straight."""
    reach_m = np.linalg.norm(end_m - root_m)
    along = (end_m - root_m) / reach_m
    along_m = (upper_m**2 - lower_m**2 + reach_m**2) / (2 * reach_m)
    aside = unit(bend_towards - along * (bend_towards @ along))
    return root_m + along_m * along + np.sqrt(np.maximum(upper_m**2 - along_m**2, 0.0)) * aside


def _limb(joints_m: Array, profile: Array, surface: Surface) -> Mesh:
    path_m = np.column_stack([np.interp(profile[:, 0], [0, 1, 2], axis) for axis in joints_m.T])
    return tube(path_m, profile[:, 1:], surface)


@lru_cache(maxsize=32)
def _trunk(outfit: Outfit) -> Mesh:
    spine_m = np.insert(_JACKET[:, :2], 1, 0.0, axis=1)
    parts = [
        tube(spine_m, _JACKET[:, 2:], outfit.top, sides=14),
        ellipsoid((-0.01, 0, -0.01), (0.115, 0.17, 0.115), outfit.trousers),
        *(ellipsoid((-0.005, 0.175 * side, 0.46), 0.062, outfit.top) for side in LEFT_RIGHT),
    ]
    if outfit.backpack:
        canvas = Surface((0.03, 0.035, 0.04), 3.0)
        parts.append(ellipsoid((-0.15, 0, 0.31), (0.095, 0.14, 0.21), canvas))
    return join(parts)


@lru_cache(maxsize=32)
def _head(outfit: Outfit) -> Mesh:
    """With the origin in the neck."""
    skin, hair = outfit.skin, outfit.hair
    eye = skin._replace(colour=(0.02, 0.015, 0.012))
    lips = skin._replace(colour=(0.7 * skin.colour[0], 0.45 * skin.colour[1], 0.6 * skin.colour[2]))
    parts = [
        tube([(-0.01, 0, -0.05), (0.008, 0, 0.08)], 0.048, skin),
        ellipsoid((0.018, 0, 0.125), (0.092, 0.074, 0.098), skin, detail=2),
        ellipsoid((0.045, 0, 0.07), (0.062, 0.056, 0.068), skin),
        ellipsoid((0.108, 0, 0.098), (0.019, 0.015, 0.026), skin, detail=0),
        ellipsoid((0.1, 0, 0.055), (0.009, 0.025, 0.008), lips, detail=0),
        ellipsoid((0.002, 0, 0.152), (0.101, 0.081, 0.08), hair, detail=2),
        ellipsoid((-0.03, 0, 0.11), (0.062, 0.068, 0.07), hair),
    ]
    for side in LEFT_RIGHT:
        parts += [
            ellipsoid((0.097, 0.032 * side, 0.125), (0.009, 0.016, 0.008), eye, detail=0),
            ellipsoid((0.005, 0.075 * side, 0.105), (0.016, 0.01, 0.028), skin, detail=0),
        ]
    if outfit.long_hair:
        parts.append(ellipsoid((-0.04, 0, 0.05), (0.07, 0.092, 0.15), hair))
    return join(parts)


@lru_cache(maxsize=32)
def _shoe(outfit: Outfit) -> Mesh:
    """With the origin in the ankle."""
    return join(
        [
            ellipsoid((0.065, 0, -0.048), (0.135, 0.048, 0.035), outfit.shoes),
            ellipsoid((0.005, 0, -0.028), (0.07, 0.044, 0.054), outfit.shoes),
        ]
    )
