"""The people and things that training scenes are furnished with."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import trimesh

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.detection.lidar.clusters import one_per_voxel
from vru_perception.lab.simulation import bodies
from vru_perception.lab.simulation.bodies import PLAIN
from vru_perception.lab.simulation.clutter import CLUTTER
from vru_perception.lab.simulation.meshes import Mesh, box, ellipsoid, facets, join

STOCK_COUNT = 800
# Longer than any bicycle's.
LYING_REACH_M = 0.95
MARKER_POST_SHARE, THICKET_SHARE = 0.1, 0.12
SHARE_IN_GRASS, SHARE_WITH_LOAD = 0.25, 0.35


@dataclass(frozen=True)
class Thing:
    mesh: Mesh
    kind: RoadUserClass = RoadUserClass.UNKNOWN
    reach_m: float = 0.0

    @cached_property
    def outline_m(self) -> Array:
        """Points on its surface, up to head height, a hand's breadth apart as seen from above."""
        triangles = trimesh.triangles.to_kwargs(self.mesh.corners_m)
        surface = trimesh.Trimesh(**triangles, process=False)
        points_m = trimesh.sample.sample_surface(surface, 600, seed=0)[0]
        points_m = points_m[points_m[:, 2] < 2.1] * (1, 1, 0)
        return points_m[one_per_voxel(points_m, 0.15)]


class Props:
    """Meshes are dear to make, so scenes draw on one stock."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.people, self.clutter = [], []
        for make in rng.choice(
            np.array(list(bodies.BODIES)), STOCK_COUNT, p=[*bodies.BODIES.values()]
        ):
            kind = RoadUserClass.CYCLIST if make is bodies.rider else RoadUserClass.PEDESTRIAN
            reach_m = {bodies.lying: LYING_REACH_M, bodies.rider: 0.55}.get(make, 0.35)
            mesh = _dressed(make(rng), rng) if make is bodies.adult else make(rng)
            self.people.append(Thing(mesh, kind, reach_m))
        makes = np.array([*CLUTTER, _marker_post, _thicket])
        shares = np.array([*CLUTTER.values(), MARKER_POST_SHARE, THICKET_SHARE])
        for make in rng.choice(makes, 3 * STOCK_COUNT, p=shares / shares.sum()):
            mesh = make(rng)
            in_grass = rng.random() < SHARE_IN_GRASS
            self.clutter.append(Thing(join([mesh, _grass(rng)]) if in_grass else mesh))


def _dressed(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """Real people are less alike than the figures: they wear hoods, carry loads and stoop."""
    top_m = mesh.corners_m[..., 2].max()
    parts = [mesh]
    if rng.random() < SHARE_WITH_LOAD:
        centre_m = rng.choice([-0.2, -0.2, 0.22]), 0, top_m * rng.uniform(0.58, 0.72)
        parts.append(ellipsoid(centre_m, rng.uniform((0.08, 0.13, 0.15), (0.17, 0.2, 0.28)), PLAIN))
    mesh = join(parts)
    corners_m = mesh.corners_m.copy()
    shares = corners_m[..., 2] / top_m
    girths = rng.uniform(0.9, (1.2, 1.3, 1.25, 1.15, 1.4))
    corners_m[..., :2] *= np.interp(shares, [0, 0.3, 0.55, 0.8, 0.92], girths)[..., None]
    corners_m[..., :2] += (shares - 0.65)[..., None] * rng.normal(0, (0.12, 0.06))
    corners_m[..., 2] *= rng.uniform(0.92, 1.0)
    return replace(mesh, corners_m=corners_m)


def _marker_post(rng: np.random.Generator) -> Mesh:
    """Its reflector dazzles a LiDAR, which sees it up to three times as wide as it is."""
    half_depth_m, half_width_m, height_m = rng.uniform((0.02, 0.05, 0.8), (0.07, 0.1, 1.3))
    glare_m = rng.uniform((0.02, 0.06, 0.15), (0.1, 0.2, 0.45))
    post = box((-half_depth_m, half_depth_m), (-half_width_m, half_width_m), (0, height_m), PLAIN)
    return join([post, ellipsoid((0, 0, height_m - glare_m[2]), glare_m, PLAIN)])


def _thicket(rng: np.random.Generator) -> Mesh:
    """Wild growth, whose leaves come in clumps of about the size of a head or a chest."""
    count, size_m = rng.integers(5, 45), rng.uniform((0.2, 0.2, 1.2), (1.0, 1.0, 3.2))
    clumps_m = rng.normal(0, size_m, (count, 1, 3))
    clumps_m[..., 2] = rng.uniform(0.1, size_m[2], (count, 1))
    spreads_m = rng.uniform(0.04, (0.16, 0.16, 0.28), (count, 1, 3))
    leaves_m = (clumps_m + spreads_m * rng.normal(size=(count, 25, 3))).reshape(-1, 1, 3)
    leaf_m = rng.uniform(0.04, 0.12)
    return facets(leaves_m + rng.uniform(-leaf_m, leaf_m, (len(leaves_m), 3, 3)), PLAIN)


def _grass(rng: np.random.Generator) -> Mesh:
    count, height_m = rng.integers(20, 200), rng.uniform(0.15, 0.5)
    roots_m = rng.normal(0, (*rng.uniform(0.15, 0.6, 2), 0), (count, 1, 3))
    blades_m = rng.uniform(-0.08, 0.08, (count, 3, 3))
    blades_m[:, 0, 2] = rng.uniform(0.4, 1, count) * height_m
    return facets(roots_m + blades_m, PLAIN)
