"""The optional node that publishes Autoware's PredictedObjects, and is silent while it cannot."""

import time
from functools import partial
from math import inf
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rosidl_runtime_py.utilities import get_message

from vru_perception.base.clock import Now
from vru_perception.intent.scene import State
from vru_perception.messages.autoware import (
    PREDICTED_OBJECTS_TYPE,
    WithheldError,
    predicted_objects_fields,
)
from vru_perception.messages.inputs import TF, Input, read_transforms
from vru_perception.messages.outputs import OBJECTS_TOPIC, OBJECTS_TYPE
from vru_perception.messages.topics import AUTOWARE_OBJECTS
from vru_perception.nodes.runtime.autoware_package import require_autoware_messages
from vru_perception.nodes.runtime.base import GraphNode, Outlet, has_publisher
from vru_perception.nodes.runtime.sensor_link import SensorLink
from vru_perception.nodes.runtime.stage_node import NEWEST_ONLY, SHORT_QUEUE
from vru_perception.sensors.transforms import TransformBuffer

REVIEW_S = 0.5


class AutowareNode(GraphNode):
    def __init__(self) -> None:
        require_autoware_messages()
        super().__init__("autoware")
        self._transforms = TransformBuffer()
        self._outlet = Outlet(self, AUTOWARE_OBJECTS, PREDICTED_OBJECTS_TYPE, SHORT_QUEUE)
        self._objects = self.create_subscription(
            get_message(OBJECTS_TYPE),
            self.own(OBJECTS_TOPIC),
            self.guarded(self._receive),
            NEWEST_ONLY,
        )
        sources = [
            Input("/tf", (TF,), self._receive_tf),
            Input("/tf_static", (TF,), self._receive_static_tf, latched=True),
        ]
        self._links = [
            SensorLink(self, source, self.guarded(partial(self._pass_on, source)))
            for source in sources
        ]
        self.every(REVIEW_S, self._review_links)
        self._verdict: tuple[Any, str] = DiagnosticStatus.ERROR, ""
        self._heard_s = -inf
        self.diagnostics.add("output", self._diagnose)

    def is_connected(self) -> bool:
        return has_publisher(self, self._objects)

    def _receive(self, objects: Any) -> None:
        self._heard_s = time.monotonic()
        self._verdict = DiagnosticStatus.ERROR, "The objects cannot be converted; see the log."
        base_frame = self.settings.ego.base_frame
        try:
            self._outlet.send(predicted_objects_fields(objects, self._transforms, base_frame))
        except WithheldError as error:
            self._verdict = DiagnosticStatus.ERROR, f"Nothing goes to Autoware. {error}"
            self.get_logger().warning(self._verdict[1], throttle_duration_sec=10.0)
        else:
            level = DiagnosticStatus.OK if objects.state == State.OK else DiagnosticStatus.WARN
            self._verdict = level, objects.state_reason or "Publishing."

    def _pass_on(self, source: Input, message: Any) -> None:
        source.receive(message, Now(time.monotonic_ns(), self.host_ns))

    def _receive_tf(self, message: Any, _: Now) -> None:
        for link in read_transforms(message):
            self._transforms.add(*link)

    def _receive_static_tf(self, message: Any, _: Now) -> None:
        for parent, child, _stamp_ns, pose in read_transforms(message):
            self._transforms.add_static(parent, child, pose)

    def _review_links(self) -> None:
        for link in self._links:
            link.review()

    def _diagnose(self, status: Any) -> Any:
        if time.monotonic() - self._heard_s > self.settings.intent.valid_for_s:
            status.summary(
                DiagnosticStatus.ERROR, f"Nothing arrives on {self._objects.topic_name}."
            )
        else:
            status.summary(*self._verdict)
        status.add("topic", self._outlet.publisher.topic_name)
        return status
