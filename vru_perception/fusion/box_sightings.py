"""Turns one camera's boxes into sightings in the base frame."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from vru_perception.arrays import Array
from vru_perception.classes import RoadUserClass
from vru_perception.detection.detections import CameraBoxes, LidarClusters
from vru_perception.fusion.camera_ranging import BoxRays, range_by_camera
from vru_perception.fusion.lidar_ranging import range_by_lidar
from vru_perception.fusion.observations import Sighting
from vru_perception.sensors.sets import SetContext

# Two people shoulder to shoulder are farther apart than this.
SAME_BODY_M = 0.35


@dataclass(frozen=True)
class PlacedBoxes:
    sightings: dict[int, Sighting]  # by the index of the box, best box first
    claimed: list[Array]  # indices of the LiDAR returns that the boxes account for


def place_boxes(
    context: SetContext,
    camera: CameraBoxes,
    rays: BoxRays,
    lidar: LidarClusters | None,
    ground_plane: Array,
) -> PlacedBoxes:
    boxes, sightings, claimed = camera.boxes, [], []
    matches = range_by_lidar(camera, rays, lidar) if lidar else [None] * len(boxes.scores)
    for index, ranged in enumerate(matches):
        stamp_ns, mask = camera.view.stamp_ns, context.sensor_bit(camera.view.name)
        if lidar and ranged:
            place = ranged.centre_m, ranged.covariance_m2, ranged.height_m
            stamp_ns, mask = lidar.stamp_ns, mask | context.sensor_bit(lidar.name)
            claimed.append(ranged.point_indices)
        else:
            place = range_by_camera(rays, index, ground_plane)
        kind = RoadUserClass(boxes.classes[index])
        sightings.append(Sighting(stamp_ns, *place, float(boxes.scores[index]), kind, mask))
    return PlacedBoxes(_distinct(sightings), claimed)


def _distinct(sightings: list[Sighting]) -> dict[int, Sighting]:
    """Of two boxes on one body the later, which has the lower score, goes."""
    positions_m = np.reshape([sighting.position_m[:2] for sighting in sightings], (-1, 2))
    doubled = {later for _, later in KDTree(positions_m).query_pairs(SAME_BODY_M)}
    return {index: sighting for index, sighting in enumerate(sightings) if index not in doubled}
