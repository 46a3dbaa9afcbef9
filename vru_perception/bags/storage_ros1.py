"""ROS 1 bags, by their index where it is sound and otherwise by reading them through."""

import struct
from collections.abc import Collection, Iterator
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rosbags.rosbag1.reader import Header, ReaderError, RecordType, read_uint32

from vru_perception.bags.storage import (
    FREE_CHUNK_BYTES,
    MAX_RECORD_BYTES,
    Block,
    Channel,
    Contents,
    Record,
    Report,
    require_few_records,
    unpack_chunk,
)
from vru_perception.base.errors import UserError

# A record's header holds a few numbers and a topic name.
_MAX_HEADER_BYTES = 2**16
_DAMAGE = (ValueError, struct.error, ReaderError)


class _Frame(NamedTuple):
    kind: int
    header: Header
    body: bytes
    whole: bool


def _read_frame(stream: BinaryIO) -> _Frame:
    offset = stream.tell()
    if read_uint32(stream) > _MAX_HEADER_BYTES:
        raise ValueError("not a record")
    stream.seek(offset)
    header = Header.read(stream)
    kind, length = header.get_uint8("op"), read_uint32(stream)
    if length > MAX_RECORD_BYTES:
        raise ValueError("too large")
    if kind == RecordType.CHUNK and length == 0:
        # The recorder fills in a chunk's sizes on closing it; a killed one never did.
        length = MAX_RECORD_BYTES
    body = stream.read(length)
    return _Frame(kind, header, body, len(body) == length)


def _unpack(chunk: _Frame) -> Iterator[_Frame]:
    """The records of a chunk. One that is cut short gives those before the cut."""
    size = chunk.header.get_uint32("size")
    compression = chunk.header.get_string("compression")
    most_bytes = min(max(FREE_CHUNK_BYTES, len(chunk.body)), MAX_RECORD_BYTES)
    data = unpack_chunk(chunk.body, compression, size or most_bytes)
    stream, count = BytesIO(data), 0
    while stream.tell() < len(data):
        require_few_records(count := count + 1, len(chunk.body))
        yield _read_frame(stream)
    if len(data) < size:
        raise ValueError("incomplete chunk")


class Ros1Storage:
    MAGIC = b"#ROSBAG V2.0\n"

    def __init__(self, path: Path, report: Report) -> None:
        self._path = path
        self._report = report
        self.contents = Contents()
        with path.open("rb") as file:
            size = file.seek(0, SEEK_END)
            try:
                self._read_index(file, size)
            except _DAMAGE:
                report("is cut short or has lost its index, so its last messages may be missing")
                self.contents = Contents()
                messages = self._messages(file, len(self.MAGIC), size - 1)
                self.contents.index((*record[:3], len(record.data)) for record in messages)

    def read(self, block: Block, channel_ids: Collection[int]) -> Iterator[Record]:
        with self._path.open("rb") as file:
            for record in self._messages(file, block.first, block.last):
                if record.channel_id in channel_ids:
                    yield record

    def _read_index(self, file: BinaryIO, size: int) -> None:
        file.seek(len(self.MAGIC))
        header = _read_frame(file).header
        if header.get("encryptor"):
            raise UserError("is encrypted: run `rosbag decrypt` on it first")
        index_offset = header.get_uint64("index_pos")
        if not 0 < index_offset <= size:
            raise ValueError("no index")
        file.seek(index_offset)
        for _ in range(header.get_uint32("conn_count")):
            self._note_connection(_read_frame(file))
        for _ in range(header.get_uint32("chunk_count")):
            info = _read_frame(file)
            at = info.header.get_uint64("chunk_pos")
            if not info.whole or at >= index_offset:
                raise ValueError("broken index")
            if counts := dict(struct.iter_unpack("<II", info.body)):
                span_ns = info.header.get_time("start_time"), info.header.get_time("end_time")
                self.contents.blocks.append(Block(at, at, *span_ns, set(counts)))
                self.contents.counts.update(counts)

    def _messages(self, file: BinaryIO, first: int, last: int) -> Iterator[Record]:
        file.seek(first)
        while (offset := file.tell()) <= last:
            outer = None
            try:
                outer = _read_frame(file)
                for frame in _unpack(outer) if outer.kind == RecordType.CHUNK else [outer]:
                    if not frame.whole:
                        raise ValueError("incomplete record")
                    if frame.kind == RecordType.MSGDATA:
                        log_time_ns = frame.header.get_time("time")
                        yield Record(
                            offset, frame.header.get_uint32("conn"), log_time_ns, frame.body
                        )
                    elif frame.kind == RecordType.CONNECTION:
                        self._note_connection(frame)
            except _DAMAGE:
                self._report(f"is damaged or ends at byte {offset}; messages there are lost")
                if outer is None:
                    return

    def _note_connection(self, frame: _Frame) -> None:
        details = Header.read(BytesIO(struct.pack("<I", len(frame.body)) + frame.body))
        channel = Channel(
            frame.header.get_string("topic"),
            details.get_string("type"),
            "ros1",
            "ros1msg",
            details.get("message_definition", b"").decode(errors="replace"),
        )
        self.contents.channels.setdefault(frame.header.get_uint32("conn"), channel)
