"""From a detector's features to road and pavement on the ground, and `eval road`."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
from synthetic_rig import pinhole, pose
from walkers import CAR, new_stage, tracks

from vru_perception.base import road_grid
from vru_perception.base.clock import to_ns
from vru_perception.base.errors import UserError
from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.cli.main import main
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.canvas import Band
from vru_perception.detection.camera.road_evidence import on_ground
from vru_perception.detection.camera.road_head import RoadHead
from vru_perception.detection.detections import CameraBoxes
from vru_perception.detection.detector import Detector
from vru_perception.detection.stage import DetectionStage
from vru_perception.intent.scene import Place
from vru_perception.lab.datasets.road_sets import PAVEMENT, ROAD, UNSCORED, read_road_folder
from vru_perception.lab.evaluation.road import places_right
from vru_perception.lab.training.detector.outputs import Outputs
from vru_perception.lab.training.road.exposure import expose_features
from vru_perception.sensors.sets import (
    CameraFrame,
    CameraView,
    EgoState,
    RoadEvidence,
    SensorHealth,
    SensorKind,
    SensorSet,
    SetContext,
)
from vru_perception.settings import DetectionSettings

SHIPPED = Outputs(SHIPPED_MODELS)
BLOCKS = np.random.default_rng(0).integers(0, 256, (12, 32, 3), np.uint8)
BLOCKS[8:] = 90
PICTURE = cv2.resize(BLOCKS, (640, 240), interpolation=cv2.INTER_NEAREST)
LENS, HEIGHT_M, KERB_Y_M = pinhole(640, 240, 320), 1.5, -3.0
VIEW = CameraView("camera", "", 0, LENS, CAR @ pose(z=HEIGHT_M, roll=-np.pi / 2, yaw=-np.pi / 2))


@pytest.fixture(scope="module")
def detector():
    return Detector(SHIPPED.int8_model, "cpu", 1)


def looked(detector):
    return detector.look([PICTURE], 0.001, [Band(np.full(2, 0.5))])[0]


def street_leads(camera_height_m=HEIGHT_M):
    """What a perfect head says of a street with a kerb on the right, at a quarter of the size."""
    across, down = np.meshgrid(4 * np.arange(160) + 1.5 - 320, 4 * np.arange(60) + 1.5 - 120)
    return np.float32((down > 0) * np.sign(-across / down * camera_height_m - KERB_Y_M))


def grid_of(leads, people_px=(), ground_z_m=0.0):
    xyxy = np.float32(people_px).reshape(-1, 4)
    boxes = Boxes(xyxy, np.ones(len(xyxy), np.float32), np.ones(len(xyxy), np.uint8))
    return on_ground(leads, CameraBoxes(VIEW, boxes), CAR, np.array([0, 0, ground_z_m]))


def said(grid, *places_m):
    return np.sign(road_grid.values_at(grid, np.array(places_m))).tolist()


@pytest.mark.parametrize("ground_z_m", [0.0, -0.7])
def test_the_kerb_lands_where_it_is_on_the_measured_ground(ground_z_m):
    grid = grid_of(street_leads(HEIGHT_M - ground_z_m), ground_z_m=ground_z_m)
    assert said(grid, (8, -2.6), (8, -3.4), (16, -2.4), (16, -3.6)) == [1, -1, 1, -1]


def test_nothing_is_said_out_of_view_far_away_or_on_a_slight_lead():
    assert not any(said(grid_of(street_leads()), (-8, 0), (2, 0), (6, 12), (40, 0)))
    assert not grid_of(0.5 * street_leads()).any()


def test_the_ground_behind_a_person_is_that_on_both_their_sides():
    leads, box_px = street_leads(), (468, 112, 492, 168)
    leads[28:42, 117:123] = 0
    assert said(grid_of(leads), (11, -5.5)) == [0]
    assert said(grid_of(leads, box_px), (11, -5.5)) == [-1]


@pytest.mark.parametrize("known", [True, False])
def test_a_camera_alone_gives_a_place_with_or_without_the_cars_motion(known):
    steps = np.int8(np.rint(grid_of(street_leads()) / road_grid.LOG_ODDS_STEP))
    moment = tracks(10, -4.5, speed=0.0, road=[RoadEvidence("cameras", steps)])
    context = replace(moment.context, ego=replace(moment.context.ego, known=known))
    (user,) = new_stage().process(replace(moment, context=context)).road_users
    assert (user.place, user.kerb_distance_m) == (Place.PAVEMENT, pytest.approx(1.5, abs=0.4))


def test_wrong_pavement_takes_no_warning_away():
    def warnings(road):
        stage = new_stage()
        moments = [tracks(9, t - 2.5, 0, 1, stamp_ns=to_ns(t), road=road) for t in np.arange(8) / 5]
        return [(u.warning, u.risk) for each in moments for u in stage.process(each).road_users]

    plain = warnings([])
    assert plain[-1][0]
    assert warnings([RoadEvidence("cameras", np.full(road_grid.SHAPE, -60, np.int8))]) == plain


@pytest.mark.parametrize(
    ("kind", "known", "every", "expected"),
    [
        (SensorKind.VISIBLE, True, 2, [1, 0, 1]),
        (SensorKind.VISIBLE, False, 2, [1, 1, 1]),
        (SensorKind.VISIBLE, True, 0, [0]),
        (SensorKind.THERMAL, True, 1, [0]),
    ],
)
def test_which_sets_have_the_cameras_evidence(kind, known, every, expected):
    stage = DetectionStage(DetectionSettings(road_every=every, pose_people=0, threads=1))
    ego, health = EgoState(known, "", CAR, 0.0, 0.0), [SensorHealth("camera", kind)]
    contexts = [SetContext(to_ns(n / 10), n, 0, "odom", ego, health) for n in range(len(expected))]
    sets = [SensorSet(context, [CameraFrame(VIEW, PICTURE)], []) for context in contexts]
    assert [len(stage.process(each).context.road) for each in sets] == expected


def test_both_shipped_detectors_feed_the_shipped_head_alike(detector):
    exact = Detector(SHIPPED.float_model, "cpu", 1)
    (_, features), (_, expected) = looked(detector), looked(exact)
    for name, values in expected.maps.items():
        assert np.abs(features.maps[name] - values.astype(float)).mean() < 0.25 * values.std()
    cells = RoadHead.fitting(exact).segment(expected)
    assert cells.shape == (24, 64, 3)
    np.testing.assert_allclose(cells.sum(axis=2), 1, atol=1e-3)


def test_the_features_change_no_box_and_a_model_without_them_gets_no_head(detector, tmp_path):
    model = onnx.load(SHIPPED.int8_model)
    del model.graph.output[2:]
    onnx.save(model, tmp_path / "plain.onnx")
    plain = Detector(tmp_path / "plain.onnx", "cpu", 1)
    (boxes, features), (expected, _) = looked(plain), looked(detector)
    assert len(boxes)
    np.testing.assert_array_equal(boxes.xyxy_px, expected.xyxy_px)
    assert (features, RoadHead.fitting(plain)) == (None, None)


def test_a_head_fits_only_the_weights_that_it_was_trained_on(tmp_path):
    copy = Outputs(tmp_path)
    expose_features(SHIPPED, copy)
    assert RoadHead.fitting(Detector(copy.int8_model, "cpu", 1))

    model = onnx.load(copy.float_model)
    weights = model.graph.initializer[0]
    weights.raw_data = bytes(len(weights.raw_data))
    onnx.save(model, copy.float_model)
    expose_features(copy, copy)
    shutil.copy(SHIPPED_MODELS / "road.onnx", tmp_path)
    assert RoadHead.fitting(Detector(copy.int8_model, "cpu", 1)) is None


def test_a_place_is_scored_by_the_rows_below_the_box():
    mask = np.zeros((40, 60), np.uint8)
    mask[20:, :20], mask[20:, 20:40] = ROAD, PAVEMENT
    all_road = np.tile([0.1, 0.6, 0.3], (40, 60, 1))
    people_px = np.array([(x, 0, x + 10, 20) for x in (5, 25, 45)])
    assert places_right(people_px, mask, all_road) == [True, False]


def test_eval_road_counts_the_scored_pixels_and_refuses_other_masks(detector, tmp_path, capsys):
    cells = RoadHead.fitting(detector).segment(looked(detector)[1])
    mask = np.uint8(cv2.resize(cells, (640, 240)).argmax(axis=2))
    found, mask[:40] = (mask[40:] == ROAD).sum(), UNSCORED
    mask[40:] = ROAD
    for folder, pixels in (("image_2", PICTURE), ("road", mask)):
        (tmp_path / folder).mkdir()
        cv2.imwrite(str(tmp_path / folder / "a.png"), pixels)
    assert not main(["eval", "road", str(tmp_path), "--json"])
    figures = json.loads(capsys.readouterr().out)
    assert figures["road_iou"] == pytest.approx(found / (200 * 640), abs=0.005)
    assert (figures["images"], figures["pavement_iou"], figures["people"]) == (1, None, 0)

    cv2.imwrite(str(tmp_path / "road" / "a.png"), np.full((240, 640), 7, np.uint8))
    with pytest.raises(UserError, match="may hold only"):
        read_road_folder(tmp_path)[0].read()
    with pytest.raises(UserError, match="holds no masks"):
        read_road_folder(tmp_path / "image_2")
