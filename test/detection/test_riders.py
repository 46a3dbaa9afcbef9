import numpy as np
import pytest

from vru_perception.base.classes import RoadUserClass
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.candidates import ClassColumns, road_users
from vru_perception.detection.camera.riders import join_riders

PEDESTRIAN, CYCLIST = RoadUserClass.PEDESTRIAN, RoadUserClass.CYCLIST
PERSON = [100, 100, 140, 200]
BICYCLE = [70, 145, 170, 220]
NAMES = ("person", "bicycle", "motorcycle", "cyclist")


def find(*rows, min_score=0.5, needs_nms=False):
    scores = np.zeros((len(rows), len(NAMES)), np.float32)
    for index, (name, score, _) in enumerate(rows):
        scores[index, NAMES.index(name)] = score
    xyxy = np.float32([box for *_, box in rows])
    return road_users(xyxy, scores, ClassColumns.named(NAMES), needs_nms, min_score)


@pytest.mark.parametrize("vehicle", ["bicycle", "motorcycle"])
def test_a_rider_is_one_cyclist_even_on_a_weakly_scored_vehicle(vehicle):
    found = find(("person", 0.9, PERSON), (vehicle, 0.15, BICYCLE))
    assert found.classes.tolist() == [CYCLIST]
    assert found.xyxy_px.tolist() == [[70, 100, 170, 220]]
    assert found.scores == pytest.approx([0.9])


def test_a_rider_seen_from_behind():
    found = find(("person", 0.9, PERSON), ("bicycle", 0.9, [110, 150, 130, 215]))
    assert found.classes.tolist() == [CYCLIST]


@pytest.mark.parametrize(
    "bicycle",
    [[300, 145, 400, 220], [90, 130, 150, 175], [115, 140, 215, 202], [-20, 150, 260, 330]],
    ids=["parked elsewhere", "behind the walker", "beside the walker", "in the foreground"],
)
def test_a_bicycle_that_is_not_ridden_makes_no_cyclist(bicycle):
    found = find(("person", 0.9, PERSON), ("bicycle", 0.99, bicycle))
    assert found.classes.tolist() == [PEDESTRIAN]
    assert found.xyxy_px.tolist() == [PERSON]


def test_a_bicycle_alone_is_nobody():
    assert len(find(("bicycle", 0.99, BICYCLE))) == 0


def test_one_bicycle_goes_to_the_person_who_sits_on_it():
    beside = [125, 100, 165, 200]
    found = find(("person", 0.95, beside), ("person", 0.8, PERSON), ("bicycle", 0.9, BICYCLE))
    assert found.classes.tolist() == [PEDESTRIAN, CYCLIST]


def test_one_person_scored_as_both_classes_is_reported_once():
    found = find(("person", 0.6, PERSON), ("cyclist", 0.7, [98, 100, 142, 205]), needs_nms=True)
    assert found.classes.tolist() == [CYCLIST]


@pytest.mark.parametrize("seed", range(10))
def test_joining_keeps_everyone_and_does_not_depend_on_range_or_place(seed):
    random = np.random.default_rng(seed)
    places = np.tile(random.uniform(0, 300, (12, 2)), 2)
    xyxy = places + PERSON
    bicycles = places[:8] + BICYCLE + random.normal(0, 10, (8, 4))
    scores, bicycle_scores = random.uniform(0.1, 1, 12), random.uniform(0.1, 1, 8)
    classes = np.full(12, PEDESTRIAN, np.uint8)

    near = join_riders(Boxes(xyxy, scores, classes), bicycles, bicycle_scores)
    far = join_riders(Boxes(xyxy / 4 + 50, scores, classes), bicycles / 4 + 50, bicycle_scores)

    assert 0 < (near.classes == CYCLIST).sum() <= len(bicycles)
    assert (near.xyxy_px[:, :2] <= xyxy[:, :2]).all() and (near.xyxy_px[:, 2:] >= xyxy[:, 2:]).all()
    assert near.classes.tolist() == far.classes.tolist()
    assert far.xyxy_px == pytest.approx(near.xyxy_px / 4 + 50)
