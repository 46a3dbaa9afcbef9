"""Decodes video packets with the FFmpeg libraries that OpenCV has loaded.

OpenCV's own reader pulls from a file and reads ahead, so it cannot answer each packet with its
picture. PyAV can, but its wheels bundle encoders that are under the GPL.
"""

import ctypes
import weakref
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError
from vru_perception.base.limits import MAX_IMAGE_PIXELS

_BILINEAR, _QUIET = 2, -8


class _Packet(ctypes.Structure):
    """The start of an AVPacket, which is the same in FFmpeg 4 to 8."""

    _fields_: ClassVar = [("buf", c_void_p), ("pts", c_int64), ("dts", c_int64), ("data", c_void_p)]


class _Frame(ctypes.Structure):
    """The start of an AVFrame, likewise."""

    _fields_: ClassVar = [
        ("data", c_void_p * 8),
        ("linesize", c_int * 8),
        ("extended_data", c_void_p),
        *((name, c_int) for name in ("width", "height", "nb_samples", "format")),
        ("unread", c_int * 4),
        ("pts", c_int64),
    ]


_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "av_log_set_level": (None, c_int),
    "av_opt_set_int": (c_int, c_void_p, c_char_p, c_int64, c_int),
    "av_get_pix_fmt": (c_int, c_char_p),
    "avcodec_find_decoder_by_name": (c_void_p, c_char_p),
    "avcodec_alloc_context3": (c_void_p, c_void_p),
    "avcodec_open2": (c_int, c_void_p, c_void_p, c_void_p),
    "avcodec_free_context": (None, c_void_p),
    "avcodec_send_packet": (c_int, c_void_p, c_void_p),
    "avcodec_receive_frame": (c_int, c_void_p, c_void_p),
    "av_packet_alloc": (POINTER(_Packet),),
    "av_new_packet": (c_int, c_void_p, c_int),
    "av_packet_free": (None, c_void_p),
    "av_frame_alloc": (POINTER(_Frame),),
    "av_frame_free": (None, c_void_p),
    "sws_getContext": (c_void_p, *[c_int] * 7, *[c_void_p] * 3),
    "sws_scale": (c_int, c_void_p, c_void_p, c_void_p, c_int, c_int, c_void_p, c_void_p),
    "sws_freeContext": (None, c_void_p),
}


@cache
def _library() -> Any:
    """A name looked up in OpenCV's module is found in the libraries that it depends on."""
    module = Path(cv2.__file__)
    for path in [module] if module.suffix == ".so" else module.parent.rglob("cv2*.so"):
        library = ctypes.CDLL(str(path))
        if all(hasattr(library, name) for name in _FUNCTIONS):
            for name, (result, *arguments) in _FUNCTIONS.items():
                function = getattr(library, name)
                function.restype, function.argtypes = result, arguments
            # It would print several lines for each packet before the first key frame.
            library.av_log_set_level(_QUIET)
            return library
    raise BadDataError("This OpenCV has no FFmpeg to decode video; install opencv-python-headless.")


class Picture:
    """Most pictures of a fast camera join no set, so they are converted only when asked for."""

    def __init__(self) -> None:
        self.frame = _library().av_frame_alloc()
        weakref.finalize(self, _library().av_frame_free, byref(self.frame))

    @property
    def number(self) -> int:
        return int(self.frame.contents.pts)

    def bgr(self) -> Array:
        av, frame = _library(), self.frame.contents
        size_px, bgr24 = (frame.width, frame.height), av.av_get_pix_fmt(b"bgr24")
        scaler = av.sws_getContext(*size_px, frame.format, *size_px, bgr24, _BILINEAR, *[None] * 3)
        if not scaler:
            raise BadDataError("The video's pixel format cannot be converted.")
        # Its vector code writes whole blocks, past the end of a row.
        padded = np.empty((frame.height + 1, (frame.width // 64 + 2) * 64, 3), np.uint8)
        planes, strides = (c_void_p * 4)(padded.ctypes.data), (c_int * 4)(padded.strides[0])
        av.sws_scale(scaler, frame.data, frame.linesize, 0, frame.height, planes, strides)
        av.sws_freeContext(scaler)
        return padded[: frame.height, : frame.width].copy()


class Codec:
    def __init__(self, name: str) -> None:
        av = _library()
        codec = av.avcodec_find_decoder_by_name(name.encode())
        self._context = c_void_p(av.avcodec_alloc_context3(codec))
        weakref.finalize(self, av.avcodec_free_context, byref(self._context))
        av.av_opt_set_int(self._context, b"max_pixels", MAX_IMAGE_PIXELS, 0)
        # Several threads would each hold a picture back.
        av.av_opt_set_int(self._context, b"threads", 1, 0)
        if not codec or av.avcodec_open2(self._context, codec, None) < 0:
            raise BadDataError(f"This OpenCV's FFmpeg has no decoder {name}.")

    def decode(self, data: bytes, number: int) -> list[Picture]:
        """The pictures that the packet completes, each with the number of its own packet."""
        av, pictures = _library(), []
        packet = av.av_packet_alloc()
        # An empty packet would end the stream.
        if data and av.av_new_packet(packet, len(data)) == 0:
            ctypes.memmove(packet.contents.data, data, len(data))
            packet.contents.pts = number
            av.avcodec_send_packet(self._context, packet)
        av.av_packet_free(byref(packet))
        while av.avcodec_receive_frame(self._context, (picture := Picture()).frame) == 0:
            pictures.append(picture)
        return pictures
