"""A `/vru/objects` message as Autoware's PredictedObjects, or the reason why there can be none."""

from math import atan2, hypot, isfinite
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.clock import to_ns
from vru_perception.base.errors import UserError
from vru_perception.base.geometry import invert, rotation_2d, transform, yaw_of
from vru_perception.intent.scene import State
from vru_perception.messages.fields import (
    Fields,
    header_fields,
    read_pose,
    read_time,
    read_xyz,
    time_fields,
    xyz_fields,
    yaw_fields,
)
from vru_perception.sensors.transforms import TransformBuffer

PREDICTED_OBJECTS_TYPE = "autoware_perception_msgs/msg/PredictedObjects"
MAP_FRAME = "map"
UNKNOWN, BICYCLE, PEDESTRIAN = 0, 6, 7
LABELS: dict[int, int] = {RoadUserClass.CYCLIST: BICYCLE, RoadUserClass.PEDESTRIAN: PEDESTRIAN}
BOUNDING_BOX, CYLINDER = 0, 1
# Paths bend gently, and each pose is dear to build in Python.
MAX_PATH_STEP_S = 0.5
# A step shorter than this has no direction worth turning a footprint for.
MIN_STEP_M = 0.05
# Autoware has no "not known", and NaN would spread through its planner. What is not estimated is
# zero, with a deviation of 3 m/s, rad/s or m/s^2, which is more than a person manages.
UNKNOWN_VARIANCE = 3.0**2


class WithheldError(UserError):
    """PredictedObjects cannot say "blind" or "lost". Only silence can, which Autoware monitors."""


def predicted_objects_fields(objects: Any, transforms: TransformBuffer, base_frame: str) -> Fields:
    """`objects` is a RoadUserArray, from rclpy or `rosbags`."""
    if objects.state not in (State.OK, State.DEGRADED):
        word = State(objects.state).name.lower()
        raise WithheldError(f"Perception is {word}. {objects.state_reason}".strip())
    if not objects.ego_motion_known:
        raise WithheldError(
            "The car's motion is not known, so velocities are not over the ground; with "
            f"Autoware's tf, set ego.odom_frame to {MAP_FRAME}."
        )
    map_from_frame = _map_from_frame(objects, transforms, base_frame)
    return {
        "header": header_fields(read_time(objects.header.stamp), MAP_FRAME),
        "objects": [_object_fields(user, map_from_frame) for user in objects.objects],
    }


def _map_from_frame(objects: Any, transforms: TransformBuffer, base_frame: str) -> Array:
    """By way of the car, since Autoware's tf has no odometry frame."""
    if objects.header.frame_id == MAP_FRAME:
        return np.eye(4)
    map_from_base = transforms.lookup(MAP_FRAME, base_frame, read_time(objects.header.stamp))
    if map_from_base is None:
        raise WithheldError(f"No tf joins {MAP_FRAME} to {base_frame} at the sensors' time.")
    car = objects.ego_pose
    return map_from_base @ invert(read_pose(car.position, car.orientation))


def _object_fields(user: Any, map_from_frame: Array) -> Fields:
    pose, turn_rad = user.pose.pose, yaw_of(map_from_frame)
    covariance = np.array(user.pose.covariance, float).reshape(6, 6)
    yaw_rad, has_yaw = 0.0, user.heading_known or isfinite(user.facing_rad)
    if user.heading_known:
        yaw_rad = yaw_of(read_pose(pose.position, pose.orientation))
    elif has_yaw:
        yaw_rad = user.facing_rad
        covariance[5, 5] = np.fmin(user.facing_std_rad**2, covariance[5, 5])
    rotation = map_from_frame[:3, :3]
    covariance[:3, :3] = rotation @ covariance[:3, :3] @ rotation.T

    own_from_frame = rotation_2d(-yaw_rad)
    forward_mps, left_mps = own_from_frame @ read_xyz(user.velocity)[:2]
    twist_covariance = UNKNOWN_VARIANCE * np.eye(6)
    velocity_covariance = np.reshape(user.velocity_covariance, (2, 2))
    twist_covariance[:2, :2] = own_from_frame @ velocity_covariance @ own_from_frame.T

    centre_m, map_yaw_rad = read_xyz(pose.position), yaw_rad + turn_rad
    # Not UNKNOWN, which a planner may be set to ignore: whatever we report is a person.
    label = LABELS.get(user.classification, UNKNOWN)
    return {
        "object_id": {"uuid": list(int(user.id).to_bytes(16, "little"))},
        "existence_probability": user.existence_probability,
        "classification": [{"label": label, "probability": user.class_probability}],
        "kinematics": {
            "initial_pose_with_covariance": {
                "pose": _pose_fields(transform(map_from_frame, centre_m), map_yaw_rad),
                "covariance": covariance,
            },
            "initial_twist_with_covariance": {
                "twist": {"linear": {"x": forward_mps, "y": left_mps}},
                "covariance": twist_covariance,
            },
            "initial_acceleration_with_covariance": {"covariance": UNKNOWN_VARIANCE * np.eye(6)},
            "predicted_paths": [
                _path_fields(path, centre_m, map_yaw_rad, map_from_frame)
                for path in user.paths
                if len(path.x_m)
            ],
        },
        "shape": _shape_fields(read_xyz(user.size), is_box=label == BICYCLE and has_yaw),
    }


def _shape_fields(size_m: Array, is_box: bool) -> Fields:
    """A cylinder holds a body whichever way it is turned."""
    if is_box:
        return {"type": BOUNDING_BOX, "dimensions": xyz_fields(size_m)}
    diameter_m = size_m[:2].max()
    return {"type": CYLINDER, "dimensions": xyz_fields([diameter_m, diameter_m, size_m[2]])}


def _path_fields(path: Any, centre_m: Array, map_yaw_rad: float, map_from_frame: Array) -> Fields:
    """Autoware's paths begin at the present pose, and ours one step later."""
    count, longest = len(path.x_m), max(int(MAX_PATH_STEP_S / path.step_s + 1e-3), 1)
    stride = next(each for each in range(longest, 0, -1) if count % each == 0)
    future_m = np.column_stack([path.x_m, path.y_m, np.full(count, centre_m[2])])
    points_m = transform(map_from_frame, np.vstack([centre_m, future_m])[::stride])
    yaws_rad = [map_yaw_rad]
    for dx_m, dy_m, _ in np.diff(points_m, axis=0).tolist():
        yaws_rad.append(atan2(dy_m, dx_m) if hypot(dx_m, dy_m) >= MIN_STEP_M else yaws_rad[-1])
    return {
        "path": list(map(_pose_fields, points_m.tolist(), yaws_rad)),
        # The step is a float32, whose last digits are noise.
        "time_step": time_fields(to_ns(round(stride * float(path.step_s), 6))),
        "confidence": path.weight,
    }


def _pose_fields(position_m: Any, yaw_rad: float) -> Fields:
    return {"position": xyz_fields(position_m), "orientation": yaw_fields(yaw_rad)}
