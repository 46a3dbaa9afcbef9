"""Sorts a bag's sensor topics into distinct sensors and the rest, by their first messages."""

from contextlib import suppress
from itertools import islice
from typing import Any

import cv2
import numpy as np

from vru_perception.bags.reader import BagReader
from vru_perception.base.errors import BadDataError
from vru_perception.config import SENSOR_ARGUMENTS
from vru_perception.messages.clouds import decode_cloud, is_radar_cloud
from vru_perception.messages.fields import read_header
from vru_perception.messages.images import decode_image
from vru_perception.messages.inputs import (
    CAMERA_INFO,
    CAMERA_TYPES,
    RADAR_SCAN,
    RAW_TYPES,
    SENSOR_TYPES,
)
from vru_perception.messages.livox import as_cloud
from vru_perception.messages.topic_names import (
    THERMAL_WORDS,
    is_sensor_topic,
    why_no_sensor,
    words_of,
)
from vru_perception.sensors.frozen import picture_sample
from vru_perception.sensors.motion.fixed_frame import FIXED_WORDS
from vru_perception.sensors.pixels import to_8bit
from vru_perception.settings import SensorSettings, Settings

_COUNT_ENCODINGS = ("mono16", "16UC1", "16SC1", "32FC1")
# One lens agrees with itself this well before and after rectifying, and other views do not.
SAME_VIEW_CORRELATION = 0.5
COMPARED_STAMPS = 10


class Survey:
    """Of the topics that the settings do not name: `sensors` by kind, and `reasons` by topic."""

    def __init__(self, bag: BagReader, settings: Settings) -> None:
        self.sensors: dict[str, list[str]] = {kind: [] for kind in SENSOR_ARGUMENTS.values()}
        self.reasons: dict[str, str] = {}
        self._bag = bag
        self._given = {each.topic: each for each in settings.sensors.values()}
        cameras, scanners = [], []
        for topic, (type_name, count) in bag.topics.items():
            if topic not in self._given and not (count and is_sensor_topic(topic, type_name)):
                continue
            if topic not in self._given and (reason := why_no_sensor(topic, type_name)):
                self.reasons[topic] = reason
            elif type_name in CAMERA_TYPES:
                cameras.append(topic)
            elif type_name in (*SENSOR_TYPES["lidar"], RADAR_SCAN):
                scanners.append(topic)
            elif topic not in self._given:
                self.sensors["boxes3d"].append(topic)
        if set(cameras) - self._given.keys():
            self._sort_cameras(cameras)
        if set(scanners) - self._given.keys():
            self._sort_scanners(scanners)
        for topics in self.sensors.values():
            topics.sort()

    def _sort_cameras(self, topics: list[str]) -> None:
        firsts = {topic: first_message(self._bag, topic) for topic in topics}
        cameras = [self._given.get(topic) or _camera(topic, firsts[topic]) for topic in topics]
        kept: list[SensorSettings] = []
        for camera in sorted(cameras, key=self._preference):
            same = (each for each in kept if self._share_a_lens(each, camera, firsts))
            if camera.topic in self._given:
                kept.append(camera)
            elif twin := next(same, None):
                self.reasons[camera.topic] = f"it is the same camera as {twin.topic}"
            else:
                kept.append(camera)
                self.sensors[camera.kind].append(camera.topic)

    def _preference(self, camera: SensorSettings) -> tuple[Any, ...]:
        """Colour before grey, rectified before raw, and lossless before compressed."""
        return (
            camera.topic not in self._given,
            bool(words_of(camera.topic) & {"mono", "gray", "grey"}),
            not camera.is_rectified,
            CAMERA_TYPES.index(self._bag.topics[camera.topic].type_name),
            camera.camera_info_topic not in self._bag.topics,
        )

    def _share_a_lens(
        self, one: SensorSettings, other: SensorSettings, firsts: dict[str, Any]
    ) -> bool:
        """They lie beside one camera_info, or show one view from one frame at the same stamps."""
        if one.kind != other.kind:
            return False
        if one.camera_info_topic == other.camera_info_topic:
            return True
        messages = [firsts[one.topic], firsts[other.topic]]
        frames = {read_header(message)[1] if message else "" for message in messages}
        if len(frames) > 1 or "" in frames:
            return False
        # A stereo pair has one frame for both lenses, and the baseline in P.
        baselines = [self._baseline(each.camera_info_topic) for each in (one, other)]
        stamps_ns = [self._first_stamps_ns(each.topic) for each in (one, other)]
        is_one_exposure = baselines[0] == baselines[1] and bool(stamps_ns[0] & stamps_ns[1])
        return is_one_exposure and _show_one_view(messages)

    def _first_stamps_ns(self, topic: str) -> set[int]:
        """Several, since a recorder does not subscribe to all topics at the same moment."""
        stamps_ns = set()
        for message in islice(self._bag.messages([topic]), COMPARED_STAMPS):
            with suppress(BadDataError):
                stamps_ns.add(read_header(message.decode())[0])
        return stamps_ns

    def _baseline(self, topic: str) -> bool:
        is_info = topic in topics_of(self._bag, CAMERA_INFO)
        info = first_message(self._bag, topic) if is_info else None
        return bool(info and info.p[3])

    def _sort_scanners(self, topics: list[str]) -> None:
        """A LiDAR and a radar for each frame: second returns and filtered clouds share one."""
        found: dict[tuple[str, str], str] = {}
        firsts = {topic: first_message(self._bag, topic) for topic in topics}
        frames = {t: read_header(firsts[t])[1] if firsts[t] else t for t in topics}
        placed = {t for t in topics if firsts[t] and _is_placed(t, frames[t])}
        for topic in sorted(
            topics, key=lambda t: (t not in self._given, t in placed, -_return_count(firsts[t]))
        ):
            scan, is_cloud = firsts[topic], self._bag.topics[topic].type_name != RADAR_SCAN
            kind = "radar" if not is_cloud or (scan and is_radar_cloud(scan)) else "lidar"
            own = [t for (of, _), t in found.items() if of == kind and t not in placed]
            if topic in self._given:
                found[self._given[topic].kind, frames[topic]] = topic
            elif kind == "lidar" and "radar" in words_of(topic):
                self.reasons[topic] = "it is a radar's cloud without radial speeds"
            elif twin := found.get((kind, frames[topic])):
                self.reasons[topic] = f"it is a further cloud in the frame of {twin}"
            elif topic in placed and own:
                self.reasons[topic] = f"it is a copy of {own[0]} in a fixed frame"
            else:
                found[kind, frames[topic]] = topic
                self.sensors[kind].append(topic)


