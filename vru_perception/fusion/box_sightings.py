"""Turns one camera's boxes into sightings in the base frame."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from vru_perception.arrays import Array
from vru_perception.classes import RoadUserClass
from vru_perception.detection.boxes import Boxes, pairwise_iou
from vru_perception.detection.detections import CameraBoxes, LidarClusters
from vru_perception.fusion.camera_ranging import BoxRays, range_by_camera
from vru_perception.fusion.lidar_ranging import Ranged, range_by_lidar
from vru_perception.fusion.observations import Sighting
from vru_perception.fusion.shape_features import MIN_RETURNS
from vru_perception.fusion.shapes import SAME_BODY_M, reweighed
from vru_perception.sensors.sets import SetContext

# What it does to a box's odds if its returns are a small part of something large, or if none is
# at a range that fits it. A person's shape in them restores the odds, when the two are merged.
CONTRADICTED_ODDS = 0.2
# A person is over a third of their cluster, even with a bicycle or a companion.
SMALL_PART = 0.3
DOUBLED_IOU = 0.5


@dataclass(frozen=True)
class PlacedBoxes:
    sightings: dict[int, Sighting]  # by the index of the box, best box first
    claimed: list[Ranged]  # the LiDAR returns that the boxes account for


def place_boxes(
    context: SetContext,
    camera: CameraBoxes,
    rays: BoxRays,
    lidar: LidarClusters | None,
    ground_plane: Array,
) -> PlacedBoxes:
    boxes, sightings, claimed = camera.boxes, [], []
    scores = boxes.scores.astype(np.float64)
    matches: list[Ranged | None] = [None] * len(boxes)
    if lidar:
        matches, counts = range_by_lidar(camera, rays, lidar)
        scores = _weighed_by_lidar(boxes, matches, counts)
    by_camera = zip(*range_by_camera(rays, ground_plane), strict=True)
    for ranged, place, score, kind in zip(matches, by_camera, scores, boxes.classes, strict=True):
        stamp_ns, mask = camera.view.stamp_ns, context.sensor_bit(camera.view.name)
        if lidar and ranged:
            place = ranged.centre_m, ranged.covariance_m2, ranged.height_m
            stamp_ns, mask = lidar.stamp_ns, mask | context.sensor_bit(lidar.name)
            claimed.append(ranged)
        sightings.append(Sighting(stamp_ns, *place, float(score), RoadUserClass(kind), mask))
    return PlacedBoxes(_distinct(sightings), claimed)


def _weighed_by_lidar(boxes: Boxes, matches: list[Ranged | None], counts: Array) -> Array:
    scores = boxes.scores.astype(np.float64)
    unranged = np.array([ranged is None for ranged in matches], bool)
    odds = np.where(unranged & (counts >= MIN_RETURNS), CONTRADICTED_ODDS, 1.0)
    for index, ranged in enumerate(matches):
        if not ranged:
            continue
        odds[index] = CONTRADICTED_ODDS if ranged.share_of_cluster < SMALL_PART else 1.0
        # Of two boxes on one body, the one that got its returns may be the weaker.
        doubles = unranged & (pairwise_iou(boxes.xyxy_px[[index]], boxes.xyxy_px)[0] > DOUBLED_IOU)
        own = scores[index]
        scores[index] = scores[doubles].max(initial=own)
        scores[doubles], odds[doubles] = scores[doubles].clip(max=own), CONTRADICTED_ODDS
    return reweighed(scores, odds)


def _distinct(sightings: list[Sighting]) -> dict[int, Sighting]:
    """Of two boxes on one body the later, which has the lower score, goes."""
    positions_m = np.reshape([sighting.position_m[:2] for sighting in sightings], (-1, 2))
    doubled = {later for _, later in KDTree(positions_m).query_pairs(SAME_BODY_M)}
    return {index: sighting for index, sighting in enumerate(sightings) if index not in doubled}
