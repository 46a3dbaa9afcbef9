"""A crowd on the simulated street, with its boxes, for benchmarks that need many people."""

from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, transform
from vru_perception.lab.simulation.figures import random_outfit
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.people import BODY_REACH_M, Activity, Person
from vru_perception.lab.simulation.pinhole import Pinhole
from vru_perception.lab.simulation.raycast import IndexedMesh, Scene
from vru_perception.lab.simulation.street import ground_height_m

SPEEDS_MPS = {Activity.STANDING: 0.0, Activity.WALKING: 1.3, Activity.CYCLING: 4.0}
# From one pavement to the other.
ACROSS_M = (-6.5, 9.5)
MIN_VISIBLE_SHARE = 0.7


@dataclass(frozen=True)
class Crowd:
    seed: int
    count: int
    along_m: tuple[float, float]

    def at(self, time_s: float) -> list[Person]:
        random, people = np.random.default_rng(self.seed), []
        for number in range(self.count):
            activity = list(Activity)[random.choice(3, p=[0.2, 0.6, 0.2])]
            travelled_m, yaw_rad = SPEEDS_MPS[activity] * time_s, random.uniform(-np.pi, np.pi)
            x_m = random.uniform(*self.along_m) + travelled_m * np.cos(yaw_rad)
            y_m = random.uniform(*ACROSS_M) + travelled_m * np.sin(yaw_rad)
            pose = placement((x_m, y_m, ground_height_m(y_m)), yaw_rad)
            looks = random_outfit(random), random.uniform(1.5, 1.9)
            people.append(Person(number, activity, *looks, pose, travelled_m + number))
        return people


def scene_with(street: IndexedMesh, people: list[Person]) -> Scene:
    return Scene(street, [person.placed() for person in people])


def boxes_of(
    people: list[Person], scene: Scene, camera: Pinhole, base: Array
) -> tuple[Array, Array]:
    """A box for each person, and whether most of them can be seen."""
    pose, boxes, are_seen = base @ camera.base_from_optical, [], []
    for person in people:
        corners_m = transform(person.pose, person.placed().shape.mesh.corners_m.reshape(-1, 3))
        scaled = transform(invert(pose), corners_m) @ camera.matrix.T
        uv_px = scaled[:, :2] / scaled[:, 2:] + 0.5
        boxes.append([*uv_px.min(axis=0), *uv_px.max(axis=0)])
        in_view = ((uv_px > 0) & (uv_px < (camera.width, camera.height))).all()
        share = scene.share_in_sight(pose[:3, 3], corners_m[:: len(corners_m) // 100], BODY_REACH_M)
        are_seen.append(in_view and share >= MIN_VISIBLE_SHARE)
    return np.array(boxes), np.array(are_seen)
