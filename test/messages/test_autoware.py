"""Our output as Autoware's PredictedObjects."""

import re
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from live_graph import World, needs_ros, stamp_ns, wait_until, write_config
from scipy.spatial.transform import Rotation
from synthetic_results import result, road_user, sample_sensors
from synthetic_rig import START_NS

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import make_pose, rotation_2d, transform
from vru_perception.intent.scene import MotionState, State
from vru_perception.messages.autoware import (
    PREDICTED_OBJECTS_TYPE,
    WithheldError,
    predicted_objects_fields,
)
from vru_perception.sensors.transforms import TransformBuffer

HAS_AUTOWARE = find_spec("autoware_perception_msgs") is not None
SENSORS = sample_sensors()
CYCLIST = RoadUserClass.CYCLIST


def flat_pose(x=0.0, y=0.0, yaw=0.0):
    return make_pose([x, y, 0], Rotation.from_euler("z", yaw).as_matrix())


def array_of(*users, **options):
    return result(0, users, sensors=SENSORS, **options)[0].objects


def convert(objects, map_from_base=None, tf_ns=START_NS):
    transforms = TransformBuffer()
    transforms.add("map", "base_link", tf_ns, np.eye(4) if map_from_base is None else map_from_base)
    return predicted_objects_fields(objects, transforms, "base_link")


def place(pose):
    return [pose["position"][axis] for axis in "xyz"]


def yaw(pose):
    return 2 * np.arctan2(pose["orientation"]["z"], pose["orientation"]["w"])


def motion(item):
    kinematics = item["kinematics"]
    return kinematics["initial_pose_with_covariance"], kinematics["initial_twist_with_covariance"]


def test_a_walker_and_a_cyclist_arrive_in_the_map_frame():
    objects = array_of(road_user(1, (12, 3)), road_user(258, (20, 0), (5, 0), kind=CYCLIST))
    fields = convert(objects, flat_pose(1000, 2000, np.pi / 2))
    assert (fields["header"]["frame_id"], stamp_ns(fields)) == ("map", START_NS)
    walker, cyclist = fields["objects"]
    assert walker["classification"] == [{"label": 7, "probability": pytest.approx(0.9)}]
    assert cyclist["classification"][0]["label"] == 6
    assert cyclist["object_id"]["uuid"] == [2, 1] + [0] * 14
    assert walker["shape"] == {"type": 1, "dimensions": {"x": 0.6, "y": 0.6, "z": 1.75}}
    assert cyclist["shape"] == {"type": 0, "dimensions": {"x": 1.8, "y": 0.6, "z": 1.75}}
    pose, twist = motion(walker)
    assert place(pose["pose"]) == pytest.approx([997, 2012, 0.875])
    assert abs(yaw(pose["pose"])) == pytest.approx(np.pi)
    assert np.diag(pose["covariance"])[:2] == pytest.approx([0.04, 0.09])
    assert twist["twist"]["linear"] == pytest.approx({"x": 1.3, "y": 0})
    paths = walker["kinematics"]["predicted_paths"]
    assert [path["confidence"] for path in paths] == pytest.approx([0.5, 0.3, 0.2])
    assert paths[0]["time_step"] == {"sec": 0, "nanosec": 400_000_000}
    assert [place(each)[0] for each in paths[0]["path"]] == pytest.approx(
        997 - 0.52 * np.arange(11)
    )
    assert yaw(paths[1]["path"][-1]) == pytest.approx(0.5 - np.pi)


@pytest.mark.parametrize("seed", range(12))
def test_twist_turned_by_the_pose_is_the_velocity_over_the_map(seed):
    random = np.random.default_rng(seed)
    car, map_from_frame = (flat_pose(*random.uniform(-50, 50, 3)) for _ in range(2))
    root = random.normal(size=(4, 4))
    user = road_user(
        1,
        random.uniform(-30, 30, 2),
        random.normal(size=2),
        covariance=root @ root.T,
        motion_state=MotionState.MOVING if seed % 3 == 0 else MotionState.STARTING,
        facing_rad=random.uniform(-3, 3) if seed % 3 == 1 else np.nan,
    )
    (item,) = convert(array_of(user, car=car), map_from_frame @ car)["objects"]
    pose, twist = motion(item)
    own, turn = rotation_2d(yaw(pose["pose"])), map_from_frame[:2, :2]
    assert place(pose["pose"]) == pytest.approx(transform(map_from_frame, user.position_m))
    assert own @ [*twist["twist"]["linear"].values()] == pytest.approx(turn @ user.velocity_mps)
    expected = turn @ user.covariance[2:, 2:] @ turn.T
    assert own @ twist["covariance"][:2, :2] @ own.T == pytest.approx(expected)
    assert not re.search(r"\b(nan|inf)\b", repr(item))
    for theirs, ours in zip(item["kinematics"]["predicted_paths"], user.paths, strict=True):
        assert place(theirs["path"][0]) == pytest.approx(place(pose["pose"]))
        end_m = transform(map_from_frame, np.append(ours.positions_m[-1], 0.875))
        assert place(theirs["path"][-1]) == pytest.approx(end_m)


