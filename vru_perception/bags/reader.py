"""Reads any ROS bag as ROS 2 messages in time order: all that is readable, saying what is not."""

import heapq
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import zstandard

from vru_perception.bags.decoding import Decoder, holds_ros_messages
from vru_perception.bags.parts import find_parts
from vru_perception.bags.storage import (
    RECORD_OVERHEAD_BYTES,
    ZSTD_MAGIC,
    Block,
    PastLimitError,
    Record,
    Report,
    Storage,
)
from vru_perception.bags.storage_mcap import McapStorage
from vru_perception.bags.storage_ros1 import Ros1Storage
from vru_perception.bags.storage_sqlite import SqliteStorage
from vru_perception.base.errors import UserError

# More than this would bury the first, which is the one that matters.
MAX_PROBLEMS = 20
# Blocks that overlap in time are held together up to this size, and past it read again.
MAX_HELD_BYTES = 64 * 2**20


class TopicInfo(NamedTuple):
    type_name: str
    count: int  # type: ignore[assignment]


@dataclass(frozen=True, slots=True)
class BagMessage:
    topic: str
    type_name: str
    log_time_ns: int
    _data: bytes = field(repr=False)
    _decoder: Decoder = field(repr=False, compare=False)

    def decode(self) -> Any:
        """A `rosbags` message with ROS 2's field names. Raises BadDataError if it is corrupt."""
        return self._decoder.decode(self._data)

    def cdr(self) -> bytes:
        """The message as ROS 2 sends it. Raises BadDataError if it cannot be converted."""
        return self._decoder.cdr(self._data)


class _Source(NamedTuple):
    """A block, and the decoders of the channels wanted from it."""

    storage: Storage
    block: Block
    decoders: dict[int, Decoder]


class BagReader:
    """A context manager for a bag's folder, its `metadata.yaml` or one storage file.

    `start_ns` and `end_ns` are the first and last log times. `problems` holds sentences on what
    could not be read, and may grow as messages are read.
    """

    # Set by a kind of recording that cannot hold the car's motion.
    why_no_motion = ""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self.topics: dict[str, TopicInfo] = {}
        self.problems: list[str] = []
        self._parts: list[tuple[Storage, dict[int, Decoder]]] = []
        with ExitStack() as temporary_files:
            try:
                storages = self._open_parts(temporary_files)
            except OSError as error:
                raise UserError(f"Cannot read the bag {self.path}: {error.strerror}.") from error
            self._list_topics(storages)
            self._temporary_files = temporary_files.pop_all()
        blocks = [block for storage in storages for block in storage.contents.blocks]
        self.start_ns = min((block.start_ns for block in blocks), default=0)
        self.end_ns = max((block.end_ns for block in blocks), default=0)
        if any(storage.contents.marked_incomplete for storage in storages):
            self._report("The bag is marked incomplete: its writer was stopped before the end.")

    def __enter__(self) -> "BagReader":
        return self

    def __exit__(self, *_: object) -> None:
        self._temporary_files.close()

    def messages(self, topics: Collection[str]) -> Iterator[BagMessage]:
        """The messages of these topics by log time, and in file order where times are equal."""
        sources = []
        for storage, decoders in self._parts:
            wanted = {number: one for number, one in decoders.items() if one.topic in topics}
            sources += [
                _Source(storage, block, wanted)
                for block in storage.contents.blocks
                if wanted and (not block.channel_ids or block.channel_ids & wanted.keys())
            ]
        try:
            yield from _merge(sources)
        except PastLimitError as error:
            raise UserError(f"{self.path} {error}.") from error

    def _open_parts(self, temporary_files: ExitStack) -> list[Storage]:
        paths, folder_problems = find_parts(self.path)
        storages = []
        for path in paths:

            def report(rest: str, name: str = path.name) -> None:
                self._report(f"{name} {rest}.")

            try:
                storages.append(_open_storage(path, report, temporary_files))
            except UserError as error:
                if len(paths) == 1:
                    raise UserError(f"{path} {error}.") from error
                report(str(error))
        if self.problems and not any(storage.contents.counts for storage in storages):
            raise UserError(f"No message can be read from {self.path}: {self.problems[0]}")
        for problem in folder_problems:
            self._report(problem)
        return storages

    def _list_topics(self, storages: list[Storage]) -> None:
        decoder_for = cache(Decoder)
        counts: Counter[tuple[str, str]] = Counter()
        foreign = {}
        for storage in storages:
            contents, decoders = storage.contents, {}
            for number, channel in contents.channels.items():
                if holds_ros_messages(channel):
                    decoder = decoders[number] = decoder_for(channel)
                    counts[decoder.topic, decoder.type_name] += contents.counts[number]
                else:
                    foreign[channel.topic] = f"{channel.encoding} data"
            if orphans := sum(n for i, n in contents.counts.items() if i not in contents.channels):
                self._report(f"{orphans} messages are left out: the name of their topic is lost.")
            self._parts.append((storage, decoders))

        if foreign and not counts:
            kinds = " and ".join(sorted(set(foreign.values())))
            raise UserError(f"{self.path} is not a ROS bag: it holds {kinds}, not ROS messages.")
        for topic, kind in foreign.items():
            self._report(f"{topic} is left out: it holds {kind}, not ROS messages.")
        for (topic, type_name), count in counts.most_common():
            if topic not in self.topics:
                self.topics[topic] = TopicInfo(type_name, count)
            elif count:
                self._report(f"{topic} has two types; its {count} of {type_name} are left out.")
        self.topics = dict(sorted(self.topics.items()))
        for _, decoders in self._parts:
            for number, decoder in list(decoders.items()):
                if decoder.type_name != self.topics[decoder.topic].type_name:
                    del decoders[number]

    def _report(self, problem: str) -> None:
        if len(self.problems) >= MAX_PROBLEMS:
            problem = "There are more problems, which are not listed."
        if problem not in self.problems:
            self.problems.append(problem)


