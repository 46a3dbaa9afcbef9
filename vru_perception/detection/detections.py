"""What the detection stage passes on. Each class has the fields of the message of the same name."""

from dataclasses import dataclass

from vru_perception.arrays import Floats, Floats32, Labels, Points
from vru_perception.detection.boxes import Boxes
from vru_perception.sensors.sets import CameraView, SetContext


@dataclass(frozen=True)
class CameraBoxes:
    view: CameraView
    boxes: Boxes
    # The other camera of an aligned pair, whose evidence these scores already hold.
    fused_with: str = ""


@dataclass(frozen=True)
class LidarClusters:
    name: str
    stamp_ns: int
    origin_m: Floats
    points_m: Points
    heights_m: Floats32
    labels: Labels
    ground_m: Points


@dataclass(frozen=True)
class Detections:
    context: SetContext
    cameras: list[CameraBoxes]
    lidars: list[LidarClusters]
