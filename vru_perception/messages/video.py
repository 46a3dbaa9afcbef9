"""Compressed video, packet by packet: FFMPEGPacket, CompressedVideo, or in a CompressedImage."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError
from vru_perception.messages.fields import read_header
from vru_perception.messages.libav import Codec

FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
VIDEO_TYPES = (FFMPEG_PACKET, COMPRESSED_VIDEO)
# Publishers name the format, or their encoder: `h264`, `libx265`, `hevc_nvenc;nv12;bgr8`.
_DECODERS = {"264|avc": "h264", "265|hevc": "hevc", "vp9": "vp9", "av1": "libdav1d"}
# No encoder reorders its pictures by more.
MAX_PENDING = 17


class VideoFrame(NamedTuple):
    stamp_ns: int
    frame_id: str
    decode: Callable[[], Array]


def is_video(message: Any) -> bool:
    if hasattr(message, "pts") or not hasattr(message, "header"):
        return True
    return _decoder_name(getattr(message, "format", "")) is not None


class VideoStream:
    def __init__(self) -> None:
        self._codecs: dict[str, Codec] = {}
        self._pending: dict[int, tuple[int, str]] = {}
        self._count = 0
        self._is_reordered = False

    def add(self, message: Any) -> list[VideoFrame]:
        """Every packet must be given, in order. One that gives no picture gives a refusal."""
        header, self._count = read_header(message), self._count + 1
        self._pending[self._count] = header
        self._pending.pop(self._count - MAX_PENDING, None)
        try:
            pictures = self._codec(message).decode(bytes(message.data), self._count)
        except BadDataError as error:
            return [VideoFrame(*header, _refusal(str(error)))]
        pictures = [each for each in pictures if each.number in self._pending]
        if pictures:
            self._is_reordered = pictures[-1].number != self._count
        elif not self._is_reordered:
            reason = "The video gives no picture until its next key frame."
            return [VideoFrame(*header, _refusal(reason))]
        return [VideoFrame(*self._pending[each.number], each.bgr) for each in pictures]

    def _codec(self, message: Any) -> Codec:
        text = message.format if hasattr(message, "format") else message.encoding
        if (name := _decoder_name(text)) is None:
            raise BadDataError(f"The video format {text[:40]!r} is not H.264, H.265, VP9 or AV1.")
        if name not in self._codecs:
            self._codecs[name] = Codec(name)
        return self._codecs[name]


def _decoder_name(text: str) -> str | None:
    return next((name for words, name in _DECODERS.items() if re.search(words, text.lower())), None)


def _refusal(reason: str) -> Callable[[], Array]:
    def refuse() -> Array:
        raise BadDataError(reason)

    return refuse
