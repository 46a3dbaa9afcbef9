from dataclasses import replace

import numpy as np
import pytest
from synthetic_rig import pinhole, pose

from vru_perception.base.geometry import BODY_FROM_OPTICAL, invert, transform
from vru_perception.detection.camera.second_look_windows import (
    COVERED_PX,
    WINDOW_PX,
    WindowChooser,
    person_sized_centres_m,
)
from vru_perception.detection.detections import LidarClusters
from vru_perception.detection.stage import DetectionStage
from vru_perception.messages.stages import read_stage, stage_fields, stage_type_name
from vru_perception.messages.typestore import build
from vru_perception.sensors.horizon import BAND_ROWS, horizon_bands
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

MODEL = pinhole(1920, 1080, 1200.0)
MOUNTING = pose(z=1.5) @ BODY_FROM_OPTICAL
PERSON_M = np.array([45.0, -20.0])


def faint_person(turn, yaw=0.0, lidar=False, epoch=0):
    """A set whose person is stripes, which scaling down greys, and their box."""
    car = pose(yaw=yaw)
    ends_m = np.array([[*PERSON_M, 1.7], [*PERSON_M, 0]])
    (x, top), (_, bottom) = MODEL.project(transform(invert(car @ MOUNTING), ends_m))[0].astype(int)
    pixels = np.full((1080, 1920, 3), 60, np.uint8)
    pixels[top:bottom, x - 6 : x + 7 : 2] = 255
    view = CameraView("camera", "camera", turn * 100_000_000, MODEL, car @ MOUNTING)
    bands = horizon_bands(pixels, 640, MODEL, MOUNTING, 27.0)
    frame = CameraFrame(view, scale_down(pixels, 640), bands=bands)
    road_m = np.mgrid[2:55:0.5, -25:10:0.5, 0:1].reshape(3, -1).T
    body_m = [[*PERSON_M, z] for z in (0.4, 0.9, 1.4)]
    points_m = transform(invert(car), np.vstack([road_m, body_m])).astype(np.float32)
    scans = [LidarScan("lidar", view.stamp_ns, points_m, np.array([0, 0, 1.8]))] * lidar
    context = SetContext(view.stamp_ns, turn, epoch, "odom", EgoState(True, pose=car), [])
    return SensorSet(context, [frame], scans), [x - 6, top, x + 7, bottom]


@pytest.fixture
def boxes_in(blob_model):
    """One window, since the blob model would join two sightings of one person."""
    stage = DetectionStage(DetectionSettings(model=str(blob_model), second_look_windows=1))
    return lambda sensor_set: stage.process(sensor_set).cameras[0].boxes.xyxy_px.tolist()


def test_a_cluster_finds_a_person_and_their_box_follows_them_through_a_turn(boxes_in):
    assert boxes_in(faint_person(0)[0]) == []
    for turn in range(1, 5):
        sensor_set, box = faint_person(turn, yaw=-0.1 * turn, lidar=turn == 1)
        assert boxes_in(sensor_set) == [box]


def test_the_sweep_alone_finds_them_and_a_second_loop_equals_the_first(boxes_in):
    sensor_set, box = faint_person(0)
    (frame,) = sensor_set.frames

    def loop(epoch):
        context = replace(sensor_set.context, epoch=epoch)
        views = [replace(frame.view, stamp_ns=turn * 100_000_000) for turn in range(16)]
        return [boxes_in(SensorSet(context, [replace(frame, view=v)], [])) for v in views]

    first = loop(0)
    assert first[0] == [] and first[-3:] == [[box]] * 3
    assert loop(1) == first


def test_the_band_survives_the_hop_and_stays_out_of_the_preview():
    sensor_set, _ = faint_person(0)
    message = build(stage_type_name(SensorSet), stage_fields(sensor_set))
    (sent,), (got,) = sensor_set.frames[0].bands, read_stage(message, SensorSet).frames[0].bands
    assert got.top_px == sent.top_px and np.array_equal(got.pixels, sent.pixels)
    assert make_preview(sensor_set).frames[0].bands == []


@pytest.mark.parametrize("pitch", [-0.2, 0, 0.2])
@pytest.mark.parametrize("yaw", [0, 2.0])
def test_the_band_holds_distant_people_however_the_camera_points(pitch, yaw):
    mounting = pose(z=2.5, pitch=pitch, yaw=yaw) @ BODY_FROM_OPTICAL
    (band,) = horizon_bands(np.zeros((1080, 1920), np.uint8), 1280, MODEL, mounting, 54.0)
    ends_m = [[r * np.cos(yaw), r * np.sin(yaw), z] for r in (30, 150) for z in (0, 2)]
    rows = MODEL.project(transform(invert(mounting), np.array(ends_m)))[0][:, 1]
    assert band.top_px < rows.min() and rows.max() < band.top_px + len(band.pixels)


def test_the_band_is_bounded_and_absent_where_it_would_not_help():
    pixels = np.zeros((1080, 1920), np.uint8)
    assert horizon_bands(pixels, 1920, MODEL, MOUNTING, 50.0) == []
    assert horizon_bands(pixels, 640, MODEL, pose(z=2, pitch=1) @ BODY_FROM_OPTICAL, 50.0) == []
    (band,) = horizon_bands(pixels, 320, MODEL, MOUNTING, 50.0)
    assert band.pixels.shape == (3 * BAND_ROWS, 3 * 320)


def test_windows_keep_to_budget_and_band_and_every_cluster_gets_a_turn():
    random = np.random.default_rng(0)
    for _ in range(30):
        band_px, count = random.integers([100, 100], [3840, 384]), random.integers(4, 13)
        suspects_px, clusters_px = (random.uniform(0, band_px, (n, 2)) for n in (40, 30))
        size_px, chooser = np.minimum(WINDOW_PX, band_px), WindowChooser()
        turns = [chooser.choose(suspects_px, clusters_px, band_px, count) for _ in range(30)]
        assert all(1 <= len(corners) <= count for corners in turns)
        corners = np.vstack(turns)
        assert (corners >= 0).all() and (corners + size_px <= band_px).all()
        wanted_px = clusters_px.clip(size_px / 2, band_px - size_px / 2)
        offsets_px = np.abs(wanted_px[:, None] - corners - size_px / 2)
        assert (offsets_px <= COVERED_PX + 1).all(axis=-1).any(axis=1).all()


def test_only_clusters_of_a_persons_size_propose():
    person, pole = [[40, 0, 0.5], [40, 0, 1.6]], [[40, 5, 0.5], [40, 5, 2.9]]
    car = [[40, 9, 0.5], [44, 9, 1.5]]
    points_m = np.float32(person + pole + car)
    labels = np.int32([0, 0, 1, 1, 3, 3])
    lidar = LidarClusters("lidar", 0, np.zeros(3), points_m, points_m[:, 2], labels, points_m[:0])
    assert person_sized_centres_m(lidar).tolist() == [pytest.approx([40, 0, 0.8])]
