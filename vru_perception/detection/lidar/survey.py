"""All that is made of a set's scans."""

from typing import NamedTuple

import numpy as np

from vru_perception.base.ground_plane import plane_near_car
from vru_perception.detection.detections import ClusterShapes, LidarClusters
from vru_perception.detection.lidar.clusters import clusters_above, pooled_m
from vru_perception.detection.lidar.coverage import lidar_coverage
from vru_perception.detection.lidar.ground import estimate_ground
from vru_perception.detection.lidar.kerbs import road_log_odds
from vru_perception.detection.lidar.shapes import find_shapes
from vru_perception.sensors.sets import Coverage, LidarScan, RoadEvidence


class Survey(NamedTuple):
    """The first two hold one entry for all the scans together, or none."""

    lidars: list[LidarClusters]
    shapes: list[ClusterShapes]
    coverages: list[Coverage]
    road: list[RoadEvidence]


def survey(
    scans: list[LidarScan], base_height_m: float = 0.0, turn_per_m: float | None = None
) -> Survey:
    """Kerbs are looked for only if the curvature of the car's course is given."""
    if not scans:
        return Survey([], [], [], [])
    points_m = pooled_m(scans)
    heights_m, ground_m = estimate_ground(points_m)
    plane = plane_near_car(ground_m)
    plane = np.array([0, 0, -base_height_m]) if plane is None else plane
    parts_m = np.split(heights_m, np.cumsum([len(scan.points_m) for scan in scans[:-1]], dtype=int))
    coverages = [
        lidar_coverage(scan, part_m, float(scan.origin_m[2] - plane @ [*scan.origin_m[:2], 1]))
        for scan, part_m in zip(scans, parts_m, strict=True)
    ]
    lidar = clusters_above(scans, points_m, heights_m, ground_m)
    # Each by itself, since two LiDARs that disagree by a few centimetres would make a kerb.
    road = [
        RoadEvidence(scan.name, road_log_odds(scan.points_m, part_m, plane, turn_per_m))
        for scan, part_m in zip(scans, parts_m, strict=True)
        if turn_per_m is not None
    ]
    return Survey([lidar], [find_shapes(lidar)], coverages, road)
