"""Wires the six nodes to a car's sensors or to a bag.

`ros2 launch` runs on the system's Python, perhaps with a whole car's nodes, so this file imports
only what ROS gives. It starts `vru_graph`, which runs on the nodes' Python and supervises them.
"""

import json
import os
import signal
import tempfile
from pathlib import Path
from typing import Any

import yaml
from ament_index_python import get_package_prefix
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, GroupAction, OpaqueFunction
from launch.events import Shutdown
from launch.logging import get_logger, launch_config
from launch.utilities import AsyncSafeSignalManager

PACKAGE = "vru_perception"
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
    "autoware_topic": ("", "where they go; by default vru/autoware/objects in the namespace"),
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
    # In a group, so that our defaults do not become the values of a parent's arguments.
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=_start)])])


def _start(context: LaunchContext) -> list[ExecuteProcess]:
    given, is_alone = context.launch_configurations, _is_whole_launch(context)
    if is_alone:
        _take_over_signals(context)
    failure_file = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
    # The fields of vru_perception.nodes.launching.request.Request.
    request = {
        "arguments": {name: str(given[name]) for name in ARGUMENTS},
        "namespace": given.get("ros_namespace") or "",
        "remaps": given.get("ros_remaps", []),
        "parent_uses_sim_time": _parent_uses_sim_time(given.get("global_params", [])),
        "log_folder": launch_config.log_dir,
        "launch_pid": os.getpid(),
        "failure_file": f"/proc/{os.getpid()}/fd/{failure_file.fileno()}",
    }

    def on_exit(event: Any, _: LaunchContext) -> None:
        with failure_file:
            failure = failure_file.read()
        if event.returncode and not failure and not context.is_shutdown:
            failure = f"The graph ended with code {event.returncode}."
        # Only an exception makes the exit code non-zero, but it also stops every other node.
        if failure and is_alone:
            raise RuntimeError(failure)
        if failure:
            get_logger(PACKAGE).error(failure)

    graph = ExecuteProcess(
        cmd=[str(Path(get_package_prefix(PACKAGE), "lib", PACKAGE, "vru_graph"))],
        # It looks for these when it is ready to, so that an early Ctrl-C is no crash.
        prefix="env --block-signal=INT,TERM,HUP",
        name="vru_graph",
        additional_env={"VRU_REQUEST": json.dumps(request)},
        output="screen",
        output_format="{line}" if is_alone else "[{this.process_description.final_name}] {line}",
        # It needs up to ten seconds to end a node that hangs.
        sigkill_timeout="15",
        on_exit=on_exit,
    )
    return [graph]


def _is_whole_launch(context: LaunchContext) -> bool:
    """Whether the service was given this file and nothing else, as by `ros2 launch`."""
    root = getattr(getattr(context.locals, "event", None), "launch_description", None)
    if root is None or len(root.entities) != 1:
        return False
    (only,) = root.entities
    source = getattr(only, "launch_description_source", None)
    return source is not None and os.path.realpath(source.location) == os.path.realpath(__file__)


def _take_over_signals(context: LaunchContext) -> None:
    """Launch itself dies of SIGTERM, and assumes that a SIGINT reached its children too."""

    def shut_down(_: int) -> None:
        if not context.is_shutdown:
            context.emit_event_sync(Shutdown(reason="interrupted"))

    manager = AsyncSafeSignalManager._AsyncSafeSignalManager__current
    for number in (signal.SIGINT, signal.SIGTERM):
        # The manager hears a signal only while Python has some handler for it.
        if signal.getsignal(number) in (*signal.Handlers, signal.default_int_handler):
            signal.signal(number, lambda *_: None)
        manager.handle(number, shut_down)


def _parent_uses_sim_time(parameters: list[tuple[str, Any] | str]) -> bool:
    """Each is from SetParameter or SetParametersFromFile. No other parameter concerns us."""
    values: dict[str, Any] = {}
    for each in parameters:
        if isinstance(each, tuple):
            values[each[0]] = each[1]
        else:
            nodes = yaml.safe_load(Path(each).read_bytes()) or {}
            values |= (nodes.get("/**") or {}).get("ros__parameters") or {}
    return str(values.get("use_sim_time")).lower() == "true"
