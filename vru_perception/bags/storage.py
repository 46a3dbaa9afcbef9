"""What the storage formats have in common: channels, and messages in blocks read one at a time."""

import bz2
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import lz4.frame
import zstandard

from vru_perception.base.errors import UserError

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# Over three raw 8K frames. A larger size is damage, and must not be allocated.
MAX_RECORD_BYTES = 2**30
# A black frame shrinks to almost nothing, so a chunk that holds a few may expand without bound.
FREE_CHUNK_BYTES, MAX_EXPANSION = 2**28, 100
# A real message has a log time of its own, which no compression brings under a quarter of a byte.
FREE_RECORDS, MAX_RECORDS_PER_BYTE = 1000, 4
# Like a usual chunk: few enough blocks to list, each small enough to hold.
BLOCK_BYTES = 2**20
# What Python spends on holding a message, however short.
RECORD_OVERHEAD_BYTES = 200

# Takes the rest of a sentence that starts with the file's name.
Report = Callable[[str], None]


class Channel(NamedTuple):
    topic: str
    type_name: str
    encoding: str
    definition_encoding: str
    definition: str


class Record(NamedTuple):
    """A message. Its position is a row number, or the offset of the record or chunk holding it."""

    position: int
    channel_id: int
    log_time_ns: int
    data: bytes


@dataclass(slots=True)
class Block:
    """The messages from one position to another, both included. No ids means any channel."""

    first: int
    last: int
    start_ns: int
    end_ns: int
    channel_ids: set[int]


@dataclass
class Contents:
    channels: dict[int, Channel] = field(default_factory=dict)
    counts: Counter[int] = field(default_factory=Counter)
    blocks: list[Block] = field(default_factory=list)
    marked_incomplete: bool = False

    def index(self, entries: Iterable[tuple[int, int, int, int]]) -> None:
        """Makes blocks and counts from each message's position, channel, log time and size."""
        size_bytes = 0
        for position, channel_id, log_time_ns, message_bytes in entries:
            if not self.blocks or (size_bytes >= BLOCK_BYTES and position != self.blocks[-1].last):
                self.blocks.append(Block(position, position, log_time_ns, log_time_ns, set()))
                size_bytes = 0
            block = self.blocks[-1]
            block.last = position
            block.start_ns = min(block.start_ns, log_time_ns)
            block.end_ns = max(block.end_ns, log_time_ns)
            block.channel_ids.add(channel_id)
            self.counts[channel_id] += 1
            size_bytes += message_bytes + RECORD_OVERHEAD_BYTES


class Storage(Protocol):
    contents: Contents

    def read(self, block: Block, channel_ids: Collection[int]) -> Iterator[Record]:
        """In file order. Damage is reported and passed over."""


class PastLimitError(UserError):
    """A chunk that would use up memory or time. The text lacks only the file's name."""


def unpack_chunk(data: bytes, compression: str, size_bytes: int) -> bytes:
    most_bytes = max(FREE_CHUNK_BYTES, MAX_EXPANSION * len(data))
    # A size past all bounds is damage, which costs only that chunk.
    if compression not in ("", "none") and most_bytes < size_bytes <= MAX_RECORD_BYTES:
        raise PastLimitError(
            f"has a chunk of {len(data)} bytes that unpacks to {size_bytes // 2**20} MiB, past "
            f"the limit of {FREE_CHUNK_BYTES // 2**20} MiB or {MAX_EXPANSION} times its size"
        )
    return decompress(data, compression, size_bytes)


def require_few_records(count: int, packed_bytes: int) -> None:
    if count > FREE_RECORDS + MAX_RECORDS_PER_BYTE * packed_bytes:
        raise PastLimitError(
            f"has a chunk of {packed_bytes} bytes that is past the limit of "
            f"{MAX_RECORDS_PER_BYTE} messages for each byte"
        )


def decompress(data: bytes, compression: str, size_bytes: int) -> bytes:
    """At most `size_bytes`, and as much as there is if the data is cut short."""
    if size_bytes > MAX_RECORD_BYTES:
        raise ValueError("too large")
    try:
        if compression == "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
            return reader.read(size_bytes)
        if compression == "lz4":
            return lz4.frame.LZ4FrameDecompressor().decompress(data, size_bytes)
        if compression == "bz2":
            return bz2.BZ2Decompressor().decompress(data, size_bytes)
    except (zstandard.ZstdError, RuntimeError, OSError) as error:
        raise ValueError(f"bad {compression} data") from error
    if compression not in ("", "none"):
        raise ValueError(f"unknown compression {compression[:20]!r}")
    return data
