"""Writes a ROS 2 bag, which stays readable if the run is interrupted or the disk fills."""

from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from mcap.reader import SeekingReader

from vru_perception.bags.mcap_writer import McapWriter, Topic
from vru_perception.bags.metadata import METADATA_NAME, metadata_of, qos_text
from vru_perception.bags.storage_mcap import MCAP_DAMAGE
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.messages.typestore import typestore


def bag_files(path: Path) -> list[Path]:
    """The files of a bag written at `path`, the MCAP file first."""
    if path.suffix == ".mcap":
        return [path]
    # `ros2 bag reindex` finds only numbered files.
    return [path / f"{path.resolve().name}_0.mcap", path / METADATA_NAME]


def existing_files(path: Path) -> list[Path]:
    """Of an earlier bag at `path`, whose MCAP file may have no number."""
    files = [*bag_files(path), path / f"{path.resolve().name}.mcap"]
    return [file for file in files if file.exists()]


class BagWriter:
    """A context manager. A path that ends in `.mcap` gives that file, any other a rosbag2 folder.

    The bag is marked complete only if the `with` block is left normally.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        if existing_files(self.path):
            raise UserError(f"The bag {self.path} already exists: remove it or name another.")
        self._storage, *self._metadata = bag_files(self.path)
        self._topics: dict[tuple[str, str], Topic] = {}
        self._failure: UserError | None = None

    def __enter__(self) -> "BagWriter":
        try:
            self._storage.parent.mkdir(parents=True, exist_ok=True)
            self._mcap = McapWriter(self._storage)
        except OSError as error:
            raise UserError(f"Cannot create the bag {self.path}: {error.strerror}.") from error
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._failure:
            return
        try:
            try:
                self._finish(complete=error_type is None)
            except KeyboardInterrupt:
                self._finish(complete=False)
                raise
        except OSError as error:
            self._give_up(error)

    def write(
        self, topic: str, type_name: str, log_time_ns: int, cdr: bytes, *, latched: bool = False
    ) -> None:
        """`latched` counts on a topic's first message. Log times may go backwards."""
        if self._failure:
            raise self._failure
        if not 0 <= log_time_ns < 2**63:
            raise BadDataError(f"A bag cannot hold the time {log_time_ns} ns, given on {topic}.")
        if (key := (topic, type_name)) not in self._topics:
            definition, _ = typestore().generate_msgdef(type_name, ros_version=2)
            self._topics[key] = Topic(*key, definition.encode(), qos_text(latched))
        try:
            self._mcap.add_message(self._topics[key], int(log_time_ns), bytes(cdr))
        except OSError as error:
            self._give_up(error)

    def _finish(self, *, complete: bool) -> int:
        """Gives the number of messages in the bag."""
        self._mcap.finish(complete=complete)
        with self._storage.open("rb") as file:
            summary = SeekingReader(file).get_summary()
        assert summary and summary.statistics
        for path in self._metadata:
            path.write_bytes(metadata_of(self._storage.name, summary))
        return summary.statistics.message_count

    def _give_up(self, error: OSError) -> NoReturn:
        outcome = "it is cut short"
        with suppress(OSError, *MCAP_DAMAGE):
            count = self._finish(complete=False)
            outcome = f"it holds the first {count} messages and is marked incomplete"
        self._failure = UserError(
            f"Cannot write the bag {self.path} ({error.strerror}): {outcome}."
        )
        raise self._failure from error
