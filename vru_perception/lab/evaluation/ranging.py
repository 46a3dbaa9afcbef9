"""Scores the placing of labelled boxes, so that the detector's misses play no part."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import mahalanobis
from vru_perception.base.classes import RoadUserClass
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.detections import CameraBoxes
from vru_perception.detection.lidar.clusters import find_clusters
from vru_perception.fusion.camera_ranging import BoxRays, range_by_camera
from vru_perception.fusion.lidar_ranging import range_by_lidar
from vru_perception.lab.evaluation.distance_bands import distance_bands, percentile, ratio
from vru_perception.lab.evaluation.kitti_object import LabelledScan

# The squared Mahalanobis distance that 95% of errors stay within, if a covariance is honest.
ELLIPSE_95 = 5.99


def score_ranging(frames: Iterable[LabelledScan]) -> dict[str, Any]:
    rows = [row for frame in frames for row in _errors(frame)]
    distances_m, classes, ranged, *errors = np.reshape(rows, (-1, 7)).T

    def figures(among: Array) -> dict[str, Any]:
        return {
            "people": int(among.sum()),
            "ranged_by_lidar": int(ranged[among].sum()),
            "with_lidar": _summary(errors[0][among], errors[1][among]),
            "without_lidar": _summary(errors[2][among], errors[3][among]),
        }

    kinds = RoadUserClass.PEDESTRIAN, RoadUserClass.CYCLIST
    return {
        "by_distance": {name: figures(among) for name, among in distance_bands(distances_m)},
        "by_class": {kind.name.lower(): figures(classes == kind) for kind in kinds},
    }


def _errors(frame: LabelledScan) -> Iterable[list[float]]:
    """With the LiDAR, a box that has no returns is placed by the camera, as it is in the car."""
    boxes = Boxes(frame.boxes_px, np.ones(len(frame.classes), np.float32), frame.classes)
    camera = CameraBoxes(frame.view, boxes)
    rays = BoxRays.of(camera, np.eye(4))
    matches = range_by_lidar(camera, rays, find_clusters(frame.scan))
    centres_m, covariances_m2, *_ = range_by_camera(rays, ground_plane=np.zeros(3))
    for row, (ranged, truth_m) in enumerate(zip(matches, frame.centres_m, strict=True)):
        alone = _error(centres_m[row] - truth_m, covariances_m2[row])
        fused = _error(ranged.centre_m - truth_m, ranged.covariance_m2) if ranged else alone
        yield [np.hypot(*truth_m[:2]), frame.classes[row], ranged is not None, *fused, *alone]


def _error(offset_m: Array, covariance_m2: Array) -> tuple[float, float]:
    return np.hypot(*offset_m[:2]), float(mahalanobis(offset_m, covariance_m2)[0])


def _summary(errors_m: Array, squared_distances: Array) -> dict[str, float]:
    return {
        "median_error_m": percentile(errors_m, 50),
        "p90_error_m": percentile(errors_m, 90),
        "inside_95_ellipse": ratio(int((squared_distances < ELLIPSE_95).sum()), len(errors_m)),
    }
