"""The car's motion from each source, and a wrong source noticed against the others."""

from dataclasses import replace
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from synthetic_rig import Message, Person, Rig, changed, ids_of, pinhole, pose, seconds, without

from vru_perception.base.clock import Now, to_ns
from vru_perception.base.geometry import BODY_FROM_OPTICAL, invert, transform, yaw_of
from vru_perception.config import from_parameters
from vru_perception.intent.scene import State
from vru_perception.messages.fields import header_fields, pose_fields, transform_fields
from vru_perception.messages.inputs import TF, connect_inputs
from vru_perception.messages.motion import ODOMETRY, POSES, TWISTS
from vru_perception.messages.typestore import build
from vru_perception.sensors.ego import OWN_FRAME
from vru_perception.sensors.motion.flow import FlowWatch
from vru_perception.sensors.stage import SyncStage

CAR = Rig(speed=16, yaw_rate=0.1)
needs_icp = pytest.mark.skipif(not find_spec("kiss_icp"), reason="kiss-icp is not installed")


def street(has_posts=True):
    """The foot and the top of two smooth walls, and of the posts between them."""
    random, along_m = np.random.default_rng(0), np.arange(-50, 90, 0.1)
    places_m = [np.column_stack([along_m, np.full_like(along_m, y_m)]) for y_m in (-20, 25)]
    places_m += [random.uniform([-40, -18], [80, 23], (900, 2))] * has_posts
    return np.vstack([np.insert(np.vstack(places_m), 2, z_m, axis=1) for z_m in (0, 1.5)])


def as_tf(car, t, placed, frame="odom"):
    link = transform_fields(car.stamp(t), frame, "base_link", placed)
    return Message(t, "/tf", TF, {"transforms": [link]})


def as_type(type_name, car, t, placed, speed=None):
    twist = {"linear": {"x": car.speed if speed is None else speed}, "angular": {"z": car.yaw_rate}}
    parts = {"pose": pose_fields(placed)} if type_name not in TWISTS else {}
    parts |= {"twist": twist} if type_name not in POSES else {}
    if type_name == ODOMETRY or "Covariance" in type_name:
        parts = {name: {name: value} for name, value in parts.items()}
    frame = "base_link" if type_name in TWISTS else "odom"
    return Message(t, "/odom", type_name, parts | {"header": header_fields(car.stamp(t), frame)})


def states(send, scan=None, radar=False, car=CAR, duration=1.2):
    """The context of each set. `send(t)` gives the messages of a moment, `scan(t)` the returns."""
    given = {"sensors.lidar.topic": "/points", "sensors.lidar.mounting.xyz_m": [0, 0, 0]}
    if radar:
        given |= {"sensors.radar.topic": "/radar", "sensors.radar.mounting.xyz_m": [0, 0, 0]}
    settings = from_parameters(given)
    sync, contexts = SyncStage(settings), []
    inputs = {each.topic: each for each in connect_inputs(settings, sync)}
    for step in range(round(duration / 0.025)):
        t = step * 0.025
        now = Now(car.stamp(t), car.stamp(t))
        for message in send(t):
            inputs[message.topic].receive(build(message.type_name, message.fields), now)
        if step % 4 == 0:
            points_m = np.float32(scan(t) if scan else np.zeros((0, 3)))
            sync.add_frame("lidar", car.stamp(t), "", lambda p=points_m: (p, None), now)
            if radar:
                posts_m = seen(t)[-900:-600]
                speeds_mps = -car.speed * posts_m[:, 0] / np.linalg.norm(posts_m, axis=1)
                rows = np.column_stack([posts_m, speeds_mps, speeds_mps * 0])
                sync.add_frame("radar", car.stamp(t), "", lambda rows=rows: rows, now)
        contexts += [each.context for each in sync.poll(now)]
    return contexts


def seen(t, world=None, car=CAR):
    world = street() if world is None else world
    noise_m = np.random.default_rng(to_ns(t)).normal(0, 0.01, world.shape)
    return transform(invert(car.ground_pose(t)), world) + noise_m


def assert_true_motion(contexts):
    before, after = (each.ego for each in contexts[-4::3])
    assert (after.speed_mps, after.yaw_rate_radps) == pytest.approx((16, 0.1), rel=0.05)
    step, true_step = invert(before.pose) @ after.pose, CAR.ground_pose(0.3)
    assert step[:2, 3] == pytest.approx(true_step[:2, 3], abs=0.1)
    assert yaw_of(step) == pytest.approx(yaw_of(true_step), abs=0.005)


