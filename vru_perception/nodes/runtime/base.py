"""What every node shares: settings as parameters, a pulse for the launch, and diagnostics."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from diagnostic_updater import Updater
from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rosidl_runtime_py.utilities import get_message

from vru_perception.base.errors import UserError
from vru_perception.config import from_parameters, to_parameters
from vru_perception.messages.fields import Fields
from vru_perception.messages.topics import in_namespace
from vru_perception.nodes.runtime.executor import Executor, Timer
from vru_perception.nodes.runtime.ros_messages import build
from vru_perception.nodes.runtime.run_folder import RunFolder
from vru_perception.settings import Settings

PULSE_S = 0.2
DIAGNOSTICS_S = 1.0


class Outlet:
    """A publisher that takes dicts of fields."""

    def __init__(self, node: Node, topic: str, type_name: str, depth: int) -> None:
        self._class = get_message(type_name)
        topic = in_namespace(topic, node.get_namespace())
        self.publisher = node.create_publisher(self._class, topic, depth)

    @property
    def is_wanted(self) -> bool:
        return self.publisher.get_subscription_count() > 0

    def send(self, fields: Fields) -> None:
        self.publisher.publish(build(self._class, fields))


def has_publisher(node: Node, subscription: Any) -> bool:
    """Humble cannot count the publishers that match, but only all that it has discovered."""
    if hasattr(subscription, "get_publisher_count"):
        return bool(subscription.get_publisher_count())
    return bool(node.count_publishers(subscription.topic_name))


class GraphNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(
            name, namespace="vru", automatically_declare_parameters_from_overrides=True
        )
        self.finished = False
        self.failure: UserError | None = None
        self.folder = RunFolder.of_this_node()
        # A car gives all its nodes parameters such as wheel_base.
        given = {
            key: parameter.value
            for key, parameter in self.get_parameters_by_prefix("").items()
            if key == "use_sim_time" or ("." in key and key.split(".")[0] in Settings.model_fields)
        }
        self.settings = from_parameters(given)
        for key, value in to_parameters(self.settings).items():
            if key not in given:
                self.declare_parameter(key, value)
        # Our executor runs no rclpy timer; this one would also stop with a paused bag.
        self.diagnostics = Updater(self)
        self.diagnostics.timer.cancel()
        # All instances share /diagnostics, so there the one in /front is `front/sync`.
        self.diagnostics.node_name = self.own(f"/vru/{name}").replace("/vru/", "/").lstrip("/")
        self.diagnostics.setHardwareID("vru_perception")
        self.add_on_set_parameters_callback(
            lambda _: SetParametersResult(reason="Settings are read at the start; launch again.")
        )
        self._name = name
        self.loop = Executor(self)
        self.every(PULSE_S, self._pulse)
        self.every(DIAGNOSTICS_S, self.diagnostics.update)

    @property
    def host_ns(self) -> int:
        # rclpy's clock makes several objects for each reading, and sync reads it for each message.
        is_simulated = self.settings.use_sim_time
        return self.get_clock().now().nanoseconds if is_simulated else time.time_ns()

    def own(self, topic: str) -> str:
        """The name that one of our topics has in this instance of the graph."""
        return in_namespace(topic, self.get_namespace())

    def is_connected(self) -> bool:
        """Whether the node has found the neighbours that it must not lose a first message to."""
        return True

    def close(self) -> None:
        """Called once, before the node is destroyed."""

    def every(self, period_s: float, callback: Callable[[], None]) -> Timer:
        self.loop.timers.append(Timer(self.guarded(callback), period_s))
        return self.loop.timers[-1]

    def guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """One bad message never stops a node. If all fail, the silence reads as blind."""

        def run(message: Any = None) -> None:
            try:
                callback() if message is None else callback(message)
            except Exception as error:
                self.on_error(error)

        return run

    def on_error(self, error: Exception) -> None:
        text = str(error) if isinstance(error, UserError) else repr(error)
        self.get_logger().error(f"A message was refused: {text}", throttle_duration_sec=5.0)

    def _pulse(self) -> None:
        if self.folder:
            # A full disk is no reason to stop seeing.
            with suppress(OSError):
                self.folder.pulse(self._name).touch()
                if not self.folder.ready(self._name).exists() and self.is_connected():
                    self.folder.ready(self._name).touch()
