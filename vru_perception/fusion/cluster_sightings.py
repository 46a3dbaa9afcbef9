"""Turns person-like shapes into sightings in the base frame."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import invert, transform
from vru_perception.base.scores import reweighed
from vru_perception.base.trunks import SAME_BODY_M
from vru_perception.detection.detections import ClusterShapes, Detections, LidarClusters
from vru_perception.fusion.lidar_ranging import Ranged
from vru_perception.fusion.observations import Sighting
from vru_perception.sensors.sets import CameraView

# Shape alone is never proof: some posts and bushes share it.
SHAPE_ONLY_SCORE = 0.9
# The share of people in a camera's view that it does not box: in glare, in the dark, half hidden.
CAMERA_MISS_RATE = 0.15
# Under this a shape could not keep even a known track alive.
MIN_SCORE = 0.15
SURE_OF_CLASS = 0.9


def odds_if_unboxed(positions_m: Array, views: list[CameraView]) -> Array:
    """What it does to the odds of a person at each place that no camera has a box there."""
    watched = np.zeros(len(positions_m), bool)
    for view in views:
        watched |= view.model.project(transform(invert(view.pose), positions_m))[1]
    return np.where(watched, CAMERA_MISS_RATE, 1)


def place_clusters(
    detections: Detections, lidar: LidarClusters, shapes: ClusterShapes, claimed: list[Ranged]
) -> list[Sighting]:
    """The shape of a boxed body is kept, so that merging can count their agreement."""
    middles_m = shapes.centres_m + np.outer(shapes.heights_m, [0, 0, 0.5])
    in_frame_m = transform(detections.context.ego.pose, middles_m)
    odds = odds_if_unboxed(in_frame_m, [camera.view for camera in detections.cameras])
    scores = SHAPE_ONLY_SCORE * reweighed(shapes.likeness, shapes.street_odds * odds)

    taken = np.zeros(len(lidar.labels), bool)
    boxed, backed = np.zeros((2, len(middles_m)), bool)
    for ranged in claimed:
        taken[ranged.point_indices] = True
        same_body = np.hypot(*(middles_m - ranged.centre_m)[:, :2].T) < SAME_BODY_M
        boxed |= same_body
        backed |= same_body & ranged.is_strong
    kept = (np.where(backed, shapes.likeness, scores) > MIN_SCORE) & (boxed | ~taken[shapes.peaks])
    mask = detections.context.sensor_bit(lidar.name)
    return [
        Sighting(
            lidar.stamp_ns,
            middles_m[row],
            shapes.covariances_m2[row],
            shapes.heights_m[row],
            scores[row],
            RoadUserClass.CYCLIST if shapes.riding[row] > SURE_OF_CLASS else RoadUserClass.UNKNOWN,
            mask,
        )
        for row in np.flatnonzero(kept)
    ]
