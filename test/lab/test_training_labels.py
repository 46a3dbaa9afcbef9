import argparse
from dataclasses import replace

import cv2
import numpy as np
import pytest

from vru_perception.base.errors import UserError
from vru_perception.cli import train
from vru_perception.detection.boxes import Boxes
from vru_perception.lab.datasets.labels import (
    CYCLIST,
    IGNORED,
    LOOKALIKE,
    PEDESTRIAN,
    UNKNOWN,
    from_class_mask,
)
from vru_perception.lab.datasets.user_folders import read_folder
from vru_perception.lab.training.detector import comparison, relabelling, street_sets
from vru_perception.lab.training.detector.images import decode
from vru_perception.lab.training.detector.public_sets import training_sets
from vru_perception.sensors.pixels import to_8bit

WALKER = "0 0.1 0.5 0.1 0.6\n"


def write_image(path, pixels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.zeros((100, 200, 3), np.uint8) if pixels is None else pixels)


def yolo_folder(folder, text=WALKER, names="[person, bicycle, car]", stems=("a",), split=""):
    (folder / split / "labels").mkdir(parents=True)
    (folder / "data.yaml").write_text(f"names: {names}")
    for stem in stems:
        write_image(folder / split / "images" / f"{stem}.png")
        (folder / split / "labels" / f"{stem}.txt").write_text(text)
    return folder


def first_picture(folder, content="camera"):
    return decode(read_folder(folder, content).training[0])


def found(*rows):
    table = np.array(rows, np.float32)
    return Boxes(table[:, :4], table[:, 4], table[:, 5].astype(np.uint8))


def test_yolo_boxes_come_in_pixels_with_riders_joined_and_cars_dropped(tmp_path):
    rider = "1 0.5 0.7 0.3 0.4\n0 0.5 0.45 0.1 0.6\n"
    polygon = "0 0.8 0.1 0.9 0.1 0.85 0.9\n"
    labels = first_picture(
        yolo_folder(tmp_path, WALKER + rider + "2 .3 .3 .1 .1\n" + polygon)
    ).labels
    assert labels.kinds.tolist() == [PEDESTRIAN, CYCLIST, PEDESTRIAN]
    expected = [[10, 20, 30, 80], [70, 15, 130, 90], [160, 10, 180, 90]]
    np.testing.assert_allclose(labels.xyxy, expected, atol=1e-3)
    np.testing.assert_allclose(labels.outlines[2], [[160, 10], [180, 10], [170, 90]], atol=1e-3)


def test_people_may_be_riders_where_no_class_marks_riders(tmp_path):
    labels = first_picture(yolo_folder(tmp_path, names="{0: Person, 5: car}")).labels
    assert labels.kinds.tolist() == [UNKNOWN]


def test_kitti_folder(tmp_path):
    write_image(tmp_path / "training/image_2/0.png")
    (tmp_path / "training/label_2").mkdir()
    rows = ["Pedestrian 0 0", "Cyclist 0 1", "Pedestrian 0 2", "DontCare -1 -1", "Car 0 0"]
    text = "".join(f"{row} 0 10 20 30 80 1 1 1 0 0 9 0\n" for row in rows)
    (tmp_path / "training/label_2/0.txt").write_text(text)
    labels = first_picture(tmp_path).labels
    assert labels.kinds.tolist() == [PEDESTRIAN, CYCLIST, IGNORED, IGNORED]
    assert labels.xyxy[0].tolist() == [10, 20, 30, 80]


def test_validation_is_the_val_folder_or_else_the_last_tenth(tmp_path):
    plain = read_folder(yolo_folder(tmp_path / "a", stems="abcdefghij"), "camera")
    assert [image.path.stem for image in plain.validation] == ["j"]
    for split in ("train", "val", "test"):
        yolo_folder(tmp_path / "b", stems=[split], split=split)
    given = read_folder(tmp_path / "b", "camera")
    assert [image.path.stem for image in given.training + given.validation] == ["train", "val"]


def test_thermal_images_are_stretched_as_in_the_car(tmp_path):
    counts = np.random.default_rng(0).integers(7000, 7400, (100, 200)).astype(np.uint16)
    stretched = to_8bit(counts, thermal=True)
    write_image(yolo_folder(tmp_path) / "thermal/a.png", counts)
    np.testing.assert_array_equal(first_picture(tmp_path, "pairs").pixels[..., 3], stretched)
    write_image(tmp_path / "images/a.png", counts)
    np.testing.assert_array_equal(first_picture(tmp_path, "thermal").pixels[..., 1], stretched)


