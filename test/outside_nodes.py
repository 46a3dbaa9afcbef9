"""Real ROS 2 programs that stand outside the graph: `planner` and `sensors`.

Each is a process of its own, so that it can have its own DDS, network and credentials.
"""

import json
import os
import sys
import threading
import time

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rosidl_runtime_py import message_to_ordereddict
from rosidl_runtime_py.utilities import get_message


def say(topic, message):
    print(json.dumps({"topic": topic, **message}), flush=True)


def planner(node, views=()):
    """Prints each message as a line of JSON. It needs the messages package and nothing else."""
    wanted = {
        "/vru/objects": "vru_perception_msgs/msg/RoadUserArray",
        "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
        **dict(views),
    }
    for topic, type_name in wanted.items():
        node.create_subscription(
            get_message(type_name),
            topic,
            lambda message, topic=topic: say(
                topic, message_to_ordereddict(message, truncate_length=500)
            ),
            200,
        )
    say("ready", {})


def sensors(node, best_effort=(), wrong_type=(), **orders):
    """Drivers of a car that stands before a person. Lines of JSON on stdin change the orders."""
    from synthetic_rig import TOPICS, Rig

    orders = {"on": list(TOPICS), "rate_hz": 10, **orders}
    rig, publishers = Rig(), {}

    def prepare(message):
        message_class = get_message(message.type_name)
        name = next((name for name, topic in TOPICS.items() if topic == message.topic), None)
        qos = QoSProfile(depth=5)
        if name in best_effort:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if message.topic == "/tf_static":
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        if message.topic not in publishers:
            offered = get_message("std_msgs/msg/Empty") if name in wrong_type else message_class
            publishers[message.topic] = node.create_publisher(offered, message.topic, qos)
        return publishers[message.topic], deserialize_message(message.cdr(), message_class)

    publisher, static_tf = prepare(rig.static_tf())
    publisher.publish(static_tf)
    # Several takes of each, because a thermal frame that repeats counts as frozen.
    names = orders.get("present", TOPICS)
    takes = {
        name: [[prepare(m) for m in rig.frame(name, t)] for t in range(97)[::32]] for name in names
    }
    odometry_publisher, odometry = prepare(rig.poses(0)[1])
    odometry.header.frame_id = orders.get("odom_frame", odometry.header.frame_id)

    def follow_orders():
        for line in sys.stdin:
            orders.update(json.loads(line))
        os._exit(0)

    def drive():
        due_s = time.monotonic()
        for count in range(10**6):
            odometry.header.stamp = stamp = node.get_clock().now().to_msg()
            odometry_publisher.publish(odometry)
            for name in set(orders["on"]) & set(names) - set(wrong_type):
                for publisher, message in takes[name][count % len(takes[name])]:
                    message.header.stamp = stamp
                    publisher.publish(message)
            due_s = max(due_s + 1 / orders["rate_hz"], time.monotonic())
            time.sleep(max(0, due_s - time.monotonic()))

    for job in (follow_orders, drive):
        threading.Thread(target=job, daemon=True).start()
    say("ready", {})


if __name__ == "__main__":
    role, options = sys.argv[1], json.loads(sys.argv[2])
    rclpy.init(args=sys.argv[3:])
    outsider = rclpy.create_node(role)
    {"planner": planner, "sensors": sensors}[role](outsider, **options)
    try:
        rclpy.spin(outsider)
    except (KeyboardInterrupt, ExternalShutdownException):
        os._exit(0)
