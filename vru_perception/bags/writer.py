"""Writes a ROS 2 bag, which stays readable if the run is interrupted or the disk fills."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

import yaml

from vru_perception.bags.mcap_writer import McapWriter
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.messages.typestore import typestore

METADATA_NAME = "metadata.yaml"
# Humble's version, which Jazzy reads too. It gives QoS policies by their numbers in rmw.
_METADATA_VERSION = 5
_KEEP_LAST = _RELIABLE = _TRANSIENT_LOCAL = _AUTOMATIC = 1
_VOLATILE = 2
# File systems free and allot whole blocks.
_BLOCK_BYTES = 4096


class _Topic(NamedTuple):
    channel_id: int
    qos: str


def bag_files(path: Path) -> list[Path]:
    """The files of a bag written at `path`, the MCAP file first."""
    if path.suffix == ".mcap":
        return [path]
    return [path / f"{path.resolve().name}.mcap", path / METADATA_NAME]


class BagWriter:
    """A context manager. A path that ends in `.mcap` gives that file, any other a rosbag2 folder.

    The bag is marked complete only if the `with` block is left normally.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self._files = bag_files(self.path)
        if any(file.exists() for file in self._files):
            raise UserError(f"The bag {self.path} already exists: remove it or name another.")
        self._mcap = McapWriter(self._files[0])
        self._topics: dict[tuple[str, str], _Topic] = {}
        self._failure: UserError | None = None

    def __enter__(self) -> "BagWriter":
        try:
            self._files[0].parent.mkdir(parents=True, exist_ok=True)
            self._mcap.start()
        except OSError as error:
            raise UserError(f"Cannot create the bag {self.path}: {error.strerror}.") from error
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._failure:
            return
        try:
            self._close(complete=error_type is None)
        except KeyboardInterrupt:
            self._close(complete=False)
            raise

    def write(
        self, topic: str, type_name: str, log_time_ns: int, cdr: bytes, *, latched: bool = False
    ) -> None:
        """`latched` counts on a topic's first message. Log times may go backwards."""
        if self._failure:
            raise self._failure
        if not 0 <= log_time_ns < 2**63:
            raise BadDataError(f"A bag cannot hold the time {log_time_ns} ns, given on {topic}.")
        if (topic, type_name) not in self._topics:
            definition, _ = typestore().generate_msgdef(type_name, ros_version=2)
            qos = _qos_text(latched)
            channel_id = self._mcap.add_channel(topic, type_name, definition, qos)
            self._topics[topic, type_name] = _Topic(channel_id, qos)
        try:
            self._mcap.add_message(
                self._topics[topic, type_name].channel_id, int(log_time_ns), bytes(cdr)
            )
        except OSError as error:
            self._give_up(error)

    def _close(self, *, complete: bool) -> None:
        try:
            self._mcap.flush()
            self._finish(complete=complete)
        except OSError as error:
            self._give_up(error)

    def _finish(self, *, complete: bool) -> None:
        self._mcap.finish(complete=complete)
        for path in self._files[1:]:
            path.write_bytes(self._metadata())

    def _give_up(self, error: OSError) -> NoReturn:
        outcome = "it is cut short"
        with suppress(OSError):
            is_folder = len(self._files) > 1
            self._mcap.make_room(len(self._metadata()) + 2 * _BLOCK_BYTES if is_folder else 0)
            self._finish(complete=False)
            count = self._mcap.statistics().message_count
            outcome = f"it holds the first {count} messages and is marked incomplete"
        self._failure = UserError(
            f"Cannot write the bag {self.path} ({error.strerror}): {outcome}."
        )
        raise self._failure from error

    def _metadata(self) -> bytes:
        statistics = self._mcap.statistics()
        extent = {
            "starting_time": {"nanoseconds_since_epoch": statistics.message_start_time},
            "duration": {
                "nanoseconds": statistics.message_end_time - statistics.message_start_time
            },
            "message_count": statistics.message_count,
        }
        topics = [
            {
                "topic_metadata": {
                    "name": name,
                    "type": type_name,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": topic.qos,
                },
                "message_count": count,
            }
            for (name, type_name), topic in self._topics.items()
            if (count := statistics.channel_message_counts.get(topic.channel_id))
        ]
        information = {
            "version": _METADATA_VERSION,
            "storage_identifier": "mcap",
            **extent,
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._files[0].name],
            "files": [{"path": self._files[0].name, **extent}],
        }
        return _yaml_text({"rosbag2_bagfile_information": information}).encode()


class _DumperWithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _yaml_text(data: object) -> str:
    return yaml.dump(data, Dumper=_DumperWithoutAliases, sort_keys=False)


def _qos_text(latched: bool) -> str:
    forever = {"sec": 9223372036, "nsec": 854775807}
    profile = {
        "history": _KEEP_LAST,
        "depth": 10,
        "reliability": _RELIABLE,
        "durability": _TRANSIENT_LOCAL if latched else _VOLATILE,
        "deadline": forever,
        "lifespan": forever,
        "liveliness": _AUTOMATIC,
        "liveliness_lease_duration": forever,
        "avoid_ros_namespace_conventions": False,
    }
    return _yaml_text([profile])
