"""What drivers send, as message fields, made from a plain picture or from points and times.

Written from the formats' definitions and without the decoders, so that it can test them.
"""

import cv2
import numpy as np

from vru_perception.messages.fields import header_fields

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CLOUD = "sensor_msgs/msg/PointCloud2"

MONO_ENCODINGS = ["mono8", "mono16", "8UC1", "16UC1", "16SC1", "32FC1", "64FC1"]
PLAIN_ENCODINGS = [
    *(f"{order}{bits}" for order in ("rgb", "bgr", "rgba", "bgra") for bits in (8, 16)),
    *("8UC3", "8UC4", "16UC3", "16UC4", "32FC3"),
]
BAYER_ENCODINGS = [
    f"bayer_{pattern}{bits}" for pattern in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)
]
YUV_ENCODINGS = ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21"]
ENCODINGS = MONO_ENCODINGS + PLAIN_ENCODINGS + BAYER_ENCODINGS + YUV_ENCODINGS

# Bytes per point, and the name, type and offset of each field after x, y and z.
_AUTOWARE = [("intensity", "u1", 12), ("return_type", "u1", 13), ("channel", "u2", 14)]
LAYOUTS = {
    "xyz": (12, []),
    "float64": (24, []),
    "velodyne": (22, [("intensity", "f4", 12), ("ring", "u2", 16), ("time", "f4", 18)]),
    "ouster": (
        48,
        [
            *[("intensity", "f4", 16), ("t", "u4", 20), ("reflectivity", "u2", 24)],
            *[("ring", "u2", 26), ("ambient", "u2", 28), ("range", "u4", 32)],
        ],
    ),
    "livox": (
        26,
        [("intensity", "f4", 12), ("tag", "u1", 16), ("line", "u1", 17), ("timestamp", "f8", 18)],
    ),
    "hesai": (26, [("intensity", "f4", 12), ("ring", "u2", 16), ("timestamp", "f8", 18)]),
    "autoware_16": (16, _AUTOWARE),
    "autoware_32": (
        32,
        [
            *_AUTOWARE,
            *[("azimuth", "f4", 16), ("elevation", "f4", 20), ("distance", "f4", 24)],
            ("time_stamp", "u4", 28),
        ],
    ),
    "luminar": (32, [("intensity", "f4", 16), ("time_sec", "u4", 20), ("time_nsec", "u4", 24)]),
}
TIMED_LAYOUTS = ["velodyne", "ouster", "livox", "hesai", "autoware_32", "luminar"]
_DATATYPES = {"u1": 2, "u2": 4, "u4": 6, "f4": 7, "f8": 8}


def picture(height=48, width=64):
    """Smooth bgr8 with three unlike channels, so that a swap shows and demosaicing loses little.

    It has no detail, so it counts as a covered lens.
    """
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    return np.dstack([30 + 60 * x, 100 + 50 * y, 235 - 40 * x - 30 * y]).astype(np.uint8)


def encoded_image(bgr, encoding, stamp_ns=0, frame_id="camera", padding=0, big_endian=False):
    """A sensor_msgs/Image of a bgr8 picture. YUV needs even sides; `padding` is bytes per row."""
    values = _encode(bgr, encoding)
    values = values.astype(values.dtype.newbyteorder(">" if big_endian else "<"), order="C")
    rows = _padded_rows(values.reshape(len(values), -1), padding)
    return {
        "header": header_fields(stamp_ns, frame_id),
        "height": bgr.shape[0],
        "width": bgr.shape[1],
        "encoding": encoding,
        "is_bigendian": int(big_endian),
        "step": rows.shape[1],
        "data": rows.ravel(),
    }


def compressed_image(pixels, extension=".jpg", format_text="jpeg", stamp_ns=0, frame_id="camera"):
    return {
        "header": header_fields(stamp_ns, frame_id),
        "format": format_text,
        "data": cv2.imencode(extension, pixels)[1].ravel(),
    }


def with_telemetry(counts, rows=2, at_top=False, frame_number=0):
    """A thermal frame with rows of status words, mostly zero, that change with each frame."""
    telemetry = np.zeros((rows, counts.shape[1]), counts.dtype)
    words = telemetry[:, ::3]
    words[:] = np.random.default_rng(frame_number).integers(0, 65536, words.shape)
    return np.vstack([telemetry, counts] if at_top else [counts, telemetry])


