"""Scans of a few meshes on a road, and the boxes that a camera would draw round them."""

import numpy as np
from blob_model import BLOB_INFO
from synthetic_rig import pinhole, pose

from vru_perception.base.geometry import BODY_FROM_OPTICAL, invert, transform
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.coverage import CameraCoverage
from vru_perception.detection.detections import CameraBoxes, Detections
from vru_perception.detection.lidar.survey import survey
from vru_perception.lab.simulation.bodies import PLAIN
from vru_perception.lab.simulation.meshes import box, join, placement
from vru_perception.lab.simulation.raycast import IndexedMesh
from vru_perception.lab.simulation.scans import beam_directions, ranges_to
from vru_perception.sensors.sets import (
    CameraFrame,
    CameraView,
    EgoState,
    LidarScan,
    SensorHealth,
    SensorKind,
    SetContext,
)

LIDAR_M = np.array([0.0, 0.0, 1.8])
ROAD = box((-99, 99), (-99, 99), (-1, 0), PLAIN)
SENSORS = [
    SensorHealth("lidar", SensorKind.LIDAR, contributed=True),
    SensorHealth("camera", SensorKind.VISIBLE, contributed=True),
    SensorHealth("second", SensorKind.VISIBLE, contributed=True),
]
CONTEXT = SetContext(0, 0, 0, "odom", EgoState(known=True), SENSORS)


def block(x, y, z):
    return box(x, y, z, PLAIN)


def put(make, x, y, yaw=0.0, seed=0, z=0.0):
    return make(np.random.default_rng(seed)).moved(placement((x, y, z), yaw))


def scan_of(*meshes, beams=64, ground=ROAD, origin_m=LIDAR_M):
    directions = beam_directions(
        np.radians(np.arange(-45, 45, 0.2)), np.radians(np.linspace(-22, 5, beams))
    )
    ranges_m = ranges_to(IndexedMesh(join([ground, *meshes])), origin_m, directions)
    ranges_m = ranges_m + np.random.default_rng(0).normal(0, 0.015, len(ranges_m))
    points_m = origin_m + directions[ranges_m < 60] * ranges_m[ranges_m < 60, None]
    return LidarScan("lidar", 0, points_m.astype(np.float32), origin_m)


def camera_seeing(*meshes, scores=0.9, kind=1, name="camera", y=0.0, yaw=0.0, pitch=0.0):
    """The camera is turned by `yaw` and `pitch`, of which its calibration knows nothing."""
    model, mounting = pinhole(1280, 720, 800.0), pose(0.3, y, 1.5)
    from_base = invert(mounting @ pose(yaw=yaw, pitch=pitch) @ BODY_FROM_OPTICAL)
    outlines = [model.project(transform(from_base, m.corners_m.reshape(-1, 3)))[0] for m in meshes]
    boxes_px = np.reshape([(uv.min(axis=0), uv.max(axis=0)) for uv in outlines], (-1, 4))
    boxes = Boxes(
        boxes_px.clip(0, [1280, 720] * 2).astype(np.float32),
        np.full(len(meshes), scores, np.float32),
        np.full(len(meshes), kind, np.uint8),
    )
    return CameraBoxes(CameraView(name, name, 0, model, mounting @ BODY_FROM_OPTICAL), boxes)


def detections_of(scan, *cameras):
    """Each camera has a sharp picture and a model that finds people of 40 px and more."""
    info = BLOB_INFO.model_copy(update={"recall_by_height_px": ((20, 0.0), (40, 0.8))})
    picture = np.kron(200 * (np.indices((18, 32)).sum(axis=0) % 2), np.ones((40, 40))).astype(
        np.uint8
    )
    picture[:200] = 200
    lidars, shapes, coverages, _ = survey([scan] if scan else [])
    for view in (camera.view for camera in cameras):
        coverages.append(
            CameraCoverage(info.recall_at, False).measure(CameraFrame(view, picture), view.pose, 0)
        )
    return Detections(CONTEXT, list(cameras), lidars, shapes, coverages)
