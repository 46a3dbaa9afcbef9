"""Turns postures from the camera's point of view into the set's frame."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.facing import turned, wrapped
from vru_perception.detection.detections import CameraBoxes
from vru_perception.fusion.camera_ranging import BoxRays
from vru_perception.fusion.observations import Posture


def postures_by_box(camera: CameraBoxes, rays: BoxRays, car_pose: Array) -> dict[int, Posture]:
    """They have no observation's row yet."""
    if not camera.postures:
        return {}
    rows = [each.box_row for each in camera.postures]
    # Someone who faces the camera looks back along their own ray, and not along the camera's axis.
    back_x, back_y = -car_pose[:2, :2] @ rays.headings[rows].T
    backs_rad = np.arctan2(back_y, back_x)
    facings = turned(np.array([each.facing_harmonics for each in camera.postures]), backs_rad)
    heads_rad = wrapped(backs_rad + [each.head_rad for each in camera.postures]).tolist()
    return {
        each.box_row: Posture(-1, camera.view.name, facing, head_rad, each.keypoints)
        for each, facing, head_rad in zip(camera.postures, facings, heads_rad, strict=True)
    }
