"""Turns a bag recorded from the live graph into a video, and a picture of its tensest moment."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vru_perception.bags.reader import BagReader
from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.messages import topics
from vru_perception.messages.clouds import decode_cloud
from vru_perception.messages.coverage import (
    COVERAGE_TOPIC,
    read_coverage,
)
from vru_perception.messages.fields import read_time
from vru_perception.messages.images import decode_image
from vru_perception.messages.outputs import OBJECTS_TOPIC
from vru_perception.messages.street import ROAD_TOPIC, SCENE_TOPIC, read_road
from vru_perception.settings import VehicleSettings
from vru_perception.viz import pictures
from vru_perception.viz.playtime import Playtime
from vru_perception.viz.video import Video

# The views of one set are recorded within this many sets of it.
SETS_IN_FLIGHT = 5


def make_film(recording: Path, vehicle: VehicleSettings, video: Path, picture: Path) -> None:
    tensest, best, playtime = None, -1.0, Playtime()
    with BagReader(recording) as bag, Video(video) as film:
        for objects, sheet in _sheets(bag, vehicle):
            film.add(sheet, playtime.advance(read_time(objects.header.stamp)))
            tension = max((1 + user.warning + user.risk for user in objects.objects), default=0)
            if tension >= best:
                tensest, best = sheet, tension
    if tensest is None:
        raise UserError(f"The graph published nothing on {OBJECTS_TOPIC}, or drew none of it.")
    picture.write_bytes(cv2.imencode(picture.suffix, tensest)[1].tobytes())


def _sheets(bag: BagReader, vehicle: VehicleSettings) -> Iterator[tuple[Any, Array]]:
    overlay_topics = [topic for topic in bag.topics if topic.endswith("/overlay/compressed")]
    overlays = {topic: np.zeros((2, 2, 3), np.uint8) for topic in overlay_topics}
    needed = {OBJECTS_TOPIC, COVERAGE_TOPIC, topics.CLOUD}
    for messages in _by_stamp(bag, [*needed, *overlay_topics, ROAD_TOPIC, SCENE_TOPIC]):
        overlays |= {t: decode_image(messages[t]) for t in overlay_topics if t in messages}
        # A busy computer draws only some sets, and each of those has a cloud, even if empty.
        if needed <= messages.keys():
            objects, points_m = messages[OBJECTS_TOPIC], decode_cloud(messages[topics.CLOUD])[0]
            road = read_road(messages[ROAD_TOPIC]) if ROAD_TOPIC in messages else None
            missed_percent = read_coverage(messages[COVERAGE_TOPIC])
            ground = pictures.Ground(points_m, missed_percent, road, messages.get(SCENE_TOPIC))
            yield objects, pictures.draw_sheet(list(overlays.values()), objects, ground, vehicle)


def _by_stamp(bag: BagReader, wanted: list[str]) -> Iterator[dict[str, Any]]:
    waiting: dict[int, dict[str, Any]] = {}
    for record in bag.messages(wanted):
        message = record.decode()
        waiting.setdefault(read_time(message.header.stamp), {})[record.topic] = message
        if len(waiting) > SETS_IN_FLIGHT:
            yield waiting.pop(next(iter(waiting)))
    yield from waiting.values()
