"""A list of markers as a visualization_msgs/MarkerArray that replaces the one before it whole."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS
from vru_perception.viz.style import Rgb

MARKERS_TYPE = "visualization_msgs/msg/MarkerArray"
# Should the graph die, its last picture must not stay up as if it were current.
LIFETIME_NS = 2 * SECOND_NS
_ADD, _DELETE_ALL = 0, 3


class Shape(IntEnum):
    CUBE = 1
    SPHERE = 2
    CYLINDER = 3
    LINE_STRIP = 4
    TEXT = 9


class Marker(NamedTuple):
    group: str
    shape: Shape
    scale_m: Sequence[float]
    colour: Rgb
    opacity: float = 1.0
    position_m: Sequence[float] = (0.0, 0.0, 0.0)
    quaternion: Sequence[float] = (0.0, 0.0, 0.0, 1.0)
    points_m: Array = np.zeros((0, 3))
    text: str = ""

    @property
    def rgba(self) -> tuple[float, ...]:
        red, green, blue = self.colour
        return red / 255, green / 255, blue / 255, self.opacity


# It shares a message with the new markers, so a viewer never draws the empty scene between them,
# and a lost message leaves nothing behind.
_CLEAR = Marker("", Shape.CUBE, (1.0, 1.0, 1.0), (0, 0, 0))


def marker_array_cdr(markers: list[Marker], stamp_ns: int, frame_id: str) -> bytes:
    """Serialised here, as rclpy and `rosbags` want an object for each point and are far slower."""
    header = struct.pack("<iI", *divmod(stamp_ns, SECOND_NS)) + _string(frame_id)
    lifetime = divmod(LIFETIME_NS, SECOND_NS)
    # No colours, texture or texture coordinates.
    before_text = bytes(4) + _string("") + bytes(8) + 2 * _string("") + bytes(8)
    # No mesh. The last byte is a flag, and the three after it align the next marker.
    after_text = 2 * _string("") + bytes(8)
    body = bytearray(struct.pack("<I", len(markers) + 1))
    for number, marker in enumerate([_CLEAR, *markers]):
        body += header + _string(marker.group)
        body += struct.pack("<3i", number, marker.shape, _ADD if number else _DELETE_ALL)
        body += bytes(-len(body) % 8)
        body += struct.pack("<10d", *marker.position_m, *marker.quaternion, *marker.scale_m)
        body += struct.pack("<4fiI?3xI", *marker.rgba, *lifetime, False, len(marker.points_m))
        body += marker.points_m.astype("<f8", copy=False).tobytes()
        body += before_text + _string(marker.text) + after_text
    return b"\0\1\0\0" + body[:-3]


def _string(text: str) -> bytes:
    """Padded for the four-byte field that follows each string of a marker."""
    data = text.encode() + b"\0"
    return struct.pack("<I", len(data)) + data + bytes(-len(data) % 4)
