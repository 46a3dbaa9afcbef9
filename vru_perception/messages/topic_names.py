"""What a topic's name says: whether it is a sensor's, and what to call that sensor."""

import re
from collections.abc import Collection

from vru_perception.messages.inputs import BOXES_3D, CAMERA_TYPES, SENSOR_TYPES
from vru_perception.settings import TRANSPORTS

THERMAL_WORDS = {"thermal", "lwir", "ir", "infrared", "boson", "lepton", "tau2", "adk"}
_NOT_CAMERA_WORDS = {
    **dict.fromkeys(("depth", "compresseddepth", "disparity"), "a depth map"),
    **dict.fromkeys(("range", "signal", "reflec", "nearir"), "a LiDAR's panorama"),
    **dict.fromkeys(("mask", "debug"), "a drawing"),
}
_NOT_SCAN_WORDS = {"depth": "a depth camera's cloud", "map": "a map"}
_NOT_DETECTOR_WORDS = dict.fromkeys(
    ("gt", "truth", "groundtruth", "labels", "annotations"), "labels"
)
# Sensor data of which nothing can be made, by how the type's name ends.
_UNREAD_TYPES = {
    "Packet|PacketMsg|Packets|VelodyneScan|PandarScan|UdpFrame": (
        "it holds raw packets, so run the LiDAR's driver on its packets and record the points"
    ),
    "/LaserScan|/MultiEchoLaserScan": "a scan in one plane cannot show a person's shape",
    "/PointCloud": "PointCloud is not read; convert it to PointCloud2",
    "/CompressedPointCloud2": "its points are compressed; republish them as PointCloud2",
    "/RadarTracks": "it holds a radar's tracks, and only its returns are read",
    "Image|Video|Cloud|Scan": "its type is not read",
}
# In a camera's topic, these describe the picture and not the camera.
_PICTURE_WORDS = {
    *("image", "raw", "rect", "rectified", "color", "mono", "gray", "video", "node"),
    *TRANSPORTS,
}
READ_TYPES = {name for names in SENSOR_TYPES.values() for name in names}


def words_of(topic: str) -> set[str]:
    words = topic.lower().replace("/", "_").split("_")
    return {*words, *(word.rstrip("0123456789") for word in words)}


def is_sensor_topic(topic: str, type_name: str) -> bool:
    """Our own outputs are not."""
    return "vru" not in words_of(topic) and (type_name in READ_TYPES or bool(_unread(type_name)))


def why_no_sensor(topic: str, type_name: str) -> str:
    """Empty if the name and the type leave it possible."""
    if type_name not in READ_TYPES:
        return _unread(type_name)
    others = _NOT_DETECTOR_WORDS if type_name == BOXES_3D else _NOT_SCAN_WORDS
    meanings = _NOT_CAMERA_WORDS if type_name in CAMERA_TYPES else others
    found = sorted(words_of(topic) & meanings.keys())
    return f"its name says that it is {meanings[found[0]]}" if found else ""


def sensor_names(argument: str, topics: list[str], taken: Collection[str]) -> dict[str, str]:
    """Topics by name. One of a kind has the name of its argument, such as `camera`."""
    is_camera = argument in ("camera", "thermal")
    names: dict[str, str] = {}
    for topic in topics:
        words = (
            _camera_words(topic, topics) if is_camera else _scanner_words(argument, topic, topics)
        )
        stem = "_".join(words if len(topics) > 1 else [])
        name = stem = stem if stem[:1].isalpha() else f"{argument}_{stem}".rstrip("_")
        number = 1
        while name in names or name in taken:
            number += 1
            name = f"{stem}_{number}"
        names[name] = topic
    return names


def _scanner_words(kind: str, topic: str, topics: list[str]) -> list[str]:
    """The kind, and after it the words that tell the topic from the rest: `lidar_top`."""
    everyone = set.intersection(*(set(re.split("[/_]", each)) for each in topics))
    return [kind, *(word for word in re.split("[/_]", topic) if word not in {kind, *everyone})]


def _camera_words(topic: str, topics: list[str]) -> list[str]:
    """The parts of the path that tell the topic from the rest: `cam_front`."""
    everyone = set.intersection(*(set(each.split("/")) for each in topics))
    words: list[str] = []
    for part in (part for part in topic.split("/") if part not in everyone):
        own = part.split("_")
        words += [w for w in own if w not in _PICTURE_WORDS] if own[0] in _PICTURE_WORDS else own
    return words


def _unread(type_name: str) -> str:
    if type_name.startswith("vru_perception_msgs/"):
        return ""
    return next(
        (why for end, why in _UNREAD_TYPES.items() if re.search(f"({end})$", type_name)), ""
    )
