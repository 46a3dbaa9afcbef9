"""The pose step, its labels, and `eval facing`."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from street_scans import CONTEXT
from synthetic_rig import pinhole

from vru_perception.base.errors import UserError
from vru_perception.base.facing import wrapped
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.pose_crops import CROP_PX, cut, image_from_crop
from vru_perception.detection.camera.pose_model import PoseModel, Poses
from vru_perception.detection.camera.posing import PoseStep
from vru_perception.detection.detections import CameraBoxes
from vru_perception.lab.training.pose import skeletons
from vru_perception.lab.training.pose.batches import Batches
from vru_perception.lab.training.pose.people import People, Person
from vru_perception.sensors.sets import CameraFrame, CameraView, SensorHealth, SensorKind
from vru_perception.settings import DetectionSettings

NOISE = cv2.blur(np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8), (5, 5))
LABEL = "Pedestrian 0 0 1.2 100 50 140 170 1.8 0.6 0.7 1 1.6 9 1.3"


def posed(*views, people=8):
    """Each view is a name, its boxes' heights in frame pixels, and changes to the defaults."""
    frames, cameras = [], []
    for name, heights, changes in views:
        given = {"focal": 260, "scale": 1, "scores": 0.9, "pixels": NOISE, **changes}
        model = pinhole(320 * given["scale"], 240 * given["scale"], given["focal"])
        view = CameraView(name, name, 0, model, np.eye(4))
        xyxy = np.float32([(100, 20, 100 + h / 3, 20 + h) for h in heights]).reshape(-1, 4)
        scores = np.full(len(xyxy), given["scores"], np.float32)
        frames.append(CameraFrame(view, given["pixels"]))
        cameras.append(CameraBoxes(view, Boxes(xyxy * given["scale"], scores, np.ones(len(xyxy)))))
    sensors = [*CONTEXT.sensors, SensorHealth("thermal", SensorKind.THERMAL)]
    step = PoseStep(DetectionSettings(pose_people=people, threads=1))
    cameras = step.add_postures(replace(CONTEXT, sensors=sensors), frames, cameras)
    return [camera.postures for camera in cameras]


def rows(*views, **more):
    return [[each.box_row for each in postures] for postures in posed(*views, **more)]


def test_the_budget_goes_to_the_nearest_over_all_visible_cameras():
    wide, long = ("camera", [40, 100, 60], {}), ("second", [200, 90], {"focal": 780})
    assert rows(wide, long, ("thermal", [200], {}), people=3) == [[1, 2], [0], []]
    assert rows(wide, people=0) == [[]]


def test_weak_boxes_come_last_and_tiny_ones_never():
    assert rows(("camera", [200, 50, 20], {"scores": [0.3, 0.8, 0.9]})) == [[1, 0]]
    assert rows(("camera", [], {})) == [[]]


def test_keypoints_are_in_source_pixels():
    ((plain,),), ((large,),) = (posed(("camera", [150], {"scale": s})) for s in (1, 3))
    assert large.keypoints[:, :2] == pytest.approx(3 * plain.keypoints[:, :2] + 1, abs=0.01)
    assert (abs(plain.keypoints - [125, 95, 0.5]) <= [44, 87, 0.501]).all()


def test_a_grey_camera_is_posed_as_its_picture_in_colour_would_be():
    grey = NOISE[..., 0].copy()
    ((one,),), ((three,),) = (
        posed(("camera", [100], {"pixels": pixels})) for pixels in (grey, np.dstack([grey] * 3))
    )
    assert one.facing_harmonics == pytest.approx(three.facing_harmonics, abs=0.3)


@pytest.mark.parametrize("height", [35, 128, 300, 900])
def test_a_crop_shows_what_its_map_says(height):
    random = np.random.default_rng(height)
    corner = random.uniform(-0.1, 0.1, 2) * height
    box = np.array([[*corner, *(corner + np.array([random.uniform(0.3, 1.2), 1]) * height)]])
    (to_image,) = image_from_crop(box)
    assert to_image @ (31.5, 63.5, 1) == pytest.approx((box[0, :2] + box[0, 2:]) / 2 - 0.5)
    ramps = np.dstack(np.meshgrid(*[np.arange(1300, dtype=np.float32)] * 2))
    assert cut(ramps, to_image)[70, 40] == pytest.approx(to_image @ (40, 70, 1), abs=0.2)


@pytest.mark.parametrize("box", [(-900, -900, -500, -100), (400, 300, 900, 1900), (5, 5, 5, 45)])
def test_a_box_off_the_image_or_without_width_is_still_cut(box):
    assert cut(NOISE, image_from_crop(np.array([box], float))[0]).shape == (*CROP_PX[::-1], 3)


