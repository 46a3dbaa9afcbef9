"""Things of a body's size in the car's way, and boxes that are not on the ground."""

from dataclasses import replace

import numpy as np
import pytest
from street_scans import block, camera_seeing, detections_of, put, scan_of
from synthetic_rig import Person, Rig, ids_of, pose

from vru_perception.base.classes import RoadUserClass
from vru_perception.fusion.stage import FusionStage
from vru_perception.lab.simulation import bodies, clutter
from vru_perception.pipeline import LaterStages
from vru_perception.sensors.sets import EgoState, SensorStatus
from vru_perception.settings import Settings, VehicleSettings


def approach(thing_at, from_m=22.0, sets=14, speed_mps=8.0):
    """The road users of each set, as the car drives at whatever `thing_at(x_m, set)` gives."""
    stages, found = LaterStages(Settings()), []
    for step in range(sets):
        driven_m = 0.1 * step * speed_mps
        scan = replace(scan_of(thing_at(from_m - driven_m, step)), stamp_ns=step * 10**8)
        detections = detections_of(scan)
        lidar = replace(detections.context.sensors[0], status=SensorStatus.OK)
        ego = EgoState(True, "", pose(driven_m), speed_mps, 0.0)
        context = replace(detections.context, stamp_ns=scan.stamp_ns, ego=ego, sensors=[lidar])
        found.append(stages.complete(None, replace(detections, context=context)).scene.road_users)
    return found


@pytest.mark.parametrize("yaw", [0.3, 1.5])
def test_someone_who_lies_in_the_lane_is_warned_of_in_time_as_unknown(yaw):
    # The last set leaves 8 m to the bumper, and the car needs 6.4 m.
    (user,) = approach(lambda x_m, _: put(bodies.lying, x_m, 0, yaw))[-1]
    assert (user.kind, user.warning) == (RoadUserClass.UNKNOWN, True)


def test_what_the_car_has_stopped_for_stays_published():
    (user,) = approach(lambda x_m, _: put(bodies.lying, x_m, 0, 1.5), 7.5, 6, speed_mps=0.0)[-1]
    assert user.kind == RoadUserClass.UNKNOWN


def test_someone_who_falls_keeps_their_id_their_class_and_their_warning():
    users = approach(lambda x_m, step: put(bodies.adult if step < 9 else bodies.lying, x_m, 0, 1.5))
    assert {user.id for each in users for user in each} == {1}
    assert (users[-1][0].kind, users[-1][0].warning) == (RoadUserClass.PEDESTRIAN, True)


@pytest.mark.parametrize(
    "thing_at",
    [
        lambda x_m, _: put(clutter.car, x_m + 2, 0),
        lambda x_m, _: put(clutter.bin_or_cabinet, x_m, 2),
        lambda *_: block((3.9, 4.2), (-0.2, 0.2), (0.3, 0.9)),
        lambda x_m, _: block((x_m, x_m + 1), (-4, 4), (0, 0.12)),
    ],
    ids=["a car", "a bin at the kerb", "our own bull bar", "a speed bump"],
)
def test_vehicles_street_furniture_and_bumps_are_not_published(thing_at):
    assert not any(approach(thing_at))


@pytest.mark.parametrize("height", [0.9, 1.15])
def test_reversing_at_a_child_is_warned_of_into_the_blind_ring(drive, height):
    rig = Rig([Person(-6, 0.2, height=height)], speed=-2, rates={"lidar": 10}, beams=64)
    rig.mountings["lidar"] = pose(0, 0, 1.9, yaw=np.pi)
    scenes = drive(rig.messages(2.4))
    assert all(scene.road_users[0].warning for scene in scenes[17:])
    assert scenes[-1].road_users[0].seen_by == [] and ids_of(scenes) == {1}


@pytest.mark.parametrize(
    ("box_px", "is_person"),
    [([620, 360, 640, 420], True), ([620, 120, 640, 180], False), ([620, 650, 632, 680], False)],
    ids=["on the road", "a traffic light", "a reflection in the bonnet"],
)
def test_a_box_that_is_on_the_ground_at_no_range_is_nobody(box_px, is_person):
    camera = camera_seeing(put(bodies.adult, 20, 0), scores=0.95)
    camera = replace(camera, boxes=replace(camera.boxes, xyxy_px=np.float32([box_px])))
    scores = FusionStage(VehicleSettings()).process(detections_of(None, camera)).scores
    assert (scores.max(initial=0) > 0.9) == is_person == (scores.max(initial=0) > 0.2)


def crate_at(x_m, y_m):
    """Of a child's size, and of no person's shape."""
    return block((x_m, x_m + 0.4), (y_m, y_m + 0.4), (0, 0.9))


def test_something_of_a_childs_size_that_walks_towards_the_lane_is_warned_of_before_it_is_there():
    (user,) = approach(lambda x_m, step: crate_at(x_m, -3.2 + 0.14 * step), sets=13)[-1]
    assert (user.kind, user.warning) == (RoadUserClass.UNKNOWN, True)
    assert user.position_m[1] < -1.2


@pytest.mark.parametrize("step_m", [(0, 0), (0, -0.14), (0.14, 0)], ids=["still", "away", "along"])
def test_the_same_thing_is_left_alone_if_it_does_not_come_nearer_the_lane(step_m):
    assert not any(approach(lambda x_m, n: crate_at(x_m + step_m[0] * n, -2.5 + step_m[1] * n)))
