"""The graph as part of a car's own launch file, on a Python that has only what ROS gives."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from live_graph import World, assert_clean_end, needs_ros, wait_until

from vru_perception.intent.scene import State
from vru_perception.messages.outputs import OBJECTS_TYPE

pytestmark = needs_ros
OURS, EXAMPLE = (ROOT / f"launch/{name}.launch.py" for name in ("vru_perception", "car_example"))
PARENT = """
from launch import LaunchDescription
from launch.actions import *
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import *

def include(file, **arguments):
    source = PythonLaunchDescriptionSource(file)
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())

def generate_launch_description():
    return LaunchDescription([SetParameter("wheel_base", 2.7), {actions}])
"""
# It stays a while after a Ctrl-C, so as to hear a second one.
BYSTANDER = """
import signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("bystander runs", flush=True)
signal.sigwait([signal.SIGINT])
print("bystander heard", 1 + bool(signal.sigtimedwait([signal.SIGINT], 1)), flush=True)
"""


def write_parent(folder, *actions):
    path = folder / "car.launch.py"
    path.write_text(PARENT.format(actions=", ".join(actions)))
    return path


def test_the_arguments_are_shown_without_our_libraries(tmp_path):
    with World(tmp_path) as world:
        launch = world.launch_file(OURS, "--show-args")
        assert launch.finish() == 0, launch.text
    assert {"config", "bag", "discovery"} <= set(launch.text.split())


def test_two_instances_and_a_failing_one_leave_each_other_and_the_car_alone(tmp_path, blob_model):
    for name, topic in {"front": "/lidar/points", "rear": "/rear/points"}.items():
        settings = {"sensors": {"lidar": {"topic": topic}}, "detection": {"model": str(blob_model)}}
        (tmp_path / f"{name}.yaml").write_text(json.dumps(settings))
    parent = write_parent(
        tmp_path,
        f"ExecuteProcess(cmd={[sys.executable, '-c', BYSTANDER]!r}, output='screen')",
        # The car's own `rate` reaches this one, which is not included as in the example.
        f"GroupAction([include('{OURS}', rviz='false')])",
        f"include('{EXAMPLE}', front_config='front.yaml', rear_config='rear.yaml')",
    )
    front, rear = (f"/{name}/vru/objects" for name in ("front", "rear"))
    with World(tmp_path) as world:
        planner = world.outsider("planner", views=[(front, OBJECTS_TYPE), (rear, OBJECTS_TYPE)])
        world.outsider("sensors", present=["lidar"])
        car = world.launch_file(parent, "config:=the_cars.yaml", "rviz:=true", "rate:=100Hz")
        wait_until(lambda: any(m["objects"] for m in planner.on(front)), lambda: car.text)
        since = len(planner.messages)
        wait_until(lambda: len(planner.on(rear, since)) >= 10, lambda: car.text)
        assert planner.diagnostic("rear/sync: lidar", lambda v: v["status"] == "no_publisher")
        assert "bystander runs" in car.text
        assert "bystander heard" not in car.text
        os.killpg(car.process.pid, signal.SIGINT)
        assert car.finish() == 0, car.text
        assert car.family() == []
    assert "bystander heard 1" in car.text
    assert car.text.count("rate:= takes a number") == 1, car.text
    assert not any(m["objects"] or m["state"] == State.OK for m in planner.on(rear))
    assert planner.on("/vru/objects") == []


@pytest.mark.parametrize(
    "setting", ["SetParameter('use_sim_time', True)", "SetParametersFromFile('car.yaml')"]
)
def test_a_parents_clock_namespace_and_remaps_count_and_its_defaults_stay(tmp_path, setting):
    (tmp_path / "car.yaml").write_text("/**: {ros__parameters: {use_sim_time: true, mass: 9}}")
    parent = write_parent(
        tmp_path,
        setting,
        "PushRosNamespace('front'), SetRemap('/tf', '/front/tf')",
        f"include('{OURS}', odom='/odom')",
        "DeclareLaunchArgument('rviz', default_value='wanted')",
        "LogInfo(msg=['rviz is ', LaunchConfiguration('rviz')])",
    )
    with World(tmp_path) as world:
        car = world.launch_file(parent)
        words = wait_until(car.node("sync").cmdline, "a command line")
        tree = json.loads(Path(words[words.index("--params-file") + 1]).read_text())
        os.killpg(car.process.pid, signal.SIGINT)
        assert_clean_end(car)
    given = tree["/**"]["ros__parameters"]
    assert given["use_sim_time"] is True
    assert given["sensors.lidar.topic"] == "/front/lidar/points"
    assert given["ego.odom_topic"] == "/odom"
    assert {"__ns:=/front/vru", "/tf:=/front/tf"} <= set(words)
    assert "rviz is wanted" in car.text


def test_a_node_started_by_hand_ignores_the_cars_parameters_but_not_a_misspelt_setting(tmp_path):
    from ament_index_python import get_package_prefix

    node = Path(get_package_prefix("vru_perception"), "lib/vru_perception/vru_tracking")
    foreign = "-p", "wheel_base:=2.7", "-p", "vehicle:=lexus", "-p", "planner.rate:=10"
    with World(tmp_path) as world:
        tracking = world.start(node, "--ros-args", *foreign, "-p", "tracking.max_unseen:=1.0")
        assert tracking.finish() != 0
    assert "tracking.max_unseen is not a known setting" in tracking.text


def test_the_live_view_reads_raw_pictures_in_the_namespace():
    from vru_perception.nodes.launching.graph import live_view

    topics = [line.split()[-1] for line in live_view("/a/vru").splitlines() if "Value:" in line]
    assert {"/a/vru/coverage", "/a/vru/viz/camera/overlay"} <= set(topics)
    assert all(topic.startswith("/a/vru/") for topic in topics)
