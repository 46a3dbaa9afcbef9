import numpy as np
import pytest

from vru_perception.lab.evaluation.box_metrics import curve_of, match_image, shares_inside


def boxes(*rows):
    return np.array(rows, np.float32).reshape(-1, 4)


def person(x, height=100):
    return [x, 0, x + 40, height]


def match(found, scores, truth, ignored=()):
    return match_image(boxes(*found), np.array(scores, float), boxes(*truth), boxes(*ignored))


def test_a_person_is_found_once_and_by_the_best_score():
    matches = match([person(0), person(4), person(300)], [0.6, 0.9, 0.7], [person(0), person(150)])
    assert matches.scores.tolist() == [0.9, 0.7, 0.6]
    assert matches.is_true.tolist() == [True, False, False]
    assert matches.truth_scores.tolist() == [0.9, -np.inf]


def test_a_second_box_takes_the_neighbour_who_is_still_free():
    matches = match([person(0), person(2)], [0.9, 0.8], [person(0), person(8)])
    assert matches.is_true.all()


def test_small_people_small_boxes_and_ignored_regions_count_neither_way():
    found = [person(0, height=27), person(100, height=20), person(210), person(600)]
    matches = match(found, [0.9, 0.8, 0.7, 0.6], [person(0, height=22)], [[200, 0, 500, 200]])
    assert matches.scores.tolist() == [0.6]
    assert len(matches.truth_heights_px) == 0


def test_a_person_inside_an_ignored_region_is_still_found():
    assert match([person(0)], [0.9], [person(0)], [[0, 0, 500, 200]]).is_true.tolist() == [True]


def test_figures_equal_those_worked_by_hand():
    truth = [person(x) for x in (0, 100, 200, 300)]
    found = [person(0), person(900), person(100), person(200)]
    curve = curve_of([match(found, [0.9, 0.8, 0.7, 0.6], truth), *[match([], [], [])] * 7])
    assert curve.average_precision == pytest.approx(0.25 * 1 + 0.5 * 0.75)
    # The false box is 0.125 an image, which five of the nine rates lie under.
    assert curve.log_average_miss_rate == pytest.approx(0.75 ** (5 / 9) * 0.25 ** (4 / 9))


def test_no_detections_and_no_people():
    blind = curve_of([match([], [], [person(0)])])
    assert (blind.average_precision, blind.log_average_miss_rate) == (0, 1)
    empty = curve_of([match([person(0)], [0.5], [])])
    assert np.isnan(empty.average_precision) and np.isnan(empty.log_average_miss_rate)


def test_figures_do_not_depend_on_the_order_of_images_when_scores_tie():
    random = np.random.default_rng(0)
    images = [
        match([person(random.choice([0, 500]))], [random.choice([0.3, 0.6])], [person(0)])
        for _ in range(40)
    ]
    forwards, backwards = curve_of(images), curve_of(images[::-1])
    assert 0 < forwards.average_precision == backwards.average_precision < 1
    assert forwards.log_average_miss_rate == backwards.log_average_miss_rate


def test_share_inside_is_of_the_box_and_not_of_the_region():
    shares = shares_inside(boxes([0, 0, 10, 10]), boxes([5, 0, 100, 100], [50, 50, 60, 60]))
    assert shares.tolist() == [[0.5, 0]]
