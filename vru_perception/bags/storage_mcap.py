"""MCAP files, as `mcap` parses them: by their summary where it is sound, or else read through.

The library's own message readers stop at the first damage, and hold all chunks that overlap in
time. So it is given one chunk at a time.
"""

import struct
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import BinaryIO

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC

from vru_perception.bags.mcap_writer import WRITER_NAME
from vru_perception.bags.storage import (
    MAX_RECORD_BYTES,
    Block,
    Channel,
    Contents,
    Record,
    Report,
    require_few_records,
    unpack_chunk,
)

MCAP_DAMAGE = (ValueError, OverflowError, MemoryError, struct.error, McapError)
_PREFIX = struct.Struct("<BQ")
# The footer's opcode and length, where the summary starts, its checksum, and the magic.
_ENDING = struct.Struct("<B8xQ8xI8s")
_UNCHECKED_BYTES = 12
_WANTED = (Opcode.MESSAGE, Opcode.SCHEMA, Opcode.CHANNEL, Opcode.METADATA)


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
            except MCAP_DAMAGE:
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
        reader = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES)
        start, summary = _checked_summary_start(file), reader.get_summary()
        if not (summary and summary.statistics and summary.chunk_indexes and summary.schemas):
            return False
        self._schemas, contents = summary.schemas, self.contents
        is_marked = any(index.name == WRITER_NAME for index in summary.metadata_indexes)
        for record in [*summary.channels.values(), *(reader.iter_metadata() if is_marked else [])]:
            self._note(record)
        contents.counts.update(summary.statistics.channel_message_counts)
        for chunk in sorted(summary.chunk_indexes, key=lambda each: each.chunk_start_offset):
            at, ids = chunk.chunk_start_offset, set(chunk.message_index_offsets)
            if at >= start:
                raise ValueError("misplaced chunk")
            span_ns = chunk.message_start_time, chunk.message_end_time
            contents.blocks.append(Block(at, at, *span_ns, ids))
        return bool(contents.counts) and contents.counts.keys() <= contents.channels.keys()

    def _messages(self, file: BinaryIO, first: int, last: int | None) -> Iterator[Record]:
        """Of the records that start between two offsets. Without `last`, it also notes the rest."""
        size, offset = file.seek(0, SEEK_END), first
        while offset < size and (last is None or offset <= last):
            file.seek(offset)
            prefix = file.read(_PREFIX.size)
            opcode, length = _PREFIX.unpack(prefix.ljust(_PREFIX.size, b"\xff"))
            if (opcode, length, last) == (Opcode.DATA_END, 4, None):
                return
            # No record has opcode zero: it is the blank space that a killed writer leaves.
            readable = opcode != 0 and length <= MAX_RECORD_BYTES
            try:
                if not readable or (first == last and opcode not in (Opcode.CHUNK, Opcode.MESSAGE)):
                    raise ValueError("not the record that should be here")
                for record in _parse(opcode, prefix, file.read(min(length, size - offset)), length):
                    if isinstance(record, records.Message):
                        yield Record(offset, record.channel_id, record.log_time, record.data)
                    elif last is None:
                        self._note(record)
            except MCAP_DAMAGE:
                self._report(f"is damaged or ends at byte {offset}; messages there are lost")
            offset = offset + _PREFIX.size + length if readable else size

    def _note(self, record: records.McapRecord) -> None:
        if isinstance(record, records.Schema):
            self._schemas[record.id] = record
        elif isinstance(record, records.Channel):
            schema = self._schemas.get(record.schema_id) or records.Schema(0, b"", "", "")
            definition = schema.data.decode(errors="replace")
            self.contents.channels[record.id] = Channel(
                record.topic, schema.name, record.message_encoding, schema.encoding, definition
            )
        elif isinstance(record, records.Metadata) and record.name == WRITER_NAME:
            self.contents.marked_incomplete = record.metadata.get("complete") != "true"


def _checked_summary_start(file: BinaryIO) -> int:
    """The library does not check the summary's checksum."""
    size = file.seek(0, SEEK_END)
    file.seek(max(size - _ENDING.size, 0))
    opcode, start, crc, magic = _ENDING.unpack(file.read())
    if (opcode, magic) != (Opcode.FOOTER, MCAP0_MAGIC):
        raise ValueError("no footer")
    if start and not _ENDING.size <= size - start <= MAX_RECORD_BYTES:
        raise ValueError("misplaced summary")
    file.seek(start)
    if start and crc not in (0, zlib.crc32(file.read()[:-_UNCHECKED_BYTES])):
        raise ValueError("wrong checksum")
    return start


def _parse(opcode: int, prefix: bytes, body: bytes, length: int) -> Iterable[records.McapRecord]:
    """A record, or those in a chunk. A cut chunk gives those before the cut, and then raises."""
    if opcode == Opcode.CHUNK:
        chunk = records.Chunk.read(ReadDataStream(BytesIO(body)))
        data = unpack_chunk(chunk.data, chunk.compression, chunk.uncompressed_size)
        count = offset = 0
        while offset + _PREFIX.size <= len(data):
            offset += _PREFIX.size + _PREFIX.unpack_from(data, offset)[1]
            require_few_records(count := count + 1, len(chunk.data))
        if len(body) < length:
            return StreamReader(BytesIO(data), skip_magic=True).records
        if len(data) != chunk.uncompressed_size:
            raise ValueError("incomplete chunk")
        return breakup_chunk(replace(chunk, compression="", data=data), validate_crc=True)
    if opcode in _WANTED:
        return [next(StreamReader(BytesIO(prefix + body), skip_magic=True).records)]
    if len(body) < length:
        raise ValueError("incomplete record")
    return []
