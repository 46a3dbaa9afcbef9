"""Sends a bag's messages as if they were new, and listens to the output, for `bench --live`."""

import struct
import time
from collections.abc import Iterator, Sequence

import rclpy
from rclpy.signals import SignalHandlerOptions
from rosidl_runtime_py.utilities import get_message

from vru_perception.bags.reader import BagMessage
from vru_perception.base.clock import SECOND_NS
from vru_perception.messages.inputs import TF, Input
from vru_perception.messages.outputs import OBJECTS_TOPIC, OBJECTS_TYPE
from vru_perception.messages.typestore import deserialize, typestore
from vru_perception.nodes.shells.player import driver_qos

OUTPUT_DEPTH = 200


class StandInDrivers:
    """A context manager. It has no executor, which would take time from the graph."""

    def __init__(self, messages: Sequence[BagMessage], inputs: dict[str, list[Input]]) -> None:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node("vru_bench")
        self._publishers = {
            topic: self._node.create_publisher(
                get_message(name), topic, driver_qos(inputs[topic][0])
            )
            for topic, name in {each.topic: each.type_name for each in messages}.items()
        }
        self._output = self._node.create_subscription(
            get_message(OBJECTS_TYPE), OBJECTS_TOPIC, lambda _: None, OUTPUT_DEPTH, raw=True
        )

    def __enter__(self) -> "StandInDrivers":
        return self

    def __exit__(self, *_: object) -> None:
        self._node.destroy_node()
        rclpy.shutdown()

    def send(self, message: BagMessage, stamp_ns: int) -> int:
        """Waits for the stamp's time. Gives the time at which the message was handed to DDS."""
        cdr = _restamped(message, stamp_ns)
        time.sleep(max(0, stamp_ns - time.time_ns()) / SECOND_NS)
        sent_ns = time.time_ns()
        self._publishers[message.topic].publish(cdr)
        return sent_ns

    def outputs(self) -> Iterator[tuple[int, bytes]]:
        """What has come on /vru/objects since the last call, each with the time at which it did."""
        while taken := self._output.handle.take_message(self._output.msg_type, True):
            cdr, info = taken
            # Cyclone DDS gives no time of receipt.
            yield max(info["source_timestamp"], info["received_timestamp"]), cdr


def _restamped(message: BagMessage, stamp_ns: int) -> bytes:
    cdr, stamp = message.cdr(), divmod(stamp_ns, SECOND_NS)
    if message.type_name != TF:
        # Every other input begins with its header.
        packed = struct.pack("<iI" if cdr[1] else ">iI", *stamp)
        return b"".join([cdr[:4], packed, memoryview(cdr)[12:]])
    tf = deserialize(typestore(), cdr, TF)
    for each in tf.transforms:
        each.header.stamp.sec, each.header.stamp.nanosec = stamp
    return bytes(typestore().serialize_cdr(tf, TF))
