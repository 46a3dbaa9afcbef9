"""The canvas, through a model that reports each bright rectangle on it."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from blob_model import BLOB_INFO, write_blob_model
from synthetic_rig import pinhole, pose

from vru_perception.base.far_rows import BAND_ROWS, far_rows
from vru_perception.base.geometry import BODY_FROM_OPTICAL, invert, transform
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.canvas import Band, Canvas
from vru_perception.detection.camera.canvas_layout import largest_canvas_px, plan
from vru_perception.detection.camera.shadows import lift_shadows
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.model_info import DynamicSize, FixedSize, ModelInfo
from vru_perception.detection.stage import DetectionStage
from vru_perception.messages.stages import read_stage, stage_fields, stage_type_name
from vru_perception.messages.typestore import build
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.horizon import horizon_bands
from vru_perception.sensors.pixels import scale_down
from vru_perception.sensors.sets import (
    CameraFrame,
    CameraView,
    EgoState,
    LidarScan,
    SensorSet,
    SetContext,
)
from vru_perception.settings import DetectionSettings
from vru_perception.viz.preview import make_preview

OURS = DynamicSize(stride_px=32, min_long_side_px=640, max_long_side_px=1280)
SIZES = [OURS, FixedSize(height_px=640, width_px=640), FixedSize(height_px=384, width_px=1280)]
MODEL = pinhole(1920, 1080, 1200.0)
FISHEYE = CameraModel(
    1280, 800, np.array([[400.0, 0, 640], [0, 400, 400], [0, 0, 1]]), np.zeros(4), True
)
MOUNTING = pose(z=1.5) @ BODY_FROM_OPTICAL
NO_GROUND = np.empty((0, 3))


@pytest.mark.parametrize("size", SIZES)
def test_panes_lie_apart_inside_a_canvas_that_the_model_takes(size):
    random = np.random.default_rng(0)
    for height, width in np.exp(random.uniform(0, 8, (150, 2))).astype(int).tolist():
        layout = plan((height, width), size, int(random.choice([0, 1, 2.5]) * width))
        assert (np.array(layout.size_px) <= largest_canvas_px(size)).all()
        assert layout.size_px[0] % 32 == layout.size_px[1] % 32 == 0
        spans = [
            np.array([(p.top_px, p.left_px)] * 2) + np.array([(0, 0), p.size_px])
            for p in layout.panes
        ]
        assert all((end <= layout.size_px).all() for _, end in spans)
        assert all((a[1] <= b[0]).any() or (b[1] <= a[0]).any() for a, b in combinations(spans, 2))
        # Some pane shows the whole picture.
        assert layout.panes[-1].size_px == layout.panes[-1].level_px


def test_a_720p_camera_gets_a_band_and_two_reduced_pictures_in_fewer_pixels():
    layout = plan((720, 1280), OURS, 1280)
    assert [pane.level_px[1] for pane in layout.panes] == [1280, 512, 205]
    assert np.prod(layout.size_px) < 0.65 * 720 * 1280
    assert plan((720, 1280), OURS).panes[0].size_px == (720, 1280)


@pytest.mark.parametrize("size", SIZES)
def test_people_of_every_height_are_found_once_in_or_across_the_band(tmp_path, size):
    detector = Detector(write_blob_model(tmp_path / "m.onnx", size=size), "cpu")
    random = np.random.default_rng(0)
    for _ in range(40):
        height = round(40 * 18 ** random.random())
        middle = random.uniform(0.3, 0.7)
        # Far people stand in the band, and near ones anywhere.
        top = round(720 * middle - height / 2) if height < 90 else random.integers(721 - height)
        left = random.integers(1280 - height // 2)
        box = [left, top, left + height // 2, top + height]
        image = np.full((720, 1280, 3), 90, np.uint8)
        image[box[1] : box[3], box[0] : box[2]] = 255
        (found,) = detector.detect([image], 0.5, [Band(np.full(9, middle))])
        assert found.xyxy_px == pytest.approx(np.array([box]), abs=5 + 0.05 * height)


def test_a_slanted_band_leads_back_to_the_pixels_that_it_shows():
    rows, columns = np.indices((720, 1280))
    picture = np.dstack([rows % 256, columns % 256, np.full_like(rows, 200)]).astype(np.uint8)
    canvas = Canvas(
        picture, Band(np.linspace(0.2, 0.8, 9)), BLOB_INFO.model_copy(update={"size": OURS})
    )
    drawn, random = canvas.draw(), np.random.default_rng(0)
    x, y = random.integers(1280, size=200), random.integers(5, BAND_ROWS - 5, size=200)
    dots = Boxes(np.float32([x, y, x + 1, y + 1]).T, np.ones(200), np.ones(200))
    places_px = canvas.people(dots).xyxy_px
    assert np.ptp(places_px[:, 1] - y) > 300
    np.testing.assert_array_equal(places_px[:, [1, 0]] % 256, drawn[y, x, :2])


@pytest.mark.parametrize("model", [MODEL, FISHEYE], ids=["pinhole", "fisheye"])
def test_the_band_holds_far_people_through_pitch_roll_and_hills(model):
    random = np.random.default_rng(0)
    for _ in range(40):
        yaw, grade = random.uniform(-3, 3), random.uniform(-0.12, 0.12)
        angles = {"pitch": random.uniform(-0.15, 0.3), "roll": random.uniform(-0.12, 0.12)}
        mounting = pose(z=random.uniform(0.6, 3), yaw=yaw, **angles) @ BODY_FROM_OPTICAL

        def on_hill(places_m, yaw=yaw, grade=grade):
            ahead_m = places_m @ [np.cos(yaw), np.sin(yaw)]
            return np.column_stack([places_m, grade * (ahead_m - 4).clip(min=0)])

        rows = far_rows(model, mounting, model.width_px, on_hill(random.uniform(-45, 45, (400, 2))))
        ranges_m = model.matrix[1, 1] * 1.7 / random.uniform(22, 70, 50)
        headings = yaw + random.uniform(-0.45, 0.45, 50) * min(model.horizontal_fov_rad, 3)
        feet_m = on_hill((ranges_m * [np.cos(headings), np.sin(headings)]).T)
        uv_px, in_view = model.project(
            transform(invert(mounting), np.vstack([feet_m, feet_m + np.array([0, 0, 1.7])]))
        )
        u, v = uv_px[in_view].T
        middles = np.interp(u / model.width_px, np.linspace(0, 1, len(rows)), rows)
        assert (np.abs(v - middles * model.height_px) < BAND_ROWS / 2).all()


def faint_person(windows=8, grade=0.0, epoch=0):
    """A set whose person is so thin that scaling down greys them, and their box."""
    ends_m = np.array([[60, -20, 60 * grade + z] for z in (1.7, 0)])
    (x, top), (_, bottom) = MODEL.project(transform(invert(MOUNTING), ends_m))[0].astype(int)
    pixels = np.full((1080, 1920, 3), 60, np.uint8)
    pixels[top:bottom, x] = 255
    bands = horizon_bands(pixels, 640, MODEL, MOUNTING, windows)
    view = CameraView("camera", "camera", 0, MODEL, MOUNTING)
    road_m = np.mgrid[2:55:0.5, -30:30:0.5, 0:1].reshape(3, -1).T.astype(np.float32)
    road_m[:, 2] = grade * road_m[:, 0]
    scans = [LidarScan("lidar", 0, road_m, np.array([0, 0, 1.8]))]
    context = SetContext(0, 0, epoch, "odom", EgoState(True), [])
    frame = CameraFrame(view, scale_down(pixels, 640), bands=bands)
    return SensorSet(context, [frame], scans), [x, top, x + 1, bottom]


@pytest.fixture
def boxes_in(blob_model):
    stage = DetectionStage(DetectionSettings(model=str(blob_model)))
    return lambda sensor_set: stage.process(sensor_set).cameras[0].boxes.xyxy_px.tolist()


def test_the_windows_buy_the_band_its_sharpness(boxes_in):
    assert boxes_in(faint_person(windows=0)[0]) == []
    sensor_set, box = faint_person()
    assert boxes_in(sensor_set) == [box]
    widths = [faint_person(count)[0].frames[0].bands[0].pixels.shape[1] for count in (1, 4, 12)]
    assert widths == [800, 1280, 1920]


def test_the_band_climbs_the_hill_that_the_lidar_saw_and_forgets_it_when_time_jumps(boxes_in):
    sensor_set, box = faint_person(grade=0.1)
    later = replace(sensor_set, context=replace(sensor_set.context, epoch=1))
    assert [boxes_in(each) for each in (sensor_set, sensor_set, later, later)] == [[], [box]] * 2


def test_the_band_survives_the_hop_and_stays_out_of_the_preview():
    sensor_set, _ = faint_person()
    message = build(stage_type_name(SensorSet), stage_fields(sensor_set))
    (sent,), (got,) = sensor_set.frames[0].bands, read_stage(message, SensorSet).frames[0].bands
    assert got.top_px == sent.top_px and np.array_equal(got.pixels, sent.pixels)
    assert make_preview(sensor_set).frames[0].bands == []


def test_only_dark_pictures_are_lifted_and_never_a_thermal_channel():
    bright = np.full((50, 50, 3), 80, np.uint8)
    assert lift_shadows(bright) is bright
    assert lift_shadows(np.full((50, 50, 4), 30, np.uint8))[0, 0].tolist() == [60, 60, 60, 30]
    assert lift_shadows(np.zeros((50, 50), np.uint8)).max() == 0


@pytest.mark.parametrize(("lifts", "grey"), [(True, 60), (False, 30)])
def test_shadows_are_lifted_only_for_a_model_that_learnt_so(lifts, grey):
    info = BLOB_INFO.model_copy(update={"lifts_shadows": lifts})
    assert (Canvas(np.full((50, 50), 30, np.uint8), None, info).draw() == grey).all()


def test_a_model_that_states_no_recall_gets_a_cautious_curve():
    silent = ModelInfo(**BLOB_INFO.model_dump(exclude={"recall_by_height_px"}))
    assert silent.recall_at([10, 20, 1000]).tolist() == [0, 0, 0.5]
    with pytest.raises(ValueError, match="must rise"):
        ModelInfo(**BLOB_INFO.model_dump() | {"recall_by_height_px": [(50, 0.5), (40, 0.6)]})
