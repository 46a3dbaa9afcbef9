"""Plays a bag's sensor topics into the live graph, with /clock: `vru_player BAG`."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.utilities import remove_ros_args
from rosidl_runtime_py.utilities import get_message

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagMessage, BagReader
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.messages.fields import read_time, time_fields
from vru_perception.messages.inputs import Input
from vru_perception.messages.outputs import OBJECTS_TOPIC, OBJECTS_TYPE
from vru_perception.nodes.runtime.base import GraphNode, Outlet
from vru_perception.nodes.runtime.ros_messages import missing_package
from vru_perception.sensors.stage import SyncStage

CLOCK_S = 0.02
CONNECT_S = 30.0
# Matching is mutual, and the subscribers' side of it may finish a little after ours.
SETTLE_S = 0.3
# Keeps the sensors' rhythm from the last frame of a loop to the first of the next.
LOOP_GAP_S = 0.08
# The run is over when the output has reached the last frames, and has then been quiet a while.
LAST_FRAMES_NS = SECOND_NS // 5
QUIET_S = 1.0
DRAIN_S = 10.0


class PlayerNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("player")
        parser = argparse.ArgumentParser()
        parser.add_argument("bag", type=Path)
        parser.add_argument("--rate", type=float, default=1.0)
        parser.add_argument("--loop", action="store_true")
        self._options = parser.parse_args(remove_ros_args()[1:])
        self._bag = BagReader(self._options.bag)
        self._outlets = {}
        inputs = BagFeed(self._bag, self.settings, SyncStage(self.settings)).inputs
        for topic, (source, *_) in inputs.items():
            if advice := missing_package(self._bag.topics[topic].type_name):
                raise UserError(f"{topic} cannot be played: {advice}")
            message_class = get_message(self._bag.topics[topic].type_name)
            self._outlets[topic] = self.create_publisher(message_class, topic, driver_qos(source))
        self._clock_outlet = Outlet(self, "/clock", "rosgraph_msgs/msg/Clock", 1)
        self._output_ns, self._output_s, self._output_interval_s = 0, 0.0, 0.0
        objects_topic = self.own(OBJECTS_TOPIC)
        self.create_subscription(get_message(OBJECTS_TYPE), objects_topic, self._note_output, 1)
        self._clock_ns = 0
        self._script = self._play()
        self._timer = self.every(CLOCK_S, self._step)

    def close(self) -> None:
        self._bag.__exit__()

    def on_error(self, error: Exception) -> None:
        self.failure, self.finished = UserError(f"The bag cannot be played: {error}"), True

    def _step(self) -> None:
        wait_s = next(self._script, None)
        self.finished = wait_s is None
        self._timer.run_within(wait_s or 0)

    def _play(self) -> Iterator[float]:
        """Yields how long to wait, so that the executor keeps turning."""
        give_up_s = time.monotonic() + CONNECT_S
        while not all(outlet.get_subscription_count() for outlet in self._outlets.values()):
            if time.monotonic() > give_up_s:
                raise UserError("the sync node does not subscribe to it.")
            yield CLOCK_S
        yield from _wait_until(time.monotonic() + SETTLE_S)
        yield from self._play_once()
        while self._options.loop:
            yield from _wait_until(time.monotonic() + LOOP_GAP_S / self._options.rate)
            yield from self._play_once()
        ended_s = time.monotonic()
        while time.monotonic() < ended_s + DRAIN_S and not self._is_drained(ended_s):
            yield CLOCK_S

    def _play_once(self) -> Iterator[float]:
        rate, first_ns, started_s = self._options.rate, None, 0.0
        for message in self._bag.messages(self._outlets):
            if first_ns is None:
                first_ns, started_s = message.log_time_ns, time.monotonic()
            due_s = started_s + (message.log_time_ns - first_ns) / SECOND_NS / rate
            for wait_s in _wait_until(due_s):
                self._send_clock(message.log_time_ns - round(wait_s * rate * SECOND_NS))
                yield wait_s
            self._send(message)
            yield 0.0

    def _send(self, message: BagMessage) -> None:
        self._send_clock(message.log_time_ns)
        try:
            self._outlets[message.topic].publish(message.cdr())
        except BadDataError as error:
            super().on_error(error)

    def _send_clock(self, time_ns: int) -> None:
        # Every node that follows the clock pays for each tick.
        if abs(time_ns - self._clock_ns) >= CLOCK_S * SECOND_NS / 2:
            self._clock_ns = time_ns
            self._clock_outlet.send({"clock": time_fields(time_ns)})

    def _note_output(self, objects: Any) -> None:
        now_s = time.monotonic()
        if self._output_s:
            self._output_interval_s = now_s - self._output_s
        self._output_ns, self._output_s = read_time(objects.header.stamp), now_s

    def _is_drained(self, ended_s: float) -> bool:
        quiet_s = time.monotonic() - max(self._output_s, ended_s)
        caught_up = abs(self._output_ns - self._clock_ns) < LAST_FRAMES_NS
        return caught_up and quiet_s > QUIET_S + self._output_interval_s


def driver_qos(source: Input) -> QoSProfile:
    durability = DurabilityPolicy.TRANSIENT_LOCAL if source.latched else DurabilityPolicy.VOLATILE
    return QoSProfile(depth=10 if source.sensor_name else 100, durability=durability)


def _wait_until(due_s: float) -> Iterator[float]:
    while (wait_s := due_s - time.monotonic()) > 0:
        yield wait_s
