"""Finds a rig's sensors among a bag's topics."""

from collections.abc import Mapping
from typing import Any

from vru_perception.bags.reader import BagReader
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.config import SENSOR_ARGUMENTS, from_parameters, with_parameters, with_topics
from vru_perception.messages.clouds import is_radar_cloud
from vru_perception.messages.inputs import (
    BOXES_3D,
    CAMERA_INFO,
    CLOUD,
    COMPRESSED_IMAGE,
    IMAGE,
    ODOMETRY,
    PLAN,
    RADAR_SCAN,
    SENSOR_TYPES,
)
from vru_perception.settings import SensorSettings, Settings

THERMAL_WORDS = {"thermal", "lwir", "ir", "infrared", "boson", "lepton", "tau2", "adk"}
# Pictures that no camera took: depth maps, a LiDAR's panoramas, and drawings, ours among them.
NOT_CAMERA_WORDS = {
    "depth",
    "disparity",
    "range",
    "signal",
    "reflec",
    "nearir",
    "mask",
    "debug",
    "vru",
}
# Clouds that no LiDAR or radar took, or that are not of one moment.
NOT_SCAN_WORDS = {"vru", "depth", "map"}
# Boxes that no detector found, or that we did.
NOT_DETECTOR_WORDS = {"vru", "gt", "truth", "groundtruth", "labels", "annotations"}


def settings_for_bag(
    bag: BagReader, settings: Settings, topics: Mapping[str, str | None]
) -> Settings:
    """A config file's sensors are the whole rig. Without any, each kind not named is looked for."""
    search = not settings.sensors
    settings = with_topics(settings, topics)
    found: dict[str, Any] = {}
    if search:
        found |= _find_cameras(bag, settings, topics)
        found |= _find_scanners(bag, topics, {each.topic for each in settings.sensors.values()})
        if not topics.get("boxes3d"):
            boxes = _topics_of(bag, BOXES_3D)
            found |= _named("boxes3d", [t for t in boxes if not _words(t) & NOT_DETECTOR_WORDS])
    odometry = _topics_of(bag, ODOMETRY)
    if "odom_topic" in settings.ego.model_fields_set:
        _require(bag, settings.ego.odom_topic, ODOMETRY)
    elif len(odometry) == 1:
        found["ego.odom_topic"] = odometry[0]
    if settings.ego.plan_topic:
        _require(bag, settings.ego.plan_topic, PLAN)
    settings = with_parameters(settings, found, str(bag.path))
    if not settings.sensors:
        types = ", ".join(sorted({info.type_name for info in bag.topics.values()})[:8]) or "nothing"
        packets = any(word in types for word in ("Packet", "VelodyneScan"))
        advice = "; run the LiDAR's driver on its packets and record the points" if packets else ""
        raise UserError(
            f"{bag.path} has no camera images and no point clouds, only {types}{advice}."
        )
    for sensor in settings.sensors.values():
        _require(bag, sensor.topic, *SENSOR_TYPES[sensor.kind])
    return with_parameters(settings, _find_stray_calibrations(bag, settings), str(bag.path))


def _topics_of(bag: BagReader, *type_names: str) -> list[str]:
    return [t for t, info in bag.topics.items() if info.type_name in type_names and info.count]


def _require(bag: BagReader, topic: str, *type_names: str) -> None:
    wanted = " or ".join(name.rpartition("/")[2] for name in type_names)
    if topic not in bag.topics:
        others = ", ".join(_topics_of(bag, *type_names)) or "none"
        raise UserError(f"{bag.path} has no topic {topic}; its {wanted} topics are: {others}.")
    if (type_name := bag.topics[topic].type_name) not in type_names:
        raise UserError(f"{topic} in {bag.path} is {type_name}, not {wanted}.")


def _words(topic: str) -> set[str]:
    words = topic.lower().replace("/", "_").split("_")
    return {*words, *(word.rstrip("0123456789") for word in words)}


def _first_message(bag: BagReader, topic: str) -> Any:
    try:
        return next((message.decode() for message in bag.messages([topic])), None)
    except BadDataError:
        return None


