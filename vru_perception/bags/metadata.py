"""The `metadata.yaml` of a rosbag2 folder, in Humble's version, which `rosbags` cannot write."""

from pathlib import Path, PureWindowsPath

from mcap.summary import Summary

from vru_perception.base.yaml_text import YAML_ERRORS, dump_yaml, load_yaml

METADATA_NAME = "metadata.yaml"
# Jazzy reads it too. It gives QoS policies by their numbers in rmw.
_VERSION = 5
_KEEP_LAST = _RELIABLE = _TRANSIENT_LOCAL = _AUTOMATIC = 1
_VOLATILE = 2


def listed_names(metadata: Path) -> list[str]:
    """Of the storage files; none if the file is missing or damaged."""
    try:
        paths = load_yaml(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
        # Old versions list the folder too, with the separator of the machine that recorded.
        return list(dict.fromkeys(PureWindowsPath(path).name for path in paths))
    except (OSError, KeyError, TypeError, *YAML_ERRORS):
        return []


def metadata_of(storage_name: str, summary: Summary) -> bytes:
    statistics = summary.statistics
    assert statistics
    extent = {
        "starting_time": {"nanoseconds_since_epoch": statistics.message_start_time},
        "duration": {"nanoseconds": statistics.message_end_time - statistics.message_start_time},
        "message_count": statistics.message_count,
    }
    topics = [
        {
            "topic_metadata": {
                "name": channel.topic,
                "type": summary.schemas[channel.schema_id].name,
                "serialization_format": "cdr",
                **channel.metadata,
            },
            "message_count": statistics.channel_message_counts[number],
        }
        for number, channel in summary.channels.items()
    ]
    information = {
        "version": _VERSION,
        "storage_identifier": "mcap",
        **extent,
        "topics_with_message_count": topics,
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [storage_name],
        "files": [{"path": storage_name, **extent}],
    }
    return dump_yaml({"rosbag2_bagfile_information": information})


def qos_text(latched: bool) -> str:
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
    return dump_yaml([profile]).decode()
