"""What the detection stage passes on. Each class has the fields of the message of the same name."""

from dataclasses import dataclass, field

import numpy as np

from vru_perception.base.arrays import (
    APPEARANCE_SIZE,
    Appearances,
    Array,
    Classes,
    Flags,
    Floats,
    Floats32,
    Keypoints,
    Labels,
    Matrices2,
    Points,
    Vectors2,
    Vectors3,
)
from vru_perception.detection.boxes import Boxes
from vru_perception.sensors.sets import Boxes3d, CameraView, Coverage, SetContext


@dataclass(frozen=True)
class BoxPosture:
    """Angles are as the pose model gives them, and keypoints in source pixels."""

    box_row: int
    facing_harmonics: Floats
    head_rad: float
    keypoints: Keypoints


@dataclass(frozen=True)
class CameraBoxes:
    view: CameraView
    boxes: Boxes
    # The other camera of an aligned pair, whose evidence these scores already hold.
    fused_with: str = ""
    # A row for each box, or none.
    appearances: Appearances = field(
        default_factory=lambda: np.zeros((0, APPEARANCE_SIZE), np.float32)
    )
    postures: list[BoxPosture] = field(default_factory=list)


@dataclass(frozen=True)
class LidarClusters:
    """The returns of all the LiDARs, pooled. `sources` says which gave each point."""

    names: list[str]
    stamp_ns: int
    origins_m: Vectors3
    sources: Classes
    points_m: Points
    heights_m: Floats32
    labels: Labels
    ground_m: Points

    def origins_of(self, points: Array) -> Array:
        """From where these points, given by their indices, were seen."""
        return self.origins_m.take(self.sources[points], axis=0)

    def names_of(self, points: Array) -> list[str]:
        if len(self.names) == 1:
            return self.names
        return [self.names[source] for source in np.unique(self.sources[points])]


@dataclass(frozen=True)
class ClusterShapes:
    """A row for each shape in a scan that may be a person, likeliest first."""

    peaks: Labels  # the index of its highest return
    centres_m: Vectors3  # z is the ground's
    covariances_m2: Matrices2
    heights_m: Floats
    bottoms_m: Floats  # the height of its lowest return
    likeness: Floats  # the probability that it is a person
    riding: Floats  # the probability that such a person is a cyclist
    street_odds: float  # turns the odds of `likeness` into those on a street


@dataclass(frozen=True)
class RadarTargets:
    """A row for each thing of a body's size in one radar's scan, in the base frame."""

    name: str
    stamp_ns: int
    origin_m: Floats
    centres_m: Vectors2
    covariances_m2: Matrices2
    radial_mps: Floats  # over the ground, and positive away from the sensor
    across_mps: Floats  # to the sensor's left, from the target's trail; 0 if it has none
    are_moving: Flags
    likeness: Floats  # the probability that it is a person


@dataclass(frozen=True)
class Detections:
    context: SetContext
    cameras: list[CameraBoxes]
    lidars: list[LidarClusters]
    shapes: list[ClusterShapes] = field(default_factory=list)  # for each of `lidars`
    coverages: list[Coverage] = field(default_factory=list)  # for each sensor that gave a frame
    radars: list[RadarTargets] = field(default_factory=list)
    boxes_3d: list[Boxes3d] = field(default_factory=list)
