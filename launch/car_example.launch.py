"""How a car's own launch file includes vru_perception. Copy `perception` into yours."""

from ament_index_python import get_package_share_path
from launch import LaunchDescription, Substitution
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace


def perception(namespace: str, **arguments: str | Substitution) -> GroupAction:
    """An instance that gets these arguments and no others, such as the car's own `config`."""
    file = get_package_share_path("vru_perception") / "launch" / "vru_perception.launch.py"
    include = IncludeLaunchDescription(PythonLaunchDescriptionSource(str(file)))
    # Without forwarding, the group also drops the namespace, parameters and remaps set outside it.
    return GroupAction(
        [PushRosNamespace(namespace), include], forwarding=False, launch_configurations=arguments
    )


def generate_launch_description() -> LaunchDescription:
    sim_time = LaunchConfiguration("use_sim_time")
    return LaunchDescription(
        [
            DeclareLaunchArgument("use_sim_time", default_value="false"),
            DeclareLaunchArgument("front_config", description="settings of the front sensors"),
            DeclareLaunchArgument("rear_config", description="settings of the rear sensors"),
            perception("front", config=LaunchConfiguration("front_config"), use_sim_time=sim_time),
            perception("rear", config=LaunchConfiguration("rear_config"), use_sim_time=sim_time),
        ]
    )
