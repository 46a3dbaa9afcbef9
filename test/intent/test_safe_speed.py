from dataclasses import replace

import numpy as np
import pytest
from synthetic_rig import Person, Rig, without
from walkers import CAR, new_stage, tracks

from vru_perception.base import polar
from vru_perception.base.braking import Braking
from vru_perception.intent.scene import SpeedLimit
from vru_perception.intent.watchdog import Watchdog
from vru_perception.sensors.sets import Coverage
from vru_perception.settings import Settings

X_M, Y_M = np.moveaxis(polar.PLACES_M, -1, 0)
NOWHERE, OPEN = np.inf < X_M, np.hypot(X_M, Y_M) < 60
BUMPER_M, AWAY = 3.6, (-30, 30)


def scene_of(person=AWAY, able=OPEN, hidden=NOWHERE, ranged=OPEN, stage=None, name=7, **named):
    able, seen, ranged = (
        np.broadcast_to(90 * each, polar.SHAPE).astype(np.uint8)
        for each in (able, able & ~hidden, ranged)
    )
    coverage = Coverage("", np.zeros(3), able, seen, 1.0, ranged_percent=ranged)
    moment = replace(tracks(*person, coverage=[coverage], **named), ids=np.array([name], np.uint64))
    return (stage or new_stage()).process(moment)


def safe(*words, **named):
    return scene_of(*words, **named).safe_speed


def needs_m(found):
    """With the time in which a track forms."""
    return Braking(0.5, 8.0).stopping_distance_m(found.speed_mps)


@pytest.mark.parametrize("oncoming_mps", [0.0, 5.0])
def test_the_top_speed_uses_up_the_room(oncoming_mps):
    speed_mps = Braking(0.4, 3.0).top_speeds_mps(np.array(30.0), oncoming_mps)
    own_m = 0.4 * speed_mps + speed_mps**2 / 6
    assert own_m + oncoming_mps * (0.4 + speed_mps / 3) == pytest.approx(30)


def test_on_open_ground_the_car_can_stop_within_what_it_sees():
    found = safe()
    assert found.limit == SpeedLimit.UNSEEN_GROUND
    assert 48 < needs_m(found) < 60 - BUMPER_M


def test_someone_in_the_lane_is_stopped_for_and_named():
    found = safe((20, 0.5))
    assert (found.limit, found.user_id) == (SpeedLimit.PERSON, 7)
    assert found.position_m == pytest.approx(CAR[:2, :2] @ [20, 0.5] + CAR[:2, 3])
    assert 14 < needs_m(found) < 20 - BUMPER_M - 1
    assert safe((20, 0.5, -5.0)).speed_mps < found.speed_mps - 3
    assert safe((BUMPER_M + 0.3, 0), speed=0.0).speed_mps == 0


def test_without_a_lidar_the_car_stops_where_it_still_sees_the_feet():
    near = BUMPER_M + 2.5, 0
    assert safe(near).speed_mps > 1
    assert safe(near, ranged=NOWHERE).speed_mps == 0
    assert safe(near, ranged=OPEN & (X_M < 0)).speed_mps == 0


def test_someone_beside_the_path_counts_if_they_can_reach_it_first():
    assert safe((20, -2.5)).limit == SpeedLimit.PERSON
    assert safe((20, -7)).limit != SpeedLimit.PERSON
    assert safe((20, -7, 0, 4.0)).limit == SpeedLimit.PERSON
    assert safe((20, -7, 0, -4.0)).limit != SpeedLimit.PERSON


def test_a_cyclist_who_waits_counts_from_farther_aside_than_a_walker():
    moment = tracks(20, -4, coverage=scene_of().context.coverage)
    rider = replace(moment, cyclist_probability=np.ones(1))
    assert new_stage().process(moment).safe_speed.limit != SpeedLimit.PERSON
    assert new_stage().process(rider).safe_speed.limit == SpeedLimit.PERSON


def test_a_cyclist_who_rides_along_the_road_counts_only_from_as_far_aside_as_a_walker():
    moment = tracks(20, -4, vx=4, coverage=scene_of().context.coverage)
    rider = replace(moment, cyclist_probability=np.ones(1))
    assert new_stage().process(rider).safe_speed.limit != SpeedLimit.PERSON
    unsure = replace(rider, covariances=rider.covariances + np.diag([0, 0, 16, 0]))
    assert new_stage().process(unsure).safe_speed.limit == SpeedLimit.PERSON


