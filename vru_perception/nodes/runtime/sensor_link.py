"""A subscription that suits whatever publishes its topic, and can say why it hears nothing."""

from collections.abc import Callable
from typing import Any

import message_filters
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosidl_runtime_py.utilities import get_message

from vru_perception.messages.inputs import RAW_TYPES, Input
from vru_perception.messages.video import VIDEO_TYPES
from vru_perception.nodes.runtime.base import has_publisher
from vru_perception.nodes.runtime.ros_messages import missing_package
from vru_perception.sensors.sets import SensorStatus

# Keep-last, so that a full queue costs us old frames and never holds up the driver.
SENSOR_DEPTH = 5
POSE_DEPTH = 100


class SensorLink(message_filters.SimpleFilter):
    """Passes messages on through message_filters, across any change of subscription."""

    def __init__(self, node: Node, source: Input, callback: Callable[[Any], None]) -> None:
        super().__init__()
        self.source = source
        self.registerCallback(callback)
        self._node = node
        self._subscribe(source.type_names[0], ReliabilityPolicy.RELIABLE, source.latched)

    def review(self) -> tuple[SensorStatus, str]:
        """Follows the publishers' type and reliability. Returns what a silence would mean."""
        topic, type_names = self.source.topic, self.source.type_names
        publishers = self._node.get_publishers_info_by_topic(topic)
        if not publishers:
            return SensorStatus.NO_PUBLISHER, f"Nothing publishes {topic}."
        usable = [each for each in publishers if each.topic_type in type_names]
        if not usable:
            return SensorStatus.INCOMPATIBLE, (
                f"{topic} is {publishers[0].topic_type}, not {' or '.join(type_names[:2])}."
            )
        if advice := missing_package(usable[0].topic_type):
            return SensorStatus.INCOMPATIBLE, f"{topic} cannot be received: {advice}"
        # A reliable subscriber hears nothing from a best-effort driver, and a best-effort one
        # loses most large frames of a reliable driver.
        reliable = all(p.qos_profile.reliability == ReliabilityPolicy.RELIABLE for p in usable)
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        kept = [p.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for p in usable]
        # Calibration may be sent once and kept; an old sensor frame is of no use.
        latched = any(kept) if self.source.latched else all(kept) and not self.source.sensor_name
        wanted = usable[0].topic_type, reliability, latched
        if wanted != self._subscribed:
            self._node.destroy_subscription(self._subscriber.sub)
            self._subscribe(*wanted)
        elif not has_publisher(self._node, self._subscriber.sub):
            return SensorStatus.INCOMPATIBLE, (
                f"{topic} is published, but its QoS or security settings do not match."
            )
        return SensorStatus.SILENT, f"{topic} has a publisher, but nothing arrives."

    def _subscribe(self, type_name: str, reliability: Any, latched: bool) -> None:
        self._subscribed = type_name, reliability, latched
        # A video's packets are small, and each that is lost spoils those that follow.
        is_spare = self.source.sensor_name and type_name not in VIDEO_TYPES
        qos = QoSProfile(
            depth=SENSOR_DEPTH if is_spare else POSE_DEPTH,
            reliability=reliability,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        self._subscriber = message_filters.Subscriber(
            self._node,
            get_message(type_name),
            self.source.topic,
            qos_profile=qos,
            raw=type_name in RAW_TYPES,
        )
        self._subscriber.registerCallback(self.signalMessage)
