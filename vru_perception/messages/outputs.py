"""The public output: `/vru/objects`, and detections as vision_msgs."""

from dataclasses import asdict
from math import isnan, nan

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.detection.detections import CameraBoxes
from vru_perception.fusion.observations import Observations
from vru_perception.intent.scene import MotionState, Path, RoadUser, Scene
from vru_perception.messages.fields import (
    Fields,
    header_fields,
    pose_fields,
    time_fields,
    xyz_fields,
    yaw_fields,
)
from vru_perception.sensors.sets import CameraView

OBJECTS_TOPIC = "/vru/objects"
OBJECTS_TYPE = "vru_perception_msgs/msg/RoadUserArray"
DETECTIONS_2D_TYPE = "vision_msgs/msg/Detection2DArray"
DETECTIONS_3D_TOPIC = "/vru/detections_3d"
DETECTIONS_3D_TYPE = "vision_msgs/msg/Detection3DArray"

UNKNOWN_ANGLE_RAD2 = np.pi**2 / 3
# Half the error in a body's height, and the ground's.
CENTRE_HEIGHT_M2 = 0.15**2
# A detector's message gives no error for its heading.
MEASURED_HEADING_RAD2 = np.radians(20) ** 2


def detections_2d_topic(camera_name: str) -> str:
    return f"/vru/detections_2d/{camera_name}"


def scene_fields(scene: Scene) -> Fields:
    context = scene.context
    return {
        "header": header_fields(context.stamp_ns, context.frame_id),
        "valid_until": time_fields(scene.valid_until_ns),
        "state": scene.state,
        "state_reason": scene.state_reason,
        "sensors": [asdict(sensor) for sensor in context.sensors],
        "ego_motion_known": context.ego.known,
        "ego_pose": pose_fields(context.ego.pose),
        "ego_speed_mps": context.ego.speed_mps,
        "ego_yaw_rate_radps": context.ego.yaw_rate_radps,
        "corridor": {"points": [xyz_fields(point) for point in scene.corridor_m]},
        "objects": [_road_user_fields(road_user) for road_user in scene.road_users],
        "objects_cut": context.objects_cut,
    }


def detections_2d_fields(camera: CameraBoxes) -> Fields:
    header = header_fields(camera.view.stamp_ns, camera.view.frame_id)
    boxes = camera.boxes[camera.boxes.scores >= STRONG_SCORE]
    detections = [
        {
            "header": header,
            "results": [{"hypothesis": _hypothesis_fields(kind, score)}],
            "bbox": {
                "center": {"position": {"x": (left + right) / 2, "y": (top + bottom) / 2}},
                "size_x": right - left,
                "size_y": bottom - top,
            },
        }
        for (left, top, right, bottom), score, kind in zip(
            _in_source_px(boxes.xyxy_px, camera.view), boxes.scores, boxes.classes, strict=True
        )
    ]
    return {"header": header, "detections": detections}


def _in_source_px(xyxy_px: Array, view: CameraView) -> Array:
    """A rolled camera's boxes are found in its upright picture."""
    # A box's edges lie half a pixel before the centres that the view maps.
    corners_px = view.to_source_px(xyxy_px[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] - 0.5) + 0.5
    return np.hstack([corners_px.min(axis=1), corners_px.max(axis=1)])


def detections_3d_fields(seen: Observations) -> Fields:
    context, detections = seen.context, []
    for row, position_m in enumerate(seen.positions_m):
        # A radar's faint targets serve only to carry tracks, and most are posts.
        if seen.are_shapeless[row] and seen.scores[row] < STRONG_SCORE:
            continue
        pose = {"position": xyz_fields(position_m)}
        yaw_rad2 = UNKNOWN_ANGLE_RAD2
        if not isnan(seen.headings_rad[row]):
            pose["orientation"], yaw_rad2 = (
                yaw_fields(seen.headings_rad[row]),
                MEASURED_HEADING_RAD2,
            )
        covariance = _pose_covariance(seen.covariances_m2[row], yaw_rad2)
        result = {
            "hypothesis": _hypothesis_fields(seen.classes[row], seen.scores[row]),
            "pose": {"pose": pose, "covariance": covariance},
        }
        detections.append(
            {
                "header": header_fields(seen.stamps_ns[row], context.frame_id),
                "results": [result],
                "bbox": {"center": pose, "size": xyz_fields(seen.sizes_m[row])},
            }
        )
    return {"header": header_fields(context.stamp_ns, context.frame_id), "detections": detections}


def _hypothesis_fields(kind: int, score: float) -> Fields:
    return {"class_id": RoadUserClass(kind).name.lower(), "score": score}


def _pose_covariance(position_m2: Array, yaw_rad2: float) -> Array:
    covariance = np.diag([0, 0, CENTRE_HEIGHT_M2, UNKNOWN_ANGLE_RAD2, UNKNOWN_ANGLE_RAD2, yaw_rad2])
    covariance[:2, :2] = position_m2
    return covariance


def _road_user_fields(user: RoadUser) -> Fields:
    vx_mps, vy_mps = user.velocity_mps
    heading_known = user.motion_state not in (MotionState.UNKNOWN, MotionState.WAITING)
    pose, yaw_rad2 = {"position": xyz_fields(user.position_m)}, UNKNOWN_ANGLE_RAD2
    heading_known &= bool(vx_mps or vy_mps)
    if heading_known:
        pose["orientation"] = yaw_fields(np.arctan2(vy_mps, vx_mps))
        sideways = np.array([-vy_mps, vx_mps]) / (vx_mps**2 + vy_mps**2)
        yaw_rad2 = min(yaw_rad2, sideways @ user.covariance[2:, 2:] @ sideways)
    elif not isnan(user.heading_rad):
        heading_known, yaw_rad2 = True, MEASURED_HEADING_RAD2
        pose["orientation"] = yaw_fields(user.heading_rad)
    return {
        "id": user.id,
        "classification": user.kind,
        "class_probability": user.class_probability,
        "existence_probability": user.existence,
        "pose": {"pose": pose, "covariance": _pose_covariance(user.covariance[:2, :2], yaw_rad2)},
        "heading_known": heading_known,
        "velocity": {"x": vx_mps, "y": vy_mps, "z": nan},
        "velocity_covariance": user.covariance[2:, 2:],
        "size": xyz_fields(user.size_m),
        "seen_by": user.seen_by,
        "last_seen": time_fields(user.last_seen_ns),
        "facing_rad": user.facing_rad,
        "facing_std_rad": user.facing_std_rad,
        "head_direction": user.head_direction,
        "head_yaw_rad": user.head_yaw_rad,
        "keypoints_camera": user.keypoints_camera,
        "keypoints": [
            {"x_px": x_px, "y_px": y_px, "confidence": confidence}
            for x_px, y_px, confidence in user.keypoints.tolist()
        ],
        "motion_state": user.motion_state,
        "motion_state_probability": user.motion_state_probability,
        "paths": [_path_fields(path) for path in user.paths],
        "crossing": user.crossing,
        "road_crossing_intent": user.road_crossing_intent,
        "risk": user.risk,
        "time_to_conflict_s": user.time_to_conflict_s,
        "warning": user.warning,
    }


def _path_fields(path: Path) -> Fields:
    return {
        "weight": path.weight,
        "step_s": path.step_s,
        "x_m": path.positions_m[:, 0],
        "y_m": path.positions_m[:, 1],
        "var_x_m2": path.covariances_m2[:, 0, 0],
        "cov_xy_m2": path.covariances_m2[:, 0, 1],
        "var_y_m2": path.covariances_m2[:, 1, 1],
    }
