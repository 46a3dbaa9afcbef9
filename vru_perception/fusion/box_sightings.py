"""Turns one camera's boxes into sightings in the base frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.scores import reweighed
from vru_perception.base.trunks import SAME_BODY_M
from vru_perception.detection.boxes import Boxes, pairwise_iou
from vru_perception.detection.detections import CameraBoxes, LidarClusters
from vru_perception.fusion.camera_ranging import BoxRays, range_by_camera
from vru_perception.fusion.lidar_ranging import Ranged, range_by_lidar
from vru_perception.fusion.observations import Sighting
from vru_perception.sensors.sets import Coverage, SetContext

# What it does to a box's odds if its returns are a small part of something large, or if it has
# none that fit it. A person's shape in them restores the odds, when the two are merged.
CONTRADICTED_ODDS = 0.2
# A person is over a third of their cluster, even with a bicycle or a companion.
SMALL_PART = 0.3
# Detectors imagine most in small boxes, so a far one needs a high score or a shape to back it.
FAR_M, FAR_ODDS = (20.0, 40.0), (1.0, 0.2)
# Both doubts count in full where the LiDAR is this likely to show a person, and less where less.
TELLING_CHANCE = 0.5
# A box that overlaps another so much, and has no returns of its own, is on the same body.
DOUBLED_IOU = 0.2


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
    scanned: Sequence[Coverage] = (),
) -> PlacedBoxes:
    """`scanned` is the coverage of the LiDARs whose returns are in `lidar`."""
    boxes, sightings = camera.boxes, []
    matches: list[Ranged | None] = [None] * len(boxes)
    if lidar:
        matches = range_by_lidar(camera, rays, lidar)
    scores, kept = _without_doubles(boxes, matches)
    centres_m, covariances_m2, heights_m, grounded_odds = range_by_camera(rays, ground_plane)
    for index in kept:
        ranged, score = matches[index], scores[index]
        place = centres_m[index], covariances_m2[index], heights_m[index]
        stamp_ns, mask = camera.view.stamp_ns, context.sensor_bit(camera.view.name)
        if lidar and ranged:
            place = ranged.centre_m, ranged.covariance_m2, ranged.height_m
            stamp_ns, mask = (
                lidar.stamp_ns,
                mask | context.sensor_mask(lidar.names_of(ranged.point_indices)),
            )
        else:
            score = reweighed(score, grounded_odds[index])
        if lidar:
            chance = max(
                (polar.chances_at(c.able_percent, place[0], place[2]) for c in scanned), default=0.0
            )
            doubt = 1 - _odds_by_lidar(ranged, place[0])
            score = reweighed(score, 1 - doubt * min(float(chance) / TELLING_CHANCE, 1))
        kind = RoadUserClass(boxes.classes[index])
        sightings.append(Sighting(stamp_ns, *place, float(score), kind, mask))
    claimed = [ranged for ranged in matches if ranged]
    return PlacedBoxes({int(kept[row]): sightings[row] for row in _distinct(sightings)}, claimed)


def _without_doubles(boxes: Boxes, matches: list[Ranged | None]) -> tuple[Array, Array]:
    """Scores, and the boxes to keep. The box that got a body's returns takes its double's score."""
    scores = boxes.scores.astype(np.float64)
    ranged = np.array([match is not None for match in matches], bool)
    overlaps = pairwise_iou(boxes.xyxy_px[ranged], boxes.xyxy_px)
    doubles = (overlaps > DOUBLED_IOU) & ~ranged
    scores[ranged] = np.maximum(scores[ranged], (doubles * scores).max(axis=1, initial=0))
    return scores, np.flatnonzero(~doubles.any(axis=0))


def _odds_by_lidar(ranged: Ranged | None, centre_m: Array) -> float:
    contradicted = not ranged or ranged.share_of_cluster < SMALL_PART
    by_range = float(np.interp(np.hypot(*centre_m[:2]), FAR_M, FAR_ODDS))
    return by_range * (CONTRADICTED_ODDS if contradicted else 1.0)


def _distinct(sightings: list[Sighting]) -> list[int]:
    """Of two boxes on one body the later, which has the lower score, goes."""
    positions_m = np.reshape([sighting.position_m[:2] for sighting in sightings], (-1, 2))
    doubled = {later for _, later in KDTree(positions_m).query_pairs(SAME_BODY_M)}
    return [row for row in range(len(sightings)) if row not in doubled]
