"""The five stages in order. Each node of the live graph runs one of the same classes."""

from dataclasses import dataclass

from vru_perception.detection.detections import Detections
from vru_perception.detection.stage import DetectionStage
from vru_perception.fusion.observations import Observations
from vru_perception.fusion.stage import FusionStage
from vru_perception.intent.scene import Scene
from vru_perception.intent.stage import IntentStage
from vru_perception.sensors.sets import SensorSet
from vru_perception.sensors.stage import SyncStage
from vru_perception.settings import Settings
from vru_perception.tracking.stage import TrackingStage


@dataclass(frozen=True)
class Result:
    sensor_set: SensorSet
    detections: Detections
    observations: Observations
    scene: Scene


class Pipeline:
    """Feed `sync` with sensor messages, and pass each set that it gives to `process`."""

    def __init__(self, settings: Settings) -> None:
        self.sync = SyncStage(settings)
        self.detection = DetectionStage(settings.detection)
        self.fusion = FusionStage(settings.vehicle)
        self.tracking = TrackingStage(settings.tracking)
        self.intent = IntentStage(settings.intent, settings.vehicle)

    def process(self, sensor_set: SensorSet, known: Detections | None = None) -> Result:
        """`known` saves detecting again what another pipeline has found in the same frames."""
        detections = known or self.detection.process(sensor_set)
        observations = self.fusion.process(detections)
        tracks = self.tracking.process(observations)
        scene = self.intent.process(tracks)
        return Result(sensor_set, detections, observations, scene)
