from dataclasses import replace

import cv2
import numpy as np
import pytest
from blob_model import BLOB_INFO, write_model
from synthetic_rig import Person, Rig, error_m, pinhole, seconds, without

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError
from vru_perception.base.scores import HINT_SCORE, combine_scores
from vru_perception.config import from_parameters
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.finder import PeopleFinder, ScaledImage
from vru_perception.detection.camera.multispectral import blend, darkness, fuse_boxes
from vru_perception.detection.detections import CameraBoxes, Detections
from vru_perception.detection.runtime.model_info import METADATA_KEY
from vru_perception.detection.stage import DetectionStage
from vru_perception.fusion.stage import FusionStage
from vru_perception.sensors.sets import (
    CameraFrame,
    CameraView,
    EgoState,
    SensorHealth,
    SensorKind,
    SensorSet,
    SetContext,
)
from vru_perception.settings import DetectionSettings, VehicleSettings

WALKER, RIDER = RoadUserClass.PEDESTRIAN, RoadUserClass.CYCLIST
PAIR = {
    "sensors.camera.topic": "/camera/image_raw",
    "sensors.thermal.topic": "/thermal/image_raw",
    "sensors.thermal.aligned_with": "camera",
}


def boxes(*rows):
    """Each row is left, score and class, for a box 20 by 50 pixels."""
    left, scores, classes = np.float32(rows).reshape(-1, 3).T
    xyxy = left[:, None] * np.float32([1, 0, 1, 0]) + np.float32([0, 0, 20, 50])
    return Boxes(xyxy, scores.copy(), classes.astype(np.uint8))


def test_combined_score_is_symmetric_rising_and_never_under_the_better_one():
    first, second = np.meshgrid(*[np.linspace(0, 1, 101)] * 2)
    both = combine_scores(first, second)
    assert np.array_equal(both, both.T)
    assert (both >= np.maximum(first, second)).all() and both.max() <= 1
    assert (np.diff(both) >= -1e-12).all()
    assert combine_scores(0.7, HINT_SCORE) == pytest.approx(0.7)
    assert combine_scores(0.4, 0.4) > 0.5 > combine_scores(0.3, 0.3)


@pytest.mark.parametrize("dark", [0, 1])
def test_no_visible_image_lowers_a_thermal_score(dark):
    random = np.random.default_rng(0)
    for _ in range(100):
        thermal = boxes(*[(100 * i, random.uniform(0.01, 1), WALKER) for i in range(4)])
        visible = boxes(*[(random.uniform(0, 350), random.uniform(0.01, 1), 1) for _ in range(6)])
        fused, seen_by = fuse_boxes(visible, thermal, dark)
        assert (np.diff(fused.scores) <= 0).all() and seen_by.any(axis=1).all()
        for box, score in zip(thermal.xyxy_px, thermal.scores, strict=True):
            assert fused.scores[np.abs(fused.xyxy_px[:, 0] - box[0]) < 16].max() >= score


def test_agreement_joins_boxes_and_says_who_saw_each():
    visible = boxes((0, 0.8, WALKER), (100, 0.9, WALKER))
    fused, seen_by = fuse_boxes(visible, boxes((2, 0.8, WALKER), (200, 0.6, WALKER)), dark=0)
    assert fused.xyxy_px[:, 0] == pytest.approx([1, 100, 200])
    assert fused.scores[0] > 0.9 and fused.scores[1:] == pytest.approx([0.71, 0.6], abs=0.005)
    assert seen_by.tolist() == [[True, True], [True, False], [False, True]]


def test_in_the_dark_only_a_sure_visible_box_stands_alone():
    fused, _ = fuse_boxes(boxes((0, 0.95, WALKER), (100, 0.6, WALKER)), Boxes.empty(), dark=1)
    assert fused.scores[0] > 0.5 > fused.scores[1]