def scaled(factor):
    return lambda t: pose(*factor * CAR.ground_pose(t)[:3, 3], yaw=CAR.yaw_rate * t)


WRONG_POSES = {
    "frozen from the start": lambda t: pose(3, 4),
    "freezes": lambda t: CAR.ground_pose(min(t, 0.4)),
    "backwards": scaled(-1),
    "halved": scaled(0.5),
    "doubled": scaled(2),
    "no heading": lambda t: pose(*(pose(yaw=1) @ CAR.ground_pose(t))[:3, 3]),
    "heading 10 degrees off": lambda t: CAR.ground_pose(t) @ pose(yaw=np.radians(10)),
    "heading 90 degrees off": lambda t: CAR.ground_pose(t) @ pose(yaw=np.pi / 2),
}


@pytest.mark.parametrize("type_name", [ODOMETRY, *POSES, *TWISTS])
def test_each_type_of_message_gives_the_motion(type_name):
    contexts = states(lambda t: [as_type(type_name, CAR, t, CAR.ground_pose(t))])
    assert_true_motion(contexts)
    assert contexts[-1].frame_id == (OWN_FRAME if type_name in TWISTS else "odom")
    assert {each.ego.detail for each in contexts} == {""}


def test_odometry_that_leaves_its_pose_blank_is_a_twist_and_no_fault():
    contexts = states(lambda t: [as_type(ODOMETRY, CAR, t, np.eye(4))])
    assert_true_motion(contexts)
    assert {each.ego.detail for each in contexts} == {""}


@pytest.mark.parametrize("frame", ["world", "map", "camera_init"])
def test_the_fixed_frame_is_found_in_tf(frame):
    contexts = states(lambda t: [as_tf(CAR, t, CAR.ground_pose(t), frame)])
    assert_true_motion(contexts)
    assert contexts[-1].frame_id == frame


def test_a_mounting_that_is_sent_on_tf_is_not_a_standing_car():
    contexts = states(lambda t: [as_tf(CAR, t, pose(z=0.3), "base_footprint")])
    assert not any(each.ego.known for each in contexts)


@pytest.mark.parametrize("witness", ["twist", pytest.param("scans", marks=needs_icp)])
@pytest.mark.parametrize("fault", WRONG_POSES)
def test_a_wrong_pose_is_named_and_a_witness_stands_in(fault, witness):
    def send(t):
        twists = [as_type(TWISTS[0], CAR, t, None)] * (witness == "twist")
        return [as_tf(CAR, t, WRONG_POSES[fault](t)), *twists]

    contexts = states(send, seen if witness == "scans" else None)
    assert_true_motion(contexts)
    assert contexts[-1].ego.detail.startswith("The pose in tf ")
    assert witness in contexts[-1].ego.detail


def test_a_second_pose_stands_in_for_one_that_is_frozen():
    contexts = states(
        lambda t: [as_tf(CAR, t, pose(3, 4)), as_type(POSES[0], CAR, t, CAR.ground_pose(t))]
    )
    assert_true_motion(contexts)
    assert contexts[-1].ego.detail.startswith("The pose in tf gives 0.0 m/s, but the pose on")


@pytest.mark.parametrize("fault", ["backwards", *(name for name in WRONG_POSES if "head" in name)])
def test_with_no_witness_a_wrong_heading_gives_way_to_the_course(fault):
    contexts = states(lambda t: [as_tf(CAR, t, WRONG_POSES[fault](t))])
    assert_true_motion(contexts)
    assert "course" in contexts[-1].ego.detail


@pytest.mark.parametrize("fault", ["frozen from the start", "halved"])
def test_a_radar_turns_a_wrong_pose_into_none(fault):
    last = states(lambda t: [as_tf(CAR, t, WRONG_POSES[fault](t))], radar=True)[-1]
    assert (last.ego.known, last.frame_id) == (False, "base_link")
    assert "radar measures 16.0 m/s" in last.ego.detail


@pytest.mark.parametrize("speed", [0, -16])
def test_a_dead_or_reversed_twist_does_not_unseat_a_sound_pose(speed):
    def send(t):
        return [
            as_type(ODOMETRY, CAR, t, CAR.ground_pose(t), 16 if t < 0.3 * (speed == 0) else speed)
        ]

    contexts = states(send)
    assert {(each.frame_id, each.ego.detail) for each in contexts} == {("odom", "")}


