"""The fusion stage: joins boxes and clusters into one 3D observation for each person."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vru_perception.base.geometry import transform
from vru_perception.base.ground_plane import plane_near_car
from vru_perception.base.limits import MAX_OBJECTS
from vru_perception.detection.detections import CameraBoxes, Detections
from vru_perception.fusion.alignment import AlignmentMonitor
from vru_perception.fusion.box_sightings import place_boxes
from vru_perception.fusion.camera_ranging import BoxRays
from vru_perception.fusion.cluster_sightings import place_clusters
from vru_perception.fusion.merging import lower_if_watched, merge
from vru_perception.fusion.observations import Observations, Posture, Sighting
from vru_perception.fusion.postures import postures_by_box
from vru_perception.sensors.sets import SensorKind, SetContext
from vru_perception.settings import VehicleSettings


class FusionStage:
    def __init__(self, vehicle: VehicleSettings) -> None:
        self.alignment = AlignmentMonitor()
        # In the base frame. The LiDAR's last word on it outlives the LiDAR.
        self.ground_plane = np.array([0.0, 0.0, -vehicle.base_height_m])

    def process(self, detections: Detections, bodies: Sequence[Sighting] = ()) -> Observations:
        """`bodies` are people whom another detector has found in a scan, in the base frame.

        They join the boxes just as the stage's own person-like clusters do.
        """
        context = detections.context
        lidar = detections.lidars[0] if detections.lidars else None
        if lidar:
            plane = plane_near_car(lidar.ground_m)
            self.ground_plane = self.ground_plane if plane is None else plane
            shapes = detections.shapes[0]
        views, by_camera, claimed = [], [], []
        for camera in detections.cameras:
            rays = BoxRays.of(camera, context.ego.pose)
            placed = place_boxes(context, camera, rays, lidar, self.ground_plane)
            views.append(replace(camera.view, pose=rays.base_from_camera))
            postures = postures_by_box(camera, rays, context.ego.pose)
            by_camera.append(
                [
                    _with_box(index, sighting, context, camera, rays, postures.get(index))
                    for index, sighting in placed.sightings.items()
                ]
            )
            claimed += placed.claimed
            if lidar:
                self.alignment.add(camera.view.name, rays, shapes)

        sightings = lower_if_watched(bodies, views) if bodies else []
        if lidar:
            sightings += place_clusters(detections, lidar, shapes, claimed)
        for camera, view, boxed in zip(detections.cameras, views, by_camera, strict=True):
            sightings = merge(sightings, boxed, view, _witnesses_mask(context, camera))
        return _in_odometry_frame(context, sightings)


def _witnesses_mask(context: SetContext, camera: CameraBoxes) -> int:
    """Cameras of one kind are fooled by the same things, and a pair's scores are already joined."""
    kinds = {sensor.name: sensor.kind for sensor in context.sensors}
    alike = kinds[camera.view.name], SensorKind.LIDAR
    names = [
        name for name, kind in kinds.items() if kind not in alike and name != camera.fused_with
    ]
    return sum(map(context.sensor_bit, names))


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
    sightings.sort(key=lambda sighting: np.hypot(*sighting.position_m[:2]))
    context = replace(context, objects_cut=max(0, len(sightings) - MAX_OBJECTS))
    in_base, turn = Observations.of(context, sightings[:MAX_OBJECTS]), context.ego.pose[:3, :3]
    return replace(
        in_base,
        positions_m=transform(context.ego.pose, in_base.positions_m),
        covariances_m2=turn[:2, :2] @ in_base.covariances_m2 @ turn[:2, :2].T,
        stretches=in_base.stretches @ turn.T,
    )
