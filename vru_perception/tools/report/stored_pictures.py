"""Reads the cameras' pictures back out of a report, of this release or of 0.1.0."""

import json
import re
import zlib
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# Each block is one line, and one that is cut short lacks its end.
_BLOCK = re.compile(rb'<script type="text/plain" class="(\w+)">(.*)</script>\s*')


class Picture(NamedTuple):
    jpeg: bytes
    size_px: tuple[int, int]
    boxes: dict[int, tuple[int, ...]]  # by id: left, top, right, bottom


class StoredPictures:
    """`sensors` holds the names that have a picture or a map, by the number of the set."""

    def __init__(self, path: Path) -> None:
        self.sensors: dict[int, list[str]] = {}
        self._path = path
        self._offsets: dict[int, int] = {}
        if not path.is_file():
            return
        with path.open("rb") as file:
            for line in iter(file.readline, b""):
                if b'class="snapshot">' in line[:50] and (block := _BLOCK.fullmatch(line)):
                    with suppress(ValueError, KeyError):
                        snapshot = json.loads(block[2])
                        self.sensors[snapshot["set"]] = snapshot["sensors"]
                        self._offsets[snapshot["set"]] = file.tell()

    def read(self, set_number: int) -> dict[str, Picture]:
        """By camera. A damaged page gives the pictures that come before the damage."""
        pictures = {}
        with self._path.open("rb") as file, suppress(ValueError, zlib.error):
            file.seek(self._offsets[set_number])
            overlays = json.loads(zlib.decompress(_content(file.readline())))
            for name, overlay in zip(self.sensors[set_number], overlays, strict=True):
                image = _content(file.readline())
                # The LiDARs' map has no boxes. A box's label is the class, the id and perhaps more.
                if "boxes" in overlay:
                    boxes = {
                        int(re.findall(r"\d+", label)[0]): tuple(corners)
                        for _, label, corners in overlay["boxes"]
                    }
                    pictures[name] = Picture(image, tuple(overlay["size"]), boxes)
        return pictures


def _content(line: bytes) -> bytes:
    if not (block := _BLOCK.fullmatch(line)):
        raise ValueError("The block is cut short.")
    return b64decode(block[2])
