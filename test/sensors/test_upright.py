import numpy as np
import pytest
from synthetic_rig import pose

from vru_perception.base.geometry import BODY_FROM_OPTICAL, invert, transform
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.detections import CameraBoxes
from vru_perception.messages.outputs import detections_2d_fields
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.sets import CameraView
from vru_perception.sensors.upright import upright

MATRIX = np.array([[300.0, 0, 170], [0, 310, 110], [0, 0, 1]])
PRISM = [-0.2, 0.05, 0.004, -0.003, 0, 0, 0, 0, 0.002, 0.001, -0.003, 0.002]
MODEL = CameraModel(320, 240, MATRIX, np.array(PRISM), False)
PIXELS = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8)


def mounted(roll_deg):
    return pose(z=1.5, roll=np.radians(roll_deg), pitch=0.1, yaw=0.4) @ BODY_FROM_OPTICAL


@pytest.mark.parametrize(("roll_deg", "quarters"), [(0, 0), (5, 0), (90, -1), (177, 2), (-93, 1)])
def test_near_a_quarter_turn_no_pixel_changes(roll_deg, quarters):
    turned = upright(PIXELS, MODEL, mounted(roll_deg))
    np.testing.assert_array_equal(turned.pixels, np.rot90(PIXELS, quarters))


@pytest.mark.parametrize("model", [MODEL, CameraModel(320, 240, MATRIX, np.full(4, 0.01), True)])
def test_at_any_roll_up_is_up_and_the_new_camera_sees_what_the_old_one_did(model):
    random = np.random.default_rng(0)
    for roll_deg in random.uniform(-180, 180, 30):
        mounting = mounted(roll_deg)
        turned = upright(PIXELS, model, mounting)
        assert turned.mounting[2, 1] < -0.98
        source_px = random.uniform([100, 70], [220, 170], (20, 2))
        points_m = transform(mounting, 10 * model.rays(source_px))
        uv_px, in_view = turned.model.project(transform(invert(turned.mounting), points_m))
        back_px = uv_px @ turned.source_from_px[:2, :2].T + turned.source_from_px[:2, 2]
        assert in_view.all() and back_px == pytest.approx(source_px, abs=0.02)


def test_published_boxes_are_in_the_pixels_of_the_camera_on_its_side():
    turned = upright(PIXELS, MODEL, mounted(90))
    view = CameraView("c", "c", 0, turned.model, turned.mounting, turned.source_from_px)
    boxes = Boxes(np.float32([[10, 20, 40, 120]]), np.float32([0.9]), np.uint8([1]))
    box = detections_2d_fields(CameraBoxes(view, boxes))["detections"][0]["bbox"]
    assert (box["size_x"], box["size_y"]) == pytest.approx((100, 30))
    assert box["center"]["position"] == pytest.approx({"x": 70, "y": 215})
