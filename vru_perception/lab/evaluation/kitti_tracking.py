"""Feeds given KITTI detections to the fusion and tracking stages, a frame at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import expit

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.classes import ADULT_HEIGHT_M, RoadUserClass
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import invert, rotation_2d, transform, yaw_of
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.declared_coverage import declared_coverage
from vru_perception.detection.detections import CameraBoxes, Detections
from vru_perception.fusion.merging import body_outlines_px
from vru_perception.fusion.observations import Observations
from vru_perception.fusion.stage import FusionStage
from vru_perception.lab.evaluation.kitti_tracking_data import CLASS_NAMES, PERIOD_S, Drive, Rows
from vru_perception.messages.boxes_3d import decode_boxes_3d
from vru_perception.messages.fields import xyz_fields, yaw_fields
from vru_perception.messages.inputs import BOXES_3D
from vru_perception.messages.typestore import build
from vru_perception.sensors.boxes_reader import people_among
from vru_perception.sensors.sets import (
    Boxes3d,
    CameraView,
    Coverage,
    EgoState,
    SensorHealth,
    SensorKind,
    SensorStatus,
    SetContext,
)
from vru_perception.settings import SensorSettings, Settings, VehicleSettings
from vru_perception.tracking.stage import TrackingStage
from vru_perception.tracking.tracks import Tracks

# What a model file tells the product about its detector, here measured on the tuning sequences:
# the score at which it is as often right as wrong.
CAMERA_WORKING_SCORE = 0.68
LIDAR_WORKING_SCORE, LIDAR_SCORE_SLOPE = 2.0, 1.0
BOX_GAIN = 0.4
# Slower than this, a velocity is mostly noise.
RIDING_MPS = 1.0
# KITTI's image box of a cyclist holds their whole 3D box.
_BOX_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
# For a heading that is a guess: the ends of the wheels and the rider's shoulders.
_BODY_CORNERS = (
    np.array([(x, y, z) for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1)) for z in (-1, 1)]) / 2
)
_SENSOR_KINDS = {"lidar": SensorKind.BOXES3D, "camera": SensorKind.VISIBLE}
# PointRCNN searches the camera's view.
_DETECTOR = SensorSettings(kind="boxes3d", topic="/detections", range_m=70, field_of_view_deg=80)
_NEAREST_M = 0.5


@dataclass(frozen=True)
class Result:
    """The tracks of one frame that lie in the image."""

    ids: Array
    classes: Array
    boxes_px: Array
    existence: Array
    states: Array
    covariances: Array
    centres_m: Array  # in the odometry frame
    sizes_m: Array


def calibrated(given: Rows, sensor: str) -> Rows:
    """With scores on the product's scale."""
    if sensor == "lidar":
        return replace(
            given, scores=expit(LIDAR_SCORE_SLOPE * (given.scores - LIDAR_WORKING_SCORE))
        )
    scores = np.interp(given.scores, [0, CAMERA_WORKING_SCORE, 1], [0, STRONG_SCORE, 1])
    return replace(given, scores=scores)


def observe(drive: Drive, given: dict[str, Rows]) -> Iterator[Observations]:
    """`given` holds calibrated detections by sensor: "lidar", "camera" or both."""
    sensors = [SensorHealth(name, _SENSOR_KINDS[name], SensorStatus.OK, "", True) for name in given]
    stage, watched = FusionStage(VehicleSettings()), [_camera_coverage(drive)] * ("camera" in given)
    for frame, pose in enumerate(drive.poses):
        stamp_ns = to_ns(frame * PERIOD_S)
        context = SetContext(stamp_ns, frame, 0, "odom", EgoState(True, "", pose), sensors)
        now = {name: rows[rows.frames == frame] for name, rows in given.items()}
        cameras = [_camera_boxes(drive, context, now["camera"])] if "camera" in now else []
        boxes_3d = [_boxes_3d(stamp_ns, now["lidar"])] if "lidar" in now else []
        coverages = watched + [declared_coverage(boxes) for boxes in boxes_3d]
        yield stage.process(Detections(context, cameras, [], [], coverages, [], boxes_3d))


def track(drive: Drive, frames: Iterable[Observations]) -> list[Result]:
    stage, outlines = TrackingStage(Settings().tracking), Outlines(drive)
    return [outlines.draw(stage.process(seen), seen) for seen in frames]


