"""What the launch file starts: checks its arguments, then lays out the nodes."""

import json
import math
import os
import shutil
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ament_index_python import PackageNotFoundError, get_package_share_directory
from launch.actions import RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit, OnProcessStart
from launch_ros.actions import Node

from vru_perception.base.errors import UserError
from vru_perception.base.paths import user_path
from vru_perception.config import (
    TOPIC_ARGUMENTS,
    load_settings,
    require_files,
    to_parameters,
    with_topics,
)
from vru_perception.messages.topics import AUTOWARE_OBJECTS
from vru_perception.nodes.launching.dds_profile import node_profile
from vru_perception.nodes.launching.shielded_node import ShieldedNode
from vru_perception.nodes.launching.supervisor import Supervisor
from vru_perception.nodes.runtime.autoware_package import require_autoware_messages
from vru_perception.nodes.runtime.run_folder import FOLDER_VARIABLE, LAUNCH_PID_VARIABLE, RunFolder
from vru_perception.settings import Settings

PACKAGE = "vru_perception"
STAGES = ["sync", "detection", "fusion", "tracking", "intent", "viz"]
DEFAULT_TOPICS = {
    "camera": "/camera/image_raw",
    "thermal": "/thermal/image_raw",
    "lidar": "/lidar/points",
}


def start_graph(context: Any) -> list[Any]:
    arguments = context.launch_configurations
    share = _find_packages()
    bag, record = (_path(arguments[name]) for name in ("bag", "record"))
    player_arguments = [str(bag), "--rate", str(_rate(arguments))]
    player_arguments += ["--loop"] * _flag(arguments, "loop")
    rviz = _flag(arguments, "rviz")
    if rviz and not shutil.which("rviz2"):
        raise UserError("rviz:=true needs RViz 2, and this ROS 2 has no rviz2.")
    autoware = _flag(arguments, "autoware")
    if autoware:
        require_autoware_messages()
    environment, ros_arguments = _network(arguments, playing=bag is not None)
    settings = _settings(arguments, bag, record)

    # In memory where possible: the pulses must go on when the disk is slow or full.
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    folder = RunFolder(Path(tempfile.mkdtemp(prefix="vru_perception_", dir=parent)))
    parameters = folder.path / "parameters.yaml"
    # JSON is YAML with every string quoted, so that none is read back as a number or a flag.
    tree = {"/**": {"ros__parameters": to_parameters(settings)}}
    parameters.write_text(json.dumps(tree, ensure_ascii=False), encoding="utf-8")
    supervisor = Supervisor(folder, ends_with_bag=not rviz)
    supervisor.take_over_signals(context)
    of_launch = {FOLDER_VARIABLE: str(folder.path), LAUNCH_PID_VARIABLE: str(os.getpid())}

    def node(name: str, *words: str) -> list[Any]:
        action = ShieldedNode(
            package=PACKAGE,
            executable=f"vru_{name}",
            exec_name=name,
            arguments=list(words),
            parameters=[parameters],
            ros_arguments=ros_arguments,
            additional_env=environment
            | of_launch
            | node_profile(name, len(settings.sensors), folder.path),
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
        remap = f"{AUTOWARE_OBJECTS}:={arguments['autoware_topic']}"
        actions += node("autoware", "--ros-args", "--remap", remap, "--")
    if rviz:
        view = ["-d", str(share / "rviz" / f"{PACKAGE}.rviz"), "-f", settings.ego.base_frame]
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=view,
                parameters=[{"use_sim_time": settings.use_sim_time}],
                ros_arguments=ros_arguments,
                additional_env=environment,
                on_exit=[Shutdown()] if bag else None,
            )
        )
    names = STAGES + ["recorder"] * bool(record) + ["autoware"] * autoware
    when_ready = node("player", *player_arguments) if bag else []
    watch = context.asyncio_loop.create_task(supervisor.watch(context, names, when_ready))
    context.add_completion_future(watch)
    return actions


