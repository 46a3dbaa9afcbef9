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
    scanned = _Scanned(scans, base_height_m)
    lidar = clusters_above(scans, scanned.points_m, scanned.heights_m, scanned.ground_m)
    # Each by itself, since two LiDARs that disagree by a few centimetres would make a kerb.
    road = [
        RoadEvidence(scan.name, road_log_odds(scan.points_m, part_m, scanned.plane, turn_per_m))
        for scan, part_m in scanned.parts
        if turn_per_m is not None
    ]
    return Survey([lidar], [find_shapes(lidar)], scanned.coverages(), road)


def scan_coverages(scans: list[LidarScan], base_height_m: float) -> list[Coverage]:
    """Those of `survey`, in half of its time."""
    return _Scanned(scans, base_height_m).coverages() if scans else []


class _Scanned:
    """The scans over their common ground."""

    def __init__(self, scans: list[LidarScan], base_height_m: float) -> None:
        self.points_m = pooled_m(scans)
        self.heights_m, self.ground_m = estimate_ground(self.points_m)
        plane = plane_near_car(self.ground_m)
        self.plane = np.array([0, 0, -base_height_m]) if plane is None else plane
        ends = np.cumsum([len(scan.points_m) for scan in scans[:-1]], dtype=int)
        # Each scan, with the heights of its own returns.
        self.parts = list(zip(scans, np.split(self.heights_m, ends), strict=True))

    def coverages(self) -> list[Coverage]:
        return [lidar_coverage(scan, part_m, self._mounted_m(scan)) for scan, part_m in self.parts]

    def _mounted_m(self, scan: LidarScan) -> float:
        return float(scan.origin_m[2] - self.plane @ [*scan.origin_m[:2], 1])
