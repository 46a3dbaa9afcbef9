"""Sensors that cannot see, through all the stages: they say so, and they outvote nobody."""

from dataclasses import replace

import numpy as np
import pytest
from sensor_faults import EVERY_FAULT, FAULTS, halves, with_fault
from synthetic_rig import (
    Person,
    Rig,
    changed,
    health,
    ids_of,
    pinhole,
    pose,
    seconds,
    without,
    write_bag,
)

from vru_perception.base import polar
from vru_perception.intent.scene import State
from vru_perception.messages.clouds import cloud_fields
from vru_perception.messages.coverage import CELL_M, REACH_M, missed_percent
from vru_perception.sensors.sets import SensorStatus
from vru_perception.settings import VehicleSettings

# People at the roadside give a scan something that should pass as the car drives.
CROWD = [Person(x, y) for x in (11, 13, 15) for y in (-3.5, 3.5)]


def is_found(scene, person):
    return any(
        np.hypot(*(user.position_m[:2] - person.at(seconds(scene)))) < 1.5
        for user in scene.road_users
    )


@pytest.mark.parametrize(("sensor", "name"), EVERY_FAULT)
def test_a_lone_sensor_that_cannot_see_never_says_ok(drive, sensor, name):
    rig = Rig(CROWD, speed=5, rates={sensor: 10})
    scenes = drive(with_fault(rig, rig.messages(0.9), sensor, name))
    assert scenes[2].state == State.OK
    assert State.OK not in {scene.state for scene in scenes[6:]}
    last = scenes[-1]
    if name == "blocked ahead":
        assert "along the corridor" in last.state_reason
        assert (
            abs(health(last, sensor).sector_centre_rad) > health(last, sensor).sector_width_rad / 2
        )
    else:
        wanted = SensorStatus.FROZEN if "frozen" in name else SensorStatus.BLINDED
        assert (last.state, health(last, sensor).status) == (State.BLIND, wanted)
    if "frozen" in name or name == "blocked ahead":
        assert (
            missed_percent(last.context)[round(REACH_M / CELL_M), round((REACH_M + 15) / CELL_M)]
            == 100
        )


@pytest.mark.parametrize("sensor", FAULTS)
def test_a_standing_car_in_a_still_street_is_not_frozen(drive, sensor):
    scenes = drive(Rig(CROWD, rates={sensor: 10}).messages(1))
    assert {scene.state for scene in scenes[2:]} == {State.OK}


def test_a_car_on_a_bare_plain_has_no_frozen_lidar(drive):
    scenes = drive(Rig([], speed=8, rates={"lidar": 10}).messages(1))
    assert {scene.state for scene in scenes[2:]} == {State.OK}


@pytest.mark.parametrize("sensor", FAULTS)
def test_a_frozen_sensor_is_trusted_again_only_once_tracks_have_settled(drive, sensor):
    rig = Rig(CROWD, speed=5, rates={sensor: 10})
    working = rig.messages(1.6)
    frozen = with_fault(rig, working, sensor, "frozen under noise")
    states = [
        s.state
        for s in drive([m for m in frozen if m.t < 1.1] + [m for m in working if m.t >= 1.1])
    ]
    assert states[10:14] == [State.BLIND, State.INITIALISING, State.INITIALISING, State.OK]


def test_the_first_sets_after_an_outage_are_not_ok(drive):
    scenes = drive(without(Rig(CROWD).messages(1.6), "lidar", "camera", start=0.5, end=1.1))
    states = [scene.state for scene in scenes if scene.context.has_data and seconds(scene) > 1.1]
    assert states[:3] == [State.INITIALISING, State.INITIALISING, State.OK]


@pytest.mark.parametrize(
    ("speed", "state"), [(8, State.OK), (33, State.DEGRADED), (-3, State.DEGRADED)]
)
def test_the_state_is_ok_only_if_the_car_can_see_as_far_as_it_needs_to_stop(drive, speed, state):
    last = drive(Rig([], speed=speed, rates={"lidar": 10}).messages(0.6))[-1]
    assert (last.state, health(last, "lidar").status) == (state, SensorStatus.OK)
    stopping_m = max(VehicleSettings().braking.after_noticing().stopping_distance_m(speed), 4)
    assert (f"{stopping_m:.0f} m to stop" in last.state_reason) == (speed != 8)


def test_what_the_street_hides_is_missed_but_is_no_fault(drive):
    wall = [Person(9, y, height=2.6) for y in np.arange(-1.2, 1.3, 0.15)]
    last = drive(Rig(wall).messages(0.5))[-1]
    (coverage,) = last.context.coverage
    behind, beside = np.array([[16.0, 0], [16, 7]])
    assert last.state == State.OK
    assert polar.chances_at(coverage.able_percent, behind, 1.15) > 0.25
    assert polar.chances_at(coverage.seen_percent, behind, 1.15) == 0
    assert not coverage.seen_percent[polar.CHILD, 0, polar.RANGES_M > 12].any()
    assert polar.chances_at(coverage.seen_percent, beside, 1.15) > 0.25


