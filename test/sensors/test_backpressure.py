"""A detection node that is a little too slow makes some sets cheaper, rather than dropping them."""

from dataclasses import replace
from itertools import pairwise

import pytest
from synthetic_rig import Person, Rig, error_m, ids_of

from vru_perception.detection.stage import DetectionStage
from vru_perception.sensors.backpressure import Backpressure

MAKING_MS, CHEAP_MS = 30, 40


def served(work_ms, count=300):
    """Sync and a node with a queue of one, at 10 Hz, millisecond by millisecond.

    Gives the sets that were made, and for each finished one whether it was cheap and its age.
    """
    pressure, made, done = Backpressure(), [0], {}
    making = waiting = working = None
    has_waited = False
    for now_ms in range(100 * count + 99):
        now_s, due = now_ms / 1000, now_ms // 100
        if working and now_ms >= working[2]:
            pressure.note_finished(working[0], now_s)
            done[working[0]], working = (working[1], now_ms - 100 * working[0]), None
        if making and now_ms >= making[2]:
            pressure.note_sent(*making[:2], now_s - MAKING_MS / 1000, now_s)
            waiting, making = making[:2], None
        if not making and due > made[-1]:
            if not pressure.wait_s(now_s):
                making = due, pressure.is_behind(due, has_waited, now_s), now_ms + MAKING_MS
                made.append(due)
            has_waited = not making
        if waiting and not working:
            sequence, is_cheap = waiting
            working = sequence, is_cheap, now_ms + (CHEAP_MS if is_cheap else work_ms(sequence))
            waiting = None
    return made[1:], done


def test_a_computer_that_drops_no_set_sheds_nothing():
    made, done = served(lambda sequence: 150 if sequence % 20 == 10 else 70)
    assert len(made) == len(done) + 1 == 300
    assert not any(is_cheap for is_cheap, _ in done.values())


def test_a_computer_that_is_too_slow_drops_one_set_and_recovers_when_it_can():
    _, done = served(lambda sequence: 130 if sequence < 200 else 60)
    assert len(done) == 299
    assert not any(is_cheap for sequence, (is_cheap, _) in done.items() if sequence > 202)


@pytest.mark.parametrize("work_ms", [200, 450, 1500])
def test_under_any_overload_no_set_is_made_in_vain_and_none_grows_old_in_a_queue(work_ms):
    made, done = served(lambda _: work_ms)
    settled = [sequence for sequence in made[:-2] if sequence > 100]
    assert set(settled) <= set(done)
    assert max(done[sequence][1] for sequence in settled) <= 100 + MAKING_MS + work_ms


def test_sync_goes_on_when_detection_dies():
    made, _ = served(lambda sequence: 70 if sequence < 100 else 10**6)
    assert made[-190:] == list(range(111, 301))


def test_behind_the_detector_rests_in_every_second_set_and_nobody_is_lost(drive, monkeypatch):
    process, find, looked = DetectionStage.process, DetectionStage._find_people, []

    def noting(stage, context, *more):
        looked.append(context.sequence)
        return find(stage, context, *more)

    def behind(stage, sensor_set):
        return process(stage, replace(sensor_set, is_behind=True))

    monkeypatch.setattr(DetectionStage, "process", behind)
    monkeypatch.setattr(DetectionStage, "_find_people", noting)
    walker = Person(10, 4.0, vy=-1.2)
    scenes = drive(Rig([walker], rates={"camera": 10}).messages(1.2))
    assert {second - first for first, second in pairwise(looked)} == {2}
    assert ids_of(scenes) == {1}
    assert error_m(scenes[-1], walker) < 0.6
