"""sensor_msgs Image and CompressedImage to and from arrays, with cv_bridge's results."""

import io
import re
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.Image

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError
from vru_perception.base.limits import MAX_IMAGE_PIXELS
from vru_perception.messages.buffers import as_bytes, ordered, strided_view
from vru_perception.messages.fields import Fields, header_fields


class _Encoding(NamedTuple):
    type_code: str
    channels: int
    to_bgr: int | None = None


_COLOURS = {
    "mono": (1, None),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    # ROS names a mosaic by its first two rows, OpenCV by two pixels of its second row.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
_DEPTHS = {"8U": "u1", "8S": "i1", "16U": "u2", "16S": "i2", "32S": "i4", "32F": "f4", "64F": "f8"}
_ENCODINGS = {
    **{
        f"{name}{8 * size}": _Encoding(f"u{size}", *colour)
        for name, colour in _COLOURS.items()
        for size in (1, 2)
    },
    # These name no channel order, so OpenCV's is taken.
    **{
        depth + suffix: _Encoding(type_code, channels)
        for depth, type_code in _DEPTHS.items()
        for suffix, channels in (("", 1), ("C1", 1), ("C3", 3), ("C4", 4))
    },
    **dict.fromkeys(("yuv422", "uyvy"), _Encoding("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _Encoding("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
    "nv12": _Encoding("u1", 1, cv2.COLOR_YUV2BGR_NV12),
    "nv21": _Encoding("u1", 1, cv2.COLOR_YUV2BGR_NV21),
}
_PLANAR = ("nv12", "nv21")
_PUBLISHED = {("u1", (3,)): "bgr8", ("u1", ()): "mono8", ("u2", ()): "mono16"}

_FILE_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "PPM", "JPEG2000")
# compressed_image_transport writes "<camera's encoding>; <codec> compressed <stored encoding>",
# and leaves out the last part if it stored the pixels as they came.
_TRANSPORT_FORMAT = re.compile(r"(\w+); *\w+ compressed *(\w*)")


def decode_image(message: Any) -> Array:
    """HxWx3 in BGR order, or HxW for one channel, in the message's own depth.

    The result may share the message's memory, so it must not be written to.
    """
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        return _decompress(data, message.format)
    return _decode_raw(data, message)


def image_fields(pixels: Array, stamp_ns: int = 0, frame_id: str = "") -> Fields:
    """A sensor_msgs/Image in bgr8, mono8 or mono16."""
    type_code = pixels.dtype.str[1:]
    return {
        "header": header_fields(stamp_ns, frame_id),
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": _PUBLISHED[type_code, pixels.shape[2:]],
        "is_bigendian": 0,
        "step": pixels[:1].nbytes,
        "data": as_bytes(pixels, type_code),
    }


def jpeg_fields(pixels: Array, stamp_ns: int = 0, frame_id: str = "") -> Fields:
    """A sensor_msgs/CompressedImage of bgr8 or mono8 pixels."""
    encoding = "bgr8" if pixels.ndim == 3 else "mono8"
    return {
        "header": header_fields(stamp_ns, frame_id),
        "format": f"{encoding}; jpeg compressed {encoding}",
        "data": cv2.imencode(".jpg", pixels)[1].ravel(),
    }


def _decode_raw(data: Array, message: Any) -> Array:
    name, width, height, step = message.encoding, message.width, message.height, message.step
    if name not in _ENCODINGS:
        raise BadDataError(
            f"The image encoding {name[:40]!r} is not supported; "
            "set the driver to a mono, RGB, Bayer, YUV 4:2:2 or NV12 encoding."
        )
    encoding = _ENCODINGS[name]
    _check_size(width, height)
    planar = name in _PLANAR
    if ((planar or encoding.channels == 2) and width % 2) or (planar and height % 2):
        raise BadDataError(f"A {name} image cannot have the odd size {width}x{height}.")
    if planar and 2 * step == 3 * width and data.size == step * height:
        # The driver has counted the colour plane into the step.
        step = width

    dtype = ordered(encoding.type_code, message.is_bigendian)
    pixel_bytes = encoding.channels * dtype.itemsize
    if step < width * pixel_bytes:
        raise BadDataError(
            f"The image's step of {step} bytes is too short for {width} pixels of {name}."
        )
    shape = (height * 3 // 2 if planar else height, width, encoding.channels)
    pixels = strided_view(data, dtype, shape, (step, pixel_bytes, dtype.itemsize), "image")
    # OpenCV needs the machine's byte order, and rows that start on a whole value.
    pixels = np.require(pixels, encoding.type_code, "A")
    return _to_bgr_or_mono(pixels, encoding.to_bgr)


def _decompress(data: Array, format_text: str) -> Array:
    file = data.tobytes()
    _check_size(*_stated_size(file, format_text))
    try:
        # UNCHANGED keeps 16 bits, and ignores EXIF rotation as the calibration does.
        pixels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None or _is_cut_jpeg(file):
        raise BadDataError("The compressed image is damaged or cut short.")
    pixels = np.atleast_3d(pixels)
    match = _TRANSPORT_FORMAT.match(format_text)
    stored = (match[2] or match[1]) if match else ""
    encoding = _ENCODINGS.get(stored) if stored.startswith(("rgb", "bayer")) else None
    if encoding and encoding.channels == pixels.shape[2] and pixels.dtype in (np.uint8, np.uint16):
        return _to_bgr_or_mono(pixels, encoding.to_bgr)
    return _to_bgr_or_mono(pixels, None)


def _is_cut_jpeg(file: bytes) -> bool:
    """No end marker follows the last scan. OpenCV 4 would make up the missing rows."""
    return file.startswith(b"\xff\xd8") and file.rfind(b"\xff\xd9") < file.rfind(b"\xff\xda")


def _stated_size(file: bytes, format_text: str) -> tuple[int, int]:
    """From the file's header alone: a few kilobytes of PNG can unpack to gigabytes."""
    try:
        with PIL.Image.open(io.BytesIO(file), formats=_FILE_FORMATS) as picture:
            return picture.size
    except PIL.Image.DecompressionBombError:
        raise BadDataError(
            f"The compressed image is far past the limit of {MAX_IMAGE_PIXELS} pixels."
        ) from None
    except Exception:  # Pillow's parsers raise many kinds on a damaged header.
        raise BadDataError(
            f"The compressed image (format {format_text[:60]!r}) is cut short, "
            "or is not a still picture such as JPEG or PNG."
        ) from None


def _check_size(width: int, height: int) -> None:
    if width * height == 0:
        raise BadDataError(f"The image is empty ({width}x{height}).")
    if width * height > MAX_IMAGE_PIXELS:
        raise BadDataError(
            f"The image is {width}x{height}, past the limit of {MAX_IMAGE_PIXELS} pixels."
        )


def _to_bgr_or_mono(pixels: Array, conversion: int | None) -> Array:
    if conversion is not None:
        return cv2.cvtColor(pixels, conversion)
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