def test_the_path_follows_a_turn_and_reverses():
    on_the_arc = 25 * np.sin(0.8), 25 * (1 - np.cos(0.8))
    assert safe(on_the_arc, yaw_rate=0.4).limit == SpeedLimit.PERSON
    assert safe(on_the_arc).limit != SpeedLimit.PERSON
    assert 0 < safe((-5, 0), speed=-2.0).speed_mps < 5
    assert safe((-5, 0)).limit != SpeedLimit.PERSON
    assert safe(able=OPEN & (X_M > 0), speed=-2.0).speed_mps == 0


def test_a_standing_car_is_told_of_both_ways():
    standing = scene_of((-1.8, 0), speed=0.0)
    assert (standing.safe_speed.speed_mps > 10, standing.safe_reverse_speed_mps) == (True, 0)
    assert scene_of(speed=0.0).safe_reverse_speed_mps > 10
    assert scene_of(speed=5.0).safe_reverse_speed_mps == 0
    backing = scene_of((-5, 0), speed=-2.0)
    assert backing.safe_reverse_speed_mps == backing.safe_speed.speed_mps


@pytest.mark.parametrize(
    ("lost_at", "later_s", "is_held"),
    [
        ((12, 0), 1, True),
        ((12, 0), 2, False),
        ((4.5, 0), 20, True),
        ((4.5, 0), 31, False),
        ((4.5, 2), 1, False),
    ],
)
def test_someone_who_vanishes_in_the_path_is_still_stopped_for(lost_at, later_s, is_held):
    safe(lost_at, stage=(stage := new_stage()), speed=0.0)
    found = safe(stage=stage, name=8, speed=0.0, stamp_ns=later_s * 10**9)
    assert (found.limit == SpeedLimit.LOST_PERSON, found.user_id == 7) == (is_held, is_held)


def test_someone_who_is_found_again_and_walks_off_is_not_waited_for():
    stage = new_stage()
    for name, place in ((7, (4.5, 0)), (8, (4.5, 0.5)), (8, (4.5, 4))):
        found = safe(place, stage=stage, name=name, speed=0.0)
    assert found.speed_mps > 10


def test_hidden_ground_slows_the_car_the_more_the_nearer_it_is_to_the_path():
    found = [safe(hidden=-0.95 - gap_m > Y_M) for gap_m in (1, 2, 3)]
    assert {each.limit for each in found} == {SpeedLimit.HIDDEN_GROUND}
    assert 2 < found[0].speed_mps < 6 < found[1].speed_mps < found[2].speed_mps
    runner = new_stage(step_out_mps=3)
    assert safe(hidden=Y_M < -3.95, stage=runner).speed_mps < found[2].speed_mps / 2


def test_cameras_alone_do_not_take_the_roadside_to_be_open():
    found = safe(ranged=NOWHERE)
    assert (found.limit, 3 < found.speed_mps < 8) == (SpeedLimit.UNCHECKED_GROUND, True)


def test_a_vehicle_that_brakes_gently_is_allowed_less():
    found = safe(stage=new_stage({"braking_mps2": 2, "braking_delay_s": 0.8}))
    assert 48 < Braking(1.0, 2.0).stopping_distance_m(found.speed_mps) < 60 - BUMPER_M


def test_a_car_that_cannot_see_may_not_move():
    assert safe(able=NOWHERE).speed_mps == 0
    assert new_stage().process(replace(tracks(*AWAY), settled=False)).safe_speed.speed_mps == 0
    watchdog = Watchdog(Settings())
    watchdog.heard(0, 0)
    silences = [watchdog.check(step * 10**8) for step in range(40)]
    assert {scene.safe_speed.speed_mps for scene in silences if scene} == {0}


def test_from_scans_a_wall_across_the_road_and_an_outage_are_stopped_for(drive):
    wall = [Person(14, y, height=2.6) for y in np.arange(-2, 2, 0.15)]
    scenes = drive(without(Rig(wall).messages(1.2), "lidar", "camera", start=0.5, end=1.1))
    assert 5 < needs_m(scenes[4].safe_speed) < 14
    blind = [scene.safe_speed.speed_mps for scene in scenes if not scene.context.has_data]
    assert set(blind) == {0}
