"""Wires the six nodes to a car's sensors or to a bag."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from vru_perception.messages.topics import AUTOWARE_OBJECTS
from vru_perception.nodes.launching.graph import start_graph

ARGUMENTS = {
    "config": ("", "the YAML file of settings"),
    "camera": ("", "image topic of the visible camera, or none"),
    "thermal": ("", "image topic of the thermal camera, or none"),
    "lidar": ("", "PointCloud2 topic, or none"),
    "radar": ("", "PointCloud2 or RadarScan topic of a radar, or none"),
    "boxes3d": ("", "Detection3DArray topic of another detector, or none"),
    "odom": ("", "Odometry topic, used when tf has no pose of the car"),
    "bag": ("", "a bag to play once the graph is ready; the launch ends with it"),
    "rate": ("1.0", "playback speed"),
    "loop": ("false", "play the bag again and again"),
    "record": ("", "a new bag for the output: a folder, or a file that ends in .mcap"),
    "rviz": ("false", "open RViz 2"),
    "autoware": ("false", "also publish Autoware's PredictedObjects"),
    "autoware_topic": (AUTOWARE_OBJECTS, "where they go"),
    "use_sim_time": ("false", "follow /clock, as for `ros2 bag play --clock`; bag:= implies it"),
    "discovery": ("", "localhost or subnet; by default localhost with a bag, else as in the shell"),
    "peers": ("", "hosts to reach whatever the discovery range, separated by semicolons"),
    "keystore": ("", "an SROS 2 keystore; with it, only authenticated nodes can connect"),
    "enclave": ("/vru", "the enclave of the nodes in that keystore"),
}


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start_graph)])
