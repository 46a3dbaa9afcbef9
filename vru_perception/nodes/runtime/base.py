"""What every node shares: settings as parameters, a pulse for the launch, and diagnostics."""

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
from vru_perception.nodes.runtime.executor import Executor, Timer
from vru_perception.nodes.runtime.ros_messages import build
from vru_perception.nodes.runtime.run_folder import RunFolder

PULSE_S = 0.2
DIAGNOSTICS_S = 1.0
_NOT_SETTINGS = ("qos_overrides.", "diagnostic_updater.", "start_type_description_service")


class Outlet:
    """A publisher that takes dicts of fields."""

    def __init__(self, node: Node, topic: str, type_name: str, depth: int) -> None:
        self._class = get_message(type_name)
        self.publisher = node.create_publisher(self._class, topic, depth)

    @property
    def is_wanted(self) -> bool:
        return self.publisher.get_subscription_count() > 0

    def send(self, fields: Fields) -> None:
        self.publisher.publish(build(self._class, fields))


class GraphNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(
            name, namespace="vru", automatically_declare_parameters_from_overrides=True
        )
        self.finished = False
        self.failure: UserError | None = None
        self.folder = RunFolder.of_this_node()
        given = {
            key: parameter.value
            for key, parameter in self.get_parameters_by_prefix("").items()
            if not key.startswith(_NOT_SETTINGS)
        }
        self.settings = from_parameters(given)
        for key, value in to_parameters(self.settings).items():
            if key not in given:
                self.declare_parameter(key, value)
        # Our executor runs no rclpy timer; this one would also stop with a paused bag.
        self.diagnostics = Updater(self)
        self.diagnostics.timer.cancel()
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
        return self.get_clock().now().nanoseconds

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
