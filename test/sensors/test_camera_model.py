import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation
from sensor_checks import assert_one_sentence, largest_difference, odd_size

from vru_perception.base.errors import CalibrationError
from vru_perception.base.geometry import invert, transform
from vru_perception.messages.camera_info import camera_info_fields, read_camera_info
from vru_perception.messages.typestore import build
from vru_perception.sensors.camera_model import CameraModel

INFO = "sensor_msgs/msg/CameraInfo"
WIDTH, HEIGHT = 1280, 720


def camera(distortion=(), focal_px=900.0, fisheye=False):
    matrix = np.array([[focal_px, 0, 650], [0, focal_px * 1.01, 350], [0, 0, 1]])
    return CameraModel(WIDTH, HEIGHT, matrix, np.array(distortion, float), fisheye)


LENSES = {
    "ideal": camera(),
    "barrel": camera([-0.37, 0.16, 0.002, -0.003, -0.02]),
    "pincushion": camera([0.2, 0.05, -0.004, 0.001]),
    "rational": camera([2.1, 0.6, 0.001, -0.0005, 0.01, 2.5, 1.3, 0.12], 760),
    "thin_prism": camera([-0.2, 0.05, 0.001, 0, 0, 0, 0, 0, 0.003, -0.001, 0.002, 0.001]),
    "fisheye": camera([-0.02, 0.03, -0.01, 0.002], 520, fisheye=True),
    "ideal_fisheye": camera([0, 0, 0, 0], 520, fisheye=True),
}
BARREL = LENSES["barrel"]
POINTS = np.random.default_rng(0).uniform([-12, -8, 4], [12, 8, 30], (2000, 3))
GRID_PX = np.mgrid[0 : WIDTH - 1 : 33j, 0 : HEIGHT - 1 : 19j].reshape(2, -1).T


def directions(angles_deg, around_deg=0):
    angle, around = np.radians(angles_deg), np.radians(around_deg)
    sideways = np.sin(angle)
    return np.stack([sideways * np.cos(around), sideways * np.sin(around), np.cos(angle)], -1)


def opencv_projection(model, points):
    project = cv2.fisheye.projectPoints if model.fisheye else cv2.projectPoints
    distortion = model.distortion if len(model.distortion) else np.zeros(4)
    return project(points[:, None], np.zeros(3), np.zeros(3), model.matrix, distortion)[0][:, 0]


def read(model=BARREL, size=(WIDTH, HEIGHT), rectified=False, **changes):
    return read_camera_info(build(INFO, camera_info_fields(model) | changes), *size, rectified)


