"""A video file's pictures, upright and with the file's own times."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.errors import UserError
from vru_perception.base.limits import MAX_IMAGE_PIXELS

VIDEO_SUFFIXES = {".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".ts", ".webm"}
# By offset. FFmpeg would also open a playlist, and fetch whatever that names.
SIGNATURES = {
    0: (b"\x1a\x45\xdf\xa3", b"\x00\x00\x01\xba", b"\x47\x40"),
    4: (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"\x47\x40"),
    8: (b"AVI ",),
}
# For a file that states no rate, or its clock's in place of one.
USUAL_RATE_HZ, MAX_RATE_HZ = 30.0, 480.0
# A seek decodes from the key frame before, and those are up to this far apart.
FRAMES_WORTH_A_SEEK = 250
# So many frames in a row that cannot be decoded are the end of the file.
MAX_FAILURES = 30
# Some containers only estimate their number of frames.
COUNT_TOLERANCE = 0.02


class VideoFrame(NamedTuple):
    number: int
    time_ns: int
    pixels: Array


def is_video_file(path: Path) -> bool:
    """Also by its name, so that a damaged one is refused as a video and not as a bag."""
    return path.is_file() and (path.suffix.lower() in VIDEO_SUFFIXES or _has_signature(path))


class VideoFile:
    """`problems` holds sentences on what could not be read, and may grow as frames are read."""

    def __init__(self, path: Path) -> None:
        self.path, self.problems = path, list[str]()
        if not _has_signature(path):
            raise UserError(f"{path} is not an MP4, MOV, MKV, WebM, AVI or MPEG video.")
        with self._opened() as capture:
            rate_hz = capture.get(cv2.CAP_PROP_FPS)
            self.rate_hz = rate_hz if 0 < rate_hz <= MAX_RATE_HZ else USUAL_RATE_HZ
            self.frame_count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
            area_px = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
            if area_px > MAX_IMAGE_PIXELS:
                raise UserError(f"The pictures of {path} have over {MAX_IMAGE_PIXELS} pixels.")
            if not _grab(capture):
                raise UserError(
                    f"No picture can be read from {path}: it is cut short or damaged, "
                    "or this OpenCV has no decoder for it."
                )
            self.height_px, self.width_px = capture.retrieve()[1].shape[:2]

    def frames(self, step: int = 1) -> Iterator[VideoFrame]:
        """One in `step`, but all of them wherever the file's own rate drops as low."""
        period_ns = round(SECOND_NS / self.rate_hz)
        time_ns, due_ns, shift_ns, number = -period_ns, 0, 0, 0
        has_gaps = False
        with self._opened() as capture:
            for number in count():
                if not capture.grab():
                    if not _grab(capture):
                        break
                    has_gaps = True
                stated_ns = to_ns(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
                # Where files were joined, their times start again.
                if stated_ns + shift_ns <= time_ns or stated_ns + shift_ns < 0:
                    shift_ns = time_ns + period_ns - stated_ns
                time_ns = stated_ns + shift_ns
                if time_ns >= due_ns:
                    due_ns = time_ns + round((step - 0.5) * period_ns) * (step > 1)
                    yield VideoFrame(number, time_ns, capture.retrieve()[1])
        # A file whose rate varies may state too many frames, but its last one is on time.
        reached = max(number, (time_ns + period_ns) / period_ns)
        if has_gaps or reached + 2 < self.frame_count * (1 - COUNT_TOLERANCE):
            self.problems[:] = [
                f"{self.path.name} is cut short or damaged: "
                f"{number} of its {self.frame_count} frames could be read."
            ]

    def pictures_at(self, numbers: Iterable[int]) -> Iterator[Array]:
        """`numbers` rise. It ends early where the file does."""
        with self._opened() as capture:
            following = 0
            for number in numbers:
                if number - following > FRAMES_WORTH_A_SEEK:
                    capture.set(cv2.CAP_PROP_POS_FRAMES, number)
                    following = number
                if not all(_grab(capture) for _ in range(following, number + 1)):
                    return
                following = number + 1
                yield capture.retrieve()[1]

    @contextmanager
    def _opened(self) -> Iterator[cv2.VideoCapture]:
        # FFmpeg would print a line for each damaged block.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        # By its descriptor: OpenCV takes only names that are text, and reads some as patterns.
        with self.path.open("rb") as file:
            capture = cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG)
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            try:
                yield capture
            finally:
                capture.release()


def _grab(capture: cv2.VideoCapture) -> bool:
    return any(capture.grab() for _ in range(MAX_FAILURES))


def _has_signature(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(12)
    return any(start.startswith(marks, offset) for offset, marks in SIGNATURES.items())
