"""Drop-outs, rates, clocks and jumps in time, from a bag through the whole pipeline."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_rig import (
    START_NS,
    TOPICS,
    Person,
    Rig,
    changed,
    error_m,
    health,
    ids_of,
    in_order,
    seconds,
    without,
)

from vru_perception.base.clock import Now
from vru_perception.config import from_parameters
from vru_perception.intent.scene import State
from vru_perception.messages.inputs import connect_inputs
from vru_perception.messages.typestore import build
from vru_perception.sensors.sets import SensorStatus
from vru_perception.sensors.stage import SyncStage

WALKER = Person(14, 3.5, vy=-0.4)
ALL = {"lidar": 10, "camera": 10, "thermal": 10}


@pytest.fixture(scope="module")
def three_seconds():
    return Rig([WALKER], speed=1.0, rates=ALL).messages(3)


def rig_parameters(names):
    return {f"sensors__{name}__topic": TOPICS[name] for name in names}


def synced(messages, names, slowdown=1.0, host=None, until=0.0):
    """(when it left, set) from the sync stage alone. The host's clock is years off by default."""
    settings = from_parameters({f"sensors.{name}.topic": TOPICS[name] for name in names})
    sync, sets, waiting = SyncStage(settings), [], in_order(messages)
    inputs = {each.topic: each for each in connect_inputs(settings, sync)}
    for t in np.arange(0, max(until, waiting[-1].t + 0.1), 0.002):
        steady_ns = round((1000 + t * slowdown) * 1e9)
        now = Now(steady_ns, host(t) if host else steady_ns)
        while waiting and waiting[0].t <= t:
            message = waiting.pop(0)
            if message.topic in inputs:
                inputs[message.topic].receive(build(message.type_name, message.fields), now)
        sets += [(t, sensor_set) for sensor_set in sync.poll(now)]
    return sets


def test_a_healthy_rig_gives_one_complete_set_for_each_scan(drive, three_seconds):
    scenes = drive(three_seconds)
    assert [round(seconds(scene), 3) for scene in scenes] == list(
        np.round(np.arange(30) / 10 + 0.02, 3)
    )
    assert [scene.state for scene in scenes] == [State.INITIALISING] * 2 + [State.OK] * 28
    assert scenes[-1].road_users[0].seen_by == ["lidar", "camera", "thermal"]
    assert error_m(scenes[-1], WALKER) < 0.15


@pytest.mark.parametrize("name", ALL)
def test_a_lost_sensor_is_named_and_the_person_keeps_their_id(drive, three_seconds, name):
    scenes = drive(without(three_seconds, name, start=1, end=2))
    outage = [scene for scene in scenes if 1.0 < seconds(scene) < 2.0]
    assert len(outage) == 10
    assert {(s.state, health(s, name).status) for s in outage} == {
        (State.DEGRADED, SensorStatus.SILENT)
    }
    assert name in outage[0].state_reason
    assert np.isnan(health(outage[0], name).range_m)
    assert scenes[-1].state == State.OK
    assert ids_of(scenes) == {1}
    assert all(scene.road_users for scene in scenes[1:])


@pytest.mark.parametrize("survivor", ALL)
def test_any_one_sensor_is_enough(drive, three_seconds, survivor):
    scenes = drive(without(three_seconds, *ALL.keys() - {survivor}, start=1))
    assert ids_of(scenes) == {1}
    assert scenes[-1].road_users[0].seen_by == [survivor]
    assert error_m(scenes[-1], WALKER) < 0.5


@pytest.mark.parametrize("lost", [["lidar"], ["camera"], list(ALL)])
def test_output_goes_on_within_a_period_and_the_deadline(three_seconds, lost):
    sets = synced(without(three_seconds, *lost, start=1), ALL, until=3)
    assert sets[-1][0] > 2.85
    assert np.diff([left for left, _ in sets]).max() <= 0.1 + 0.05 + 0.011


@pytest.mark.parametrize(
    ("lidar_hz", "camera_hz", "set_hz"),
    [(10, 30, 10), (10, 60, 10), (20, 60, 20), (5, 30, 10), (10, 25, 12.5), (10, 15, 15)],
)
def test_a_fast_camera_that_stands_in_keeps_near_the_lidars_pace(lidar_hz, camera_hz, set_hz):
    rig = Rig(rates={"lidar": lidar_hz, "camera": camera_hz}, beams=8)
    messages = without(rig.messages(3), "lidar", start=1, end=2.15)
    timed_sets = synced(messages, ["lidar", "camera"])
    outage = [(left, s) for left, s in timed_sets if 1.35 < left < 2.15]
    stamps_s = np.array([seconds(s) for _, s in outage])
    np.testing.assert_allclose(np.diff(stamps_s), 1 / set_hz, atol=1e-6)
    assert (np.array([left for left, _ in outage]) - stamps_s).max() < 0.04
    camera = [health(s, "camera") for left, s in timed_sets if left < 3]
    assert {(each.status, each.dropped_count) for each in camera} == {(SensorStatus.OK, 0)}
    assert [s for left, s in timed_sets if left < 3][-1].scans