def test_a_standing_cyclist_is_turned_by_their_facing_or_else_is_round():
    still = road_user(1, (9, 2), (0, 0), kind=CYCLIST, motion_state=MotionState.WAITING)
    facing = replace(still, facing_rad=1.0, facing_std_rad=0.4)
    unknown, known = convert(array_of(still, facing))["objects"]
    assert unknown["shape"] == {"type": 1, "dimensions": {"x": 1.8, "y": 1.8, "z": 1.75}}
    assert (known["shape"]["type"], motion(known)[0]["covariance"][5, 5]) == (
        0,
        pytest.approx(0.16),
    )
    assert {round(yaw(p), 5) for p in known["kinematics"]["predicted_paths"][0]["path"]} == {1}


def test_an_obstacle_of_no_class_is_unknown_to_autoware_too():
    objects = array_of(road_user(1, (9, 2)))
    objects.objects[0].classification = 0
    assert convert(objects)["objects"][0]["classification"][0]["label"] == 0


def test_only_a_road_that_was_seen_is_sent_as_empty():
    assert convert(array_of())["objects"] == convert(array_of(out=["camera"]))["objects"] == []
    for change, words in [
        ({"state": State.BLIND}, "blind"),
        ({"state": State.INITIALISING}, "initialising"),
        ({"state": State.DEGRADED, "ego_motion_known": False}, "set ego.odom_frame to map"),
    ]:
        for users in ([], [road_user(1, (9, 2))]):
            with pytest.raises(WithheldError, match=words):
                convert(replace(array_of(*users), **change))


def test_a_stale_place_on_the_map_is_not_used_and_the_map_frame_needs_none():
    objects = array_of(road_user(1, (9, 2)))
    with pytest.raises(WithheldError, match="No tf joins map to base_link"):
        convert(objects, tf_ns=START_NS - 10**9)
    objects.header.frame_id = "map"
    (item,) = predicted_objects_fields(objects, TransformBuffer(), "base_link")["objects"]
    assert place(motion(item)[0]["pose"]) == pytest.approx([9, 2, 0.875])


@needs_ros
@pytest.mark.skipif(HAS_AUTOWARE, reason="autoware_perception_msgs is installed")
def test_the_launch_names_the_missing_package(tmp_path):
    with World(tmp_path) as world:
        graph = world.launch(autoware="true")
        assert graph.finish() != 0
        assert "needs the package autoware_perception_msgs" in graph.text
        assert graph.text.count("process started") == 1, "no node but the graph's own process"


@needs_ros
@pytest.mark.skipif(not HAS_AUTOWARE, reason="autoware_perception_msgs is not installed")
def test_the_node_publishes_while_it_sees_and_falls_silent_when_blind(tmp_path, blob_model):
    topic = "/people/objects"
    with World(tmp_path) as world:
        planner = world.outsider("planner", views=[(topic, PREDICTED_OBJECTS_TYPE)])
        drivers = world.outsider("sensors", odom_frame="map")
        config = write_config(tmp_path, blob_model)
        world.launch(config=config, autoware="true", autoware_topic=topic)
        seen = wait_until(lambda: [m for m in planner.on(topic) if m["objects"]], "a person")
        assert seen[0]["header"]["frame_id"] == "map"
        assert seen[0]["objects"][0]["classification"][0]["label"] == 7
        drivers.order(on=[])
        planner.diagnostic("autoware: output", lambda values: "blind" in values["message"])
        blind = planner.next_objects(lambda m: m["state"] == State.BLIND, count=5)
        assert stamp_ns(planner.on(topic)[-1]) < stamp_ns(blind[0])