def _find_scanners(
    bag: BagReader, topics: Mapping[str, str | None], taken: set[str]
) -> dict[str, str]:
    """A LiDAR and a radar for each frame: a driver's filtered clouds are in its own frame too."""
    by_frame: dict[str, dict[str, list[tuple[int, str]]]] = {"lidar": {}, "radar": {}}
    for topic in _topics_of(bag, CLOUD, RADAR_SCAN):
        if _words(topic) & NOT_SCAN_WORDS or topic in taken:
            continue
        scan, is_cloud = _first_message(bag, topic), bag.topics[topic].type_name == CLOUD
        kind = "radar" if not is_cloud or (scan and is_radar_cloud(scan)) else "lidar"
        # A radar's cloud without speeds is of no use as either.
        if not (topics.get(kind) or (kind == "lidar" and "radar" in _words(topic))):
            size = scan.width * scan.height if scan and is_cloud else 0
            frame_id = scan.header.frame_id if scan else topic
            by_frame[kind].setdefault(frame_id, []).append((size, topic))
    found: dict[str, str] = {}
    for kind, frames in by_frame.items():
        found |= _named(kind, [max(sizes)[1] for sizes in frames.values()])
    return found


def _named(kind: str, topics: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, topic in zip(_names(kind, topics), topics, strict=True):
        found |= {f"sensors.{name}.kind": kind, f"sensors.{name}.topic": topic}
    return found


def _names(kind: str, topics: list[str]) -> list[str]:
    """The kind, and after it the words that tell each topic from the rest: `lidar_top`."""
    words = [topic.replace("/", "_").split("_") for topic in topics]
    names = [
        "_".join([kind, *(w for w in own if w != kind and not all(w in e for e in words))])
        for own in words
    ]
    return [f"{n}_{at}" if names.count(n) > 1 else n for at, n in enumerate(names, 1)]


def _find_cameras(
    bag: BagReader, settings: Settings, topics: Mapping[str, str | None]
) -> dict[str, Any]:
    # Raw, rectified and compressed topics beside one camera_info are one camera.
    taken = {sensor.camera_info_topic for sensor in settings.sensors.values() if sensor.is_camera}
    cameras: dict[str, list[SensorSettings]] = {}
    for topic in _topics_of(bag, IMAGE, COMPRESSED_IMAGE):
        if _words(topic) & NOT_CAMERA_WORDS or topic.endswith("/compressedDepth"):
            continue
        encoding = getattr(_first_message(bag, topic), "encoding", "")
        counts = encoding in ("mono16", "16UC1", "16SC1", "32FC1")
        kind = "thermal" if counts or _words(topic) & THERMAL_WORDS else "visible"
        camera = from_parameters({"sensors.x.kind": kind, "sensors.x.topic": topic}).sensors["x"]
        if camera.camera_info_topic not in taken:
            cameras.setdefault(f"{camera.camera_info_topic} {kind}", []).append(camera)
    chosen = [min(group, key=lambda each: _preference(bag, each)) for group in cameras.values()]

    found: dict[str, Any] = {}
    for argument, kind in SENSOR_ARGUMENTS.items():
        of_kind = [camera for camera in chosen if camera.kind == kind and not topics.get(argument)]
        for number, camera in enumerate(of_kind, 1):
            name = argument if number == 1 else f"{argument}_{number}"
            found |= {f"sensors.{name}.kind": kind, f"sensors.{name}.topic": camera.topic}
    return found


def _preference(bag: BagReader, camera: SensorSettings) -> tuple[bool, ...]:
    """Colour before grey, rectified before raw, and lossless before compressed."""
    compressed = bag.topics[camera.topic].type_name == COMPRESSED_IMAGE
    return "mono" in _words(camera.topic), not camera.is_rectified, compressed


def _find_stray_calibrations(bag: BagReader, settings: Settings) -> dict[str, str]:
    """A camera_info that is not beside its image still names the image's frame."""
    found = {}
    for name, sensor in settings.sensors.items():
        settled = sensor.info_topic or sensor.intrinsics or sensor.camera_info_topic in bag.topics
        if sensor.is_camera and not settled and (image := _first_message(bag, sensor.topic)):
            matching = [
                topic
                for topic in _topics_of(bag, CAMERA_INFO)
                if (info := _first_message(bag, topic))
                and info.header.frame_id == image.header.frame_id
            ]
            if len(matching) == 1:
                found[f"sensors.{name}.info_topic"] = matching[0]
    return found
