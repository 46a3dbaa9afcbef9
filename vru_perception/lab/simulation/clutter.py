"""What stands in a street and is nobody, in many sizes. Each stands on z = 0 at the origin."""

from collections.abc import Callable

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.bicycle import bicycle
from vru_perception.lab.simulation.bodies import PLAIN, stretched
from vru_perception.lab.simulation.cars import parked_car
from vru_perception.lab.simulation.meshes import (
    Mesh,
    box,
    ellipsoid,
    facets,
    join,
    placement,
    tube,
    unit,
)


def pole(rng: np.random.Generator) -> Mesh:
    """Some carry a sign, and some a litter bin."""
    height_m = rng.uniform(1.7, 4.5)
    parts = [_post(rng.uniform(0.025, 0.12), height_m)]
    if rng.random() < 0.5:
        width_m, depth_m = rng.uniform(0.3, 0.8, 2)
        parts.append(_block(0.05, width_m, height_m - depth_m, height_m))
    if rng.random() < 0.25:
        bin_m = rng.uniform((0.25, 0.25, 0.5, 1.0), (0.4, 0.45, 0.8, 1.4))
        parts.append(_block(*bin_m).moved(placement((0.15, 0, 0))))
    return join(parts)


def bollard(rng: np.random.Generator) -> Mesh:
    """Or a cone, a marker board or a ticket machine."""
    height_m = rng.uniform(0.5, 1.3)
    if rng.random() < 0.35:
        return _post(rng.uniform(0.03, 0.14), height_m)
    if rng.random() < 0.15:
        return tube([(0, 0, 0), (0, 0, 0.7 * height_m)], [[0.2], [0.02]], PLAIN)
    depth_m, width_m, bottom_m, extra_m = rng.uniform((0.03, 0.2, 0, 0.2), (0.25, 0.45, 0.6, 0.6))
    return join([_post(0.04, height_m), _block(depth_m, width_m, bottom_m, height_m + extra_m)])


def bin_or_cabinet(rng: np.random.Generator) -> Mesh:
    if rng.random() < 0.3:
        return _post(rng.uniform(0.18, 0.4), rng.uniform(0.6, 1.3))
    depth_m, width_m, height_m = rng.uniform((0.25, 0.35, 0.3), (0.8, 1.2, 2.0))
    return _block(depth_m, width_m, 0, height_m)


def bush(rng: np.random.Generator) -> Mesh:
    parts = []
    size_m = rng.uniform((0.2, 0.2, 0.15), (0.8, 0.8, 1.1))
    for _ in range(rng.integers(1, 4)):
        radii_m = size_m * rng.uniform(0.6, 1.1, 3)
        centre_m = np.append(rng.normal(0, 0.5 * size_m[:2]), radii_m[2] * rng.uniform(0.6, 1.2))
        parts += [
            _leaves(centre_m, radii_m, rng),
            ellipsoid(centre_m, radii_m * rng.uniform(0.2, 0.9), PLAIN),
        ]
    return join(parts)


def tree(rng: np.random.Generator) -> Mesh:
    fork_m, crown_m = rng.uniform(1.3, 3.5), rng.uniform(0.4, 1.4)
    top_m = np.append(rng.normal(0, 0.1, 2), fork_m + crown_m)
    radius_m = crown_m * rng.uniform(0.05, 0.22)
    trunk = tube([np.zeros(3), top_m], [[1.2 * radius_m], [0.8 * radius_m]], PLAIN)
    return join([trunk, _leaves(top_m, np.full(3, crown_m), rng)])


def hedge(rng: np.random.Generator) -> Mesh:
    plant = bush(rng)
    return join(plant.moved(placement((x_m, 0, 0), rng.uniform(0, 6))) for x_m in (-1, -0.3, 0.4))


def wall_or_fence(rng: np.random.Generator) -> Mesh:
    length_m, height_m = rng.uniform((1.0, 0.3), (7.0, 3.2))
    posts_x_m = np.linspace(-length_m / 2, length_m / 2, rng.integers(2, 5))
    if rng.random() < 0.6:
        post = _block(0.35, 0.35, 0, height_m + rng.uniform(0, 0.5))
        span = _block(length_m, 0.2, 0, height_m)
    else:
        height_m = 0.6 + height_m / 3
        post, span = _post(0.04, height_m), _block(length_m, 0.04, height_m - 0.3, height_m - 0.1)
    return join([span, *(post.moved(placement((x_m, 0, 0))) for x_m in posts_x_m)])


def car(rng: np.random.Generator) -> Mesh:
    """Most let the beams through their windows."""
    mesh = parked_car(PLAIN.colour, 0.0)
    glass = mesh.surfaces[:, 3] < 0
    solid = ~glass | (rng.random() < 0.3)
    mesh = Mesh(mesh.corners_m[solid], mesh.normals[solid], mesh.surfaces[solid])
    return stretched(mesh, *rng.uniform((0.85, 0.9, 0.92), (1.2, 1.1, 1.45)))


def parked_bicycle(rng: np.random.Generator) -> Mesh:
    """Or a moped."""
    body = ellipsoid((0, 0, 0.55), (0.8, 0.2, 0.3), PLAIN)
    return join([bicycle(), body]) if rng.random() < 0.3 else bicycle()


# With the share of each in a training scene.
CLUTTER: dict[Callable[[np.random.Generator], Mesh], float] = {
    pole: 0.15,
    bollard: 0.18,
    bin_or_cabinet: 0.12,
    bush: 0.16,
    tree: 0.1,
    hedge: 0.05,
    wall_or_fence: 0.08,
    car: 0.11,
    parked_bicycle: 0.05,
}


def _post(radius_m: float, height_m: float) -> Mesh:
    path_m = [(0, 0, 0), (0, 0, height_m - 0.02), (0, 0, height_m)]
    return tube(path_m, [[radius_m], [radius_m], [0.0]], PLAIN)


def _block(length_m: float, width_m: float, bottom_m: float, top_m: float) -> Mesh:
    halves = np.array([-0.5, 0.5])
    return box(length_m * halves, width_m * halves, (bottom_m, top_m), PLAIN)


def _leaves(centre_m: Array, radii_m: Array, rng: np.random.Generator) -> Mesh:
    count = int(60 + rng.uniform(200, 700) * radii_m[0] * radii_m[2])
    twigs_m = unit(rng.normal(size=(count, 1, 3))) * rng.uniform(0.5, 1.1, (count, 1, 1)) * radii_m
    return facets(centre_m + twigs_m + rng.uniform(-0.09, 0.09, (count, 3, 3)), PLAIN)
