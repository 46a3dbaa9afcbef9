"""Fast DDS's profile for large messages, which is used unless the user has one of their own."""

import os
import re
from pathlib import Path

VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
LARGE_MESSAGES, LOCALHOST = "fastdds_large_messages.xml", "fastdds_localhost.xml"
# A shared-memory segment is the sender's, and all of it is resident. These hold a few sets.
SEGMENT_BYTES_A_SENSOR = {"sync": 8 * 2**20, "detection": 3 * 2**20}
# The profile's largest fragment must fit.
MIN_SEGMENT_BYTES = 9 * 2**20


def shipped(name: str) -> Path:
    # Imported here, so that `demo` can say that no ROS is sourced.
    from ament_index_python import get_package_share_path

    return Path(get_package_share_path("vru_perception"), "config", name)


def driver_profile() -> dict[str, str]:
    """The environment for a sender of raw sensor messages. Empty if the user has a profile."""
    if _is_confined():
        return {VARIABLE: str(shipped(LOCALHOST))}
    if {VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE"} & {*os.environ}:
        return {}
    return {VARIABLE: str(shipped(LARGE_MESSAGES))}


def node_profile(name: str, sensor_count: int, folder: Path) -> dict[str, str]:
    """Likewise for a node. A copy with a segment of the size that it needs goes into `folder`."""
    profile = driver_profile()
    if not profile or name == "player":
        return profile
    if name not in SEGMENT_BYTES_A_SENSOR and not _is_confined():
        return {}
    size_bytes = max(SEGMENT_BYTES_A_SENSOR.get(name, 0) * sensor_count, MIN_SEGMENT_BYTES)
    text, copy = Path(profile[VARIABLE]).read_text(encoding="utf-8"), folder / f"{name}.xml"
    copy.write_text(re.sub(r"(?<=<segment_size>)\d+", str(size_bytes), text), encoding="utf-8")
    return {VARIABLE: str(copy)}


def _is_confined() -> bool:
    return os.environ.get(VARIABLE) == str(shipped(LOCALHOST))
