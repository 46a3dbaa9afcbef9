"""The correlation filter, and the carrying of boxes that rests on it."""

import cv2
import numpy as np
import pytest
from synthetic_rig import Person, Rig, error_m, ids_of, pinhole

from vru_perception.base.scores import STRONG_SCORE
from vru_perception.detection.boxes import Boxes, pairwise_iou
from vru_perception.detection.camera.carrying import MIN_PEAK, BoxCarrier
from vru_perception.detection.camera.visual_tracker import follow
from vru_perception.detection.detector import Detector
from vru_perception.sensors.sets import CameraFrame, CameraView


def texture(seed, cells, size):
    coarse = np.random.default_rng(seed).integers(0, 256, (*cells, 3), np.uint8)
    return cv2.resize(coarse, size)


def scene(x=100, y=60, width=32, height=80, present=True):
    picture = texture(0, (8, 12), (320, 240)) // 3
    if present:
        picture[y : y + height, x : x + width] = texture(1, (8, 3), (width, height))
    return picture, np.array([x, y, x + width, y + height], np.float32)


def frame(t, pixels):
    """Scaled down to half of the source's size."""
    return CameraFrame(CameraView("c", "c", round(t * 1e9), pinhole(640, 480), np.eye(4)), pixels)


def boxes(*xyxy, score=0.9):
    count = len(xyxy)
    source_px = 2 * np.array(xyxy, np.float32).reshape(-1, 4)
    return Boxes(source_px, np.full(count, score, np.float32), np.ones(count, np.uint8))


def carried(detected, missing=(), present=True):
    """Boxes for each frame of a walk. From frame `detected` on, the detector gives `missing`."""
    carrier = BoxCarrier()
    for step in range(9):
        pixels, box = scene(100 + 6 * step, present=present or step < detected)
        found = boxes(box) if step < detected else None if missing is None else boxes(*missing)
        yield carrier.complete(frame(step / 10, pixels), found), 2 * box


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("shift", [(0, 0), (9, 0), (-12, 5), (3, -10)])
def test_a_shift_is_found_to_a_pixel(shift, grey):
    (before, box), (after, moved) = scene(), scene(100 + shift[0], 60 + shift[1])
    if grey:
        before, after = before[..., 0].copy(), after[..., 0].copy()
    found, peak = follow(before, box, after)
    np.testing.assert_allclose(found, moved, atol=1)
    assert peak > MIN_PEAK


def test_someone_who_comes_nearer_grows():
    (before, box), (after, grown) = scene(), scene(99, 57, 34, 86)
    np.testing.assert_allclose(follow(before, box, after)[0], grown, atol=1.5)


@pytest.mark.parametrize("box", [[0, 0, 0, 0], [-50, -50, 400, 300], [310, 230, 330, 260]])
def test_odd_boxes_on_a_blank_image_give_finite_answers(box):
    blank = np.zeros((240, 320, 3), np.uint8)
    assert np.isfinite(np.append(*follow(blank, np.array(box, float), blank))).all()


def test_a_missed_person_is_carried_weakly_and_not_for_long():
    steps = list(carried(detected=2))
    assert [len(found) for found, _ in steps] == [1] * 6 + [0] * 3
    for found, truth in steps[2:6]:
        assert pairwise_iou(found.xyxy_px, truth[None]) > 0.85
        assert found.scores[0] < STRONG_SCORE


def test_a_box_found_only_once_is_not_carried():
    assert [len(found) for found, _ in carried(detected=1)] == [1] + [0] * 8


def test_someone_who_has_gone_is_not_carried():
    assert [len(found) for found, _ in carried(detected=2, present=False)] == [1, 1] + [0] * 7


def test_a_skipped_frame_keeps_the_score():
    found, _ = list(carried(detected=2, missing=None))[3]
    assert found.scores.tolist() == pytest.approx([0.9])


def test_the_pipeline_follows_a_walker_with_the_detector_on_every_third_frame(drive, monkeypatch):
    runs, look = [], Detector.look
    monkeypatch.setattr(Detector, "look", lambda *a, **k: runs.append(1) or look(*a, **k))
    walker = Person(10, 4.0, vy=-1.2)
    messages = Rig([walker], rates={"camera": 10}).messages(1.5)
    scenes = drive(messages, detection__detect_every=3)
    assert len(runs) == 1 + 5  # the first run warms the model up
    assert ids_of(scenes) == {1}
    assert all(scene.road_users[0].seen_by == ["camera"] for scene in scenes[3:])
    assert error_m(scenes[-1], walker) < 0.6