@pytest.mark.parametrize(
    ("options", "content", "cause"),
    [
        ({"text": "0 20 50 20 60"}, "camera", "line 1, is not a YOLO box"),
        ({"text": WALKER + "0 nan 0.5 0.1 0.6"}, "camera", "line 2, has a field"),
        ({"text": ""}, "camera", "No training image"),
        ({"names": "[car]"}, "camera", "None of the classes"),
        ({"names": "["}, "camera", "must list the classes"),
        ({"stems": []}, "camera", "has no images"),
        ({}, "pairs", "has no thermal image"),
    ],
)
def test_a_bad_folder_is_refused_with_its_cause(tmp_path, options, content, cause):
    with pytest.raises(UserError, match=cause):
        read_folder(yolo_folder(tmp_path, **options), content)


def test_a_missing_public_set_is_named(tmp_path):
    with pytest.raises(UserError, match="holds no"):
        training_sets(tmp_path)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "Give images"),
        ("--pairs a", "go together"),
        ("--camera a --minutes nan", "--minutes"),
        ("--camera a --resume", "no run to resume"),
        ("--camera a", "earlier run"),
    ],
)
def test_the_command_refuses_before_it_touches_anything(tmp_path, words, cause):
    (tmp_path / "detector.onnx").write_text("mine")
    parser = argparse.ArgumentParser()
    train.add_arguments(parser)
    with pytest.raises(UserError, match=cause):
        train.run(parser.parse_args(["detector", "--out", str(tmp_path), *words.split()]))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_wide_blob_in_a_class_mask_is_a_group():
    mask = np.zeros((100, 200), np.uint8)
    mask[10:70, 10:30] = mask[10:70, 50:120] = 9
    labels = from_class_mask(mask, 9, 10)
    assert dict(zip(labels.xyxy[:, 0], labels.kinds, strict=True)) == {10: PEDESTRIAN, 50: IGNORED}


@pytest.mark.parametrize(("has_gaps", "sure_kind"), [(False, LOOKALIKE), (True, IGNORED)])
def test_mistakes_are_marked_once_and_read_back_from_the_cache(tmp_path, has_gaps, sure_kind):
    images = replace(read_folder(yolo_folder(tmp_path), "camera"), has_gaps=has_gaps)
    answers = [found([12, 22, 28, 50, 0.4, 1], [90, 0, 110, 50, 0.3, 1], [150, 0, 170, 50, 0.9, 1])]
    for _ in range(2):
        images = relabelling.mark_mistakes(images, [0], lambda _: answers.pop(), tmp_path / "a.npy")
        labels = decode(images.training[0]).labels
        assert labels.kinds.tolist() == [PEDESTRIAN, LOOKALIKE, sure_kind]
        assert labels.xyxy[1] == pytest.approx([90, 0, 110, 50], abs=1e-3)


def test_a_squeezed_image_gets_its_shape_back_with_its_labels(tmp_path):
    image = read_folder(yolo_folder(tmp_path), "camera").training[0]
    picture = decode(replace(image, stretch=(2.0, 1.5)))
    assert picture.pixels.shape == (150, 400, 3)
    assert picture.labels.xyxy == pytest.approx(decode(image).labels.xyxy * [2, 1.5, 2, 1.5])


@pytest.mark.parametrize(
    ("start", "words"),
    [
        ({"a": 0.5, "b": 0.7}, "WORSE on b."),
        ({"a": 0.6, "b": 0.6}, "no better"),
        ({"a": 0.5, "b": 0.6}, "is better"),
        ({}, "no starting model"),
    ],
)
def test_training_says_whether_it_helped(start, words):
    def scores(values):
        return {name: {"people": 9, "person_ap50": ap} for name, ap in values.items()}

    both = comparison.beside(scores({"a": 0.6, "b": 0.6}), scores(start))
    assert words in comparison.verdict(both)
    assert comparison.table_rows(both)[1][3:] == [f"{start['a']:.3f}" if start else "-", "0.600"]


def test_a_ridden_bicycle_joins_its_rider_and_a_parked_one_is_a_lookalike(tmp_path):
    rows = "5 0.5 0.45 0.1 0.6\n0 0.5 0.7 0.3 0.4\n0 0.1 0.7 0.1 0.2\n"
    (path, *_) = sorted(yolo_folder(tmp_path, rows).glob("**/images/**/*.png"))
    labels = street_sets._with_riders(path, street_sets.BDD_KINDS, (1, 1)).labels
    assert labels.kinds.tolist() == [CYCLIST, LOOKALIKE]
    np.testing.assert_allclose(labels.xyxy[0], [0.35, 0.15, 0.65, 0.9], atol=1e-6)