def encoded_cloud(
    points, times_s, layout, stamp_ns=0, frame_id="lidar", rows=1, padding=0, big_endian=False
):
    """A sensor_msgs/PointCloud2. Times count from the stamp; NaN points fill up the last row.

    Ouster's and Autoware's times are unsigned, so those sweeps must be stamped at their start.
    """
    point_step, extras = LAYOUTS[layout]
    size = 8 if layout == "float64" else 4
    fields = [(axis, f"f{size}", index * size) for index, axis in enumerate("xyz")] + extras
    names, types, offsets = zip(*fields, strict=True)
    formats = [(">" if big_endian else "<") + code for code in types]
    dtype = {"names": names, "formats": formats, "offsets": offsets, "itemsize": point_step}
    width = -(-len(points) // rows)
    records = np.zeros(rows * width, dtype)
    for name, *_ in extras:
        records[name] = 7
    for index, axis in enumerate("xyz"):
        records[axis] = np.nan
        records[axis][: len(points)] = points[:, index]
    if layout in TIMED_LAYOUTS:
        for name, values in _time_fields(layout, times_s, stamp_ns).items():
            records[name][: len(points)] = values
    data = _padded_rows(records.reshape(rows, width), padding)
    return {
        "header": header_fields(stamp_ns, frame_id),
        "height": rows,
        "width": width,
        "fields": [
            {"name": name, "offset": offset, "datatype": _DATATYPES[code], "count": 1}
            for name, code, offset in fields
        ],
        "is_bigendian": big_endian,
        "point_step": point_step,
        "row_step": data.shape[1],
        "data": data.ravel(),
        "is_dense": True,
    }


def _time_fields(layout, times_s, stamp_ns):
    offsets_ns = np.round(np.asarray(times_s, np.float64) * 1e9).astype(np.int64)
    absolute_ns = stamp_ns + offsets_ns
    if layout in ("ouster", "autoware_32") and (offsets_ns < 0).any():
        raise ValueError(f"{layout} cannot hold times before the stamp")
    return {
        "velodyne": {"time": times_s},
        "ouster": {"t": offsets_ns},
        "livox": {"timestamp": absolute_ns},
        "hesai": {"timestamp": absolute_ns / 1e9},
        "autoware_32": {"time_stamp": offsets_ns},
        "luminar": {"time_sec": absolute_ns // 10**9, "time_nsec": absolute_ns % 10**9},
    }[layout]


def _padded_rows(rows, padding):
    return np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=0xAB)


def _encode(bgr, encoding):
    if encoding in YUV_ENCODINGS:
        return _yuv(bgr, encoding)
    if encoding in MONO_ENCODINGS:
        values = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    elif encoding in BAYER_ENCODINGS:
        values = np.empty(bgr.shape[:2], np.uint8)
        for index, colour in enumerate(encoding.removeprefix("bayer_")[:4]):
            cell = np.s_[index // 2 :: 2, index % 2 :: 2]
            values[cell] = bgr[..., "bgr".index(colour)][cell]
    else:
        values = bgr[..., ::-1] if encoding.startswith("rgb") else bgr
        if encoding.startswith(("rgba", "bgra")) or encoding.endswith("C4"):
            values = np.dstack([values, np.full(bgr.shape[:2], 255, np.uint8)])
    if "F" in encoding:
        return (values / 255).astype(f"float{encoding[:2]}")
    if encoding == "16SC1":
        return values.astype(np.int16) * 16
    return values.astype(np.uint16) * 257 if "16" in encoding else values


def _yuv(bgr, encoding):
    """BT.601 with video's range, as cameras send it."""
    weights = [[24.966, 128.553, 65.481], [112, -74.203, -37.797], [-18.214, -93.786, 112]]
    yuv = (bgr / 255 @ np.transpose(weights) + [16, 128, 128]).round().astype(np.uint8)
    luma = yuv[..., 0]
    if encoding in ("nv12", "nv21"):
        chroma = yuv[::2, ::2][..., [1, 2] if encoding == "nv12" else [2, 1]]
        return np.vstack([luma, chroma.reshape(len(chroma), -1)])
    chroma = yuv[:, ::2, 1:].reshape(luma.shape)
    return np.dstack([chroma, luma] if encoding in ("yuv422", "uyvy") else [luma, chroma])
