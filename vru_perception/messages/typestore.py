"""Message types without ROS: Jazzy's, those of some drivers, and our own, for `rosbags`."""

import struct
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

# The field lists of vision_msgs 4, which `rosbags` does not carry.
_VISION_FIELDS = {
    "Point2D": "float64 x; float64 y",
    "Pose2D": "Point2D position; float64 theta",
    "BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "ObjectHypothesis": "string class_id; float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; "
    "geometry_msgs/PoseWithCovariance pose",
    **{
        f"Detection{n}D": "std_msgs/Header header; ObjectHypothesisWithPose[] results; "
        f"BoundingBox{n}D bbox; string id"
        for n in (2, 3)
    },
    **{
        f"Detection{n}DArray": f"std_msgs/Header header; Detection{n}D[] detections" for n in (2, 3)
    },
}
_RADAR_FIELDS = {
    "RadarReturn": "float32 range; float32 azimuth; float32 elevation; float32 doppler_velocity; "
    "float32 amplitude",
    "RadarScan": "std_msgs/Header header; RadarReturn[] returns",
}
# For bags that embed no definitions.
_VIDEO_FIELDS = {
    "ffmpeg_image_transport_msgs": {
        "FFMPEGPacket": "std_msgs/Header header; int32 width; int32 height; string encoding; "
        "uint64 pts; uint8 flags; bool is_bigendian; uint8[] data"
    },
    "foxglove_msgs": {
        "CompressedVideo": "builtin_interfaces/Time timestamp; string frame_id; uint8[] data; "
        "string format"
    },
}
_NUMPY_NAMES = {"byte": "uint8", "char": "uint8"}


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    types = {}
    packages = {"vision_msgs": _VISION_FIELDS, "radar_msgs": _RADAR_FIELDS, **_VIDEO_FIELDS}
    for package, listed in packages.items():
        for name, fields in listed.items():
            types.update(get_types_from_msg(fields.replace("; ", "\n"), f"{package}/msg/{name}"))
    for path in (Path(__file__).parent / "definitions").glob("*.msg"):
        text = path.read_text(encoding="utf-8")
        types.update(get_types_from_msg(text, f"vru_perception_msgs/msg/{path.stem}"))
    store.register(types)
    return store


def build(type_name: str, fields: Mapping[str, Any]) -> Any:
    """A `rosbags` message from nested dicts. Fields left out get ROS's defaults."""
    store = typestore()
    definition = store.fielddefs[type_name][1]
    if type_name == "geometry_msgs/msg/Quaternion":
        fields = {"w": 1.0, **fields}
    values = {name: _build_value(kind, fields.get(name)) for name, kind in definition}
    if unknown := fields.keys() - values.keys():
        raise TypeError(f"{type_name} has no field {sorted(unknown)}")
    return store.types[type_name](**values)


def serialize(type_name: str, fields: Mapping[str, Any]) -> bytes:
    return bytes(typestore().serialize_cdr(build(type_name, fields), type_name))


def deserialize(store: Typestore, cdr: bytes | memoryview, type_name: str) -> Any:
    """As the store's own, but takes the spare bytes that Fast DDS leaves after a message.

    It leaves some for each empty sequence of 8-byte numbers, such as a CameraInfo's `d`.
    """
    if bytes(cdr[:2]) not in (b"\0\0", b"\0\1"):
        raise SerdeError(f"A {type_name} does not start as CDR does.")
    definition = store.get_msgdef(type_name)
    read = definition.deserialize_cdr_le if cdr[1] else definition.deserialize_cdr_be
    try:
        return read(memoryview(cdr)[4:], 0, definition.cls, store)[0]
    except (struct.error, ValueError) as error:
        raise SerdeError(f"A {type_name} is corrupt: {error}") from error


def _build_value(kind: Any, value: Any) -> Any:
    node_type, detail = kind
    if node_type == Nodetype.NAME:
        return build(detail, value or {})
    if node_type == Nodetype.BASE:
        if detail[0] == "string":
            return value or ""
        if detail[0].startswith("float"):
            return 0.0 if value is None else float(value)
        return bool(value) if detail[0] == "bool" else int(value or 0)
    element, length = detail
    if value is None:
        value = [0] * length if node_type == Nodetype.ARRAY else []
    if element[0] == Nodetype.BASE and element[1][0] != "string":
        return np.asarray(value, _NUMPY_NAMES.get(element[1][0], element[1][0])).ravel()
    return [_build_value(element, item) for item in value]
