"""MCAP files, by their summary where it is sound and otherwise by reading them through."""

import struct
import zlib
from collections.abc import Collection, Iterator
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from vru_perception.bags.mcap_writer import FOOTER_CRC_BYTES, STATUS_RECORD
from vru_perception.bags.storage import (
    MAX_RECORD_BYTES,
    Block,
    Channel,
    Contents,
    Record,
    Report,
    decompress,
)

_PREFIX = struct.Struct("<BQ")
_MESSAGE_HEAD = struct.Struct("<H4xQ8x")
_FOOTER_BYTES = _PREFIX.size + 20
_DAMAGE = (ValueError, OverflowError, struct.error, McapError)


class _Frame(NamedTuple):
    offset: int
    opcode: int
    body: bytes
    whole: bool

    def parse(self, record_type: Any) -> Any:
        return record_type.read(ReadDataStream(BytesIO(self.body)))


def _frames(stream: BinaryIO, first: int = 0, last: int | None = None) -> Iterator[_Frame]:
    """The records that start between two offsets. It stops after one that is not whole."""
    size = stream.seek(0, SEEK_END)
    offset = stream.seek(first)
    while offset < size and (last is None or offset <= last):
        opcode, length = _PREFIX.unpack(stream.read(_PREFIX.size).ljust(_PREFIX.size, b"\xff"))
        # No record has opcode zero: it is the blank space that a power cut leaves.
        readable = opcode != 0 and length <= MAX_RECORD_BYTES
        body = stream.read(min(length, size - offset)) if readable else b""
        whole = readable and len(body) == length
        yield _Frame(offset, opcode, body, whole)
        if not whole:
            return
        offset += _PREFIX.size + length


class McapStorage:
    MAGIC = MCAP0_MAGIC

    def __init__(self, path: Path, report: Report) -> None:
        self._path = path
        self._report = report
        self._schemas: dict[int, records.Schema] = {}
        self.contents = Contents()
        with path.open("rb") as file:
            try:
                if self._read_summary(file):
                    return
            except _DAMAGE:
                report("is cut short or has lost its index, so its last messages may be missing")
            self._schemas, self.contents = {}, Contents()
            messages = self._messages(file, len(self.MAGIC), None)
            self.contents.index((*record[:3], len(record.data)) for record in messages)

    def read(self, block: Block, channel_ids: Collection[int]) -> Iterator[Record]:
        with self._path.open("rb") as file:
            for record in self._messages(file, block.first, block.last):
                if record.channel_id in channel_ids:
                    yield record

    def _read_summary(self, file: BinaryIO) -> bool:
        """False if the writer left out part of the index, as it may."""
        size = file.seek(0, SEEK_END)
        footer_offset = max(size - len(self.MAGIC) - _FOOTER_BYTES, 0)
        frame = next(_frames(file, footer_offset))
        if frame.opcode != Opcode.FOOTER or file.read() != self.MAGIC:
            raise ValueError("no footer")
        footer = frame.parse(records.Footer)
        if not footer.summary_start:
            return False
        if not 0 <= footer_offset - footer.summary_start <= MAX_RECORD_BYTES:
            raise ValueError("misplaced summary")
        file.seek(footer.summary_start)
        summary = file.read(footer_offset - footer.summary_start)
        crc = zlib.crc32(file.read(_FOOTER_BYTES - FOOTER_CRC_BYTES), zlib.crc32(summary))
        if footer.summary_crc not in (0, crc):
            raise ValueError("wrong checksum")

        contents = self.contents
        for frame in _frames(BytesIO(summary)):
            if not frame.whole:
                raise ValueError("broken summary")
            if frame.opcode == Opcode.STATISTICS:
                contents.counts.update(frame.parse(records.Statistics).channel_message_counts)
            elif frame.opcode == Opcode.CHUNK_INDEX:
                chunk = frame.parse(records.ChunkIndex)
                at, ids = chunk.chunk_start_offset, set(chunk.message_index_offsets)
                contents.blocks.append(
                    Block(at, at, chunk.message_start_time, chunk.message_end_time, ids)
                )
            elif frame.opcode == Opcode.METADATA_INDEX:
                index = frame.parse(records.MetadataIndex)
                if index.name == STATUS_RECORD:
                    for status in _frames(file, min(index.offset, size), index.offset):
                        self._note(status)
            else:
                self._note(frame)
        contents.blocks.sort(key=lambda block: block.first)
        if any(block.first >= footer.summary_start for block in contents.blocks):
            raise ValueError("misplaced chunk")
        all_declared = contents.counts.keys() <= contents.channels.keys()
        return bool(contents.blocks and contents.counts and self._schemas and all_declared)

    def _messages(self, file: BinaryIO, first: int, last: int | None) -> Iterator[Record]:
        for outer in _frames(file, first, last):
            if outer.opcode == Opcode.DATA_END and last is None and len(outer.body) == 4:
                return
            try:
                for frame in _unpack(outer) if outer.opcode == Opcode.CHUNK else [outer]:
                    if not frame.whole:
                        raise ValueError("incomplete record")
                    if frame.opcode == Opcode.MESSAGE:
                        channel_id, log_time_ns = _MESSAGE_HEAD.unpack_from(frame.body)
                        data = frame.body[_MESSAGE_HEAD.size :]
                        yield Record(outer.offset, channel_id, log_time_ns, data)
                    elif last is None:
                        self._note(frame)
                    elif first == last and frame is outer:
                        raise ValueError("not the chunk that the index names")
            except _DAMAGE:
                self._report(f"is damaged or ends at byte {outer.offset}; messages there are lost")

    def _note(self, frame: _Frame) -> None:
        if frame.opcode == Opcode.SCHEMA:
            schema = frame.parse(records.Schema)
            self._schemas[schema.id] = schema
        elif frame.opcode == Opcode.CHANNEL:
            channel = frame.parse(records.Channel)
            schema = self._schemas.get(channel.schema_id) or records.Schema(0, b"", "", "")
            definition = schema.data.decode(errors="replace")
            self.contents.channels[channel.id] = Channel(
                channel.topic, schema.name, channel.message_encoding, schema.encoding, definition
            )
        elif frame.opcode == Opcode.METADATA:
            record = frame.parse(records.Metadata)
            if record.name == STATUS_RECORD:
                self.contents.marked_incomplete = record.metadata.get("complete") != "true"


def _unpack(frame: _Frame) -> Iterator[_Frame]:
    """The records of a chunk. One that is cut short gives those before the cut."""
    chunk = frame.parse(records.Chunk)
    data = decompress(chunk.data, chunk.compression, chunk.uncompressed_size)
    if frame.whole and chunk.uncompressed_crc and chunk.uncompressed_crc != zlib.crc32(data):
        raise ValueError("wrong checksum")
    yield from _frames(BytesIO(data))
    if len(data) != chunk.uncompressed_size:
        raise ValueError("incomplete chunk")
