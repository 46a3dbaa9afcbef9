"""Other projects' layouts, as generated graphs that report one known rider."""

import json

import numpy as np
import pytest
from blob_model import write_model

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.formats.recognise import recognise
from vru_perception.detection.runtime.session import Session

# Twice the size of the models' input, which is 64 by 96.
IMAGE = np.zeros((128, 192, 3), np.uint8)
CELLS = 8 * 12 + 4 * 6 + 2 * 3
CORNERS = np.float32([[40, 10, 48, 40], [30, 24, 58, 46]])
CENTRED = np.float32([[44, 25, 8, 30], [44, 35, 28, 22]])
IMAGES = "float[1, 3, 64, 96] images"
ULTRALYTICS = {"names": "{0: 'car', 1: 'person', 2: 'bicycle'}", "stride": "32", "task": "detect"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def write(path, inputs=IMAGES, metadata=None, **outputs):
    types = {"f": "float", "i": "int64"}
    ports = ", ".join(f"{types[value.dtype.kind]}[] {name}" for name, value in outputs.items())
    nodes = "\n".join(f"{name} = Identity(given_{name})" for name in outputs)
    constants = {f"given_{name}": value[None] for name, value in outputs.items()}
    return write_model(path, f"g ({inputs}) => ({ports}) {{ {nodes} }}", constants, metadata or {})


def assert_finds_the_rider(path, image=IMAGE):
    (found,) = Detector(path).detect([image], 0.5)
    assert found.classes.tolist() == [RoadUserClass.CYCLIST]
    assert found.xyxy_px[0] == pytest.approx([60, 20, 116, 92], abs=0.01)
    assert found.scores == pytest.approx([0.9], abs=0.001)


def fed_for_red(path):
    """The values that the graph gets for a pure red pixel."""
    feeds = recognise(Session(path)).feed(np.uint8([[[[0, 0, 255]]]]))
    return next(value for value in feeds.values() if value.dtype.kind == "f").ravel()


def yolox_rows(class_count):
    rows = np.zeros((CELLS, 5 + class_count), np.float32)
    # The person is in cell (5, 3) at stride 8, and the bicycle in cell (2, 2) at stride 16.
    rows[3 * 12 + 5, :6] = 0.5, 0.125, np.log(8 / 8), np.log(30 / 8), 0.9375, 0.96
    rows[96 + 2 * 6 + 2, :7] = 0.75, 0.1875, np.log(28 / 16), np.log(22 / 16), 0.5, 0, 0.8
    return rows


def test_yolox_raw_grid(path):
    assert_finds_the_rider(write(path, output=yolox_rows(80)))
    assert fed_for_red(path).tolist() == [0, 0, 255]


def test_yolox_decoded_in_the_graph(path):
    rows = np.zeros((CELLS, 85), np.float32)
    rows[:, :4], rows[:, 4] = CENTRED[0], 1
    rows[1, :4], rows[0, 5], rows[1, 6], rows[2, 5] = CENTRED[1], 0.9, 0.4, 0.7
    assert_finds_the_rider(write(path, output=rows))


def test_own_classes_are_named_in_a_file_beside_the_model(path):
    write(path, output=yolox_rows(2))
    with pytest.raises(UserError, match=r"2 classes.*model\.names"):
        Detector(path)
    path.with_suffix(".names").write_bytes(b"\xef\xbb\xbfPerson\r\nBike\r\n")
    assert_finds_the_rider(path)


@pytest.mark.parametrize("inputs", [IMAGES, "float16[2, 3, 64, 96] images"])
def test_ultralytics_without_nms(path, inputs):
    rows = np.zeros((CELLS, 7), np.float32)
    rows[:3, :4] = CENTRED[[0, 1, 0]]
    rows[0, 5], rows[1, 6], rows[2, 5] = 0.9, 0.4, 0.7
    if "[2" in inputs:
        graph = f"g ({inputs}) => (float16[2, 7, {CELLS}] out) {{ out = Identity(given) }}"
        write_model(path, graph, {"given": np.float16([rows.T] * 2)}, ULTRALYTICS)
    else:
        write(path, inputs, ULTRALYTICS, output0=rows.T)
    assert_finds_the_rider(path)
    assert fed_for_red(path) == pytest.approx([1, 0, 0])


def test_ultralytics_with_nms_and_any_size(path):
    rows = np.zeros((300, 6), np.float32)
    rows[:3] = np.column_stack([CORNERS[[0, 1, 1]] * 2, [0.9, 0.4, 0.99], [1, 2, 0]])
    write(path, "float[1, 3, H, W] images", ULTRALYTICS, output0=rows)
    assert_finds_the_rider(path, np.zeros((375, 1242), np.uint8))


@pytest.mark.parametrize(
    "metadata", [{}, {"names": "['person', 'bicycle']"}, {"names": "{0: 'person', 1: 'bicycle'}"}]
)
@pytest.mark.parametrize("cells", [CELLS, CELLS + 1], ids=["P5", "P6"])
@pytest.mark.parametrize("with_maps", [False, True])
def test_yolov5(path, metadata, cells, with_maps):
    rows = np.zeros((3 * cells, 7 if metadata else 85), np.float32)
    rows[:2, :4], rows[:2, 4], rows[0, 5], rows[1, 6] = CENTRED, (0.9375, 0.5), 0.96, 0.8
    maps = {"map": np.zeros((3, 8, 12, rows.shape[1]), np.float32)} if with_maps else {}
    assert_finds_the_rider(write(path, IMAGES, metadata, output0=rows, **maps))
    assert fed_for_red(path) == pytest.approx([1, 0, 0])


def write_logits(path, count, person, softmax):
    probabilities = np.full((2, count), 1e-7, np.float32)
    probabilities[0, person], probabilities[1, person + 1] = 0.9, 0.4
    if softmax:
        probabilities[:, -1] = 0.1, 0.6
    logits = np.log(probabilities if softmax else probabilities / (1 - probabilities))
    inputs = "float[1, 3, 64, 96] pixel_values, int64[1, 64, 64] pixel_mask"
    return write(path, inputs, logits=logits, pred_boxes=CENTRED / np.float32([96, 64, 96, 64]))


@pytest.mark.parametrize(
    ("count", "person", "softmax", "red"),
    [(92, 1, True, 2.249), (91, 1, False, 2.249), (80, 0, False, 1)],
    ids=["DETR", "conditional DETR", "RT-DETR"],
)
def test_coco_logits_without_configs(path, count, person, softmax, red):
    assert_finds_the_rider(write_logits(path, count, person, softmax))
    assert fed_for_red(path)[0] == pytest.approx(red, abs=0.001)


def test_logits_with_the_configs_of_a_hub_repository(tmp_path):
    (tmp_path / "onnx").mkdir()
    path = write_logits(tmp_path / "onnx" / "model.onnx", 3, 0, softmax=True)
    (tmp_path / "config.json").write_text('{"id2label": {"1": "bicycle", "0": "pedestrian"}}')
    with pytest.raises(UserError, match=r"preprocessor_config\.json"):
        Detector(path)
    processor = tmp_path / "preprocessor_config.json"
    processor.write_text("{")
    with pytest.raises(UserError, match="JSON config"):
        Detector(path)
    processor.write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3}))
    assert_finds_the_rider(path)
    assert fed_for_red(path) == pytest.approx([2, -2, -2])


