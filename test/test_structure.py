"""Holds the code to its design: imports run one way, and messages mirror the core's types."""

import ast
from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from conftest import ROOT
from live_graph import needs_ros
from synthetic_rig import Rig, write_bag

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.base.classes import RoadUserClass
from vru_perception.config import from_parameters
from vru_perception.intent.scene import HeadDirection, MotionState, State
from vru_perception.messages.stages import read_stage, stage_fields, stage_type_name
from vru_perception.messages.typestore import deserialize, serialize, typestore
from vru_perception.pipeline import Pipeline
from vru_perception.sensors.sets import SensorKind, SensorStatus
from vru_perception.tracking.stage import TrackingStage

# Each may import only those before it.
LAYERS = (
    "base settings config sensors detection fusion tracking intent pipeline messages viz bags "
    "nodes tools lab cli"
)
ROS = {
    "rclpy",
    "launch",
    "launch_ros",
    "message_filters",
    "rosidl_runtime_py",
    "diagnostic_updater",
}


def imports():
    for path in (ROOT / "vru_perception").rglob("*.py"):
        layer = path.relative_to(ROOT / "vru_perception").with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = [node.module] if isinstance(node, ast.ImportFrom) else []
                yield from (
                    (layer, path.name, [*".".join([*module, a.name]).split(".")])
                    for a in node.names
                )


def test_imports_run_one_way():
    rank = {name: place for place, name in enumerate(LAYERS.split())}
    backwards = {
        (layer, file, parts[1])
        for layer, file, parts in imports()
        if parts[0] == "vru_perception" and rank.get(parts[1], -1) > rank.get(layer, -1)
    }
    assert backwards == set()


def test_only_the_nodes_import_ros():
    users = {(layer, file) for layer, file, parts in imports() if parts[0] in ROS}
    assert {user for user in users if user[0] != "nodes"} == {("cli", "launch.py")}


@pytest.mark.parametrize(
    ("message", "prefix", "values"),
    [
        ("RoadUser", "CLASS_", RoadUserClass),
        ("RoadUser", "HEAD_", HeadDirection),
        ("RoadUser", "MOTION_", MotionState),
        ("RoadUserArray", "STATE_", State),
        ("SensorHealth", "KIND_", SensorKind),
        ("SensorHealth", "STATUS_", SensorStatus),
    ],
)
def test_enumerations_equal_the_messages_constants(message, prefix, values):
    constants = typestore().fielddefs[f"vru_perception_msgs/msg/{message}"][0]
    declared = {name: value for name, _, value in constants if name.startswith(prefix)}
    assert declared == {prefix + each.name: each.value for each in values}


@pytest.fixture(scope="module")
def records(tmp_path_factory, blob_model):
    rig = Rig(speed=2, rates={"lidar": 10, "camera": 10, "thermal": 10})
    with BagReader(write_bag(tmp_path_factory.mktemp("bags") / "bag", rig.messages(0.4))) as bag:
        settings = settings_for_bag(bag, from_parameters({"detection.model": str(blob_model)}), {})
        pipeline, tracking, found = Pipeline(settings), TrackingStage(settings.tracking), []
        for result in map(pipeline.process, BagFeed(bag, settings, pipeline.sync).sets()):
            tracks = tracking.process(result.observations)
            found += [result.sensor_set, result.detections, result.observations, tracks]
    return found


def assert_identical(first, second):
    if is_dataclass(first):
        for field in fields(first):
            assert_identical(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, list):
        for pair in zip(first, second, strict=True):
            assert_identical(*pair)
    elif isinstance(first, float):
        assert second == pytest.approx(first, nan_ok=True)
    else:
        np.testing.assert_array_equal(first, second, strict=isinstance(first, np.ndarray))


def test_what_the_stages_exchange_survives_a_bag(records):
    for record in records:
        type_name = stage_type_name(type(record))
        message = typestore().deserialize_cdr(serialize(type_name, stage_fields(record)), type_name)
        assert_identical(record, read_stage(message, type(record)))


@needs_ros
def test_rclpy_and_rosbags_agree_on_the_bytes_of_our_messages(records):
    from rclpy.serialization import deserialize_message, serialize_message
    from rosidl_runtime_py.utilities import get_message

    from vru_perception.nodes.runtime.ros_messages import build

    for record in records:
        type_name = stage_type_name(type(record))
        by_ros = serialize_message(build(get_message(type_name), stage_fields(record)))
        by_rosbags = serialize(type_name, stage_fields(record))
        for message in (
            deserialize(typestore(), by_ros, type_name),
            deserialize_message(by_rosbags, get_message(type_name)),
        ):
            assert_identical(record, read_stage(message, type(record)))
