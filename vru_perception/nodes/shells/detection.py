"""The detection node."""

import time

from vru_perception.detection.detections import Detections
from vru_perception.detection.stage import DetectionStage
from vru_perception.messages import outputs, topics
from vru_perception.messages.stages import stage_fields
from vru_perception.nodes.runtime.base import Outlet
from vru_perception.nodes.runtime.stage_node import NEWEST_ONLY, SHORT_QUEUE, StageNode
from vru_perception.sensors.sets import SensorSet
from vru_perception.viz.preview import make_preview

# Pictures cost a quarter of what detecting does, so a busy computer draws only some sets.
PREVIEW_GAP_IN_WORK, MAX_PREVIEW_GAP_S = 4, 0.45


class DetectionNode(StageNode):
    def __init__(self) -> None:
        super().__init__("detection")
        settings = self.settings
        self._stage = DetectionStage(settings.detection, settings.vehicle, settings.intent)
        self.facts["provider"] = self._stage.detector.provider
        self.get_logger().info(f"The detector runs on {self._stage.detector.provider}.")
        self._outlet = self.stage_outlet(topics.DETECTIONS, Detections)
        self._previews = self.stage_outlet(topics.PREVIEW, SensorSet)
        self._finished = Outlet(self, topics.FINISHED, topics.FINISHED_TYPE, SHORT_QUEUE)
        self._previewed_s = 0.0
        self._boxes = {
            name: Outlet(
                self, outputs.detections_2d_topic(name), outputs.DETECTIONS_2D_TYPE, SHORT_QUEUE
            )
            for name, sensor in self.settings.sensors.items()
            if sensor.is_camera
        }
        self.listen(topics.SENSOR_SET, SensorSet, self._process, NEWEST_ONLY)

    def _process(self, sensor_set: SensorSet) -> None:
        try:
            self._detect(sensor_set)
        finally:
            self._finished.send({"data": sensor_set.context.sequence})

    def _detect(self, sensor_set: SensorSet) -> None:
        started_s = time.monotonic()
        detections = self._stage.process(sensor_set)
        self._outlet.send(stage_fields(detections))
        for camera in detections.cameras:
            if (outlet := self._boxes[camera.view.name]).is_wanted:
                outlet.send(outputs.detections_2d_fields(camera))
        gap_s = min(PREVIEW_GAP_IN_WORK * (time.monotonic() - started_s), MAX_PREVIEW_GAP_S)
        if self._previews.is_wanted and started_s - self._previewed_s >= gap_s:
            self._previewed_s = started_s
            self._previews.send(stage_fields(make_preview(sensor_set)))