@pytest.mark.parametrize("lens", LENSES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_projection_equals_opencv(lens, dtype):
    uv_px, visible = LENSES[lens].project(POINTS.astype(dtype))
    assert visible.sum() > 500
    assert (
        largest_difference(uv_px[visible], opencv_projection(LENSES[lens], POINTS[visible])) < 0.01
    )
    assert (uv_px[visible] >= -0.5).all() and (uv_px[visible] < [WIDTH - 0.5, HEIGHT - 0.5]).all()


@pytest.mark.parametrize("lens", LENSES)
def test_rays_come_back_to_their_pixels_even_in_the_corners(lens):
    rays = LENSES[lens].rays(GRID_PX)
    assert np.linalg.norm(rays, axis=1) == pytest.approx(1)
    assert largest_difference(opencv_projection(LENSES[lens], rays), GRID_PX) < 0.01
    assert LENSES[lens].project(7 * rays)[1].all()


def test_with_random_lenses_a_visible_point_lies_on_its_pixels_ray():
    rng = np.random.default_rng(1)
    sphere = directions(rng.uniform(0, 180, 3000), rng.uniform(0, 360, 3000))
    for index in range(60):
        if index % 3:
            distortion = rng.uniform(
                [-0.4, -0.1, -3e-3, -3e-3, -0.02], [0.2, 0.2, 3e-3, 3e-3, 0.02]
            )
        else:
            distortion = rng.uniform(-0.02, 0.02, 4)
        model = camera(distortion, rng.uniform(500, 1500), fisheye=index % 3 == 0)
        uv_px, visible = model.project(sphere)
        errors_rad = np.linalg.norm(model.rays(uv_px[visible]) - sphere[visible], axis=1)
        # Where the image ends at a fold, a pixel no longer fixes the direction.
        assert np.quantile(errors_rad, 0.9) < 1e-3
        assert errors_rad.max() < 0.03


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lens", LENSES)
def test_points_behind_or_undefined_are_culled(lens):
    points = [[0, 0, -5], [1, 1, -5], [1, 0, 0], [0, 0, 0], [np.nan, 0, 5], [0, 0, 5]]
    uv_px, visible = LENSES[lens].project(np.array(points))
    assert visible.tolist() == [False] * 5 + [True]
    assert uv_px[-1] == pytest.approx([650, 350])
    assert LENSES[lens].project(np.empty((0, 3)))[0].shape == (0, 2)
    assert LENSES[lens].rays(np.empty((0, 2))).shape == (0, 3)


@pytest.mark.parametrize(
    ("model", "angle_deg", "around_deg"),
    [
        (camera([-0.3, 0, 0, 0, 0]), 61.3, 0),
        (camera([0, 0, 0.01, 0, 0]), 88.28, -90),
        (camera([0, 0, 0, 0, 0, 0.8, 0, 0]), 85, 0),
        (camera([-0.4, 0, 0, 0], fisheye=True), 85, 0),
    ],
)
def test_points_folded_in_from_outside_are_culled(model, angle_deg, around_deg):
    points = directions(np.array([angle_deg, 15]), around_deg)
    assert largest_difference(opencv_projection(model, points)[0], np.array([650, 350])) < 200
    assert model.project(points)[1].tolist() == [False, True]


def test_field_of_view():
    ideal_rad = np.arctan(650.5 / 900) + np.arctan(629.5 / 900)
    assert LENSES["ideal"].horizontal_fov_rad == pytest.approx(ideal_rad)
    assert BARREL.horizontal_fov_rad > ideal_rad + 0.1
    assert camera([], 350, fisheye=True).horizontal_fov_rad == pytest.approx(WIDTH / 350)


@pytest.mark.parametrize("lens", LENSES)
def test_camera_info_round_trip(lens):
    model, frame_from_optical = read(LENSES[lens])
    assert np.array_equal(frame_from_optical, np.eye(4))
    assert np.array_equal(model.rays(GRID_PX), LENSES[lens].rays(GRID_PX))


def test_a_rectified_stereo_image_uses_r_and_p():
    rotation = Rotation.from_rotvec([0.01, -0.03, 0.02]).as_matrix()
    projection = np.array([[700, 0, 600, -700 * 0.54], [0, 700, 360, 2.3], [0, 0, 1, 0.003]])
    model, frame_from_optical = read(rectified=True, r=rotation, p=projection)
    uv_px, _ = model.project(transform(invert(frame_from_optical), POINTS))
    expected = POINTS @ rotation.T @ projection[:, :3].T + projection[:, 3]
    assert largest_difference(uv_px, expected[:, :2] / expected[:, 2:]) < 1e-6
    assert frame_from_optical[0, 3] == pytest.approx(0.54, abs=0.01)

    model, frame_from_optical = read(rectified=False, r=rotation, p=projection)
    assert np.array_equal(model.matrix, BARREL.matrix)
    assert np.array_equal(frame_from_optical, np.eye(4))


ROI = {"x_offset": 200, "y_offset": 100, "width": 800, "height": 400}


@pytest.mark.parametrize("rectified", [False, True])
@pytest.mark.parametrize(
    ("changes", "size", "offset", "scale"),
    [
        ({"binning_x": 2, "binning_y": 4}, (640, 180), (0, 0), (1 / 2, 1 / 4)),
        ({"binning_x": 3, "binning_y": 3}, (426, 240), (0, 0), (1 / 3, 1 / 3)),
        ({"roi": ROI}, (800, 400), (200, 100), (1, 1)),
        ({"roi": ROI, "binning_x": 2, "binning_y": 2}, (400, 200), (200, 100), (1 / 2, 1 / 2)),
        ({"roi": ROI}, (200, 100), (200, 100), (1 / 4, 1 / 4)),
        ({}, (1920, 1080), (0, 0), (1.5, 1.5)),
        ({}, (854, 480), (0, 0), (854 / 1280, 2 / 3)),
        ({"width": 0, "height": 0}, (WIDTH, HEIGHT), (0, 0), (1, 1)),
    ],
)
def test_binning_roi_and_resizing(rectified, changes, size, offset, scale):
    full_px, _ = read(rectified=rectified)[0].project(POINTS)
    model, _ = read(size=size, rectified=rectified, **changes)
    uv_px, visible = model.project(POINTS)
    assert (model.width_px, model.height_px) == size
    assert largest_difference(uv_px[visible], (full_px[visible] - offset) * scale) < 1e-6


@pytest.mark.parametrize(
    "changes",
    [
        {"k": np.zeros(9)},
        {"k": np.eye(3), "r": np.zeros(9)},
        {"p": np.zeros(12), "rectified": True},
        {"distortion_model": "", "d": []},
        {"distortion_model": "double_sphere", "rectified": True},
    ],
)
def test_an_incomplete_calibration_that_still_suffices(changes):
    model, frame_from_optical = read(**changes)
    assert np.array_equal(model.matrix, BARREL.matrix)
    assert not model.distortion.any()
    assert np.array_equal(frame_from_optical, np.eye(4))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"k": np.zeros(9), "p": np.zeros(12)}, "calibrate the camera"),
        ({"k": np.full(9, np.nan), "p": np.zeros(12)}, "no usable focal length"),
        ({"k": BARREL.matrix.T}, "row by row"),
        ({"size": (640, 480)}, "640x480 .* 1280x720"),
        ({"size": (1280, 722)}, "1280x722 .* 1280x720"),
        ({"distortion_model": "double_sphere"}, "'double_sphere' is not supported"),
        ({"distortion_model": ""}, "'' is not supported"),
        ({"distortion_model": "equidistant"}, "at most 4 coefficients"),
        ({"d": [np.nan, 0, 0, 0, 0]}, "NaN"),
        ({"r": 2 * np.eye(3), "rectified": True}, "not a rotation"),
    ],
)
def test_a_refusal_names_its_cause(changes, cause):
    with pytest.raises(CalibrationError, match=cause):
        read(**changes)


