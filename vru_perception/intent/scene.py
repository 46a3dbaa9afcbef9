"""The product's output: what `/vru/objects`, `/vru/scene` and `/vru/road` say."""

from dataclasses import dataclass, field
from enum import IntEnum
from math import nan

import numpy as np

from vru_perception.base import road_grid
from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.sensors.sets import SetContext


class State(IntEnum):
    INITIALISING = 0
    OK = 1
    DEGRADED = 2
    BLIND = 3


class MotionState(IntEnum):
    UNKNOWN = 0
    WAITING = 1
    STARTING = 2
    MOVING = 3
    STOPPING = 4


class HeadDirection(IntEnum):
    UNKNOWN = 0
    TOWARDS_CAR = 1
    AWAY_FROM_CAR = 2


class Place(IntEnum):
    UNKNOWN = 0
    ROAD = 1
    PAVEMENT = 2


class SpeedLimit(IntEnum):
    NOT_READY = 0
    PERSON = 1
    HIDDEN_GROUND = 2
    UNSEEN_GROUND = 3
    UNCHECKED_GROUND = 4
    LOST_PERSON = 5


@dataclass(frozen=True)
class SafeSpeed:
    """With what limits it, and where that is. Until more is known, the car may not move."""

    speed_mps: float = 0.0
    limit: SpeedLimit = SpeedLimit.NOT_READY
    position_m: Array = field(default_factory=lambda: np.full(2, nan))
    user_id: int = 0


# These two are not frozen, which would make them three times as slow to build.
@dataclass
class Path:
    weight: float
    step_s: float
    positions_m: Array
    covariances_m2: Array


@dataclass(kw_only=True)
class RoadUser:
    id: int
    kind: RoadUserClass
    class_probability: float
    existence: float
    position_m: Array
    velocity_mps: Array
    covariance: Array  # of x, y, vx, vy
    size_m: Array
    seen_by: list[str]
    last_seen_ns: int
    motion_state: MotionState
    motion_state_probability: float
    paths: list[Path]
    crossing: float
    risk: float
    time_to_conflict_s: float
    warning: bool
    road_crossing_intent: float = nan
    place: Place = Place.UNKNOWN
    kerb_distance_m: float = nan
    heading_rad: float = nan  # as measured, and not from their motion
    facing_rad: float = nan
    facing_std_rad: float = nan
    head_direction: HeadDirection = HeadDirection.UNKNOWN
    head_yaw_rad: float = nan
    keypoints_camera: str = ""
    # x and y in that camera's source pixels, and a confidence: 17 rows in COCO order, or none.
    keypoints: Array = field(default_factory=lambda: np.zeros((0, 3), np.float32))


@dataclass(frozen=True)
class Scene:
    context: SetContext
    valid_until_ns: int
    state: State
    state_reason: str
    corridor_m: Array = field(default_factory=lambda: np.zeros((0, 3)))
    road_users: list[RoadUser] = field(default_factory=list)
    safe_speed: SafeSpeed = field(default_factory=SafeSpeed)
    safe_reverse_speed_mps: float = 0.0
    # A Place for each cell of base/road_grid.py.
    road: Array = field(default_factory=lambda: np.zeros(road_grid.SHAPE, np.uint8))