class Outlines:
    """Gives each track the image box that the benchmark scores.

    That is its body projected into the image, moved by the running difference from the camera's
    boxes where it has had any.
    """

    def __init__(self, drive: Drive) -> None:
        self._drive = drive
        self._differences: dict[int, Array] = {}
        self._headings_rad: dict[int, float] = {}

    def draw(self, tracks: Tracks, seen: Observations) -> Result:
        camera, heights_m = self._drive.camera, tracks.sizes_m[:, 2]
        centres_m = np.column_stack([tracks.states[:, :2], tracks.z_m])
        camera_from_odom = invert(tracks.context.ego.pose @ self._drive.base_from_camera)
        optical_m = transform(camera_from_odom, centres_m)
        ahead = optical_m[:, 2] > _NEAREST_M
        optical_m[~ahead] = 0, 0, _NEAREST_M
        whole_px = body_outlines_px(camera, optical_m, heights_m)
        riding = tracks.cyclist_probability > 0.5
        for row in np.flatnonzero(riding & ahead).tolist():
            whole_px[row] = self._rider_px(tracks, row, centres_m[row], camera_from_odom)
        corner_px = [camera.width_px - 1, camera.height_px - 1] * 2
        boxes_px, scales_px = whole_px.clip(0, corner_px), whole_px[:, 3] - whole_px[:, 1]
        for row, (name, at) in enumerate(zip(tracks.ids, tracks.observation_rows, strict=True)):
            if at >= 0 and not np.isnan(seen.boxes_px[at, 0]):
                new = (seen.boxes_px[at] - boxes_px[row]) / scales_px[row]
                old = self._differences.get(name, new)
                self._differences[name] = old + BOX_GAIN * (new - old)
            boxes_px[row] += self._differences.get(name, 0) * scales_px[row]
        boxes_px = boxes_px.clip(0, corner_px)
        shown = (boxes_px[:, 2:] - boxes_px[:, :2]) / (whole_px[:, 2:] - whole_px[:, :2])
        boxed = (tracks.observation_rows >= 0) & (shown > 0).all(axis=1)
        in_view = ahead & (boxed | (shown > 0.5).all(axis=1))
        kinds = np.where(riding, RoadUserClass.CYCLIST, RoadUserClass.PEDESTRIAN)
        columns = tracks.existence, tracks.states, tracks.covariances, centres_m, tracks.sizes_m
        return Result(*[column[in_view] for column in (tracks.ids, kinds, boxes_px, *columns)])

    def _rider_px(
        self, tracks: Tracks, row: int, centre_m: Array, camera_from_odom: Array
    ) -> Array:
        """A bicycle points as measured, or the way that it last moved, or half across the view."""
        name, (vx_mps, vy_mps) = tracks.ids[row], tracks.states[row, 2:]
        if is_measured := not np.isnan(tracks.headings_rad[row]):
            self._headings_rad[name] = tracks.headings_rad[row]
        elif np.hypot(vx_mps, vy_mps) > RIDING_MPS:
            self._headings_rad[name] = np.arctan2(vy_mps, vx_mps)
        turn = rotation_2d(
            self._headings_rad.get(name, yaw_of(tracks.context.ego.pose) + np.pi / 4)
        )
        corners_m = (_BOX_CORNERS if is_measured else _BODY_CORNERS) * tracks.sizes_m[row]
        corners_m[:, :2] = corners_m[:, :2] @ turn.T
        optical_m = transform(camera_from_odom, centre_m + corners_m)
        optical_m[:, 2] = np.maximum(optical_m[:, 2], _NEAREST_M)
        corners_px = self._drive.camera.project(optical_m)[0]
        return np.append(corners_px.min(axis=0), corners_px.max(axis=0))


def _camera_boxes(drive: Drive, context: SetContext, rows: Rows) -> CameraBoxes:
    pose = context.ego.pose @ drive.base_from_camera
    rows = rows[np.argsort(-rows.scores, kind="stable")]
    boxes = Boxes(
        rows.boxes_px.astype(np.float32),
        rows.scores.astype(np.float32),
        rows.classes.astype(np.uint8),
    )
    return CameraBoxes(CameraView("camera", "camera", context.stamp_ns, drive.camera, pose), boxes)


def _boxes_3d(stamp_ns: int, rows: Rows) -> Boxes3d:
    """By way of the message that a detector would send, read as the sync stage reads it."""
    detections = [
        {
            "results": [{"hypothesis": {"class_id": CLASS_NAMES[kind], "score": rows.scores[row]}}],
            "bbox": {
                "center": {
                    "position": xyz_fields(rows.centres_m[row]),
                    "orientation": yaw_fields(rows.headings_rad[row]),
                },
                "size": xyz_fields([*rows.footprints_m[row], rows.heights_m[row]]),
            },
        }
        for row, kind in enumerate(rows.classes)
    ]
    given = decode_boxes_3d(build(BOXES_3D, {"detections": detections}))
    return people_among(given, "lidar", _DETECTOR, stamp_ns, np.eye(4))


def _camera_coverage(drive: Drive) -> Coverage:
    """Given boxes come with no pictures, so the camera is taken to see all its view well."""
    places_m = np.insert(polar.PLACES_M.reshape(-1, 2), 2, ADULT_HEIGHT_M / 2, axis=1)
    in_view = drive.camera.project(transform(invert(drive.base_from_camera), places_m))[1]
    table = polar.in_percent(np.broadcast_to(in_view.reshape(polar.SHAPE[1:]), polar.SHAPE))
    return Coverage("camera", drive.base_from_camera[:3, 3], table, table, 1.0)
