"""`vru-perception launch`: the installed launch file, run as `ros2 launch` runs it."""

import argparse
from collections.abc import Mapping

from vru_perception.base.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE")


def run(arguments: argparse.Namespace) -> int:
    pairs = [word.partition(":=") for word in arguments.arguments]
    for name, separator, _ in pairs:
        if not separator:
            raise UserError(f"Launch arguments are written NAME:=VALUE, not {name!r}.")
    return launch_graph({name: value for name, _, value in pairs})


def launch_graph(arguments: Mapping[str, str]) -> int:
    try:
        from ament_index_python import get_package_share_path
        from launch import LaunchDescription, LaunchService
        from launch.actions import IncludeLaunchDescription
        from launch.launch_description_sources import PythonLaunchDescriptionSource

        file = get_package_share_path("vru_perception") / "launch" / "vru_perception.launch.py"
    except (ImportError, LookupError, OSError):
        raise UserError(
            "ROS 2 and this package are not sourced; after `make setup`, run "
            "`source .cache/ros/setup.bash`."
        ) from None
    include = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(file)), launch_arguments=arguments.items()
    )
    known = {each.name for each in include.get_sub_entities()[0].get_launch_arguments()}
    if unknown := sorted(arguments.keys() - known):
        raise UserError(
            f"{unknown[0]} is not a launch argument; they are {', '.join(sorted(known))}."
        )
    service = LaunchService()
    service.include_launch_description(LaunchDescription([include]))
    return service.run()
