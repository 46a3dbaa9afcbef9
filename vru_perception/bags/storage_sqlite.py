"""rosbag2's sqlite3 files. They are read by row number, which goes on working past damage."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from vru_perception.bags.storage import Block, Channel, Contents, Record, Report
from vru_perception.base.errors import UserError

_LAST_ROW = 2**63 - 1
# Over damage the step grows by a sixteenth, so a lost tail is crossed in under 1,000 tries.
_STEP_DIVISOR = 16


class SqliteStorage:
    MAGIC = b"SQLite format 3\0"

    def __init__(self, path: Path, report: Report) -> None:
        self._path = path
        self._report = report
        self.contents = Contents()
        try:
            with closing(self._connect()) as database:
                self._read_channels(database)
                rows = self._rows(database, "length(data)", 1, _LAST_ROW, self.contents.channels)
                (page_bytes,) = database.execute("PRAGMA page_size").fetchone()
                if path.stat().st_size % page_bytes:
                    report("is cut short, so its last messages are missing")
                    # SQLite pads the cut page with zeros, which may lie in the last message.
                    rows = (row for row, _ in pairwise(rows))
                self.contents.index(rows)
        except (sqlite3.DatabaseError, UnicodeError) as error:
            raise UserError(f"is not a readable rosbag2 database ({error})") from error

    def read(self, block: Block, channel_ids: Collection[int]) -> Iterator[Record]:
        with closing(self._connect()) as database:
            for row in self._rows(database, "data", block.first, block.last, channel_ids):
                yield Record(*row)

    def _connect(self) -> sqlite3.Connection:
        # A killed recorder leaves its last messages in a log, which `immutable` would pass over.
        # Otherwise `immutable` is right: it makes no files beside the bag.
        log = self._path.with_name(f"{self._path.name}-wal")
        mode = "mode=ro" if log.exists() and log.stat().st_size else "immutable=1"
        database = sqlite3.connect(f"{self._path.resolve().as_uri()}?{mode}", uri=True)
        # Makes SQLite accept a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        return database

    def _read_channels(self, database: sqlite3.Connection) -> None:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        if not {("topics",), ("messages",)} <= set(tables):
            raise sqlite3.DatabaseError("no tables of topics and messages")
        definitions = {}
        # Bags from before Iron have none.
        if ("message_definitions",) in tables:
            query = (
                "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions"
            )
            try:
                definitions = {name: rest for name, *rest in database.execute(query)}
            except sqlite3.DatabaseError:
                self._report("has lost its message definitions, so the standard ones are used")
        query = "SELECT id, name, type, serialization_format FROM topics"
        for number, topic, type_name, encoding in database.execute(query):
            texts = topic, type_name, encoding, *definitions.get(type_name, ("", ""))
            self.contents.channels[number] = Channel(*map(str, texts))

    def _rows(
        self, database: sqlite3.Connection, column: str, first: int, last: int, ids: Collection[int]
    ) -> Iterator[Any]:
        query = (
            f"SELECT id, topic_id, timestamp, {column} FROM messages NOT INDEXED "
            "WHERE id BETWEEN ? AND ? AND typeof(timestamp) = 'integer' AND typeof(data) = 'blob' "
            f"AND topic_id IN ({','.join('?' * len(ids))}) ORDER BY id LIMIT ?"
        )
        failures, gap_start = 0, first
        while first <= last:
            # Python reads one row ahead, so the row before a damaged one must be asked for alone.
            limit = 1 if failures else -1
            try:
                found = False
                for row in database.execute(query, (first, last, *ids, limit)):
                    if row[0] < first:
                        raise sqlite3.DatabaseError("rows out of order")
                    yield row
                    first, failures, found = row[0] + 1, 0, True
                if not found or limit < 0:
                    return
            except sqlite3.DatabaseError:
                if failures == 1:
                    gap_start = first
                    self._report(f"is damaged or ends at message {first}; messages there are lost")
                if failures:
                    first += 1 + (first - gap_start) // _STEP_DIVISOR
                failures += 1
