"""The page's file, written as the drive goes so that it takes no memory and opens at any moment.

The viewer comes first. Each block of data after it is an inert script element, which the viewer
decodes only when it is shown.
"""

import json
import zlib
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from vru_perception.base.errors import UserError

_SOURCES = Path(__file__).with_name("page")
_SCRIPTS = ["drive", "canvas", "cameras", "above", "timeline", "lists", "person", "panels", "main"]
# Blanked out last of all, so that a replay that is killed leaves it standing.
_INCOMPLETE = b'<p id="incomplete">Incomplete: the replay stopped before the end of its bag.</p>'


class PageFile:
    def __init__(self, path: Path, title: str) -> None:
        self._path = path
        self._failure: UserError | None = None
        head = Template(_source("page.html")).substitute(
            title=escape(title),
            banner=_INCOMPLETE.decode(),
            style=_source("common.css") + _source("page.css"),
            script="\n".join(_source(f"{name}.js") for name in _SCRIPTS),
        )
        # A file's name may hold bytes that are not text.
        data = head.encode(errors="replace")
        self._banner_offset = data.index(_INCOMPLETE)
        self._write(data, "xb")

    def add(self, kind: str, plain: Any, packed: Any = None, images: Sequence[bytes] = ()) -> int:
        """`plain` is read as the page opens, and the rest on demand. Gives the bytes written."""
        block = _element(kind, _json(plain).replace("<", "\\u003c").encode())
        if packed is not None:
            block += _element("packed", b64encode(zlib.compress(_json(packed).encode(), 3)))
        block += b"".join(_element("image", b64encode(image)) for image in images)
        self._write(block, "ab")
        return len(block)

    def mark_complete(self) -> None:
        with self._path.open("r+b") as file:
            file.seek(self._banner_offset)
            file.write(b" " * len(_INCOMPLETE))

    def _write(self, data: bytes, mode: str) -> None:
        # Whatever followed a block that was cut short would be read as part of it.
        if self._failure:
            raise self._failure
        try:
            with self._path.open(mode) as file:
                file.write(data)
        except OSError as error:
            self._failure = UserError(f"Cannot write {self._path}: {error.strerror}.")
            raise self._failure from error


def _source(name: str) -> str:
    return (_SOURCES / name).read_text(encoding="utf-8")


def _json(data: Any) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


def _element(kind: str, content: bytes) -> bytes:
    return b'<script type="text/plain" class="%s">%s</script>\n' % (kind.encode(), content)