def test_labels_boxes_and_scores_of_a_stretched_image(path):
    graph = f"""g ({IMAGES}, int64[1, 2] orig_target_sizes)
        => (int64[1, 2] labels, float[1, 2, 4] boxes, float[1, 2] scores) {{
        size = Cast<to = 1>(orig_target_sizes)
        sizes = Concat<axis = 1>(size, size)
        boxes = Mul(fractions, sizes)
        labels = Identity(given_labels)
        scores = Identity(given_scores)
    }}"""
    constants = {
        "fractions": CORNERS[None] * 2 / np.float32([192, 100, 192, 100]),
        "given_labels": np.int64([[0, 1]]),
        "given_scores": np.float32([[0.9, 0.4]]),
    }
    assert_finds_the_rider(write_model(path, graph, constants, {}), IMAGE[:100])


@pytest.mark.parametrize(
    ("inputs", "metadata", "shapes", "cause"),
    [
        (IMAGES, {}, {"out": (1000,)}, r"\[1, 1000\]"),
        (IMAGES, {}, {"out": (CELLS, 4), "masks": (32, 16)}, "out, masks"),
        ("int64[1, 9] tokens", {}, {"out": (9, 4)}, "no image input"),
        (IMAGES, ULTRALYTICS | {"task": "pose"}, {"out": (56, CELLS)}, "pose"),
        (IMAGES, ULTRALYTICS | {"names": "print(1)"}, {"out": (7, CELLS)}, "metadata"),
        (IMAGES, ULTRALYTICS, {"out": (3 * CELLS, 9)}, "3 classes"),
        (IMAGES, ULTRALYTICS, {"out": (9, CELLS)}, "v8 or later"),
        (IMAGES, ULTRALYTICS | {"description": "Ultralytics rtdetr-l"}, {"out": (9, 6)}, "RT-DETR"),
        (IMAGES, {}, {"logits": (5, 92), "pred_boxes": (5, 3)}, "DETR layout"),
    ],
)
def test_other_graphs_are_refused_by_name(path, inputs, metadata, shapes, cause):
    write(path, inputs, metadata, **{name: np.zeros(s, np.float32) for name, s in shapes.items()})
    with pytest.raises(UserError, match=f"model.onnx.*{cause}"):
        Detector(path)
