from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy.special import expit, logit

from vru_perception.detection.boxes import Boxes, corners, pairwise_iou
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.datasets.labels import (
    CYCLIST,
    IGNORED,
    LOOKALIKE,
    PARTIAL,
    PEDESTRIAN,
    LabelledImage,
    Labels,
)
from vru_perception.lab.training.detector.assignment import CELLS_PER_PERSON, assign, stacked
from vru_perception.lab.training.detector.images import Picture, read_image
from vru_perception.lab.training.detector.mosaics import MOSAIC_PX, Mosaics
from vru_perception.lab.training.detector.pasting import Cutout, paste
from vru_perception.lab.training.detector.tiles import cut_tile
from vru_perception.lab.training.detector.validation import Calibration, Result, calibrate

CENTRES_PX = (np.mgrid[:32, :32].reshape(2, -1).T * 8 + 4).astype(np.float32)
GUESSES_PX = corners(np.hstack([CENTRES_PX, np.tile([16, 40], (len(CENTRES_PX), 1))]))


def white_person():
    pixels = np.zeros((300, 500, 3), np.uint8)
    pixels[100:220, 60:110] = 255
    return Picture(pixels, Labels.of([(PEDESTRIAN, [60, 100, 110, 220])]))


def bright_box(pixels):
    x, y, width, height = cv2.boundingRect((pixels[..., 0] > 127).astype(np.uint8))
    return [x, y, x + width, y + height]


def targets_of(*rows):
    """Beside an image with more labels, which must change nothing."""
    xyxy, kinds = stacked([Labels.of(list(rows)), Labels.of([(PEDESTRIAN, [9, 9, 99, 200])] * 3)])
    guesses, scores = np.stack([GUESSES_PX] * 2), np.full((2, len(CENTRES_PX)), 0.01)
    wanted, is_scored, owners = assign(np, xyxy, kinds, CENTRES_PX, guesses, scores)
    cells = np.flatnonzero(wanted[0])
    return SimpleNamespace(
        scores=wanted[0], is_scored=is_scored[0], cells=cells, kinds=kinds[0, owners[0, cells]]
    )


def test_boxes_follow_the_pixels_through_any_cut():
    random, picture = np.random.default_rng(0), white_person()
    for _ in range(200):
        size_px = tuple(random.integers(90, 380, 2).tolist())
        tile = cut_tile(picture, size_px, 0, tuple(random.uniform(1, 2, 2)), random)
        assert tile.pixels.shape[1::-1] == size_px
        np.testing.assert_allclose(tile.labels.xyxy[0], bright_box(tile.pixels), atol=1.5)


def test_a_pasted_person_is_labelled_where_they_are_unless_they_cannot_be_seen():
    random = np.random.default_rng(0)
    cutout = Cutout(np.full((90, 30, 4), 255, np.uint8), CYCLIST)
    for _ in range(20):
        scene = Picture(np.full((128, 128, 3), 100, np.uint8), Labels.of([]))
        tile = paste(scene, cutout, True, random)
        assert tile.labels.kinds.tolist() == [CYCLIST]
        assert tile.labels.xyxy[0].tolist() == bright_box(tile.pixels)
    snow = Picture(np.full((128, 128, 3), 255, np.uint8), Labels.of([]))
    assert len(paste(snow, cutout, False, random).labels.kinds) == 0


@pytest.mark.parametrize("content", ["camera", "thermal", "pairs"])
def test_mosaics_are_repeatable_and_their_boxes_lie_inside(tmp_path, content):
    path, picture = tmp_path / "a.png", white_person()
    cv2.imwrite(str(path), picture.pixels)
    labels = picture.labels.plus(np.array([[300, 50, 330, 120]]), LOOKALIKE)
    image = LabelledImage(path, labels, content == "thermal", path if content == "pairs" else None)
    first, second = (Mosaics([ImageSet("a", [image])], np.random.default_rng(1)) for _ in range(2))
    kinds = set()
    for _ in range(16):
        mosaic = first.draw()
        np.testing.assert_array_equal(mosaic.pixels, second.draw().pixels)
        assert mosaic.pixels.shape == (*MOSAIC_PX[::-1], 4 if content == "pairs" else 3)
        assert ((mosaic.labels.xyxy >= 0) & (mosaic.labels.xyxy <= MOSAIC_PX * 2)).all()
        kinds.update(mosaic.labels.kinds.tolist())
    assert kinds - {IGNORED, PARTIAL} == {PEDESTRIAN}


