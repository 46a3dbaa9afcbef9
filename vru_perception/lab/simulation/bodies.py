"""People of every build and posture, for training and testing on LiDAR scans.

Each stands on z = 0 with its trunk over the origin.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vru_perception.lab.simulation import figures
from vru_perception.lab.simulation.bicycle import bicycle, cyclist
from vru_perception.lab.simulation.figures import LEFT_RIGHT, Posture
from vru_perception.lab.simulation.meshes import (
    Mesh,
    Surface,
    box,
    ellipsoid,
    join,
    placement,
    tube,
)

# A LiDAR scan has no use for colours.
PLAIN = Surface((0.3, 0.3, 0.3))


def adult(rng: np.random.Generator) -> Mesh:
    return _built(_on_foot(rng), rng.uniform(1.5, 2.0), rng)


def child(rng: np.random.Generator) -> Mesh:
    return _built(_on_foot(rng), rng.uniform(0.95, 1.45), rng)


def in_long_coat(rng: np.random.Generator) -> Mesh:
    """No limbs show: only a hem, shoulders and a head."""
    hem_m, chest_m, head_m = rng.uniform((0.13, 0.18, 0.08), (0.24, 0.26, 0.115))
    waist_m, neck_m = rng.uniform((0.6, 1.46), (0.95, 1.53))
    heights_m = [0, waist_m, waist_m + 0.03, neck_m - 0.02, neck_m, 1.73, figures.HEIGHT_M]
    radii_m = np.array([hem_m, hem_m, chest_m, chest_m, head_m, head_m, 0.0])
    outline = tube([(0, 0, z_m) for z_m in heights_m], radii_m[:, None], PLAIN)
    depth, size = rng.uniform(0.7, 1.1), rng.uniform(0.8, 1.1)
    return stretched(outline, depth * size**0.5, size**0.5, size)


def rider(rng: np.random.Generator) -> Mesh:
    mesh = cyclist(figures.random_outfit(rng), rng.uniform(0, 5), lean_rad=rng.uniform(0.1, 0.8))
    if rng.random() < 0.4:
        mesh = join([mesh, box((-0.85, -0.5), (-0.22, 0.22), (rng.uniform(0.4, 0.8), 0.95), PLAIN)])
    mesh = stretched(mesh.moved(placement((0.1, 0, 0))), 1.0, rng.uniform(1.0, 1.35), 1.0)
    return mesh.moved(np.eye(4), rng.uniform(0.9, 1.1) if rng.random() < 0.9 else 0.75)


def pushing_bicycle(rng: np.random.Generator) -> Mesh:
    beside_m = rng.uniform(0.0, 0.3), rng.choice(LEFT_RIGHT) * rng.uniform(0.4, 0.55), 0
    return join([adult(rng), bicycle().moved(placement(beside_m))])


def in_wheelchair(rng: np.random.Generator) -> Mesh:
    seated = Posture(
        pelvis_m=np.array([0.0, 0.0, 0.56]),
        lean_rad=rng.uniform(-0.1, 0.25),
        ankles_m=np.column_stack([[0.5, 0.5], 0.1 * LEFT_RIGHT, [0.17, 0.17]]),
        foot_pitches_rad=np.zeros(2),
        wrists_m=np.column_stack([[0.15, 0.15], 0.3 * LEFT_RIGHT, [0.65, 0.65]]),
    )
    parts = [
        figures.figure(figures.random_outfit(rng), seated),
        box((-0.2, 0.3), (-0.23, 0.23), (0.4, 0.46), PLAIN),
        box((-0.21, -0.17), (-0.23, 0.23), (0.46, 0.92), PLAIN),
        *(ellipsoid((-0.05, 0.3 * side, 0.3), (0.3, 0.02, 0.3), PLAIN) for side in LEFT_RIGHT),
    ]
    return _built(join(parts), rng.uniform(1.6, 1.85), rng)


def lying(rng: np.random.Generator) -> Mesh:
    """On the side or on the back."""
    body = figures.figure(figures.random_outfit(rng), figures.walking(rng.random()))
    on_side = rng.random() < 0.5
    body = body.moved(placement((0, 0, -figures.HEIGHT_M / 2), np.pi / 2 * on_side))
    body = body.moved(placement((0, 0, 0.21 if on_side else 0.13), pitch_rad=-np.pi / 2))
    return body.moved(np.eye(4), rng.uniform(0.9, 1.1))


# With the share of each in a training scene.
BODIES: dict[Callable[[np.random.Generator], Mesh], float] = {
    adult: 0.39,
    child: 0.1,
    in_long_coat: 0.05,
    rider: 0.25,
    pushing_bicycle: 0.06,
    in_wheelchair: 0.07,
    lying: 0.08,
}


def stretched(mesh: Mesh, x: float, y: float, z: float) -> Mesh:
    """For ranging only: the normals stay as they were."""
    return replace(mesh, corners_m=mesh.corners_m * np.array([x, y, z], np.float32))


def _on_foot(rng: np.random.Generator) -> Mesh:
    posture = figures.walking(rng.random()) if rng.random() < 0.7 else figures.standing()
    lifted_m = rng.uniform((0, -0.08, 0), (0.25, 0.08, 0.45), (2, 3)) * (rng.random((2, 1)) < 0.3)
    posture = replace(
        posture, wrists_m=posture.wrists_m + lifted_m, lean_rad=rng.uniform(-0.03, 0.25)
    )
    parts = [figures.figure(figures.random_outfit(rng), posture)]
    if rng.random() < 0.3:
        bag_m = 0, 0.28 * rng.choice(LEFT_RIGHT), rng.uniform(0.45, 1.0)
        parts.append(ellipsoid(bag_m, (0.19, 0.08, 0.17), PLAIN))
    if rng.random() < 0.25:
        coat_m = [(0, 0, rng.uniform(0.4, 0.75)), (0, 0, 1.1)]
        parts.append(tube(coat_m, [(0.19, 0.22), (0.13, 0.18)], PLAIN))
    return join(parts)


def _built(mesh: Mesh, height_m: float, rng: np.random.Generator) -> Mesh:
    size = height_m / figures.HEIGHT_M
    # Children are stouter for their height, and clothes add to everyone.
    girth = size**0.7 * rng.uniform(0.9, 1.25)
    return stretched(mesh, girth * rng.uniform(1.0, 1.15), girth, size)
