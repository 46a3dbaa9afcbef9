"""The fusion stage: joins boxes, clusters and targets into one 3D observation for each person."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import transform, yaw_of
from vru_perception.base.ground_plane import plane_near_car
from vru_perception.base.limits import MAX_OBJECTS
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.detection.detections import CameraBoxes, Detections
from vru_perception.fusion.alignment import AlignmentMonitor
from vru_perception.fusion.box_sightings import place_boxes
from vru_perception.fusion.camera_ranging import BoxRays
from vru_perception.fusion.cluster_sightings import place_clusters
from vru_perception.fusion.coverage import CoverageKeeper
from vru_perception.fusion.detector_sightings import add_boxes_3d
from vru_perception.fusion.lidar_ranging import Ranged
from vru_perception.fusion.merging import merge
from vru_perception.fusion.observations import Observations, Posture, Sighting
from vru_perception.fusion.obstacles import ObstacleFinder
from vru_perception.fusion.postures import postures_by_box
from vru_perception.fusion.radar_sightings import add_radar
from vru_perception.sensors.sets import CameraView, SensorKind, SetContext
from vru_perception.settings import VehicleSettings


class CameraSightings(NamedTuple):
    view: CameraView  # with its pose in the base frame
    rays: BoxRays
    sightings: list[Sighting]
    claimed: list[Ranged]
    witnesses_mask: int


class FusionStage:
    def __init__(self, vehicle: VehicleSettings) -> None:
        self._coverage, self._vehicle = CoverageKeeper(), vehicle
        self._obstacles = ObstacleFinder(vehicle)
        self.alignment = AlignmentMonitor()
        # In the base frame. The LiDAR's last word on it outlives the LiDAR.
        self.ground_plane = np.array([0.0, 0.0, -vehicle.base_height_m])

    def process(self, detections: Detections) -> Observations:
        detections = self.alignment.mend(detections)
        context = self._coverage.add_to(detections.context, detections.coverages)
        bodies = self._shapes_and_boxes(context, detections)
        for radar in detections.radars:
            bodies = add_radar(bodies, radar, context, self.ground_plane)
        return _in_odometry_frame(context, bodies)

    def _shapes_and_boxes(self, context: SetContext, detections: Detections) -> list[Sighting]:
        if not detections.lidars:
            return _merged(add_boxes_3d([], detections), self._sight(detections))
        lidar, shapes = detections.lidars[0], detections.shapes[0]
        plane = plane_near_car(lidar.ground_m)
        self.ground_plane = self.ground_plane if plane is None else plane
        cameras = self._sight(detections)
        claimed = [ranged for each in cameras for ranged in each.claimed]
        bodies = place_clusters(detections, lidar, shapes, claimed)
        bodies = _merged(add_boxes_3d(bodies, detections), cameras)
        return self._obstacles.add_to(bodies, context, lidar)

    def _sight(self, detections: Detections) -> list[CameraSightings]:
        """Whoever seems to stand on the car is a reflection in it, or sits in it."""
        car = self._vehicle
        detections = replace(detections, cameras=[c for c in detections.cameras if len(c.boxes)])

        def is_outside(sighting: Sighting) -> bool:
            x_m, y_m, _ = sighting.position_m
            return not (-car.rear_overhang_m < x_m < car.front_m and abs(y_m) < car.width_m / 2)

        return [
            camera._replace(sightings=list(filter(is_outside, camera.sightings)))
            for camera in sight_cameras(detections, self.ground_plane)
        ]


def sight_cameras(detections: Detections, ground_plane: Array) -> list[CameraSightings]:
    context, lidar, cameras = detections.context, next(iter(detections.lidars), None), []
    scanned = [each for each in detections.coverages if lidar and each.name in lidar.names]
    for camera in detections.cameras:
        rays = BoxRays.of(camera, context.ego.pose)
        placed = place_boxes(context, camera, rays, lidar, ground_plane, scanned)
        postures = postures_by_box(camera, rays, context.ego.pose)
        sightings = [
            _with_box(index, sighting, context, camera, rays, postures.get(index))
            for index, sighting in placed.sightings.items()
        ]
        view = replace(camera.view, pose=rays.base_from_camera)
        mask = _witnesses_mask(context, camera)
        cameras.append(CameraSightings(view, rays, sightings, placed.claimed, mask))
    return cameras


def _merged(bodies: list[Sighting], cameras: list[CameraSightings]) -> list[Sighting]:
    for camera in cameras:
        bodies = merge(bodies, camera.sightings, camera.view, camera.witnesses_mask)
    return bodies


def _witnesses_mask(context: SetContext, camera: CameraBoxes) -> int:
    """Cameras of one kind are fooled by the same things, and a pair's scores are already joined."""
    kinds = {sensor.name: sensor.kind for sensor in context.sensors}
    others = {SensorKind.VISIBLE, SensorKind.THERMAL} - {kinds[camera.view.name]}
    names = [name for name, kind in kinds.items() if kind in others and name != camera.fused_with]
    return context.sensor_mask(names)


def _with_box(
    index: int,
    sighting: Sighting,
    context: SetContext,
    camera: CameraBoxes,
    rays: BoxRays,
    posture: Posture | None,
) -> Sighting:
    ranged = sighting.sensor_mask != context.sensor_bit(camera.view.name)
    by_height = not ranged and rays.feet_in_view[index]
    return replace(
        sighting,
        ranged=ranged,
        outline=rays.outlines[index],
        stretch=by_height * (sighting.position_m - rays.origin_m) / sighting.height_m,
        box_px=camera.boxes.xyxy_px[index],
        appearance=camera.appearances[index] if len(camera.appearances) else sighting.appearance,
        posture=posture,
    )


def _in_odometry_frame(context: SetContext, sightings: list[Sighting]) -> Observations:
    sightings.sort(key=lambda each: (each.is_shapeless, np.hypot(*each.position_m[:2])))
    # A radar's faint targets are mostly posts, so they go first and are not counted.
    cut = [
        each
        for each in sightings[MAX_OBJECTS:]
        if each.score >= STRONG_SCORE or not each.is_shapeless
    ]
    context = replace(context, objects_cut=len(cut))
    in_base, turn = Observations.of(context, sightings[:MAX_OBJECTS]), context.ego.pose[:3, :3]
    return replace(
        in_base,
        positions_m=transform(context.ego.pose, in_base.positions_m),
        covariances_m2=turn[:2, :2] @ in_base.covariances_m2 @ turn[:2, :2].T,
        stretches=in_base.stretches @ turn.T,
        headings_rad=in_base.headings_rad + yaw_of(context.ego.pose),
        radial_axes=in_base.radial_axes @ turn[:2, :2].T,
    )