def topics_of(bag: BagReader, *type_names: str) -> list[str]:
    return [t for t, info in bag.topics.items() if info.type_name in type_names and info.count]


def first_message(bag: BagReader, topic: str) -> Any:
    try:
        for message in bag.messages([topic]):
            return as_cloud(message.cdr()) if message.type_name in RAW_TYPES else message.decode()
    except BadDataError:
        pass
    return None


def _camera(topic: str, first: Any) -> SensorSettings:
    has_counts = getattr(first, "encoding", "") in _COUNT_ENCODINGS
    is_thermal = has_counts or words_of(topic) & THERMAL_WORDS
    return SensorSettings.model_construct(kind="thermal" if is_thermal else "visible", topic=topic)


def _show_one_view(messages: list[Any]) -> bool:
    """Some drivers give every camera the same frame, so the pictures must agree too."""
    try:
        pictures = [picture_sample(to_8bit(decode_image(each), thermal=False)) for each in messages]
    except (BadDataError, AttributeError):
        # Video, of which one packet gives no picture.
        return True
    small = [cv2.resize(each, (16, 12), interpolation=cv2.INTER_AREA) for each in pictures]
    # Any two views of a street have the sky above and the road below.
    one, other = (each - each.mean(axis=1, keepdims=True) for each in small)
    scale = np.linalg.norm(one) * np.linalg.norm(other)
    return bool((one * other).sum() >= SAME_VIEW_CORRELATION * scale)


def _is_placed(topic: str, frame: str) -> bool:
    return "registered" in words_of(topic) or bool(words_of(frame) & set(FIXED_WORDS))


def _return_count(scan: Any) -> int:
    """A cloud of second returns is as large as the first, but nearly all NaN."""
    try:
        return len(decode_cloud(scan)[0]) if hasattr(scan, "fields") else 0
    except BadDataError:
        return int(scan.width * scan.height)
