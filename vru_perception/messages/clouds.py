"""sensor_msgs/PointCloud2 to and from arrays, in any driver's layout."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array, Points
from vru_perception.base.errors import BadDataError
from vru_perception.base.limits import MAX_CLOUD_POINTS
from vru_perception.messages.buffers import ordered, strided_view
from vru_perception.messages.fields import Fields, header_fields, read_time

_FLOAT32, _FLOAT64 = 7, 8
_TYPE_CODES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", _FLOAT32: "f4", _FLOAT64: "f8"}
_TIME_NAMES = ("time", "t", "timestamp", "time_stamp", "offset_time")
# The slowest LiDARs sweep in 0.2 s, so a point further than this from its header is on
# another clock.
_MAX_POINT_TIME_S = 0.5
# A wrong unit or clock spoils nearly every time; a damaged packet spoils only a few.
_MIN_PLAUSIBLE_SHARE = 0.9
# Drivers' names for a radial speed. Those that have the car's motion in them come first, since
# they alone show their sign.
RADIAL_SPEED_NAMES = (
    "doppler",
    "doppler_velocity",
    "range_rate",
    "radial_speed",
    "radial_velocity",
    "radar_relative_radial_velocity",
    "v_r",
    "velocity",
    "v_r_compensated",
    "ground_relative_radial_velocity",
)
# A LiDAR that measures speed has such a field too, but far more points.
_MAX_RADAR_POINTS = 10_000


def decode_cloud(message: Any) -> tuple[Points, Array | None]:
    """The real returns, and the time of each in seconds from the header if that is known."""
    count = message.width * message.height
    if count > MAX_CLOUD_POINTS:
        raise BadDataError(f"The cloud has {count} points, past the limit of {MAX_CLOUD_POINTS}.")
    if count == 0:
        return np.empty((0, 3), np.float32), None

    fields = {field.name: field for field in message.fields}
    if is_radar_cloud(message):
        raise BadDataError(
            f"The cloud is a radar's ({count} points with a radial speed), and not a LiDAR's; "
            "set its kind to radar."
        )
    # Drivers mark a missed return with NaN or zeros, whatever `is_dense` says.
    with np.errstate(over="ignore", invalid="ignore"):
        x, y, z = (_coordinate(message, fields, axis) for axis in "xyz")
        squared_range = x * x + y * y + z * z
        real = (squared_range > 0) & np.isfinite(squared_range)
        points = np.stack([x, y, z], axis=1).compress(real, axis=0)
        return points, _point_times(message, fields, real) if len(points) else None


def is_radar_cloud(message: Any) -> bool:
    has_speed = any(field.name.lower() in RADIAL_SPEED_NAMES for field in message.fields)
    return has_speed and message.width * message.height <= _MAX_RADAR_POINTS


def read_field(message: Any, names: Sequence[str]) -> Array | None:
    """The values of the first of these fields that the cloud has, in capitals or not."""
    fields = {each.name.lower(): each for each in message.fields if _is_readable(message, each)}
    field = next((fields[name] for name in names if name in fields), None)
    return None if field is None else _column(message, field, np.float64)


def cloud_fields(points: Array, stamp_ns: int = 0, frame_id: str = "") -> Fields:
    """An unorganised cloud, from a structured array or from rows of x, y, z and maybe intensity."""
    if points.dtype.names is None:
        columns = [(name, "<f4") for name in ("x", "y", "z", "intensity")[: points.shape[1]]]
        points = np.ascontiguousarray(points, "<f4").view(columns)
    points = np.ascontiguousarray(points).ravel()
    datatypes = {np.dtype(f"<{code}"): number for number, code in _TYPE_CODES.items()}
    return {
        "header": header_fields(stamp_ns, frame_id),
        "height": 1,
        "width": len(points),
        "fields": [
            {"name": name, "offset": offset, "datatype": datatypes[kind], "count": 1}
            for name, (kind, offset, *_) in (points.dtype.fields or {}).items()
        ],
        "is_bigendian": False,
        "point_step": points.itemsize,
        "row_step": points.nbytes,
        "data": points.view(np.uint8),
        "is_dense": all(np.isfinite(points[axis]).all() for axis in "xyz"),
    }


def _coordinate(message: Any, fields: dict[str, Any], axis: str) -> Array:
    if axis not in fields:
        raise BadDataError(f"The cloud has no field {axis!r}, only {list(fields)[:12]}.")
    if fields[axis].datatype not in (_FLOAT32, _FLOAT64):
        raise BadDataError(f"The cloud's field {axis!r} is not float32 or float64.")
    if not _is_readable(message, fields[axis]):
        raise BadDataError(
            f"The cloud's field {axis!r} lies outside its points of {message.point_step} bytes."
        )
    return _column(message, fields[axis], np.float32)


def _is_readable(message: Any, field: Any) -> bool:
    return (
        field.datatype in _TYPE_CODES
        and field.offset + np.dtype(_TYPE_CODES[field.datatype]).itemsize <= message.point_step
    )


def _column(message: Any, field: Any, dtype: type) -> Array:
    # Many publishers leave row_step at zero, since PCL never reads it for packed rows.
    row_step = max(message.row_step, message.width * message.point_step)
    view = strided_view(
        np.frombuffer(message.data, np.uint8),
        ordered(_TYPE_CODES[field.datatype], message.is_bigendian),
        (message.height, message.width),
        (row_step, message.point_step),
        "cloud",
        field.offset,
    )
    return view.astype(dtype, order="C").ravel()


def _point_times(message: Any, fields: dict[str, Any], real: Array) -> Array | None:
    for times_s in _time_readings(message, fields, real):
        plausible = np.abs(times_s) <= _MAX_POINT_TIME_S
        if np.count_nonzero(plausible) >= _MIN_PLAUSIBLE_SHARE * len(times_s):
            times_s = times_s.astype(np.float32)
            if not plausible.all():
                times_s[~plausible] = times_s[plausible].mean()
            return times_s
    return None


def _time_readings(message: Any, fields: dict[str, Any], real: Array) -> Iterator[Array]:
    """Each way in which drivers mean their time fields, the likeliest first."""
    readable = {name: field for name, field in fields.items() if _is_readable(message, field)}
    stamp_s = read_time(message.header.stamp) / 1e9

    def values(name: str) -> Array:
        return _column(message, readable[name], np.float64)[real]

    if "time_sec" in readable and "time_nsec" in readable:  # Luminar
        yield values("time_sec") - stamp_s + values("time_nsec") * 1e-9
    for name in _TIME_NAMES:
        if name not in readable:
            continue
        times = values(name)
        if readable[name].datatype == _FLOAT32:  # Velodyne
            yield times
        elif readable[name].datatype == _FLOAT64:
            yield times - stamp_s  # Hesai, RoboSense
            yield times * 1e-9 - stamp_s  # Livox
            yield times
        else:  # Ouster, Autoware
            yield times * 1e-9