def test_a_rig_of_one_fast_camera_uses_every_frame():
    sets = synced(Rig(rates={"camera": 30}).messages(1), ["camera"])
    assert sum(len(s.frames) for _, s in sets) == 30


def test_a_sensor_that_never_starts_costs_no_frame(three_seconds):
    sets = [s for _, s in synced(without(three_seconds, "lidar"), ALL) if s.frames]
    assert [len(sensor_set.frames) for sensor_set in sets] == [2] * 30
    assert health(sets[-1], "lidar").status == SensorStatus.SILENT


def test_with_all_sensors_dead_the_output_is_blind_and_not_empty_road(drive, three_seconds):
    scenes = drive(without(three_seconds, *ALL, start=1, end=2))
    outage = [scene for scene in scenes if 1.0 < seconds(scene) < 2.01]
    assert len(outage) >= 8
    assert {scene.state for scene in outage} == {State.BLIND}
    assert outage[-1].road_users[0].seen_by == []
    assert scenes[-1].state == State.OK
    assert ids_of(scenes) == {1}


@pytest.mark.parametrize(
    ("lidar_hz", "camera_hz"), [(10, 9), (10, 30), (10, 60), (20, 9), (20, 30)]
)
def test_the_nearest_frame_is_paired_at_any_rates(lidar_hz, camera_hz):
    rig = Rig(rates={"lidar": lidar_hz, "camera": camera_hz}, beams=8)
    sets = [s for _, s in synced(rig.messages(2), ["lidar", "camera"]) if s.scans]
    assert len(sets) == 2 * lidar_hz
    stamps = np.array([rig.stamp(t) for t in np.arange(2 * camera_hz) / camera_hz + 0.024])
    paired = [(s.context.stamp_ns, s.frames[0].view.stamp_ns) for s in sets if s.frames]
    assert len(paired) >= 2 * min(lidar_hz, camera_hz) - 1
    for set_ns, frame_ns in paired:
        assert abs(frame_ns - set_ns) == np.abs(stamps - set_ns).min()
    # A slower camera between two frames is no fault.
    assert {health(s, "camera").status for s in sets[3:-2]} == {SensorStatus.OK}


def test_late_doubled_and_out_of_order_frames_still_pair_with_the_nearest():
    rig = Rig(rates={"lidar": 10, "camera": 60}, beams=8)
    clean, random = rig.messages(2), np.random.default_rng(0)
    messy = changed(
        clean, "camera", lambda m: replace(m, t=m.t + random.uniform(0, 0.04)), start=0.2
    )
    messy += [replace(m, t=m.t + 0.03) for m in clean if m.topic == TOPICS["lidar"]]
    sets = [s for _, s in synced(messy, ["lidar", "camera"]) if s.scans]
    assert len(sets) == 20
    assert {s.frames[0].view.stamp_ns - s.context.stamp_ns for s in sets} == {4_000_000}
    assert health(sets[-1], "lidar").dropped_count >= 19


def test_a_camera_that_is_always_too_late_is_named_and_a_longer_deadline_mends_it(
    drive, three_seconds
):
    late = changed(three_seconds, "camera", lambda m: replace(m, t=m.t + 0.2))
    camera = health(drive(late)[20], "camera")
    assert camera.status == SensorStatus.LATE
    assert "sync.deadline_s" in camera.detail
    assert drive(late, sync__deadline_s=0.25)[20].state == State.OK