def test_every_person_gets_cells_and_the_best_one_learns_its_overlap():
    random = np.random.default_rng(0)
    for _ in range(50):
        # Down to people who are narrower than a cell.
        box = corners(np.array([*random.uniform(60, 200, 2), *random.uniform([4, 16], [60, 120])]))
        targets = targets_of((CYCLIST, box))
        assert len(targets.cells) >= min(4, CELLS_PER_PERSON)
        assert (targets.kinds == CYCLIST).all()
        best_iou = pairwise_iou(box[None], GUESSES_PX).max()
        assert targets.scores.max() == pytest.approx(best_iou, rel=1e-3)


def test_a_cell_between_two_people_learns_the_one_that_it_fits():
    targets = targets_of((PEDESTRIAN, [92, 80, 108, 120]), (CYCLIST, [100, 80, 116, 120]))
    best = targets.scores[targets.cells] > 0.99
    columns = CENTRES_PX[targets.cells[best], 0]
    assert dict(zip(columns, targets.kinds[best], strict=True)) == {100: PEDESTRIAN, 108: CYCLIST}


def test_an_ignored_region_teaches_nothing_and_the_rest_is_background():
    targets = targets_of((IGNORED, [0, 0, 128, 256]))
    assert len(targets.cells) == 0
    np.testing.assert_array_equal(targets.is_scored, CENTRES_PX[:, 0] > 128)


def test_a_limb_of_someone_who_is_mostly_outside_the_tile_is_background():
    targets = targets_of((PARTIAL, [0, 0, 128, 256]))
    assert targets.is_scored.all()
    assert not targets_of((PARTIAL, [92, 80, 108, 120])).is_scored.all()


def test_some_pasted_walkers_lie_down_inside_their_box():
    random, lying = np.random.default_rng(0), 0
    cutout = Cutout(np.full((90, 20, 4), 255, np.uint8), PEDESTRIAN)
    for _ in range(60):
        scene = Picture(np.zeros((128, 128, 3), np.uint8), Labels.of([]))
        tile = paste(scene, cutout, True, random)
        for left, top, right, bottom in tile.labels.xyxy:
            lying += right - left > bottom - top
            drawn = bright_box((tile.pixels > 0) * 255)
            np.testing.assert_allclose([left, top, right, bottom], drawn, atol=1)
    assert 5 < lying < 30


def test_calibration_recovers_the_true_odds_and_leaves_few_boxes_alone():
    random = np.random.default_rng(0)
    scores = random.uniform(0.02, 0.9, 5000)
    is_true = random.random(5000) < expit(2 * logit(scores) + 1)

    box = np.float32([[0, 0, 20, 50]])

    def first(count):
        return [
            Result(
                Boxes(box, score[None], np.uint8([PEDESTRIAN])),
                Labels.of([(PEDESTRIAN, box[0])] * int(true)),
                2.0,
            )
            for score, true in zip(scores[:count], is_true[:count], strict=True)
        ]

    fit = calibrate(first(5000))
    assert (fit.slope, fit.offset) == pytest.approx((2, 1), abs=0.15)
    assert 0.3 < fit.min_score < 0.6
    threshold = expit((logit(fit.min_score) - fit.offset) / fit.slope)
    ((height_px, recall),) = fit.recall_by_height_px
    assert height_px == 100
    assert recall == pytest.approx((scores[is_true] >= threshold).mean(), abs=0.02)
    assert calibrate(first(10)) == Calibration()


def test_a_twelve_bit_image_is_as_bright_in_training_as_in_the_car(tmp_path):
    cv2.imwrite(str(tmp_path / "deep.png"), np.full((8, 8, 3), 4095, np.uint16))
    assert read_image(tmp_path / "deep.png", is_thermal=False).min() == 255


def test_of_equally_good_thresholds_the_lowest_is_recommended():
    box, kinds = np.array([[0, 0, 20, 50]], np.float32), np.ones(1, np.uint8)

    def image(score, is_true):
        labels = Labels(box[: int(is_true)], kinds[: int(is_true)])
        return Result(Boxes(box, np.array([score], np.float32), kinds), labels)

    # Half of the middle ones are right, so taking them in hardly changes F1.
    results = [image(0.9, True)] * 1000 + [image(0.1, False)] * 1000
    results += [image(0.5 - n / 1000, n % 2) for n in range(19)]
    calibration = calibrate(results)
    lowest = expit(calibration.slope * logit(0.5 - 18 / 1000) + calibration.offset)
    assert calibration.min_score <= round(lowest, 2)
