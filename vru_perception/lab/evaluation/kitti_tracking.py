"""Feeds given KITTI detections to the fusion and tracking stages, a frame at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import invert, rotation_2d, transform, yaw_of
from vru_perception.base.scores import STRONG_SCORE, reweighed
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.detections import CameraBoxes, Detections
from vru_perception.fusion.cluster_sightings import MIN_MISS_RATE
from vru_perception.fusion.merging import body_outlines_px
from vru_perception.fusion.observations import Observations, Sighting
from vru_perception.fusion.stage import join, sight_cameras
from vru_perception.lab.evaluation.kitti_tracking_data import PERIOD_S, Drive, Rows
from vru_perception.sensors.sets import (
    CameraView,
    EgoState,
    SensorHealth,
    SensorKind,
    SensorStatus,
    SetContext,
)
from vru_perception.settings import Settings
from vru_perception.tracking.stage import TrackingStage
from vru_perception.tracking.tracks import Tracks

# What a model file tells the product about its detector, here measured on the tuning sequences:
# the score at which it is as often right as wrong, and the error of its positions.
CAMERA_WORKING_SCORE = 0.68
LIDAR_WORKING_SCORE, LIDAR_SCORE_SLOPE = 2.0, 1.0
LIDAR_STD_M = 0.1
BOX_GAIN = 0.4
# Slower than this, a velocity is mostly noise.
RIDING_MPS = 1.0
# The ends of the wheels and the rider's shoulders, on the road and at head height.
_UNIT_CORNERS = (
    np.array([(x, y, z) for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1)) for z in (-1, 1)]) / 2
)
_SENSOR_KINDS = {"lidar": SensorKind.LIDAR, "camera": SensorKind.VISIBLE}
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
    for frame, pose in enumerate(drive.poses):
        stamp_ns = to_ns(frame * PERIOD_S)
        context = SetContext(stamp_ns, frame, 0, "odom", EgoState(True, "", pose), sensors)
        now = {name: rows[rows.frames == frame] for name, rows in given.items()}
        cameras = [_camera_boxes(drive, context, now["camera"])] if "camera" in now else []
        bodies = _bodies(context, now["lidar"]) if "lidar" in now else []
        sighted = sight_cameras(Detections(context, cameras, []), ground_plane=np.zeros(3))
        yield join(context, _lower_if_watched(bodies, [each.view for each in sighted]), sighted)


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
        """A bicycle points the way that it last moved, or else half across the view."""
        name, (vx_mps, vy_mps) = tracks.ids[row], tracks.states[row, 2:]
        if np.hypot(vx_mps, vy_mps) > RIDING_MPS:
            self._headings_rad[name] = np.arctan2(vy_mps, vx_mps)
        turn = rotation_2d(
            self._headings_rad.get(name, yaw_of(tracks.context.ego.pose) + np.pi / 4)
        )
        corners_m = _UNIT_CORNERS * tracks.sizes_m[row]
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


def _bodies(context: SetContext, rows: Rows) -> list[Sighting]:
    noise_m2, mask = LIDAR_STD_M**2 * np.eye(2), context.sensor_bit("lidar")
    return [
        Sighting(context.stamp_ns, centre_m, noise_m2, height_m, score, RoadUserClass(kind), mask)
        for centre_m, height_m, score, kind in zip(
            rows.centres_m, rows.heights_m, rows.scores, rows.classes, strict=True
        )
    ]


def _lower_if_watched(bodies: list[Sighting], views: list[CameraView]) -> list[Sighting]:
    """Gives each body the score that it has if no box turns out to show it."""
    positions_m = np.reshape([body.position_m for body in bodies], (-1, 3))
    # Others' detections come with no coverage, so the camera is taken to see all its view well.
    odds = np.ones(len(bodies))
    for view in views:
        odds[view.model.project(transform(invert(view.pose), positions_m))[1]] = MIN_MISS_RATE
    scores = reweighed(np.array([body.score for body in bodies]), odds)
    return [
        replace(body, score=score, unboxed_odds=each)
        for body, score, each in zip(bodies, scores, odds, strict=True)
    ]