@pytest.mark.parametrize(
    "scan",
    [
        seen,
        lambda t: seen(min(t, 0.3)) + np.random.default_rng(to_ns(t)).normal(0, 0.01, 3),
        lambda t: transform(pose(yaw=np.pi), seen(t)),
        lambda t: transform(pose(yaw=0.5), seen(t)),
    ],
    ids=["sound", "frozen", "facing back", "turned"],
)
def test_a_lidar_does_not_unseat_a_sound_pose_even_if_it_is_at_fault(scan):
    contexts = states(lambda t: [as_tf(CAR, t, CAR.ground_pose(t))], scan)
    assert {(each.frame_id, each.ego.detail) for each in contexts} == {("odom", "")}


@needs_icp
def test_without_odometry_the_scans_give_the_motion():
    contexts = states(lambda t: [], seen)
    assert_true_motion(contexts)
    assert (contexts[-1].frame_id, contexts[-1].ego.detail) == (OWN_FRAME, "")


@pytest.mark.parametrize("view", ["tunnel", "frozen"])
def test_scans_that_cannot_tell_do_not_show_a_standing_car(view):
    def scan(t):
        if view == "frozen":
            return seen(min(t, 0.6)) + np.random.default_rng(to_ns(t)).normal(0, 0.01, 3)
        return seen(t, street(has_posts=False), Rig(speed=16))

    assert not states(lambda t: [], scan, duration=1.6)[-1].ego.known


def test_of_two_publishers_one_is_followed_and_both_are_named():
    def send(t):
        error = pose(1.5 * (round(t / 0.025) % 3 == 1))
        return [as_tf(CAR, t, error @ CAR.ground_pose(t))]

    contexts = states(send)
    assert_true_motion(contexts)
    assert [each.ego.speed_mps for each in contexts[4:]] == pytest.approx([16] * 8, abs=0.1)
    assert "1.5 m apart" in contexts[-1].ego.detail


def test_after_a_jump_the_motion_is_smooth_and_tf_is_followed_again():
    contexts = states(
        lambda t: [as_tf(CAR, t, pose(5 * (t > 0.5)) @ CAR.ground_pose(t))], duration=3
    )
    places_m = np.array([each.ego.pose[:2, 3] for each in contexts[:15]])
    assert np.hypot(*np.diff(places_m, axis=0).T) == pytest.approx(1.6, abs=0.05)
    assert "jumped by 5.0 m" in contexts[10].ego.detail
    assert (contexts[-1].frame_id, contexts[-1].ego.detail) == ("odom", "")


@pytest.mark.parametrize(("travel_m", "is_forwards"), [(0.8, True), (0, False), (-0.8, False)])
def test_the_picture_shows_whether_the_car_drives_forwards_even_as_it_turns(travel_m, is_forwards):
    model, watch = pinhole(), FlowWatch()
    wall = cv2.resize(np.random.default_rng(0).integers(0, 255, (90, 120), np.uint8), (960, 720))
    for number in range(4):
        view = invert(pose(number * travel_m, yaw=0.01 * number) @ BODY_FROM_OPTICAL)
        # A wall 20 m ahead, at 4 cm for each of its pixels.
        plane = np.array([[0, 0, 20], [-0.04, 0, 19.2], [0, -0.04, 14.4], [0, 0, 1]])
        pixels = cv2.warpPerspective(wall, model.matrix @ view[:3] @ plane, (320, 240))
        found = watch.drives_forwards(number * 10**8, pixels, model, BODY_FROM_OPTICAL)
    assert found == is_forwards


@pytest.mark.parametrize("fault", ["freezes", "jumps", "NaN"])
def test_a_fault_of_the_pose_costs_neither_the_id_nor_the_warning(drive, fault):
    rig = Rig([Person(32, 0.3)], speed=16, beams=64)

    def spoil(m):
        placed = pose(1.5) @ rig.ground_pose(m.t) if fault == "jumps" else rig.ground_pose(0.6)
        placed[0, 3] *= np.nan if fault == "NaN" else 1
        return as_tf(rig, m.t, placed)

    messages = changed(without(rig.messages(1.3), "/odom"), "/tf", spoil, start=0.6)
    messages += [replace(as_type(TWISTS[0], rig, m.t, None)) for m in messages if m.topic == "/tf"]
    scenes = drive(messages)
    assert ids_of(scenes) == {1}
    assert all(scene.road_users[0].warning for scene in scenes if seconds(scene) > 0.5)
    assert scenes[-1].state == State.DEGRADED
    assert "The pose in tf" in scenes[-1].state_reason