def _open_storage(path: Path, report: Report, temporary_files: ExitStack) -> Storage:
    """Goes by the first bytes, not the name. An error's text lacks only the file's name."""
    if _first_bytes(path).startswith(ZSTD_MAGIC):
        path = _unpack(path, report, temporary_files)
    start = _first_bytes(path)
    for storage in (McapStorage, SqliteStorage, Ros1Storage):
        if start.startswith(storage.MAGIC):
            return storage(path, report)
    raise UserError("is not an MCAP, sqlite3 or ROS 1 bag" if start else "is empty")


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(SqliteStorage.MAGIC))


def _unpack(path: Path, report: Report, temporary_files: ExitStack) -> Path:
    """Every format needs to seek, which a compressed file cannot."""
    copy = temporary_files.enter_context(NamedTemporaryFile(prefix="vru_bag_", buffering=0))  # noqa: SIM115
    with path.open("rb") as file:
        try:
            reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            with Path(copy.name).open("wb") as out:
                shutil.copyfileobj(reader, out)
        except zstandard.ZstdError:
            report("is damaged in its compression, so messages may be lost or wrong")
        except OSError as error:
            raise OSError(
                error.errno, f"unpacking it failed ({error.strerror}); set TMPDIR to a larger disk"
            ) from error
    return Path(copy.name)


def _merge(sources: list[_Source]) -> Iterator[BagMessage]:
    """Reads each block only when its first message is due."""
    # Entries are the next log time, the source's place, and how many messages it has given.
    due = [(source.block.start_ns, place, 0) for place, source in enumerate(sources)]
    heapq.heapify(due)
    held: dict[int, list[Record]] = {}
    held_bytes = 0
    while due:
        due_ns, place, given = heapq.heappop(due)
        storage, block, decoders = sources[place]
        if place not in held:
            while held_bytes > MAX_HELD_BYTES:
                needed_last = max(held, key=lambda other: held[other][-1].log_time_ns)
                held_bytes -= sum(map(_size_bytes, held.pop(needed_last)))
            records = sorted(storage.read(block, decoders), key=lambda one: one.log_time_ns)
            held[place] = records[given:][::-1]
            held_bytes += sum(map(_size_bytes, held[place]))
        records = held[place]
        if records and records[-1].log_time_ns <= due_ns:
            record = records.pop()
            held_bytes -= _size_bytes(record)
            given += 1
            decoder = decoders[record.channel_id]
            yield BagMessage(
                decoder.topic, decoder.type_name, record.log_time_ns, record.data, decoder
            )
        if records:
            heapq.heappush(due, (records[-1].log_time_ns, place, given))
        else:
            del held[place]


def _size_bytes(record: Record) -> int:
    return len(record.data) + RECORD_OVERHEAD_BYTES
