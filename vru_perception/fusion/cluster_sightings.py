"""Turns person-like shapes that no box accounts for into sightings in the base frame."""

import numpy as np

from vru_perception.arrays import Array
from vru_perception.classes import RoadUserClass
from vru_perception.detection.detections import Detections, LidarClusters
from vru_perception.fusion.observations import Sighting
from vru_perception.fusion.shapes import ClusterShapes, reweighed
from vru_perception.geometry import invert, transform

# Shape alone is never proof: some posts and bushes share it.
SHAPE_ONLY_SCORE = 0.9
# The share of people in a camera's view that it does not box: in glare, in the dark, half hidden.
CAMERA_MISS_RATE = 0.15
# Under this a shape could not keep even a known track alive.
MIN_SCORE = 0.15
SURE_OF_CLASS = 0.9


def shape_scores(likeness: Array, watched: Array | bool) -> Array:
    """`watched` says that a camera looks that way and has boxed nobody there."""
    return SHAPE_ONLY_SCORE * reweighed(likeness, np.where(watched, CAMERA_MISS_RATE, 1))


def place_clusters(
    detections: Detections, lidar: LidarClusters, shapes: ClusterShapes, claimed: list[Array]
) -> list[Sighting]:
    middles_m = shapes.centres_m + np.outer(shapes.heights_m, [0, 0, 0.5])
    watched = np.zeros(len(middles_m), bool)
    for camera in detections.cameras:
        camera_from_base = invert(camera.view.pose) @ detections.context.ego.pose
        watched |= camera.view.model.project(transform(camera_from_base, middles_m))[1]
    scores = shape_scores(shapes.likeness, watched)

    taken = np.zeros(len(lidar.labels), bool)
    for indices in claimed:
        taken[indices] = True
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
        for row in np.flatnonzero((scores > MIN_SCORE) & ~taken[shapes.peaks])
    ]