CLOCKS = {
    "tai": (lambda ns: ns + 37 * 10**9, "+37.00 s", {"clock_offset_s": -37}),
    "boot": (
        lambda ns: ns - START_NS + 500 * 10**9,
        "-1699999500.00 s",
        {"clock_offset_s": 1699999500},
    ),
    "zero": (lambda ns: 0, "stay at 0.000", {"stamp_source": "arrival"}),
    "drifting": (lambda ns: ns + (ns - START_NS) // 2, "s from", {"stamp_source": "arrival"}),
}


@pytest.mark.parametrize("name", ["lidar", "camera"])
@pytest.mark.parametrize("clock", CLOCKS)
def test_a_wrong_clock_is_named_left_out_and_mended_by_a_setting(drive, three_seconds, name, clock):
    change, words, fix = CLOCKS[clock]
    messages = changed(three_seconds, name, lambda m: m.restamped(change))
    scenes = drive(messages)
    assert health(scenes[-3], name).status == SensorStatus.CLOCK_OFF
    assert words in health(scenes[-3], name).detail
    assert scenes[-3].state == State.DEGRADED
    assert len({scene.context.epoch for scene in scenes}) == 1
    assert scenes[-3].road_users[0].id == 1
    assert seconds(scenes[-1]) == pytest.approx(2.92, abs=0.02)
    fixes = {f"sensors__{name}__{key}": value for key, value in fix.items()}
    assert drive(messages, **rig_parameters(ALL), **fixes)[-1].state == State.OK


def test_without_a_host_clock_the_majority_decides(three_seconds):
    messages = changed(three_seconds, "lidar", lambda m: m.restamped(CLOCKS["tai"][0]))
    last = [s for _, s in synced(messages, ALL) if s.frames][-1]
    assert health(last, "lidar").status == SensorStatus.CLOCK_OFF
    assert len(last.frames) == 2


def test_one_wild_stamp_resets_nothing(drive, three_seconds):
    scenes = drive(changed(three_seconds, "lidar", lambda m: m.restamped(lambda ns: 5), 1.5, 1.6))
    assert ids_of(scenes) == {1}
    assert State.INITIALISING not in {scene.state for scene in scenes[3:]}


def looped(messages, duration):
    first = [m for m in messages if m.t < duration]
    return first + [replace(m, t=m.t + duration) for m in first if m.topic != "/tf_static"]


def test_the_second_loop_of_a_bag_equals_the_first(drive):
    scenes = drive(looped(Rig([WALKER], speed=1.0, yaw_rate=0.05, rates=ALL).messages(5), 5))
    assert len(scenes) == 100
    for first, second in zip(scenes[:50], scenes[50:], strict=True):
        assert (first.context.stamp_ns, first.state) == (second.context.stamp_ns, second.state)
        assert [[*u.position_m, *u.velocity_mps, u.risk] for u in first.road_users] == [
            [*u.position_m, *u.velocity_mps, u.risk] for u in second.road_users
        ]
    assert (ids_of(scenes[:50]), ids_of(scenes[50:])) == ({1}, {2})


@pytest.mark.parametrize("with_clock", [False, True])
@pytest.mark.parametrize("slowdown", [1, 2, 10])
def test_a_looped_bag_at_any_speed_gives_the_same_sets(three_seconds, slowdown, with_clock):
    host = (lambda t: START_NS + round(t % 3 * 1e9)) if with_clock else None
    sets = [s for _, s in synced(looped(three_seconds, 3), ALL, slowdown, host)][:60]
    assert [(len(s.scans), len(s.frames), s.context.ego.known) for s in sets] == [(1, 2, True)] * 60
    assert [s.context.epoch for s in sets] == [1] * 30 + [2] * 30


@pytest.mark.parametrize("pause", [0.3, 0.8, 4.0])
def test_a_pause_keeps_the_tracks(drive, three_seconds, pause):
    scenes = drive([replace(m, t=m.t + pause * (m.t > 1.5)) for m in three_seconds])
    seen = [scene for scene in scenes if scene.context.has_data]
    assert [scene.state for scene in seen[2:]] == [State.OK] * 28
    assert ids_of(scenes) == {1}


def test_a_pause_of_simulated_time_is_not_blindness(three_seconds):
    paused = [replace(m, t=m.t + 2 * (m.t > 1.5)) for m in three_seconds]
    sets = synced(paused, ALL, host=lambda t: START_NS + round(min(t, max(1.5, t - 2)) * 1e9))
    assert [len(s.frames) for _, s in sets[:30]] == [2] * 30


def test_a_seek_forwards_starts_afresh(drive):
    messages = Rig([WALKER], speed=0.5).messages(6)
    sought = [replace(m, t=m.t - 3 * (m.t >= 4)) for m in messages if not 1 <= m.t < 4]
    scenes = drive(sought)
    assert [scene.state for scene in scenes[10:13]] == [State.INITIALISING] * 2 + [State.OK]
    assert error_m(scenes[-1], WALKER) < 0.15


@pytest.mark.parametrize("is_held", [False, True], ids=["sync is busy", "detection is busy"])
def test_under_overload_the_newest_set_wins_and_the_rest_are_counted(three_seconds, is_held):
    settings = from_parameters({"sensors.lidar.topic": TOPICS["lidar"]})
    sync, now = SyncStage(settings), Now(0, 0)
    inputs = {each.topic: each for each in connect_inputs(settings, sync)}
    for message in [m for m in three_seconds if m.t < 0.66 and m.topic in inputs]:
        now = Now(round(message.t * 1e9), START_NS)
        inputs[message.topic].receive(build(message.type_name, message.fields), now)
        if is_held:
            assert not list(sync.poll(now, hold=True))
    (newest,) = sync.poll(now, newest_only=True)
    assert (seconds(newest), newest.context.sequence) == (0.62, 7)
    assert newest.context.ego.known


def test_a_bag_recorded_in_one_burst_loses_no_frame(drive):
    messages = Rig(beams=8).messages(10)
    scenes = drive([replace(m, t=m.t / 1e4) for m in messages])
    assert sum(health(scene, "camera").contributed for scene in scenes) == 100


@pytest.mark.parametrize("absent", [["thermal"], ["/tf", "/odom"]])
def test_slow_playback_never_bunches_sets_up_for_want_of_an_input(three_seconds, absent):
    messages = without(without(three_seconds, *absent), *ALL, start=1)
    left_s = [left for left, s in synced(messages, ALL, slowdown=10) if s.scans]
    assert len(left_s) == 10
    assert np.diff(left_s).min() > 0.04