@pytest.mark.parametrize(("dark", "kind", "left"), [(0, WALKER, 1), (1, RIDER, 4)])
def test_the_camera_that_suits_the_light_decides_class_and_place(dark, kind, left):
    fused, _ = fuse_boxes(boxes((0, 0.9, WALKER)), boxes((5, 0.75, RIDER)), dark)
    assert (fused.classes.tolist(), round(fused.xyxy_px[0, 0])) == ([kind], left)


@pytest.mark.parametrize(("street", "coat"), [(150, 20), (5, 5), (100, 220)])
def test_a_warm_person_stands_out_in_the_blend_whatever_they_wear(street, coat):
    thermal, visible = np.full((30, 40), 100, np.uint8), np.full((60, 80, 3), street, np.uint8)
    thermal[10:20, 10:20], visible[20:40, 20:40] = 220, coat
    both = blend(visible, thermal).astype(int)
    assert (both[30, 30] - both[5, 5] > 40).all()


def test_deep_shadow_is_day_and_a_lamp_is_night():
    picture = np.full((320, 320, 3), 20, np.uint8)
    picture[:32] = 255
    assert darkness(picture) == 1
    picture[:100] = 200
    assert darkness(picture) == 0


def figure(shape, *lefts):
    """Bright figures before a striped wall, at shares of the width."""
    image = np.full(shape, 100, np.uint8)
    height, width = shape[:2]
    image[: 2 * height // 3, np.arange(width) % 16 < 8] = 140
    for left in lefts:
        image[height // 4 : height // 2, int(left * width) : int((left + 0.05) * width)] = 255
    return image


def frame(name, pixels, stamp_ns=0, aligned_with=""):
    view = CameraView(
        name, name, stamp_ns, pinhole(*pixels.shape[1::-1]), Rig().mountings["camera"]
    )
    return CameraFrame(view, pixels, aligned_with)


def detect(model, *frames, **settings):
    stage = DetectionStage(DetectionSettings(model=str(model), **settings))
    context = SetContext(0, 1, 0, "odom", EgoState(), [])
    return stage.process(SensorSet(context, list(frames), [])).cameras


def test_each_camera_of_a_pair_gets_what_it_saw_in_its_own_pixels(blob_model):
    visible = frame("camera", figure((240, 320, 3), 0.25))
    thermal = frame("thermal", figure((120, 160), 0.25, 0.75), aligned_with="camera")
    (alone,) = detect(blob_model, visible)
    first, second = detect(blob_model, visible, thermal)
    assert (first.fused_with, second.fused_with, alone.fused_with) == ("thermal", "camera", "")
    assert first.boxes.xyxy_px.tolist() == [[80, 60, 96, 120]]
    assert second.boxes.xyxy_px.tolist() == [[40, 30, 48, 60], [120, 30, 128, 60]]
    assert first.boxes.scores[0] == second.boxes.scores[0] > alone.boxes.scores[0]


def test_a_pair_taken_too_far_apart_or_half_missing_is_detected_singly(blob_model):
    visible = frame("camera", figure((240, 320, 3), 0.25))
    thermal = frame("thermal", figure((120, 160), 0.25), 50_000_000, "camera")
    for frames in ([visible, thermal], [thermal]):
        found = detect(blob_model, *frames, pair_fusion="pixel")
        assert [(len(each.boxes), each.fused_with) for each in found] == [(1, "")] * len(frames)


@pytest.fixture
def pair_model(tmp_path):
    """Its one box holds the means of the four channels."""
    graph = """
    means (uint8[N, H, W, 4] image) => (float[N, 1, 4] boxes, float[N, 1, 2] scores) {
        pixels = Cast<to = 1>(image)
        columns = ReduceMean<axes = [1], keepdims = 0>(pixels)
        means = ReduceMean<axes = [1]>(columns)
        boxes = Add(means, sides)
        nothing = MatMul(means, zeros)
        scores = Add(nothing, person)
    }"""
    constants = {
        "sides": np.float32([0, 0, 100, 30]),
        "zeros": np.zeros((4, 2), np.float32),
        "person": np.float32([0.9, 0]),
    }
    metadata = {METADATA_KEY: BLOB_INFO.model_dump_json()}
    return write_model(tmp_path / "pair.onnx", graph, constants, metadata)


def test_a_four_channel_model_gets_the_pair_or_a_stand_in(pair_model):
    finder = PeopleFinder(DetectionSettings(model=str(pair_model)))
    visible = ScaledImage.unscaled(np.full((128, 300, 3), (60, 70, 80), np.uint8))
    thermal = ScaledImage.unscaled(np.full((128, 200), 90, np.uint8))
    found = finder.find([[visible, thermal], [visible], [thermal]], 0.5)
    grey = cv2.cvtColor(visible.pixels, cv2.COLOR_BGR2GRAY)[0, 0]
    channels = np.vstack([each.boxes.xyxy_px for each in found]) - [0, 0, 100, 30]
    assert np.allclose(channels, [[60, 70, 80, 90], [60, 70, 80, grey], [90] * 4], atol=0.01)
    assert found[0].seen_by.tolist() == [[True, True]]


def test_network_fusion_refuses_a_model_of_three_channels(blob_model):
    with pytest.raises(UserError, match="four channels"):
        PeopleFinder(DetectionSettings(model=str(blob_model), pair_fusion="network"))


@pytest.mark.parametrize(
    "change",
    [
        {"sensors.thermal.aligned_with": "camra"},
        {"sensors.thermal.aligned_with": "thermal"},
        {"sensors.camera.aligned_with": "camera"},
        {"sensors.b.kind": "thermal", "sensors.b.topic": "/b", "sensors.b.aligned_with": "camera"},
    ],
)
def test_an_impossible_pair_is_refused_by_name(change):
    with pytest.raises(UserError, match="aligned_with is"):
        from_parameters(PAIR | change)


@pytest.mark.parametrize("fusion", ["late", "pixel"])
def test_a_pair_is_one_track_seen_by_both_and_outlives_either(drive, fusion):
    person, rig = Person(12, 3.0), Rig(rates={"camera": 10, "thermal": 10})
    rig = replace(rig, mountings=rig.mountings | {"thermal": rig.mountings["camera"]})
    messages = without(rig.messages(2), "camera", start=1.0)
    scenes = drive(messages, **PAIR, detection__pair_fusion=fusion)
    paired = [scene for scene in scenes if 0.6 < seconds(scene) < 1.0]
    assert {tuple(scene.road_users[0].seen_by) for scene in paired} == {("camera", "thermal")}
    assert scenes[-1].road_users[0].id == paired[0].road_users[0].id
    assert max(error_m(scene, person) for scene in [*paired, scenes[-1]]) < 1


def test_by_day_a_visible_box_that_is_not_warm_is_doubted_but_not_vetoed():
    fused, _ = fuse_boxes(boxes((0, 0.9, WALKER), (100, 0.6, WALKER)), Boxes.empty(), dark=0)
    assert fused.scores[0] > 0.5 > fused.scores[1] > 0.2


@pytest.mark.parametrize(
    ("kind", "fused_with", "adds_up"),
    [
        (SensorKind.THERMAL, "", True),
        (SensorKind.THERMAL, "a", False),
        (SensorKind.VISIBLE, "", False),
    ],
)
def test_unaligned_cameras_of_two_kinds_add_their_scores_once(kind, fused_with, adds_up):
    sensors = [SensorHealth("a", SensorKind.VISIBLE), SensorHealth("b", kind)]
    context, rig = SetContext(0, 1, 0, "odom", EgoState(True), sensors), Rig()
    box = Boxes(np.float32([[152, 113, 168, 159]]), np.float32([0.45]), np.uint8([WALKER]))
    a, b = (
        CameraView(name, name, 0, rig.model, rig.mountings[mounting])
        for name, mounting in (("a", "camera"), ("b", "thermal"))
    )
    cameras = [CameraBoxes(a, box), CameraBoxes(b, box, fused_with)]
    (score,) = FusionStage(VehicleSettings()).process(Detections(context, cameras, [])).scores
    assert (score > 0.5) == adds_up
