"""A detection node that is a little too slow makes some sets cheaper, rather than dropping them."""

from itertools import pairwise

from synthetic_rig import Person, Rig, error_m, ids_of

from vru_perception.detection.overload import OverloadWatch
from vru_perception.detection.stage import DetectionStage


def served(work_s, count=600):
    """The sets that a node with a queue of one takes at 10 Hz, and whether each was made cheap."""
    watch, now_s, sequence, taken = OverloadWatch(), 0.0, 0, {}
    while sequence < count:
        sequence = max(sequence + 1, int(10 * now_s))
        now_s = max(now_s, sequence / 10) + 0.003
        taken[sequence] = watch.is_behind(sequence, now_s) and not taken.get(sequence - 1)
        now_s += 0.04 if taken[sequence] else work_s(sequence)
        watch.finish(now_s)
    return taken


def test_a_computer_that_drops_no_set_sheds_nothing():
    taken = served(lambda sequence: 0.15 if sequence % 20 == 0 else 0.07)
    assert len(taken) == 600
    assert not any(taken.values())


def test_a_computer_that_is_too_slow_drops_one_set_and_recovers_when_it_can():
    taken = served(lambda sequence: 0.13 if sequence < 500 else 0.07)
    assert len(taken) == 599
    assert not any(is_cheap for sequence, is_cheap in taken.items() if sequence > 502)


def test_behind_the_detector_rests_in_every_second_set_and_nobody_is_lost(drive, monkeypatch):
    process, find, looked = DetectionStage.process, DetectionStage._find_people, []

    def noting(stage, context, *more):
        looked.append(context.sequence)
        return find(stage, context, *more)

    monkeypatch.setattr(DetectionStage, "process", lambda *given: process(*given, is_behind=True))
    monkeypatch.setattr(DetectionStage, "_find_people", noting)
    walker = Person(10, 4.0, vy=-1.2)
    scenes = drive(Rig([walker], rates={"camera": 10}).messages(1.2))
    assert {second - first for first, second in pairwise(looked)} == {2}
    assert ids_of(scenes) == {1}
    assert error_m(scenes[-1], walker) < 0.6
