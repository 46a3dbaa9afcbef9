"""The corridor along a planned path, by way of a bag."""

import numpy as np
import pytest
from synthetic_rig import Message, Person, Rig, pose

from vru_perception.base.geometry import invert, transform
from vru_perception.messages.fields import header_fields, transform_fields, xyz_fields
from vru_perception.messages.inputs import PLAN, TF

RIG = Rig([Person(22, 7)], speed=6.0, rates={"lidar": 10, "camera": 10})
# Straight for 8 m, and then bending left through the person.
X_M = np.arange(0, 40.0)
BEND_M = np.column_stack([X_M, 7 * ((X_M - 8).clip(min=0) / 14) ** 2, 0 * X_M])
ODOM_FROM_MAP = pose(300, -50, yaw=1.0)


def plan(points_m, frame="odom", t=0.01):
    poses = [{"pose": {"position": xyz_fields(point)}} for point in points_m]
    return Message(t, "/plan", PLAN, {"header": header_fields(RIG.stamp(t), frame), "poses": poses})


@pytest.fixture
def last_scene(drive):
    link = transform_fields(RIG.start_ns, "map", "odom", invert(ODOM_FROM_MAP))
    messages = [*RIG.messages(0.8), Message(0.0, "/tf", TF, {"transforms": [link]})]
    return lambda *plans: drive([*messages, *plans], ego__plan_topic="/plan")[-1]


@pytest.mark.parametrize(
    "given",
    [
        plan(BEND_M),
        plan(BEND_M.repeat(2, axis=0)),
        plan(transform(invert(ODOM_FROM_MAP), BEND_M), "map"),
        plan(transform(invert(RIG.ground_pose(0.2)), BEND_M), "base_link", t=0.2),
    ],
)
def test_the_corridor_follows_the_plan_in_any_frame(last_scene, given):
    (user,) = last_scene(given).road_users
    assert (user.crossing > 0.95, user.risk > 0.8, user.warning) == (True, True, True)


@pytest.mark.parametrize(
    "later",
    [
        plan([], t=0.3),
        plan(BEND_M + np.array([0, 5, 0]), t=0.3),
        plan(BEND_M[::-1], t=0.3),
        plan(BEND_M, "unheard_of", t=0.3),
        plan(BEND_M * np.nan, t=0.3),
    ],
)
def test_a_plan_that_the_car_is_not_on_gives_way_to_the_odometry(last_scene, later):
    scene = last_scene(plan(BEND_M), later)
    assert scene.road_users[0].crossing < 0.05
    assert np.abs(scene.corridor_m[:, 1]).max() == pytest.approx(1.45, abs=0.06)


def test_a_plan_that_ends_early_does_not_shorten_the_corridor(last_scene):
    assert last_scene(plan(BEND_M[:8])).corridor_m[:, 0].max() > 6 * 4
