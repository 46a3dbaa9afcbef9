"""Small standard messages: written as dicts of fields, and read from either kind of message."""

from math import hypot, isfinite
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError
from vru_perception.base.geometry import from_quaternion, make_pose, to_quaternion

Fields = dict[str, Any]


def time_fields(stamp_ns: int) -> Fields:
    sec, nanosec = divmod(int(stamp_ns), 10**9)
    return {"sec": sec, "nanosec": nanosec}


def header_fields(stamp_ns: int, frame_id: str) -> Fields:
    return {"stamp": time_fields(stamp_ns), "frame_id": frame_id}


def xyz_fields(vector: Any) -> Fields:
    return {"x": vector[0], "y": vector[1], "z": vector[2]}


def yaw_fields(yaw_rad: float) -> Fields:
    return {"z": np.sin(yaw_rad / 2), "w": np.cos(yaw_rad / 2)}


def pose_fields(pose: Array) -> Fields:
    quaternion = to_quaternion(pose[:3, :3])
    return {
        "position": xyz_fields(pose[:3, 3]),
        "orientation": dict(zip("xyzw", quaternion, strict=True)),
    }


def transform_fields(stamp_ns: int, parent: str, child: str, parent_from_child: Array) -> Fields:
    """A geometry_msgs/TransformStamped."""
    pose = pose_fields(parent_from_child)
    return {
        "header": header_fields(stamp_ns, parent),
        "child_frame_id": child,
        "transform": {"translation": pose["position"], "rotation": pose["orientation"]},
    }


def grid_fields(cells: Array, cell_m: float, corner_m: Any, stamp_ns: int, frame_id: str) -> Fields:
    """A nav_msgs/OccupancyGrid, from rows along y."""
    return {
        "header": header_fields(stamp_ns, frame_id),
        "info": {
            "map_load_time": time_fields(stamp_ns),
            "resolution": cell_m,
            "width": cells.shape[1],
            "height": len(cells),
            "origin": {"position": xyz_fields(corner_m)},
        },
        "data": cells.view(np.int8),
    }


def read_time(time: Any) -> int:
    return int(time.sec) * 10**9 + int(time.nanosec)


def read_frame(frame_id: str) -> str:
    """ROS 1 drivers write `/base_link` for `base_link`."""
    return frame_id.lstrip("/")


def read_header(message: Any) -> tuple[int, str]:
    """The stamp and the frame. Foxglove's messages have them without a header."""
    if not hasattr(message, "header"):
        return read_time(message.timestamp), read_frame(message.frame_id)
    return read_time(message.header.stamp), read_frame(message.header.frame_id)


def read_xyz(vector: Any) -> Array:
    return np.array([vector.x, vector.y, vector.z])


def read_pose(position: Any, orientation: Any) -> Array:
    translation_m = position.x, position.y, position.z
    quaternion = orientation.x, orientation.y, orientation.z, orientation.w
    if not (all(map(isfinite, translation_m)) and 0.5 < hypot(*quaternion) < 2):
        raise BadDataError("A pose holds NaN or a quaternion that is not of unit length.")
    return make_pose(translation_m, from_quaternion(*quaternion))
