"""Turns person-like clusters that no box accounts for into sightings in the base frame."""

import numpy as np

from vru_perception.arrays import Array
from vru_perception.classes import RoadUserClass
from vru_perception.detection.detections import Detections, LidarClusters
from vru_perception.fusion.lidar_ranging import TRUNK_FROM_HEIGHT, body_centre
from vru_perception.fusion.observations import Sighting
from vru_perception.fusion.shapes import ClusterShapes
from vru_perception.geometry import invert, transform

# Shape alone is weak evidence: posts and bushes share it.
SHAPE_ONLY_SCORE = 0.6
# A camera that looks at a cluster and sees nobody lowers its score, but may be in glare or dark.
UNCONFIRMED_FACTOR = 0.75
MIN_LIKENESS = 0.3


def place_clusters(
    detections: Detections, lidar: LidarClusters, shapes: ClusterShapes, claimed: list[Array]
) -> list[Sighting]:
    likeness = shapes.likeness.copy()
    for indices in claimed:
        likeness[lidar.labels[indices]] = 0
    labels = np.flatnonzero(likeness > MIN_LIKENESS)
    middles_m = shapes.centres_m[labels] + np.outer(shapes.heights_m[labels], [0, 0, 0.5])
    watched = np.zeros(len(labels), bool)
    for camera in detections.cameras:
        camera_from_base = invert(camera.view.pose) @ detections.context.ego.pose
        watched |= camera.view.model.project(transform(camera_from_base, middles_m))[1]
    scores = SHAPE_ONLY_SCORE * likeness[labels] * np.where(watched, UNCONFIRMED_FACTOR, 1)

    trunks = np.flatnonzero(
        (likeness[lidar.labels] > MIN_LIKENESS)
        & (lidar.heights_m > TRUNK_FROM_HEIGHT * shapes.heights_m[lidar.labels])
    )
    trunks = trunks[np.argsort(lidar.labels[trunks], kind="stable")]
    groups = np.split(trunks, np.searchsorted(lidar.labels[trunks], labels))[1:]
    mask, sightings = detections.context.sensor_bit(lidar.name), []
    for label, trunk, middle_m, score in zip(labels, groups, middles_m, scores, strict=True):
        centre_m, covariance_m2 = body_centre(lidar.points_m[trunk], lidar.origin_m)
        place = np.append(centre_m, middle_m[2]), covariance_m2, shapes.heights_m[label]
        sightings.append(Sighting(lidar.stamp_ns, *place, score, RoadUserClass.UNKNOWN, mask))
    return sightings
