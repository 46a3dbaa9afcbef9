"""What the fusion stage passes on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vru_perception.base.arrays import (
    APPEARANCE_SIZE,
    Appearances,
    Array,
    Classes,
    Flags,
    Floats,
    Keypoints,
    Matrices2,
    PixelBoxes,
    Stamps,
    Unsigned,
    Vectors2,
    Vectors3,
    Vectors4,
)
from vru_perception.base.classes import RoadUserClass
from vru_perception.sensors.sets import SetContext

# Length and width of a typical one; a single view does not measure them.
FOOTPRINT_M = {
    RoadUserClass.UNKNOWN: (0.7, 0.6),
    RoadUserClass.PEDESTRIAN: (0.7, 0.6),
    RoadUserClass.CYCLIST: (1.75, 0.6),
}
_NO_BOX = np.full(4, np.nan)


@dataclass(frozen=True)
class Posture:
    """How one person stood in one image. Has the fields of the message of the same name."""

    observation_row: int
    camera: str
    facing_harmonics: Floats
    head_yaw_rad: float
    keypoints: Keypoints


@dataclass(frozen=True)
class Sighting:
    """One person in one set."""

    stamp_ns: int
    position_m: Array
    covariance_m2: Array
    height_m: float
    score: float
    kind: RoadUserClass
    sensor_mask: int
    ranged: bool = True  # by a LiDAR or a radar
    # How far the position would move if the person were 1 m taller, if it rests on their height.
    stretch: Array = field(default_factory=lambda: np.zeros(3))
    box_px: Array | None = None
    appearance: Array = field(default_factory=lambda: np.zeros(APPEARANCE_SIZE, np.float32))
    posture: Posture | None = None
    outline: Array = field(default_factory=lambda: _NO_BOX)
    # What its odds were multiplied by, in case no camera turns out to have a box on it.
    unboxed_odds: float = 1.0
    # It is reported only because it is in the car's way.
    is_obstacle: bool = False
    # Its length and width, and the yaw of its length, if they were measured.
    footprint_m: tuple[float, float] | None = None
    heading_rad: float = np.nan
    # Only radars saw it, which tell neither its height nor what it is.
    is_shapeless: bool = False
    # Its speed over the ground along a unit vector, if a radar measured that.
    radial_mps: float = np.nan
    radial_axis: Array = field(default_factory=lambda: np.zeros(2))


@dataclass(frozen=True, kw_only=True)
class Observations:
    """Has the fields of the message of the same name."""

    context: SetContext
    stamps_ns: Stamps
    positions_m: Vectors3
    covariances_m2: Matrices2
    sizes_m: Vectors3
    headings_rad: Floats
    scores: Floats
    classes: Classes
    are_obstacles: Flags
    sensor_masks: Unsigned
    outlines: Vectors4
    stretches: Vectors3
    boxes_px: PixelBoxes
    appearances: Appearances
    are_shapeless: Flags
    radial_mps: Floats
    radial_axes: Vectors2
    postures: list[Posture] = field(default_factory=list)

    @classmethod
    def of(cls, context: SetContext, sightings: Sequence[Sighting]) -> "Observations":
        boxes_px = [_NO_BOX if s.box_px is None else s.box_px for s in sightings]
        sizes_m = [(*(s.footprint_m or FOOTPRINT_M[s.kind]), s.height_m) for s in sightings]
        return cls(
            context=context,
            stamps_ns=np.array([s.stamp_ns for s in sightings], np.int64),
            positions_m=np.reshape([s.position_m for s in sightings], (-1, 3)),
            covariances_m2=np.reshape([s.covariance_m2 for s in sightings], (-1, 2, 2)),
            sizes_m=np.reshape(sizes_m, (-1, 3)),
            headings_rad=np.array([s.heading_rad for s in sightings], np.float64),
            scores=np.array([s.score for s in sightings], np.float64),
            classes=np.array([s.kind for s in sightings], np.uint8),
            are_obstacles=np.array([s.is_obstacle for s in sightings], np.uint8),
            sensor_masks=np.array([s.sensor_mask for s in sightings], np.uint64),
            outlines=np.reshape([s.outline for s in sightings], (-1, 4)),
            stretches=np.reshape([s.stretch for s in sightings], (-1, 3)),
            boxes_px=np.array(boxes_px, np.float32).reshape(-1, 4),
            appearances=np.array([s.appearance for s in sightings], np.float32).reshape(
                -1, APPEARANCE_SIZE
            ),
            are_shapeless=np.array([s.is_shapeless for s in sightings], np.uint8),
            radial_mps=np.array([s.radial_mps for s in sightings], np.float64),
            radial_axes=np.reshape([s.radial_axis for s in sightings], (-1, 2)),
            postures=[
                replace(s.posture, observation_row=row)
                for row, s in enumerate(sightings)
                if s.posture
            ],
        )