@pytest.mark.parametrize("seed", range(12))
def test_adding_a_sensor_working_or_broken_loses_nobody(drive, seed):
    random = np.random.default_rng(seed)
    person = Person(random.uniform(12, 30), random.uniform(-3, 3), height=random.uniform(1.2, 1.9))
    rig = Rig([person, *CROWD[:2]], speed=random.uniform(4, 8), beams=random.choice([16, 32, 64]))
    sensor, name = EVERY_FAULT[random.integers(len(EVERY_FAULT))]
    messages = rig.messages(0.9)
    alone = drive(messages, **{f"sensors__{o}__topic": m for o, m in OTHER[sensor].items()})
    for added in (messages, with_fault(rig, messages, sensor, name, start=0)):
        assert is_found(drive(added)[-1], person) >= is_found(alone[-1], person)


OTHER = {"camera": {"lidar": "/lidar/points"}, "lidar": {"camera": "/camera/image_raw"}}


@pytest.mark.parametrize("seed", range(12))
def test_a_collision_is_warned_of_in_time_or_the_state_was_not_ok(drive, seed):
    random = np.random.default_rng(seed)
    speed = random.uniform(4, 30)
    last_moment_m = VehicleSettings().front_m + VehicleSettings().braking.stopping_distance_m(speed)
    person = Person(
        last_moment_m + 1.2 * speed, random.uniform(-0.6, 0.6), height=random.uniform(0.9, 1.9)
    )
    sensors = [["lidar"], ["camera"], ["lidar", "camera"]][seed % 3]
    rig = Rig(
        [person, *CROWD],
        speed=speed,
        beams=random.choice([16, 32, 64]),
        rates=dict.fromkeys(sensors, 10),
    )
    messages = rig.messages(1.2)
    for sensor in sensors:
        if random.random() < 0.5:
            messages = with_fault(rig, messages, sensor, random.choice(list(FAULTS[sensor])))
    last = drive(messages)[-1]
    assert last.state != State.OK or any(user.warning for user in last.road_users)


def test_several_lidars_are_found_pooled_and_each_has_its_own_health(drive):
    rig = Rig([Person(12, 3)], rates={"lidar": 10})
    rig.mountings |= {"left": pose(1, 0.3, 1.8, yaw=0.7), "right": pose(1, -0.3, 1.8, yaw=-0.7)}
    scenes = drive(without(halves(rig, rig.messages(1.4)), "/sensing/lidar_left/points", start=0.7))
    assert (scenes[5].state, scenes[5].road_users[0].seen_by) == (
        State.OK,
        ["lidar_left", "lidar_right"],
    )
    assert (scenes[-1].state, scenes[-1].road_users[0].seen_by) == (State.DEGRADED, ["lidar_right"])
    assert health(scenes[-1], "lidar_left").status == SensorStatus.SILENT
    assert ids_of(scenes) == {1} and is_found(scenes[-1], rig.people[0])


def test_a_radar_that_is_named_as_a_lidar_is_called_what_it_is(drive):
    targets = np.ones(300, [(name, "<f4") for name in ("x", "y", "z", "doppler")])

    def as_radar(message):
        return replace(message, fields=cloud_fields(targets, Rig().stamp(message.t), "lidar"))

    messages = changed(Rig().messages(0.4), "lidar", as_radar)
    lidar = health(drive(messages, sensors__lidar__topic="/lidar/points")[-1], "lidar")
    assert (lidar.status, "radar's" in lidar.detail) == (SensorStatus.BAD_DATA, True)


@pytest.mark.parametrize(("sensor", "name"), [("camera", "defocused"), ("lidar", "8 m")])
def test_check_fails_a_rig_with_a_blinded_sensor(command, tmp_path, monkeypatch, sensor, name):
    monkeypatch.chdir(tmp_path)
    rig = Rig(CROWD)
    bag = write_bag(tmp_path / "bag", with_fault(rig, rig.messages(0.5), sensor, name, start=0))
    code, printed, _ = command("check", bag)
    assert code == 1 and f"{sensor}, in 5 of 5 sets: It can make out people in only" in printed


def test_a_camera_in_haze_covers_the_near_street_but_not_the_far_one(drive):
    def last_scene(contrast):
        rig = Rig([], speed=12, rates={"camera": 10}, model=pinhole(640, 480, 520))
        clear, distance = rig.picture, np.s_[220:285]

        def picture(name, t):
            pixels = clear(name, t)
            pixels[distance] = 190 * (1 - contrast) + contrast * pixels[distance]
            return pixels

        rig.picture = picture
        return drive(rig.messages(0.5))[-1]

    clear, hazy = last_scene(1.0), last_scene(0.1)
    assert (clear.state, hazy.state) == (State.OK, State.DEGRADED)
    assert health(hazy, "camera").status == SensorStatus.OK
    assert 5 < health(hazy, "camera").range_m < 20 < health(clear, "camera").range_m
    assert hazy.safe_speed.speed_mps <= clear.safe_speed.speed_mps


def test_a_lidar_that_is_aimed_at_the_ground_is_not_blinded(drive):
    rig = Rig([], speed=8, rates={"lidar": 10})
    rig.mountings["lidar"] = pose(3.8, 0, 1.8, pitch=np.radians(28))
    last = drive(rig.messages(0.6))[-1]
    assert health(last, "lidar").status == SensorStatus.OK
    assert health(last, "lidar").range_m < 10
    assert last.state == State.DEGRADED
