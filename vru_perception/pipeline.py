"""The five stages in order. Each node of the live graph runs one of the same classes."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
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

SETS_AHEAD = 2


@dataclass(frozen=True)
class Result:
    sensor_set: SensorSet
    detections: Detections
    observations: Observations
    scene: Scene


class LaterStages:
    """Those after detection, which need neither pixels nor the detector."""

    def __init__(self, settings: Settings) -> None:
        self.fusion = FusionStage(settings.vehicle)
        self.tracking = TrackingStage(settings.tracking)
        self.intent = IntentStage(settings.intent, settings.vehicle)

    def complete(self, sensor_set: SensorSet, detections: Detections) -> Result:
        observations = self.fusion.process(detections)
        tracks = self.tracking.process(observations)
        scene = self.intent.process(tracks)
        return Result(sensor_set, detections, observations, scene)


class Pipeline(LaterStages):
    """Feed `sync` with sensor messages, and pass each set that it gives to `process`."""

    def __init__(self, settings: Settings) -> None:
        self.sync = SyncStage(settings)
        self.detection = DetectionStage(settings.detection, settings.vehicle, settings.intent)
        super().__init__(settings)

    def process(self, sensor_set: SensorSet) -> Result:
        return self.complete(sensor_set, self.detection.process(sensor_set))

    def run(self, sets: Iterable[SensorSet]) -> Iterator[Result]:
        """As `process` on each, but detection works on the next sets while the rest goes on."""
        with ThreadPoolExecutor(1, "detection") as thread:
            started: deque[tuple[SensorSet, Future[Detections]]] = deque()

            def finish() -> Result:
                sensor_set, detections = started.popleft()
                return self.complete(sensor_set, detections.result())

            for sensor_set in sets:
                started.append((sensor_set, thread.submit(self.detection.process, sensor_set)))
                if len(started) > SETS_AHEAD:
                    yield finish()
            while started:
                yield finish()