@pytest.mark.filterwarnings("error")
def test_fuzzed_camera_info():
    rng = np.random.default_rng(2)
    usable = 0
    for _ in range(600):
        fields = camera_info_fields(LENSES[rng.choice(list(LENSES))]) | {"roi": {}}
        for name in rng.choice(list("dkrp"), 2):
            fields[name] = fields[name].copy()
            odd = [0, -1, 2, 1e-300, -1e8, 1e8, 1e300, np.nan, np.inf]
            fields[name][rng.integers(len(fields[name]))] = rng.choice(odd)
        fields["d"] = fields["d"][: rng.integers(14)]
        if rng.random() < 0.3:
            fields[rng.choice(["width", "height", "binning_x", "binning_y"])] = odd_size(720, rng)
        if rng.random() < 0.3:
            fields["roi"] = {name: odd_size(720, rng) for name in rng.choice(list(ROI), 2)}
        try:
            model, pose = read_camera_info(build(INFO, fields), WIDTH, HEIGHT, rng.random() < 0.5)
        except CalibrationError as error:
            assert_one_sentence(error)
            continue
        usable += 1
        uv_px, visible = model.project(POINTS[:50].astype(np.float32))
        for values in (pose, uv_px[visible], model.rays(GRID_PX[::30]), model.horizontal_fov_rad):
            assert np.isfinite(values).all()
    assert 100 < usable < 550


def test_real_ros1_camera_info(dataset):
    with AnyReader([dataset("sensor_samples") / "bags" / "compressed_jpg_ros1.bag"]) as reader:
        connections = [one for one in reader.connections if one.msgtype == INFO]
        info = reader.deserialize(next(reader.messages(connections))[2], INFO)
    model, _ = read_camera_info(info, 1280, 960, rectified=False)
    assert model.matrix[0, 0] == pytest.approx(1014.34, abs=0.01)
    assert np.degrees(model.horizontal_fov_rad) == pytest.approx(63.5, abs=1)
