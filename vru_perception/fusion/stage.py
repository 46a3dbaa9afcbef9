"""The fusion stage: joins boxes and clusters into one 3D observation for each person."""

from dataclasses import replace

import numpy as np

from vru_perception.arrays import Array
from vru_perception.assignment import match_positions
from vru_perception.classes import RoadUserClass
from vru_perception.detection.detections import Detections
from vru_perception.detection.ground import plane_near_car
from vru_perception.fusion.alignment import AlignmentMonitor
from vru_perception.fusion.box_sightings import place_boxes
from vru_perception.fusion.camera_ranging import BoxRays
from vru_perception.fusion.cluster_sightings import place_clusters
from vru_perception.fusion.observations import Observations, Sighting
from vru_perception.fusion.shapes import ClusterShapes
from vru_perception.geometry import transform
from vru_perception.limits import MAX_OBJECTS
from vru_perception.settings import VehicleSettings


class FusionStage:
    def __init__(self, vehicle: VehicleSettings) -> None:
        self.alignment = AlignmentMonitor()
        # In the base frame. The LiDAR's last word on it outlives the LiDAR.
        self.ground_plane = np.array([0.0, 0.0, -vehicle.base_height_m])

    def process(self, detections: Detections) -> Observations:
        context = detections.context
        lidar = detections.lidars[0] if detections.lidars else None
        if lidar:
            plane = plane_near_car(lidar.ground_m)
            self.ground_plane = self.ground_plane if plane is None else plane
            shapes = ClusterShapes.of(lidar)
        sightings: list[Sighting] = []
        claimed: list[Array] = []
        for camera in detections.cameras:
            rays = BoxRays.of(camera, context.ego.pose)
            placed = place_boxes(context, camera, rays, lidar, self.ground_plane)
            sightings = _merge(sightings, list(placed.sightings.values()))
            claimed += placed.claimed
            if lidar:
                self.alignment.add(camera.view.name, rays, shapes)
        if lidar:
            unclaimed = place_clusters(detections, lidar, shapes, claimed)
            sightings = _merge(sightings, unclaimed)

        sightings.sort(key=lambda sighting: np.hypot(*sighting.position_m[:2]))
        context = replace(context, objects_cut=max(0, len(sightings) - MAX_OBJECTS))
        in_base = Observations.of(context, sightings[:MAX_OBJECTS])
        turn = context.ego.pose[:2, :2]
        return replace(
            in_base,
            positions_m=transform(context.ego.pose, in_base.positions_m),
            covariances_m2=turn @ in_base.covariances_m2 @ turn.T,
        )


def _merge(known: list[Sighting], new: list[Sighting]) -> list[Sighting]:
    """One person seen by several sensors is one sighting."""
    if not known or not new:
        return known + new
    rows, columns = match_positions(*_gaussians(known), *_gaussians(new))
    merged, paired = list(known), set(columns.tolist())
    for row, column in zip(rows, columns, strict=True):
        pair = known[row], new[column]
        # Both may rest on the same returns or the same ground, so averaging would claim too much.
        sharper = min(pair, key=lambda each: np.trace(each.covariance_m2))
        surer = max(pair, key=lambda each: (each.kind != RoadUserClass.UNKNOWN, each.score))
        mask = pair[0].sensor_mask | pair[1].sensor_mask
        # A detector misses a bicycle far more often than it imagines one.
        kind = max(pair[0].kind, pair[1].kind)
        merged[row] = replace(sharper, score=surer.score, kind=kind, sensor_mask=mask)
    return merged + [sighting for index, sighting in enumerate(new) if index not in paired]


def _gaussians(sightings: list[Sighting]) -> tuple[Array, Array]:
    return (
        np.array([sighting.position_m[:2] for sighting in sightings]),
        np.array([sighting.covariance_m2 for sighting in sightings]),
    )
