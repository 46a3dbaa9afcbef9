"""Which of a drive's tracks are surely people, judged in hindsight and not by one box's score."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import transform
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.detection.detections import Detections
from vru_perception.fusion.observations import Observations
from vru_perception.sensors.sets import SensorKind
from vru_perception.tracking.tracks import Tracks

LIDAR, CAMERAS, TRACK = "the LiDAR", "another camera", "a long track"
# A witness must agree in this many sets, and in this share of those that have a box.
MIN_SETS, MIN_SHARE = 3, 0.3
SAME_BODY_M, PERSON_LIKE = 0.5, 0.5
LONG_NS = to_ns(1.5)
# A post can hold a track for as long as it is in view, but it does not travel.
MIN_TRAVEL_M = 1.5
# Where travel cannot be measured, the track must have had a strong box this often.
MIN_STRONG_SHARE = 0.7


@dataclass
class _History:
    first_ns: int = 0
    last_ns: int = 0
    boxed: int = 0
    strong: int = 0
    votes: Counter[str] = field(default_factory=Counter)
    # The first and the newest place on the ground that was measured, and not guessed from a box.
    ends_m: list[Array] = field(default_factory=list)
    is_cyclist: bool = False


class Witnesses:
    def __init__(self) -> None:
        self._histories: dict[int, _History] = defaultdict(_History)

    def add(self, detections: Detections, seen: Observations, tracks: Tracks) -> None:
        context = tracks.context
        kinds = SensorKind.VISIBLE, SensorKind.THERMAL
        cameras = context.sensor_mask(each.name for each in context.sensors if each.kind in kinds)
        centres_m = [each.centres_m[each.likeness > PERSON_LIKE] for each in detections.shapes]
        shapes_m = transform(context.ego.pose, np.vstack([np.zeros((0, 3)), *centres_m]))
        gaps_m = cdist(tracks.states[:, :2], shapes_m[:, :2]).min(axis=1, initial=np.inf)
        for row, seen_row in enumerate(tracks.observation_rows.tolist()):
            if seen_row < 0 or not (views := (int(tracks.sensor_masks[row]) & cameras).bit_count()):
                continue
            history = self._histories[int(tracks.ids[row])]
            if not history.boxed:
                history.first_ns = context.stamp_ns
            history.last_ns = context.stamp_ns
            history.boxed += 1
            history.strong += int(seen.scores[seen_row] >= STRONG_SCORE)
            history.votes.update({LIDAR: int(gaps_m[row] < SAME_BODY_M), CAMERAS: int(views > 1)})
            history.is_cyclist = bool(tracks.cyclist_probability[row] > 0.5)
            if context.ego.known and not seen.stretches[seen_row].any():
                history.ends_m[1:] = [tracks.states[row, :2]]

    def of(self, track_id: int) -> str:
        """What confirms the track, or nothing."""
        history = self._histories[track_id]
        for witness in (LIDAR, CAMERAS):
            if history.votes[witness] >= max(MIN_SETS, MIN_SHARE * history.boxed):
                return witness
        if history.last_ns - history.first_ns < LONG_NS:
            return ""
        if len(history.ends_m) == 2:
            return TRACK if np.hypot(*np.subtract(*history.ends_m)) > MIN_TRAVEL_M else ""
        return TRACK if history.strong >= MIN_STRONG_SHARE * history.boxed else ""

    def is_cyclist(self, track_id: int) -> bool:
        return self._histories[track_id].is_cyclist
