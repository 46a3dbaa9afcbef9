"""Livox's CustomMsg, read from its bytes: making an object of each point is too slow."""

import struct
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from vru_perception.base.errors import BadDataError

LIVOX_TYPES = tuple(
    f"{package}/msg/CustomMsg"
    for package in ("livox_ros_driver2", "livox_ros_driver", "livox_interfaces")
)
_POINT_BYTES = 20
_UINT32, _FLOAT32 = 6, 7


@dataclass(frozen=True)
class _Field:
    name: str
    offset: int
    datatype: int


_FIELDS = [
    _Field("offset_time", 0, _UINT32),
    *(_Field(axis, 4 * place, _FLOAT32) for place, axis in enumerate("xyz", 1)),
]


def as_cloud(cdr: bytes) -> Any:
    """The same points in the shape of a PointCloud2."""
    order = "<" if cdr[1:2] == b"\1" else ">"
    try:
        sec, nanosec, length = struct.unpack_from(f"{order}iII", cdr, 4)
        frame_id = cdr[16 : 16 + length].rstrip(b"\0").decode()
        # The time base is aligned to 8 bytes from the end of CDR's own header. The number of
        # points and the unit's id follow it, and then the length of the sequence.
        start = 4 + (12 + length + 7) // 8 * 8 + 20
        (count,) = struct.unpack_from(f"{order}I", cdr, start - 4)
    except (struct.error, UnicodeDecodeError):
        raise BadDataError("A Livox message is corrupt.") from None
    return SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec), frame_id=frame_id),
        width=count,
        height=1,
        fields=_FIELDS,
        is_bigendian=order == ">",
        point_step=_POINT_BYTES,
        row_step=0,
        data=np.frombuffer(cdr, np.uint8)[start:],
    )
