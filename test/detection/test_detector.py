import json

import numpy as np
import pytest
from blob_model import BLOB_INFO, BLOB_SCORE, write_blob_model, write_model

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.detection.boxes import distinct_rows, pairwise_iou
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.model_info import METADATA_KEY, DynamicSize, FixedSize
from vru_perception.detection.runtime.session import Session, onnxruntime

ONE_BOX = [[10, 10, 20, 40]]


def scene(height, width, *boxes):
    image = np.full((height, width, 3), 60, np.uint8)
    for x1, y1, x2, y2 in boxes:
        image[y1:y2, x1:x2] = 255
    return image


def constant_model(path, boxes, scores, image="uint8[1, H, W, 3] image", **info):
    graph = f"""constant ({image}) => (float[1, K, A] boxes, float[1, K, B] scores) {{
        boxes = Identity(given_boxes)
        scores = Identity(given_scores)
    }}"""
    constants = {"given_boxes": np.float32([boxes]), "given_scores": np.float32([scores])}
    metadata = json.dumps(BLOB_INFO.model_dump() | info)
    return write_model(path, graph, constants, {METADATA_KEY: metadata})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a model.onnx"


@pytest.mark.parametrize("ballast", [0, 2])
def test_finds_people_in_colour_and_grey_images(path, ballast):
    detector = Detector(write_blob_model(path, ballast), "cpu")
    people = [[20, 10, 40, 50], [100, 30, 130, 90]]
    image = scene(90, 161, *people)
    for found in detector.detect([image, image[..., 0], image[..., :1]], 0.5):
        assert found.xyxy_px.tolist() == people
        assert found.scores == pytest.approx([BLOB_SCORE] * 2)
        assert found.classes.tolist() == [RoadUserClass.PEDESTRIAN] * 2
    assert detector.provider == "cpu"
    assert len(detector.detect([image], 0.95)[0]) == 0
    assert len(detector.detect([scene(1, 1)], 0.0)[0]) == 0
    assert detector.detect([], 0.5) == []


@pytest.mark.parametrize(("provider", "batches"), [("cpu", [1] * 7), ("cuda", [1, 2, 4])])
def test_cameras_keep_their_order_and_share_runs_on_a_gpu(path, monkeypatch, provider, batches):
    detector = Detector(write_blob_model(path), "cpu")
    detector.provider = provider
    runs, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda s, x: runs.append(len(x["image"])) or run(s, x))
    people = [[x, 5, x + 4, 20] for x in range(7)]
    images = [scene(40, 80 if x == 2 else 60, box) for x, box in enumerate(people)]
    assert [found.xyxy_px[0].tolist() for found in detector.detect(images, 0.5)] == people
    assert sorted(runs) == batches


@pytest.mark.parametrize(
    "size",
    [
        DynamicSize(stride_px=32, min_long_side_px=256, max_long_side_px=400),
        FixedSize(height_px=256, width_px=320),
        FixedSize(height_px=256, width_px=320, stretch=True),
    ],
)
def test_boxes_come_back_in_the_pixels_of_any_image(path, size):
    detector = Detector(write_blob_model(path, size=size, batch_size=3))
    random = np.random.default_rng(0)
    for height, width in random.integers(100, 1500, (15, 2)):
        box = (np.array([0.05, 0.3, 0.25, 0.8]) * ((width, height) * 2)).astype(int)
        (found,) = detector.detect([scene(height, width, box)], 0.5)
        two_input_pixels = 2 * max(height, width, 256) / 256
        assert found.xyxy_px == pytest.approx(box[None], abs=two_input_pixels)
    assert [len(found) for found in detector.detect([scene(1, 5000), scene(5000, 1)], 0.5)] == [
        0,
        0,
    ]


def test_boxes_are_clipped_distinct_and_best_first(path):
    boxes = [[-9, 5, 20, 500], [50, 10, 60, 40], [50, 11, 60, 40], [200, 0, 210, 9], [9, 9, 3, 3]]
    scores = [[0.6, 0], [0.8, 0], [0.7, 0], [0.9, 0], [0.9, 0]]
    (found,) = Detector(constant_model(path, boxes, scores)).detect([scene(50, 100)], 0.5)
    assert found.xyxy_px.tolist() == [[50, 10, 60, 40], [0, 5, 20, 50]]


@pytest.mark.parametrize("seed", range(5))
def test_suppression_is_greedy_by_score(seed):
    random = np.random.default_rng(seed)
    low = random.uniform(0, 60, (80, 2))
    xyxy = np.float32(np.hstack([low, low + random.uniform(10, 40, (80, 2))]))
    scores = np.float32(random.uniform(0.01, 1, 80))
    overlap, kept = pairwise_iou(xyxy, xyxy), []
    for row in np.argsort(-scores):
        if (overlap[row, kept] <= 0.4).all():
            kept.append(row)
    assert distinct_rows(xyxy, scores, 0.4).tolist() == kept


