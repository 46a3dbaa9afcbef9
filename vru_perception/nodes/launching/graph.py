"""What the launch starts: checks its arguments, then lays out the nodes."""

import json
import os
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from ament_index_python import PackageNotFoundError, get_package_share_path
from launch.actions import OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit, OnProcessStart
from launch_ros.actions import Node

from vru_perception.bags.feed import require_calibration
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.bags.writer import BagWriter
from vru_perception.base.errors import UserError
from vru_perception.base.paths import user_path
from vru_perception.config import (
    TOPIC_ARGUMENTS,
    load_settings,
    require_files,
    to_parameters,
    with_topics,
)
from vru_perception.messages.topics import AUTOWARE_OBJECTS, in_namespace
from vru_perception.nodes.launching.dds_profile import node_profile
from vru_perception.nodes.launching.network import network_of
from vru_perception.nodes.launching.request import Request
from vru_perception.nodes.launching.supervisor import Supervisor
from vru_perception.nodes.runtime.autoware_package import require_autoware_messages
from vru_perception.nodes.runtime.run_folder import FOLDER_VARIABLE, LAUNCH_PID_VARIABLE, RunFolder
from vru_perception.settings import Settings

PACKAGE = "vru_perception"
STAGES = ["sync", "detection", "fusion", "tracking", "intent", "viz"]
DEFAULT_TOPICS = {
    "camera": "camera/image_raw",
    "thermal": "thermal/image_raw",
    "lidar": "lidar/points",
}


def lay_out(request: Request, folder: RunFolder, supervisor: Supervisor) -> list[Any]:
    _require_messages()
    bag, record = request.path("bag"), request.path("record")
    player_arguments = [str(bag), "--rate", str(request.rate), *["--loop"] * request.flag("loop")]
    rviz, autoware = request.flag("rviz"), request.flag("autoware")
    if rviz and not shutil.which("rviz2"):
        raise UserError("rviz:=true needs RViz 2, and this ROS 2 has no rviz2.")
    if autoware:
        require_autoware_messages()
    environment, ros_arguments = network_of(request)
    os.environ.update(environment)
    settings = _settings(request, bag, record)

    parameters = folder.path / "parameters.yaml"
    # JSON is YAML with every string quoted, so that none is read back as a number or a flag.
    tree = {"/**": {"ros__parameters": to_parameters(settings)}}
    parameters.write_text(json.dumps(tree, ensure_ascii=False), encoding="utf-8")
    of_launch = {FOLDER_VARIABLE: str(folder.path), LAUNCH_PID_VARIABLE: str(os.getpid())}
    namespace = request.topic("vru")

    def node(name: str, *words: str) -> list[Any]:
        action = Node(
            package=PACKAGE,
            executable=f"vru_{name}",
            exec_name=name,
            namespace=namespace,
            arguments=list(words),
            parameters=[parameters],
            remappings=[(old, new) for old, new in request.remaps],
            ros_arguments=ros_arguments,
            additional_env=of_launch | node_profile(name, len(settings.sensors), folder.path),
            output="screen",
            respawn=name != "player",
            respawn_delay=0.2,
        )
        handlers = [
            OnProcessStart(target_action=action, on_start=partial(supervisor.on_start, name)),
            OnProcessExit(target_action=action, on_exit=partial(supervisor.on_exit, name)),
        ]
        return [*map(RegisterEventHandler, handlers), action]

    actions = [action for name in STAGES for action in node(name)]
    if record:
        actions += node("recorder", str(record))
    if autoware:
        ours = in_namespace(AUTOWARE_OBJECTS, namespace)
        remap = f"{ours}:={request.arguments['autoware_topic'] or ours}"
        actions += node("autoware", "--ros-args", "--remap", remap, "--")
    if rviz:
        view = folder.path / f"{PACKAGE}.rviz"
        view.write_text(live_view(namespace), encoding="utf-8")
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                # It would not lift the mask of signals that it inherits.
                prefix="env --default-signal=INT,TERM,HUP",
                arguments=["-d", str(view), "-f", settings.ego.base_frame],
                parameters=[{"use_sim_time": settings.use_sim_time}],
                ros_arguments=ros_arguments,
                on_exit=[Shutdown()] if bag else None,
            )
        )
    names = STAGES + ["recorder"] * bool(record) + ["autoware"] * autoware
    when_ready = node("player", *player_arguments) if bag else []
    return [*actions, OpaqueFunction(function=supervisor.start, args=[names, when_ready])]


def live_view(namespace: str) -> str:
    """Our RViz config in the namespace. Raw pictures need no plugin, and cost no encoding."""
    file = get_package_share_path(PACKAGE) / "rviz" / f"{PACKAGE}.rviz"
    text = file.read_text(encoding="utf-8").replace("/overlay/compressed", "/overlay")
    return text.replace(" /vru/", f" {in_namespace('/vru/', namespace)}")


def _require_messages() -> None:
    try:
        get_package_share_path(f"{PACKAGE}_msgs")
    except PackageNotFoundError:
        raise UserError(
            f"{PACKAGE}_msgs is not built; colcon does not look inside a package for another, so "
            f"build with --base-paths src src/{PACKAGE}/{PACKAGE}_msgs."
        ) from None


def _settings(request: Request, bag: Path | None, record: Path | None) -> Settings:
    settings = load_settings(request.path("config"))
    topics = {name: request.arguments[name] for name in TOPIC_ARGUMENTS}
    if bag:
        with BagReader(bag) as reader:
            settings = settings_for_bag(reader, settings, topics)
            require_calibration(reader, settings)
    else:
        if not settings.sensors and all(topics[name] in ("", "none") for name in DEFAULT_TOPICS):
            topics |= {name: topics[name] or topic for name, topic in DEFAULT_TOPICS.items()}
        named = {name: topic for name, topic in topics.items() if topic not in ("", "none")}
        topics |= {name: request.topic(topic.strip()) for name, topic in named.items()}
        settings = with_topics(settings, topics)
    require_files(settings)
    if settings.intent.crosswalks_file:
        # Only then, since SciPy would stay in this process's memory.
        from vru_perception.intent.crosswalks import Crosswalks

        Crosswalks(user_path(settings.intent.crosswalks_file))
    if settings.intent.motion_map_file:
        from vru_perception.intent.motion_map import MotionMap

        MotionMap.load(user_path(settings.intent.motion_map_file))
    if record:
        BagWriter(record)  # Refuses a bag that exists, and writes nothing until it is entered.
    asked = request.flag("use_sim_time") or request.parent_uses_sim_time
    simulated = asked or settings.use_sim_time or bag is not None
    return settings.model_copy(update={"use_sim_time": simulated})
