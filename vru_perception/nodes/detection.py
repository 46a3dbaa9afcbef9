"""The detection node."""

from vru_perception.detection.detections import Detections
from vru_perception.detection.stage import DetectionStage
from vru_perception.messages import outputs, topics
from vru_perception.messages.stages import stage_fields
from vru_perception.nodes.base import Outlet
from vru_perception.nodes.stage_node import NEWEST_ONLY, SHORT_QUEUE, StageNode
from vru_perception.sensors.sets import SensorSet
from vru_perception.viz.preview import make_preview


class DetectionNode(StageNode):
    def __init__(self) -> None:
        super().__init__("detection")
        self._stage = DetectionStage(self.settings.detection)
        self.facts["provider"] = self._stage.detector.provider
        self.get_logger().info(f"The detector runs on {self._stage.detector.provider}.")
        self._outlet = self.stage_outlet(topics.DETECTIONS, Detections)
        self._previews = self.stage_outlet(topics.PREVIEW, SensorSet)
        self._boxes = {
            name: Outlet(
                self, outputs.detections_2d_topic(name), outputs.DETECTIONS_2D_TYPE, SHORT_QUEUE
            )
            for name, sensor in self.settings.sensors.items()
            if sensor.is_camera
        }
        self.listen(topics.SENSOR_SET, SensorSet, self._process, NEWEST_ONLY)

    def _process(self, sensor_set: SensorSet) -> None:
        detections = self._stage.process(sensor_set)
        self._outlet.send(stage_fields(detections))
        for camera in detections.cameras:
            if (outlet := self._boxes[camera.view.name]).is_wanted:
                outlet.send(outputs.detections_2d_fields(camera))
        if self._previews.is_wanted:
            self._previews.send(stage_fields(make_preview(sensor_set)))
