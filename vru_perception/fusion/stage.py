"""The fusion stage: joins boxes and clusters into one 3D observation for each person."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from vru_perception.arrays import Array
from vru_perception.assignment import match_positions
from vru_perception.classes import RoadUserClass
from vru_perception.detection.detections import CameraBoxes, Detections, LidarClusters
from vru_perception.detection.ground import plane_near_car
from vru_perception.fusion.alignment import AlignmentMonitor
from vru_perception.fusion.camera_ranging import BoxRays, range_by_camera
from vru_perception.fusion.lidar_ranging import TRUNK_FROM_HEIGHT, body_centre, range_by_lidar
from vru_perception.fusion.observations import Observations, Sighting
from vru_perception.fusion.shapes import ClusterShapes
from vru_perception.geometry import invert, transform
from vru_perception.limits import MAX_OBJECTS
from vru_perception.sensors.sets import SetContext
from vru_perception.settings import VehicleSettings

# Shape alone is weak evidence: posts and bushes share it.
SHAPE_ONLY_SCORE = 0.6
# A camera that looks at a cluster and sees nobody lowers its score, but may be in glare or dark.
UNCONFIRMED_FACTOR = 0.75
MIN_LIKENESS = 0.3
# Two people shoulder to shoulder are farther apart than this.
SAME_BODY_M = 0.35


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
            sightings = _merge(sightings, self._place_boxes(context, camera, rays, lidar, claimed))
            if lidar:
                self.alignment.add(camera.view.name, rays, shapes)
        if lidar:
            unclaimed = _person_like_clusters(detections, lidar, shapes, claimed)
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

    def _place_boxes(
        self,
        context: SetContext,
        camera: CameraBoxes,
        rays: BoxRays,
        lidar: LidarClusters | None,
        claimed: list[Array],
    ) -> list[Sighting]:
        """Adds the indices of the returns that it uses to `claimed`."""
        boxes, sightings = camera.boxes, []
        matches = range_by_lidar(camera, rays, lidar) if lidar else [None] * len(boxes.scores)
        for index, ranged in enumerate(matches):
            stamp_ns, mask = camera.view.stamp_ns, context.sensor_bit(camera.view.name)
            if lidar and ranged:
                place = ranged.centre_m, ranged.covariance_m2, ranged.height_m
                stamp_ns, mask = lidar.stamp_ns, mask | context.sensor_bit(lidar.name)
                claimed.append(ranged.point_indices)
            else:
                place = range_by_camera(rays, index, self.ground_plane)
            kind = RoadUserClass(boxes.classes[index])
            sightings.append(Sighting(stamp_ns, *place, float(boxes.scores[index]), kind, mask))
        return _distinct(sightings)


def _distinct(sightings: list[Sighting]) -> list[Sighting]:
    """Of two boxes on one body the later, which has the lower score, goes."""
    if len(sightings) < 2:
        return sightings
    doubled = {later for _, later in KDTree(_gaussians(sightings)[0]).query_pairs(SAME_BODY_M)}
    return [sighting for index, sighting in enumerate(sightings) if index not in doubled]


def _person_like_clusters(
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