def test_a_mirror_image_faces_the_other_way():
    box = np.array([[140.0, 50, 180, 150]])
    plain, mirrored = (PoseModel().estimate([i], box) for i in (NOISE, NOISE[:, ::-1].copy()))
    assert plain.facing_harmonics * [1, -1, 1, -1] == pytest.approx(
        mirrored.facing_harmonics, abs=0.3
    )


def test_a_small_or_unclear_head_is_unknown():
    poses = Poses(None, None, np.array([[0, 9.0], [0, 9.0], [0, 0.5]]))
    heads = poses.heads_rad(np.array([150, 45, 150]))
    assert heads == pytest.approx([np.pi / 2, np.nan, np.nan], nan_ok=True)


def test_a_file_that_is_no_pose_model_is_refused(blob_model, tmp_path):
    with pytest.raises(UserError, match="is not a pose model"):
        PoseModel(blob_model)
    with pytest.raises(UserError, match="There is no pose model"):
        PoseModel(tmp_path / "none.onnx")


def skeleton(angle):
    """Each left joint is its metres ahead, to the side and down."""
    left = [(0.08, 0.03, 0.1), (0, 0.075, 0.12), (0, 0.17, 0.3), (-0.04, 0.2, 0.6)]
    left += [(0.05, 0.2, 0.85), (0, 0.1, 0.84), (0.06, 0.1, 1.25), (0, 0.1, 1.7)]
    joints = [(0.11, 0, 0.13), *((a, s * side, d) for a, s, d in left for side in (1, -1))]
    ahead, aside, down = np.transpose(joints)
    return 60 * np.column_stack([ahead * np.sin(angle) + aside * np.cos(angle), down]) + [60, 10]


@pytest.mark.parametrize("angle", np.arange(-3, 3.1, 0.5))
def test_a_skeleton_gives_the_angle_that_it_was_drawn_at(angle):
    facing, weight = skeletons.facing_rad(skeleton(angle))
    assert (abs(wrapped(facing - angle)) < 0.2, weight > 0.7) == (True, True)
    assert skeletons.head_rad(skeleton(angle)) == pytest.approx(angle, abs=0.02)


def test_varied_crops_keep_joints_and_angles_together():
    pixels, box = np.zeros((130, 120, 3), np.uint8), np.array([40.0, 10, 80, 115])
    person = Person(pixels, box, 105, 1.0, 1.0, 1.0, skeleton(1.0))
    sets = dict.fromkeys(("coco", "kitti_pedestrians", "kitti_cyclists"), People([person], []))
    batch = Batches(sets, np.random.default_rng(0)).draw(20)
    assert set(batch.heads_rad) == {-1, 1}
    assert (np.sign(batch.facings_rad) == batch.heads_rad).all()
    heads = [skeletons.head_rad(joints) for joints in batch.joints_px]
    assert heads == pytest.approx(batch.heads_rad, abs=0.1)


@pytest.fixture
def labelled(tmp_path):
    def write(text):
        for folder in ("image_2", "label_2"):
            (tmp_path / folder).mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / "image_2" / "0.png"), NOISE)
        (tmp_path / "label_2" / "0.txt").write_bytes(text.encode())
        return tmp_path

    return write


def test_eval_scores_the_tall_and_labelled_however_the_file_was_saved(command, labelled):
    others = [
        LABEL.replace(*each) for each in [("170", "89"), ("1.2", "-10"), ("Pedestrian", "Car")]
    ]
    outputs = {
        command("eval", "facing", labelled(start + end.join([LABEL, *others, ""])), "--json")[1]
        for start, end in [("", "\n"), ("\ufeff", "\r\n")]
    }
    assert [json.loads(output)["people"] for output in outputs] == [1]
    assert "pedestrian" in command("eval", "facing", labelled(LABEL))[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "labels nobody"), ("Cyclist 0 0", "too few"), (LABEL.replace("1.2", "x"), "no number")],
)
def test_eval_refuses_bad_labels(command, labelled, text, cause):
    code, _, errors = command("eval", "facing", labelled(text))
    assert (code != 0, cause in errors) == (True, True)


def test_facing_on_real_people_stays_as_good_as_documented(command, dataset):
    figures = json.loads(command("eval", "facing", dataset("kitti_images"), "--json")[1])
    # The slack is for int8 kernels, which round differently from one CPU to another.
    assert figures["median_error_deg"] <= 25
    assert figures["within_2_stds"] > 0.85
