"""Radars, from a bag's messages to the published people."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_radar import Radar, with_radar
from synthetic_rig import Person, Rig, changed, error_m, health, ids_of, pose, without, write_bag

from vru_perception.intent.scene import State
from vru_perception.messages.coverage import missed_percent
from vru_perception.sensors.doppler import DopplerCorrector
from vru_perception.sensors.sets import SensorKind, SensorStatus
from vru_perception.tracking import imm

WALKER = Person(30, 1.0, vx=-1.4)
TOPIC = "/radar/points"


def alone(*people, speed=8.0, **more):
    return Rig(list(people), speed=speed, rates={}, **more)


@pytest.mark.parametrize(
    "driver",
    [
        {},
        {"speed_field": None},
        {"speed_field": "V_r", "sign": -1},
        {"speed_field": "range_rate", "compensated": True},
        {"mounting": pose(3.6, 0.8, 0.6, roll=np.pi, yaw=0.5)},
    ],
    ids=["cloud", "scan", "approaching_is_positive", "compensated", "corner_upside_down"],
)
def test_alone_it_reports_a_walker_with_their_velocity_and_no_rail(drive, driver):
    scenes = drive(with_radar(alone(WALKER), 1.0, **driver))
    assert ids_of(scenes) == {1}
    assert max(error_m(scene, WALKER) for scene in scenes[3:]) < 0.3
    first = next(user for scene in scenes for user in scene.road_users)
    assert (first.velocity_mps[0], first.seen_by) == (pytest.approx(-1.4, abs=0.3), ["radar"])


@pytest.mark.parametrize(("speed", "yaw_rate"), [(0, 0), (2, 0), (33, 0), (8, 0.3), (-3, 0)])
def test_rails_and_posts_are_nobody(drive, speed, yaw_rate):
    scenes = drive(with_radar(alone(speed=speed, yaw_rate=yaw_rate), 2.0))
    assert (ids_of(scenes), health(scenes[-1], "radar").status) == (set(), SensorStatus.OK)


def test_someone_who_crosses_its_line_of_sight_is_found_by_their_trail(drive):
    crosser = Person(30, -1.2, vy=1.4)
    scenes = drive(with_radar(alone(crosser), 1.6))
    assert error_m(scenes[-1], crosser) < 0.3
    first = next(scene.road_users[0] for scene in scenes if scene.road_users)
    assert first.velocity_mps[:2] == pytest.approx([0, 1.4], abs=0.5)
    assert ids_of(scenes) == {1}


@pytest.mark.parametrize(("speed", "rcs_dbsm"), [(14.0, -6.0), (4.0, 12.0)])
def test_what_is_too_fast_or_echoes_too_strongly_is_a_vehicle(drive, speed, rcs_dbsm):
    assert not ids_of(drive(with_radar(alone(Person(20, 0, vx=speed)), 0.8, rcs_dbsm=rcs_dbsm)))


def test_alone_it_never_claims_a_clear_road(drive):
    last = drive(with_radar(alone(Person(20, 0), speed=3), 1.0))[-1]
    assert (last.road_users, last.state) == ([], State.DEGRADED)
    assert missed_percent(last.context).min() == 100
    radar = health(last, "radar")
    assert (radar.kind, radar.status) == (SensorKind.RADAR, SensorStatus.OK)
    assert abs(radar.sector_centre_rad) < 0.2 < 1.5 < radar.sector_width_rad < 2.2


@pytest.mark.parametrize("person", [Person(14, 2.0), Person(16, 2.0, vx=-1.2)])
def test_it_carries_someone_whom_the_other_sensors_have_lost(drive, person):
    messages = without(with_radar(Rig([person]), 4.0), "camera", "lidar", start=1.0)
    scenes = drive(messages)
    assert scenes[8].road_users[0].seen_by == ["lidar", "camera", "radar"]
    assert scenes[8].state == State.OK
    assert (ids_of(scenes), scenes[-1].road_users[0].seen_by) == ({1}, ["radar"])
    assert error_m(scenes[-1], person) < 0.3


def test_it_does_not_keep_what_working_sensors_no_longer_see(drive):
    rig = Rig([Person(14, 2.0)])
    early, late = rig.messages(1.0), replace(rig, people=[]).messages(4.5)
    scenes = drive(early + [m for m in late if m.t > 1.0] + Radar(rig).messages(4.5))
    assert (len(scenes[8].road_users), scenes[-1].road_users) == (1, [])


def test_it_gives_a_camera_the_range_of_a_child(drive):
    child = Person(20, 2.0, vx=-1.2, height=1.2)
    rig = Rig([child], rates={"camera": 10})
    by_camera, by_both = drive(rig.messages(0.8))[-1], drive(with_radar(rig, 0.8))[-1]
    assert error_m(by_both, child) < 0.2 < error_m(by_camera, child)
    assert by_both.road_users[0].size_m[2] == pytest.approx(1.2, abs=0.15)


def test_several_are_found_named_and_joined_on_one_person(drive):
    rig = alone(WALKER, Person(-15, 2, vx=5.0))
    radars = [
        Radar(rig, "ars_front"),
        Radar(rig, "ars_corner", pose(3.5, 0.8, 0.6, yaw=0.4)),
        Radar(rig, "ars_rear", pose(-1, 0, 0.6, yaw=np.pi)),
    ]
    last = drive(rig.messages(1.0) + [m for radar in radars for m in radar.messages(1.0)])[-1]
    seen_by = sorted(user.seen_by for user in last.road_users)
    assert seen_by == [["radar_corner", "radar_front"], ["radar_rear"]]


def test_without_odometry_it_still_tells_a_walker_from_the_rails(drive):
    scenes = drive(without(with_radar(alone(WALKER, speed=5), 1.0), "/tf", "/odom"))
    (user,) = scenes[-1].road_users
    assert (ids_of(scenes), user.velocity_mps[0]) == ({1}, pytest.approx(-6.4, abs=0.7))


def test_the_sign_can_be_set_for_a_driver_that_hides_it(drive):
    rig = {"sensors__radar__topic": TOPIC, "sensors__radar__approaching_is_positive": True}
    scenes = drive(with_radar(alone(WALKER), 0.8, sign=-1, compensated=True), **rig)
    assert scenes[-1].road_users[0].velocity_mps[0] == pytest.approx(-1.4, abs=0.2)


@pytest.mark.parametrize("lost", [[], ["/tf", "/odom"]], ids=["odometry", "none"])
def test_speeds_that_wrap_round_are_unwrapped(drive, lost):
    rig = alone(WALKER, speed=13)

    def wrapped(message):
        rows = Radar(rig).returns(message.t)
        rows[:, 3] = (rows[:, 3] + 5) % 10 - 5
        return Radar(rig).scan(message.t, rows)

    messages = without(changed(with_radar(rig, 0.8), TOPIC, wrapped), *lost)
    scenes = drive(messages, sensors__radar__topic=TOPIC, sensors__radar__max_radial_speed_mps=5)
    assert (ids_of(scenes), len(scenes[-1].road_users)) == ({1}, 1)


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        (lambda radar, t: radar.scan(t, radar.returns(0.3)), SensorStatus.FROZEN, "repeats"),
        (lambda radar, t: radar.scan(t, np.empty((0, 5))), SensorStatus.BLINDED, "0%"),
        (lambda radar, t: radar.scan(t, np.full((9, 5), np.nan)), SensorStatus.BLINDED, "0%"),
        (lambda radar, t: replace(radar, speed_field="snr").scan(t), SensorStatus.BAD_DATA, "snr"),
        (
            lambda radar, t: radar.scan(t, radar.returns(t) * [1, 1, 1, 3.6, 1]),
            SensorStatus.UNCALIBRATED,
            "m/s",
        ),
    ],
    ids=["frozen", "covered", "nan", "no_speed", "km_per_hour"],
)
def test_a_fault_is_named_and_makes_no_ghost(drive, fault, status, words):
    rig = alone()
    messages = changed(with_radar(rig, 2.8), TOPIC, lambda m: fault(Radar(rig), m.t), start=0.4)
    scenes = drive(messages)
    radar = health(scenes[-1], "radar")
    assert (radar.status, words in radar.detail) == (status, True)
    assert (scenes[-1].state, ids_of(scenes)) == (State.BLIND, set())


def test_odometry_that_lags_in_hard_braking_does_not_move_the_street():
    rows = Radar(alone(speed=10)).returns(0.0)
    speeds = DopplerCorrector().over_ground(rows[:, :3], rows[:, 3], np.array([10.9, 0]))
    assert np.abs(speeds.radial_mps).max() < speeds.still_mps < 0.5


def test_a_speed_updates_each_mode_as_the_kalman_equations_do():
    random = np.random.default_rng(0)
    roots, states = random.normal(size=(1, 4, 4, 4)), random.normal(size=(1, 4, 4))
    covariances, row = roots @ roots.swapaxes(2, 3), np.array([0, 0, 0.6, 0.8])
    weights, after, spreads = imm.update_speed(
        imm.MODE_SHARES[None], states, covariances, row[None, 2:], np.ones(1), np.array([0.2])
    )
    likelihoods = []
    for mode, (state, covariance) in enumerate(zip(states[0], covariances[0], strict=True)):
        variance, error = row @ covariance @ row + 0.2, 1 - row @ state
        gain = covariance @ row / variance
        assert after[0, mode] == pytest.approx(state + gain * error)
        assert spreads[0, mode] == pytest.approx((np.eye(4) - np.outer(gain, row)) @ covariance)
        likelihoods.append(
            imm.MODE_SHARES[mode] * np.exp(-(error**2) / variance / 2) / variance**0.5
        )
    assert weights[0] == pytest.approx(likelihoods / np.sum(likelihoods))


def test_check_lists_it_and_none_takes_it_out(command, tmp_path):
    bag = write_bag(tmp_path / "drive.mcap", with_radar(Rig(rates={"lidar": 10}), 0.5))
    code, out, _ = command("check", bag)
    assert (code, TOPIC in out, "No faults" in out) == (0, True, True)
    printed = command("check", bag, "--radar", "none")[1]
    assert (printed.count(TOPIC), f"{TOPIC} is not used" in printed) == (1, True)
