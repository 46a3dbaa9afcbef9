"""A node that was busy catches up on a fast topic in one turn, so its poses are never stale."""

import sys

from live_graph import World, needs_ros

NODE = """
import time, rclpy
from rclpy.duration import Duration
from std_msgs.msg import UInt64
from vru_perception.nodes.runtime.executor import Executor

rclpy.init()
node, heard = rclpy.create_node("busy"), []
node.create_subscription(UInt64, "/poses", lambda message: heard.append(message.data), 100)
publisher = node.create_publisher(UInt64, "/poses", 100)
while not publisher.get_subscription_count():
    time.sleep(0.01)
for number in range(50):
    publisher.publish(UInt64(data=number))
publisher.wait_for_all_acked(Duration(seconds=60))
executor = Executor(node)
while not heard:
    executor.spin_once()
executor.close()
print(heard)
"""


@needs_ros
def test_one_turn_hands_over_a_whole_queue(tmp_path):
    with World(tmp_path) as world:
        node = world.start(sys.executable, "-c", NODE)
        assert node.finish() == 0, node.text
    assert str(list(range(50))) in node.text
