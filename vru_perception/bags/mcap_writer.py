"""One MCAP file that can be ended validly at any moment.

The writers of `mcap` and `rosbags` cannot: an interrupt or a full disk leaves their state out of
step with the file. Here a chunk counts only once it is wholly written, and the ending is made
from the chunks that count.
"""

import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

# The metadata record that says whether the writer got to the end of its input.
STATUS_RECORD = "vru_perception"
# A killed process loses the chunk that it was filling, so chunks are kept short.
CHUNK_BYTES = 2**20
CHUNK_SPAN_NS = 10**9
# The fastest regular level: a recorder shares the processor with the nodes.
ZSTD_LEVEL = 1
FOOTER_CRC_BYTES = 4


@dataclass(frozen=True, slots=True)
class _WrittenChunk:
    index: records.ChunkIndex
    counts: dict[int, int]
    channels_declared: int

    @property
    def end_offset(self) -> int:
        index = self.index
        return index.chunk_start_offset + index.chunk_length + index.message_index_length


@dataclass
class _OpenChunk:
    number: int
    messages: list[records.Message] = field(default_factory=list)
    size_bytes: int = 0


def _encode(*items: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for item in items:
        item.write(builder)
    return bytes(builder.end())


_START = MCAP0_MAGIC + _encode(records.Header("ros2", "vru_perception"))


class McapWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._channels: list[tuple[records.Schema, records.Channel]] = []
        self._chunks: list[_WrittenChunk] = []
        self._open = _OpenChunk(0)

    def start(self) -> None:
        with self._path.open("xb") as file:
            file.write(_START)

    def add_channel(self, topic: str, type_name: str, definition: str, qos: str) -> int:
        number = len(self._channels) + 1
        schema = records.Schema(number, definition.encode(), "ros2msg", type_name)
        channel = records.Channel(number, topic, "cdr", {"offered_qos_profiles": qos}, number)
        self._channels.append((schema, channel))
        return number

    def add_message(self, channel_id: int, log_time_ns: int, cdr: bytes) -> None:
        chunk = self._open
        chunk.messages.append(records.Message(channel_id, log_time_ns, cdr, log_time_ns, 0))
        chunk.size_bytes += len(cdr)
        span_ns = abs(log_time_ns - chunk.messages[0].log_time)
        if chunk.size_bytes >= CHUNK_BYTES or span_ns >= CHUNK_SPAN_NS:
            self.flush()

    def flush(self) -> None:
        # The number tells whether an interrupted flush had already counted these messages.
        if self._open.messages and self._open.number == len(self._chunks):
            self._chunks.append(self._write_chunk(self._open.messages))
        self._open = _OpenChunk(len(self._chunks))

    def finish(self, *, complete: bool) -> None:
        """Ends the file after the chunks flushed so far. It may be called again."""
        self._write_at_end(self._ending(complete))

    def make_room(self, spare_bytes: int) -> None:
        """Gives up the last chunks, so that the ending fits in the space that the file holds."""
        limit = self._path.stat().st_size - len(self._ending(False)) - spare_bytes
        while self._chunks and self._end_offset() > limit:
            self._chunks.pop()
        self._open = _OpenChunk(len(self._chunks))

    def statistics(self) -> records.Statistics:
        counts: Counter[int] = Counter()
        for chunk in self._chunks:
            counts.update(chunk.counts)
        return records.Statistics(
            attachment_count=0,
            channel_count=self._channels_declared(),
            channel_message_counts=counts,
            chunk_count=len(self._chunks),
            message_count=counts.total(),
            message_end_time=max((c.index.message_end_time for c in self._chunks), default=0),
            message_start_time=min((c.index.message_start_time for c in self._chunks), default=0),
            metadata_count=1,
            schema_count=self._channels_declared(),
        )

    def _channels_declared(self) -> int:
        return self._chunks[-1].channels_declared if self._chunks else 0

    def _end_offset(self) -> int:
        return self._chunks[-1].end_offset if self._chunks else len(_START)

    def _write_at_end(self, data: bytes | bytearray) -> None:
        # Overwriting before truncating needs no new space on a full disk.
        with self._path.open("r+b") as file:
            file.seek(self._end_offset())
            file.write(data)
            file.truncate()

    def _write_chunk(self, messages: list[records.Message]) -> _WrittenChunk:
        body = RecordBuilder()
        places: dict[int, list[tuple[int, int]]] = {}
        for message in messages:
            places.setdefault(message.channel_id, []).append((message.log_time, body.count))
            message.write(body)
        plain = body.end()
        chunk = records.Chunk(
            compression="zstd",
            data=zstandard.compress(plain, ZSTD_LEVEL),
            message_end_time=max(message.log_time for message in messages),
            message_start_time=min(message.log_time for message in messages),
            uncompressed_crc=zlib.crc32(plain),
            uncompressed_size=len(plain),
        )

        offset, out = self._end_offset(), RecordBuilder()
        # Declared outside the chunk, so that damage to it does not orphan later messages.
        for declaration in self._channels[self._channels_declared() :]:
            out.write(_encode(*declaration))
        chunk_start = out.count
        chunk.write(out)
        chunk_end = out.count
        index_offsets = {}
        for channel_id, entries in places.items():
            index_offsets[channel_id] = offset + out.count
            records.MessageIndex(channel_id, sorted(entries)).write(out)
        index = records.ChunkIndex(
            chunk_length=chunk_end - chunk_start,
            chunk_start_offset=offset + chunk_start,
            compression=chunk.compression,
            compressed_size=len(chunk.data),
            message_end_time=chunk.message_end_time,
            message_index_length=out.count - chunk_end,
            message_index_offsets=index_offsets,
            message_start_time=chunk.message_start_time,
            uncompressed_size=chunk.uncompressed_size,
        )
        self._write_at_end(out.end())
        counts = {channel_id: len(entries) for channel_id, entries in places.items()}
        return _WrittenChunk(index, counts, len(self._channels))

    def _ending(self, complete: bool) -> bytes:
        status = _encode(records.Metadata(STATUS_RECORD, {"complete": str(complete).lower()}))
        data_end = status + _encode(records.DataEnd(0))
        declared = self._channels[: self._channels_declared()]
        groups: dict[Opcode, list[records.McapRecord]] = {
            Opcode.SCHEMA: [schema for schema, _ in declared],
            Opcode.CHANNEL: [channel for _, channel in declared],
            Opcode.STATISTICS: [self.statistics()],
            Opcode.CHUNK_INDEX: [chunk.index for chunk in self._chunks],
            Opcode.METADATA_INDEX: [
                records.MetadataIndex(self._end_offset(), len(status), STATUS_RECORD)
            ],
        }
        start = self._end_offset() + len(data_end)
        summary, offsets = b"", []
        for opcode, items in groups.items():
            if group := _encode(*items):
                offsets.append(records.SummaryOffset(opcode, start + len(summary), len(group)))
                summary += group
        footer = records.Footer(start, start + len(summary), summary_crc=0)
        summary += _encode(*offsets)
        footer.summary_crc = zlib.crc32(summary + _encode(footer)[:-FOOTER_CRC_BYTES])
        return data_end + summary + _encode(footer) + MCAP0_MAGIC
