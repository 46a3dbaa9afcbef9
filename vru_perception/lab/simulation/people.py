"""A road user at one moment, and the shape that the sensors see."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import rotation_2d, transform
from vru_perception.lab.simulation import figures
from vru_perception.lab.simulation.bicycle import TRAVEL_PER_CRANK_TURN_M, cyclist
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.raycast import IndexedMesh, Placed

# A body, with its bicycle, lies within this of its own axis.
BODY_REACH_M = 1.0
# In a stride or a turn of the crank: two for each frame of a 10 Hz sensor. Each is built once.
_POSTURES = 20
_CROUCHED_SHARE, _LYING_AXIS_M = 0.58, 0.2


class Activity(Enum):
    STANDING = auto()
    WALKING = auto()
    CYCLING = auto()
    CROUCHING = auto()


@dataclass(frozen=True)
class Person:
    """The pose is on the ground, in the street's frame."""

    id: int
    activity: Activity
    outfit: figures.Outfit
    height_m: float
    pose: Array
    travelled_m: float
    # From 0 for someone upright to 1 for someone who lies on their side.
    fallen_share: float = 0.0

    @property
    def road_user_class(self) -> RoadUserClass:
        riding = self.activity is Activity.CYCLING
        return RoadUserClass.CYCLIST if riding else RoadUserClass.PEDESTRIAN

    @property
    def centre_m(self) -> Array:
        return transform(self._body_pose, np.array([0.0, 0.0, self._reach_up_m / 2]))

    @property
    def body_points_m(self) -> Array:
        """A column of points that fills the body, for telling how much of it is hidden."""
        steps = np.linspace(0.1, 0.95, 24)
        around_rad = 2.4 * np.arange(len(steps))  # The golden angle spreads them evenly.
        column_m = [0.2 * np.cos(around_rad), 0.2 * np.sin(around_rad), self._reach_up_m * steps]
        return transform(self._body_pose, np.column_stack(column_m))

    def placed(self, shift_m: float = 0.0) -> Placed:
        """`shift_m` moves it along x."""
        scale = self.height_m / figures.HEIGHT_M
        cycle_m = TRAVEL_PER_CRANK_TURN_M if self.activity is Activity.CYCLING else figures.STRIDE_M
        posture = round(_POSTURES * self.travelled_m / (scale * cycle_m)) % _POSTURES
        pose = self._body_pose.copy()
        pose[0, 3] += shift_m
        return Placed(_shape(self.activity, self.outfit, scale, posture / _POSTURES), pose)

    @property
    def _reach_up_m(self) -> float:
        return self.height_m * (_CROUCHED_SHARE if self.activity is Activity.CROUCHING else 1)

    @property
    def _body_pose(self) -> Array:
        """A falling body turns about its middle, which sinks to the road where they stood."""
        if not self.fallen_share:
            return self.pose
        roll_rad, half_m = self.fallen_share * np.pi / 2, self.height_m / 2
        middle = placement((0, 0, half_m * np.cos(roll_rad) + _LYING_AXIS_M * np.sin(roll_rad)))
        middle[1:3, 1:3] = rotation_2d(roll_rad)
        return self.pose @ middle @ placement((0, 0, -half_m))


@lru_cache(maxsize=10 * _POSTURES)
def _shape(activity: Activity, outfit: figures.Outfit, scale: float, phase: float) -> IndexedMesh:
    if activity is Activity.CYCLING:
        body = cyclist(outfit, phase * TRAVEL_PER_CRANK_TURN_M)
    elif activity is Activity.WALKING:
        body = figures.figure(outfit, figures.walking(phase))
    elif activity is Activity.CROUCHING:
        body = figures.figure(outfit, figures.crouching())
    else:
        body = figures.figure(outfit, figures.standing())
    return IndexedMesh(body.moved(np.eye(4), scale))
