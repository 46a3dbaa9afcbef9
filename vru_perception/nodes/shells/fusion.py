"""The fusion node."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus

from vru_perception.detection.detections import Detections
from vru_perception.fusion.observations import Observations
from vru_perception.fusion.stage import FusionStage
from vru_perception.messages import outputs, topics
from vru_perception.messages.stages import stage_fields
from vru_perception.nodes.runtime.base import Outlet
from vru_perception.nodes.runtime.stage_node import SHORT_QUEUE, StageNode
from vru_perception.sensors.sets import SensorStatus


class FusionNode(StageNode):
    def __init__(self) -> None:
        super().__init__("fusion")
        self._stage = FusionStage(self.settings.vehicle)
        self._outlet = self.stage_outlet(topics.OBSERVATIONS, Observations)
        self._boxes = Outlet(
            self, outputs.DETECTIONS_3D_TOPIC, outputs.DETECTIONS_3D_TYPE, SHORT_QUEUE
        )
        self.diagnostics.add("alignment", self._diagnose_alignment)
        self._blinded: list[str] = []
        self.diagnostics.add("coverage", self._diagnose_coverage)
        self.listen(topics.DETECTIONS, Detections, self._process, SHORT_QUEUE)

    def _process(self, detections: Detections) -> None:
        observations = self._stage.process(detections)
        self._outlet.send(stage_fields(observations))
        sensors = observations.context.sensors
        self._blinded = [
            f"{s.name}: {s.detail}" for s in sensors if s.status == SensorStatus.BLINDED
        ]
        # vision_msgs cannot say "blind", and an empty array would say "nobody there".
        if self._boxes.is_wanted and observations.context.has_data:
            self._boxes.send(outputs.detections_3d_fields(observations))

    def _diagnose_coverage(self, status: Any) -> Any:
        level = DiagnosticStatus.ERROR if self._blinded else DiagnosticStatus.OK
        status.summary(level, " ".join(self._blinded) or "No sensor is blinded.")
        return status

    def _diagnose_alignment(self, status: Any) -> Any:
        offsets_deg, faults = self._stage.alignment.offsets_deg(), self._stage.alignment.faults()
        fine = "Cameras and LiDAR agree." if offsets_deg else "Too few people seen to tell."
        status.summary(
            DiagnosticStatus.WARN if faults else DiagnosticStatus.OK, " ".join(faults) or fine
        )
        for name, (yaw_deg, pitch_deg) in offsets_deg.items():
            status.add(f"{name}_yaw_deg", f"{yaw_deg:.2f}")
            status.add(f"{name}_pitch_deg", f"{pitch_deg:.2f}")
        return status
