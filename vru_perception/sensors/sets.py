"""What the sync stage passes on. Each class has the fields of the message of the same name."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from math import inf, nan

import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import (
    Array,
    Classes,
    Floats,
    Matrices2,
    Matrix3,
    Percents,
    Points,
    Pose,
    RoadLogOdds,
    Vectors2,
    Vectors3,
)
from vru_perception.sensors.camera_model import CameraModel

# Between the points of `EgoState.plan_m`.
PLAN_STEP_M = 0.5


class SensorKind(IntEnum):
    UNKNOWN = 0
    VISIBLE = 1
    THERMAL = 2
    LIDAR = 3
    RADAR = 4
    BOXES3D = 5


class SensorStatus(IntEnum):
    UNKNOWN = 0
    OK = 1
    NO_PUBLISHER = 2
    INCOMPATIBLE = 3
    SILENT = 4
    LATE = 5
    CLOCK_OFF = 6
    BAD_DATA = 7
    UNCALIBRATED = 8
    BLINDED = 9
    FROZEN = 10


@dataclass(frozen=True)
class SensorHealth:
    name: str
    kind: SensorKind
    status: SensorStatus = SensorStatus.UNKNOWN
    detail: str = ""
    contributed: bool = False
    sector_centre_rad: float = nan
    sector_width_rad: float = nan
    range_m: float = nan
    refused_count: int = 0
    dropped_count: int = 0


@dataclass(frozen=True)
class EgoState:
    known: bool = False
    detail: str = ""
    pose: Pose = field(default_factory=lambda: np.eye(4))
    speed_mps: float = nan
    yaw_rate_radps: float = nan
    plan_m: Vectors2 = field(default_factory=lambda: np.zeros((0, 2)))
    map_pose: Pose = field(default_factory=lambda: np.full((4, 4), nan))

    @property
    def turn_per_m(self) -> float:
        """The curvature of its course. Zero if unknown, and small while it stands."""
        return float(np.nan_to_num(self.yaw_rate_radps / np.maximum(abs(self.speed_mps), 1)))


@dataclass(frozen=True)
class Coverage:
    """The chance that a frame would have shown someone, in the cells of base/polar.py."""

    # A track gathers several frames, so this much in each finds someone within a second.
    USABLE = 0.25
    # Under this a place is too near the sensor, or too far from it, to say that something hides it.
    TELLING_PERCENT = 10

    name: str
    origin_m: Floats
    # If nothing in the street were in the way, and as things stand.
    able_percent: Percents
    seen_percent: Percents
    # Of its own field of view.
    usable_share: float
    # A radar cannot tell someone who stands from a post, so it never shows a road to be clear.
    needs_motion: bool = False
    # As `able_percent` for a sensor that can tell hidden ground from open, and zero for a camera.
    ranged_percent: Percents = field(default_factory=lambda: np.zeros(polar.SHAPE, np.uint8))

    @property
    def is_blinded(self) -> bool:
        return self.usable_share < 0.5


@dataclass(frozen=True)
class RoadEvidence:
    """What one frame of any kind of sensor says of each cell of base/road_grid.py."""

    name: str
    log_odds: RoadLogOdds


@dataclass(frozen=True)
class SetContext:
    stamp_ns: int
    sequence: int
    epoch: int
    frame_id: str
    ego: EgoState
    sensors: list[SensorHealth]
    objects_cut: int = 0
    # From fusion on, one: that of all the sensors together.
    coverage: list[Coverage] = field(default_factory=list)
    # From detection on.
    road: list[RoadEvidence] = field(default_factory=list)

    @property
    def has_data(self) -> bool:
        return any(sensor.contributed for sensor in self.sensors)

    def sensor_bit(self, name: str) -> int:
        return 1 << [sensor.name for sensor in self.sensors].index(name)

    def sensor_mask(self, names: Iterable[str]) -> int:
        return sum(map(self.sensor_bit, names))

    def sensor_names(self, mask: int) -> list[str]:
        return [sensor.name for bit, sensor in enumerate(self.sensors) if mask >> bit & 1]


@dataclass(frozen=True)
class CameraView:
    """Of the upright picture. A rolled camera's own pixels and frame are turned from it."""

    name: str
    frame_id: str
    stamp_ns: int
    model: CameraModel
    pose: Pose
    source_from_px: Matrix3 = field(default_factory=lambda: np.eye(3))

    def to_source_px(self, uv_px: Array) -> Array:
        return uv_px @ self.source_from_px[:2, :2].T + self.source_from_px[:2, 2]

    def from_source_px(self, uv_px: Array) -> Array:
        return (uv_px - self.source_from_px[:2, 2]) @ np.linalg.inv(self.source_from_px[:2, :2]).T


@dataclass(frozen=True)
class DetailBand:
    """Rows of the source image from `top_px` down, across its width, sharper than the frame."""

    top_px: int
    pixels: Array


@dataclass(frozen=True)
class CameraFrame:
    view: CameraView
    pixels: Array
    aligned_with: str = ""
    bands: list[DetailBand] = field(default_factory=list)

    @property
    def sharpest_px(self) -> int:
        """The width at which its far people are to be had."""
        return int((self.bands[0].pixels if self.bands else self.pixels).shape[1])

    @property
    def source_px_per_px(self) -> Array:
        """In x and y, since the pixels may have been scaled down."""
        height_px, width_px = self.pixels.shape[:2]
        model = self.view.model
        return np.array([model.width_px / width_px, model.height_px / height_px])


@dataclass(frozen=True)
class LidarScan:
    name: str
    stamp_ns: int
    points_m: Points
    origin_m: Floats
    # Farther returns have been left out.
    range_m: float = inf
    # It is mounted far from upright, as one is that watches the ground beside the car.
    is_tilted: bool = False


@dataclass(frozen=True)
class RadarReturns:
    """In the base frame. Speeds are over the ground, and positive away from the sensor."""

    name: str
    stamp_ns: int
    pose: Pose
    points_m: Vectors3
    radial_mps: Floats
    rcs_dbsm: Floats  # NaN if the driver gives none
    # What stands still has a radial speed within this of zero.
    still_mps: float


@dataclass(frozen=True)
class Boxes3d:
    """The people that another detector found, in the base frame."""

    name: str
    stamp_ns: int
    centres_m: Vectors3
    covariances_m2: Matrices2
    sizes_m: Vectors3
    headings_rad: Floats
    scores: Floats
    classes: Classes
    # Where the settings say that it finds people, about straight ahead. Zero if they do not.
    range_m: float = 0.0
    field_of_view_rad: float = 0.0


@dataclass(frozen=True)
class SensorSet:
    context: SetContext
    frames: list[CameraFrame]
    scans: list[LidarScan]
    radars: list[RadarReturns] = field(default_factory=list)
    boxes_3d: list[Boxes3d] = field(default_factory=list)
    # The computer is behind, so boxes may be carried on from the last set instead of found.
    is_behind: bool = False

    @property
    def points_m(self) -> Array:
        """The returns of all its LiDARs."""
        return np.concatenate([np.empty((0, 3), np.float32), *(s.points_m for s in self.scans)])
