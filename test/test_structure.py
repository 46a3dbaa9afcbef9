"""Holds the code to its design: imports run one way, and messages mirror the core's types."""

import ast
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import pairwise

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
from vru_perception.intent.scene import HeadDirection, MotionState, Place, SpeedLimit, State
from vru_perception.messages.stages import read_stage, stage_fields, stage_type_name
from vru_perception.messages.typestore import deserialize, serialize, typestore
from vru_perception.pipeline import Pipeline
from vru_perception.sensors.sets import SensorKind, SensorStatus
from vru_perception.tracking.stage import TrackingStage

# Each may import only those before it.
LAYERS = (
    "base settings config sensors detection fusion tracking intent pipeline messages viz bags "
    "perception __init__ nodes tools lab cli"
)
# What each stage hands over, in their order.
HAND_OVERS = {
    "sensors": {"sets", "camera_model", "corridor"},
    "detection": {"detections", "boxes"},
    "fusion": {"observations"},
    "tracking": {"tracks"},
    "intent": {"scene"},
}
ROS = {
    "rclpy",
    "launch",
    "launch_ros",
    "message_filters",
    "rosidl_runtime_py",
    "diagnostic_updater",
}


@cache
def imports_by_module():
    """Each module's path in the package, and the dotted names that it imports, all as tuples."""
    found = {}
    for path in (ROOT / "vru_perception").rglob("*.py"):
        names = found[path.relative_to(ROOT / "vru_perception").with_suffix("").parts] = []
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = [node.module] if isinstance(node, ast.ImportFrom) else []
                names += [tuple(".".join([*module, a.name]).split(".")) for a in node.names]
    return found


def imports():
    for module, names in imports_by_module().items():
        yield from ((module[0], f"{module[-1]}.py", parts) for parts in names)


def own_imports(module):
    """The modules of this package that one imports."""
    names = [parts[1:] for parts in imports_by_module()[module] if parts[0] == "vru_perception"]
    return {each for name in names for each in (name, name[:-1])} & imports_by_module().keys()


def test_imports_run_one_way():
    rank = LAYERS.split().index
    backwards = {
        (module, used)
        for module in imports_by_module()
        for used in own_imports(module)
        if rank(used[0]) > rank(module[0])
    }
    assert backwards == set()


@pytest.mark.parametrize("stage", HAND_OVERS)
def test_a_stage_node_imports_nothing_from_the_tools_or_the_lab(stage):
    reached, new = set(), {("nodes", "main"), ("nodes", "shells", stage.replace("sensors", "sync"))}
    while new:
        reached |= new
        new = set().union(*map(own_imports, new)) - reached
    assert (stage, "stage") in reached
    assert {module for module in reached if module[0] in ("tools", "lab", "cli")} == set()


@pytest.mark.parametrize(("before", "stage"), [*pairwise(HAND_OVERS)])
def test_a_stage_uses_only_what_the_one_before_hands_over(before, stage):
    # The set's context travels through every stage, with the views of the cameras.
    allowed = {(each, name) for each in ("sensors", before) for name in HAND_OVERS[each]}
    # Every network runs through this, the path model too.
    allowed.add(("detection", "runtime", "session"))
    modules = [module for module in imports_by_module() if module[0] == stage]
    used = set().union(*map(own_imports, modules))
    of_other_stages = {module for module in used if module[0] in HAND_OVERS.keys() - {stage}}
    assert of_other_stages and of_other_stages - allowed == set()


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
        ("RoadUserPlace", "PLACE_", Place),
        ("Scene", "LIMIT_", SpeedLimit),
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
