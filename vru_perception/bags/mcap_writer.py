"""Shields `mcap`'s writer from an interrupt and a full disk, after which it could not end its file.

It runs on a thread of its own, where Python raises no KeyboardInterrupt, and it is given a message
only once the disk has room for that message and for the file's ending.
"""

import os
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mcap.writer import Writer

# In the file's header, and the name of the record that says whether the input was written whole.
WRITER_NAME = "vru_perception"
# A killed process loses the chunk that it was filling, so chunks are kept short.
CHUNK_BYTES = 2**20
CHUNK_SPAN_NS = 10**9
# Upper bounds on what the format adds. A topic's includes its entry in metadata.yaml.
_FILE_BYTES, _TOPIC_BYTES, _CHUNK_INDEX_BYTES, _MESSAGE_BYTES = 2**14, 2**11, 2**8, 2**7
_WORST_ZSTD_RATIO = 1.01


class Topic(NamedTuple):
    name: str
    type_name: str
    definition: bytes
    qos: str


class McapWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("x+b")
        self._writer = Writer(self._file, chunk_size=sys.maxsize)
        self._thread = ThreadPoolExecutor(1, "mcap")
        self._queue: deque[tuple[Topic, int, bytes]] = deque()
        self._channel_ids: dict[Topic, int] = {}
        self._queued_bytes, self._reserved_bytes, self._ending_bytes = 0, 0, _FILE_BYTES
        self._writer.start("ros2", WRITER_NAME)
        self._writer.flush()
        self._reserve(0)

    def add_message(self, topic: Topic, log_time_ns: int, cdr: bytes) -> None:
        first_ns = self._queue[0][1] if self._queue else log_time_ns
        self._queue.append((topic, log_time_ns, cdr))
        self._queued_bytes += len(cdr)
        if self._queued_bytes >= CHUNK_BYTES or abs(log_time_ns - first_ns) >= CHUNK_SPAN_NS:
            self._thread.submit(self._write_chunk).result()

    def finish(self, *, complete: bool) -> None:
        """Ends the file even if it raises for a full disk. A later call waits for the first."""
        self._thread.submit(self._finish, complete).result()

    def _write_chunk(self) -> None:
        chunk_bytes = self._queued_bytes = 0
        self._ending_bytes += _CHUNK_INDEX_BYTES + 10 * len(self._channel_ids)
        try:
            while self._queue:
                topic, log_time_ns, cdr = self._queue.popleft()
                # A topic is declared in the chunk and again in the ending.
                new_bytes = (
                    0 if topic in self._channel_ids else len(topic.definition) + _TOPIC_BYTES
                )
                self._ending_bytes += new_bytes
                chunk_bytes += new_bytes + len(cdr) + _MESSAGE_BYTES
                self._reserve(round(_WORST_ZSTD_RATIO * chunk_bytes))
                self._writer.add_message(self._channel_id(topic), log_time_ns, cdr, log_time_ns)
        finally:
            self._queue.clear()
            self._writer.flush()

    def _channel_id(self, topic: Topic) -> int:
        if topic not in self._channel_ids:
            schema_id = self._writer.register_schema(topic.type_name, "ros2msg", topic.definition)
            self._channel_ids[topic] = self._writer.register_channel(
                topic.name, "cdr", schema_id, {"offered_qos_profiles": topic.qos}
            )
        return self._channel_ids[topic]

    def _reserve(self, chunk_bytes: int) -> None:
        lacking = self._file.tell() + chunk_bytes + self._ending_bytes - self._reserved_bytes
        if lacking > 0:
            os.posix_fallocate(self._file.fileno(), self._reserved_bytes, lacking)
            self._reserved_bytes += lacking

    def _finish(self, complete: bool) -> None:
        if self._file.closed:
            return
        status = "false"
        with self._file:
            try:
                self._write_chunk()
                status = str(complete).lower()
            finally:
                self._writer.add_metadata(WRITER_NAME, {"complete": status})
                self._writer.finish()
                self._file.truncate()


def was_written_here(path: Path) -> bool:
    with path.open("rb") as file:
        return WRITER_NAME.encode() in file.read(64)