def _find_packages() -> Path:
    try:
        get_package_share_directory(f"{PACKAGE}_msgs")
    except PackageNotFoundError:
        raise UserError(
            f"{PACKAGE}_msgs is not built; colcon does not look inside a package for another, so "
            f"build with --base-paths src src/{PACKAGE}/{PACKAGE}_msgs."
        ) from None
    return Path(get_package_share_directory(PACKAGE))


def _path(text: str) -> Path | None:
    return user_path(text).absolute() if text else None


def _flag(arguments: Mapping[str, str], name: str) -> bool:
    word = arguments[name].lower()
    if word not in ("true", "1", "false", "0"):
        raise UserError(f"{name}:= takes true or false, not {arguments[name]!r}.")
    return word in ("true", "1")


def _rate(arguments: Mapping[str, str]) -> float:
    try:
        rate = float(arguments["rate"])
    except ValueError:
        rate = math.nan
    if not 0.01 <= rate <= 100:
        raise UserError(f"rate:= takes a number from 0.01 to 100, not {arguments['rate']!r}.")
    return rate


def _settings(arguments: Mapping[str, str], bag: Path | None, record: Path | None) -> Settings:
    # Imported here: `ros2 launch --show-args` needs none of NumPy, OpenCV and ONNX Runtime.
    from vru_perception.bags.feed import require_calibration
    from vru_perception.bags.reader import BagReader
    from vru_perception.bags.topics import settings_for_bag
    from vru_perception.bags.writer import BagWriter

    settings = load_settings(_path(arguments["config"]))
    topics = {name: arguments[name] for name in TOPIC_ARGUMENTS}
    if bag:
        with BagReader(bag) as reader:
            settings = settings_for_bag(reader, settings, topics)
            require_calibration(reader, settings)
    else:
        if not settings.sensors and all(topics[name] in ("", "none") for name in DEFAULT_TOPICS):
            topics |= {name: topics[name] or topic for name, topic in DEFAULT_TOPICS.items()}
        settings = with_topics(settings, topics)
    require_files(settings)
    if settings.intent.crosswalks_file:
        # Only then, since SciPy would stay in the launch's memory.
        from vru_perception.intent.crosswalks import Crosswalks

        Crosswalks(user_path(settings.intent.crosswalks_file))
    if record:
        BagWriter(record)  # Refuses a bag that exists, and writes nothing until it is entered.
    simulated = settings.use_sim_time or _flag(arguments, "use_sim_time") or bag is not None
    return settings.model_copy(update={"use_sim_time": simulated})


def _network(arguments: Mapping[str, str], playing: bool) -> tuple[dict[str, str], list[str]]:
    """The environment and the ROS arguments that decide who can reach the nodes."""
    environment = {}
    # A recorded drive must not reach a live car by default.
    if discovery := arguments["discovery"].upper() or ("LOCALHOST" if playing else ""):
        if discovery not in ("LOCALHOST", "SUBNET"):
            raise UserError(f"discovery:= takes localhost or subnet, not {discovery.lower()!r}.")
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = discovery
        # Humble's name for the same.
        if os.environ.get("ROS_DISTRO") == "humble":
            environment["ROS_LOCALHOST_ONLY"] = str(int(discovery == "LOCALHOST"))
    if arguments["peers"]:
        environment["ROS_STATIC_PEERS"] = arguments["peers"]
    keystore = _path(arguments["keystore"])
    if keystore is None:
        return environment, []
    enclave = "/" + arguments["enclave"].strip("/")
    if not (keystore / "enclaves" / enclave[1:] / "key.pem").is_file():
        raise UserError(f"The keystore {keystore} has no enclave {enclave}.")
    environment |= {
        "ROS_SECURITY_ENABLE": "true",
        "ROS_SECURITY_STRATEGY": "Enforce",
        "ROS_SECURITY_KEYSTORE": str(keystore),
    }
    return environment, ["--enclave", enclave]