def test_a_four_channel_model_takes_only_four_channels(path):
    detector = Detector(constant_model(path, ONE_BOX, [[0.9, 0]], "uint8[1, H, W, 4] image"))
    assert len(detector.detect([np.zeros((50, 50, 4), np.uint8)], 0.5)[0]) == 1
    with pytest.raises(BadDataError, match="four channels"):
        detector.detect([scene(50, 50)], 0.5)


@pytest.mark.parametrize(
    "image", [np.zeros((9, 9), np.uint16), np.zeros((9, 9, 2), np.uint8), scene(0, 9)]
)
def test_an_unusable_image_is_refused(path, image):
    with pytest.raises(BadDataError, match="8-bit images"):
        Detector(write_blob_model(path)).detect([image], 0.5)


def test_nan_from_the_model_is_not_an_empty_road(path):
    graph = """nan_if_bright (uint8[1, H, W, 3] image)
        => (float[1, 1, 4] boxes, float[1, 1, 2] scores) {
        pixels = Cast<to = 1>(image)
        brightest = ReduceMax<keepdims = 0>(pixels)
        negative = Mul(brightest, minus)
        scores = Sqrt(negative)
        boxes = Identity(box)
    }"""
    constants = {"minus": np.float32([[[-1, -1]]]), "box": np.float32([ONE_BOX])}
    info = BLOB_INFO.model_copy(update={"pad_value": 0})
    write_model(path, graph, constants, {METADATA_KEY: info.model_dump_json()})
    with pytest.raises(BadDataError, match="NaN"):
        Detector(path).detect([scene(9, 9)], 0.5)
    assert len(Detector(path).detect([scene(9, 9) * 0], 0.5)[0]) == 0


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda p: None, "There is no model file"),
        (lambda p: p.write_bytes(b""), "damaged"),
        (lambda p: p.write_text("version https://git-lfs\noid 1\n"), "damaged"),
        (lambda p: p.write_bytes(write_blob_model(p).read_bytes()[:700]), "damaged"),
        (lambda p: constant_model(p, ONE_BOX, [[1, 0]], format_version=2), "format_version"),
        (lambda p: constant_model(p, ONE_BOX, [[1, 0]], class_names=["cat", "dog"]), "classes"),
        (lambda p: constant_model(p, ONE_BOX, [[1, 0]], "float[1, 3, H, W] image"), "uint8"),
        (lambda p: constant_model(p, ONE_BOX, [[1, 0, 0]]), r"\[N, K, 2\]"),
        (lambda p: constant_model(p, [[1, 2, 3]], [[1, 0]]), r"\[N, K, 4\]"),
        (lambda p: constant_model(p, ONE_BOX, [[4.2, -3]]), "outside 0 to 1"),
    ],
)
def test_a_bad_file_is_refused_at_load_in_one_line(path, make, cause, capfd):
    make(path)
    with pytest.raises(UserError, match=cause) as refusal:
        Detector(path)
    assert str(path) in str(refusal.value) and "\n" not in str(refusal.value)
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def no_gpu():
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")


@pytest.fixture
def gpu_libraries_missing(no_gpu, monkeypatch, tmp_path):
    """As onnxruntime-gpu without CUDA: it lists the providers, then falls back to the CPU."""
    listed = ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    asked, real = [], onnxruntime.InferenceSession

    def fall_back(path, options, providers):
        asked.append(dict(providers))
        return real(path, options, providers=listed[-1:])

    monkeypatch.setattr(onnxruntime, "InferenceSession", fall_back)
    return asked


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
@pytest.mark.parametrize("runtime", ["no_gpu", "gpu_libraries_missing"])
def test_a_gpu_that_is_not_there_is_an_error(path, provider, runtime, request, capfd):
    request.getfixturevalue(runtime)
    with pytest.raises(UserError, match=f"{provider} provider .* onnxruntime-gpu"):
        Detector(write_blob_model(path), provider)
    assert Detector(path, "auto").provider == "cpu"
    assert capfd.readouterr() == ("", "")


def test_tensorrt_is_asked_for_one_cached_engine_for_every_size(path, gpu_libraries_missing):
    size = DynamicSize(stride_px=32, min_long_side_px=320, max_long_side_px=1280)
    with pytest.raises(UserError):
        Detector(write_blob_model(path, size=size), "tensorrt")
    options = gpu_libraries_missing[-1]["TensorrtExecutionProvider"]
    assert options["trt_fp16_enable"] and options["trt_engine_cache_enable"]
    assert options["trt_profile_min_shapes"] == "image:1x32x32x3"
    assert options["trt_profile_max_shapes"] == "image:4x1280x3840x3"
