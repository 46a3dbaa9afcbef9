"""Saves the graph's output as a bag: `vru_recorder PATH`."""

from collections import deque
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.utilities import remove_ros_args
from rosidl_runtime_py.utilities import get_message

from vru_perception.bags.writer import BagWriter, bag_files
from vru_perception.base.errors import UserError
from vru_perception.messages import outputs, street, topics
from vru_perception.messages.coverage import (
    COVERAGE_TOPIC,
    COVERAGE_TYPE,
)
from vru_perception.messages.inputs import CLOUD, COMPRESSED_IMAGE
from vru_perception.messages.typestore import typestore
from vru_perception.nodes.runtime.base import GraphNode, has_publisher
from vru_perception.nodes.runtime.executor import hand_over
from vru_perception.viz.marker_messages import MARKERS_TYPE

DEPTH = 50


class RecorderNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("recorder")
        self._writer = BagWriter(_unused(Path(remove_ros_args()[1]))).__enter__()
        # Now, as on a busy computer building it for the first message would pass for a hang.
        typestore()
        self._unwritten: deque[tuple[str, str, bytes]] = deque(maxlen=20 * DEPTH)
        wanted = {
            outputs.OBJECTS_TOPIC: outputs.OBJECTS_TYPE,
            outputs.DETECTIONS_3D_TOPIC: outputs.DETECTIONS_3D_TYPE,
            COVERAGE_TOPIC: COVERAGE_TYPE,
            street.SCENE_TOPIC: street.SCENE_TYPE,
            street.ROAD_TOPIC: street.ROAD_TYPE,
            topics.CLOUD: CLOUD,
            "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
            **dict.fromkeys([*topics.MARKERS.values(), topics.STREET_MARKERS], MARKERS_TYPE),
        }
        for name, sensor in self.settings.sensors.items():
            if sensor.is_camera:
                wanted[outputs.detections_2d_topic(name)] = outputs.DETECTIONS_2D_TYPE
                wanted[topics.compressed_overlay(name)] = COMPRESSED_IMAGE
        # The bag has the names without a namespace, which RViz's config and our tools read.
        self._inputs = [
            self.create_subscription(
                get_message(type_name),
                self.own(topic),
                self.guarded(partial(self._write, topic, type_name)),
                DEPTH,
                raw=True,
            )
            for topic, type_name in wanted.items()
        ]
        self.diagnostics.add("recording", self._diagnose)

    def is_connected(self) -> bool:
        return all(has_publisher(self, subscription) for subscription in self._inputs)

    def close(self) -> None:
        # What has arrived but was not yet handed over belongs in the bag too.
        for subscription in self._inputs:
            while hand_over(subscription):
                pass
        self._flush()
        self._writer.__exit__(None)

    def _write(self, topic: str, type_name: str, cdr: bytes) -> None:
        self._unwritten.append((topic, type_name, cdr))
        # Until /clock is heard there is no time to log a message at.
        if self.host_ns:
            self._flush()

    def _flush(self) -> None:
        try:
            while self._unwritten and not self.failure:
                topic, type_name, cdr = self._unwritten.popleft()
                self._writer.write(topic, type_name, self.host_ns, cdr)
        except UserError as error:
            # A full disk ends the recording, but must not end the drive.
            self.failure = error
            self.get_logger().error(str(error))

    def _diagnose(self, status: Any) -> Any:
        level = DiagnosticStatus.ERROR if self.failure else DiagnosticStatus.OK
        status.summary(level, str(self.failure or f"Writing {self._writer.path}."))
        return status


def _unused(path: Path) -> Path:
    """The launch has refused an existing bag, so one that exists now is from before a restart."""
    names = (path.with_stem(f"{path.stem}_{n}") if n > 1 else path for n in count(1))
    return next(name for name in names if not bag_files(name)[0].exists())
