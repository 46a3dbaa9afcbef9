"""Scores the whole pipeline's output on a bag against labelled body centres."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from tqdm import tqdm

from vru_perception.bags.feed import BagFeed, require_calibration
from vru_perception.bags.reader import BagReader
from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_in_table
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.errors import UserError
from vru_perception.intent.scene import Scene, State
from vru_perception.lab.evaluation.distance_bands import distance_bands, percentile, ratio
from vru_perception.lab.evaluation.drive_mistakes import Presence, list_ghosts, list_misses
from vru_perception.lab.evaluation.drive_region import EVERYWHERE, Region
from vru_perception.lab.evaluation.drive_truth import Label
from vru_perception.pipeline import Pipeline
from vru_perception.settings import Settings

FOUND_WITHIN_M = 1.0
# A label belongs to the nearest frame within this: half a period at 9 Hz.
SAME_FRAME_NS = to_ns(0.06)
HOUR_S = 3600

_OBJECT = np.dtype(
    [("id", "u8"), ("kind", "u1"), ("xy_m", "f8", 2), ("velocity_mps", "f8", 2), ("warning", "?")]
)
_OUTCOME = np.dtype(
    [("place_m", "f8", 2), ("gap_m", "f8"), ("error_m", "f8"), ("id", "u8"), ("right_class", "?")]
)


@dataclass(frozen=True)
class _Frame:
    """What scoring needs of a scene, small enough to keep for a long drive."""

    stamp_ns: int
    car_m: Array
    car_axes: Array
    corridor_m: Array
    objects: Array

    @classmethod
    def of(cls, scene: Scene) -> "_Frame":
        rows = [
            (user.id, user.kind, user.position_m[:2], user.velocity_mps, user.warning)
            for user in scene.road_users
        ]
        objects, context = np.array(rows, _OBJECT), scene.context
        car_m = context.ego.pose[:2, 3]
        corridor_m = (
            scene.corridor_m[:, :2] - car_m if objects["warning"].any() else np.zeros((0, 2))
        )
        car_axes = context.ego.pose[:2, :2]
        return cls(context.stamp_ns, car_m, car_axes, corridor_m.astype(np.float32), objects)

    def ahead_left_m(self, places_m: Array) -> Array:
        return (places_m - self.car_m) @ self.car_axes


def scenes_of(bag: BagReader, settings: Settings) -> Iterator[Scene]:
    require_calibration(bag, settings)
    pipeline = Pipeline(settings)
    feed = BagFeed(bag, settings, pipeline.sync)
    with tqdm(total=feed.message_count, unit="msg", desc="drive", disable=None) as progress:
        for result in pipeline.run(feed.sets(lambda _: progress.update())):
            yield result.scene


def score_drive(
    scenes: Iterable[Scene],
    labels: list[Label],
    horizon_s: float,
    *,
    labelled_only: bool = False,
    region: Region = EVERYWHERE,
) -> dict[str, Any]:
    """`labels` are in order of time. A frame with no label has nobody, unless `labelled_only`."""
    frames, states = [], Counter[State]()
    for scene in scenes:
        states[scene.state] += 1
        frames += [_Frame.of(scene)] if scene.context.has_data else []
    frames.sort(key=lambda frame: frame.stamp_ns)
    if not frames:
        raise UserError("No frame of the bag could be used; `vru-perception check` says why.")
    stamps_ns = [frame.stamp_ns for frame in frames]
    rows_at: dict[int, list[int]] = defaultdict(list)
    by_id: dict[str, list[Label]] = defaultdict(list)
    for row, label in enumerate(labels):
        rows_at[label.stamp_ns].append(row)
        by_id[label.id].append(label)

    outcomes = np.zeros(len(labels), _OUTCOME)
    outcomes["error_m"], outcomes["gap_m"] = np.nan, np.inf
    # For each frame: how far each of its objects is from the nearest label.
    gaps_m = [np.full(len(frame.objects), np.inf) for frame in frames]
    # For each scored frame, by its index: the labelled id of each object that has one.
    named: dict[int, dict[int, str]] = defaultdict(dict)
    without_frame = 0
    for stamp_ns, rows in rows_at.items():
        index = _nearest(stamps_ns, stamp_ns)
        frame, here = frames[index], [labels[row] for row in rows]
        places_m = np.array([(label.x_m, label.y_m) for label in here])
        outcomes["place_m"][rows] = frame.ahead_left_m(places_m)
        if abs(frame.stamp_ns - stamp_ns) > SAME_FRAME_NS:
            without_frame += len(rows)
            continue
        names = named[index]
        lead_s = (stamp_ns - frame.stamp_ns) / SECOND_NS
        errors_m = cdist(places_m, frame.objects["xy_m"] + lead_s * frame.objects["velocity_mps"])
        outcomes["gap_m"][rows] = errors_m.min(axis=1, initial=np.inf)
        gaps_m[index] = np.minimum(gaps_m[index], errors_m.min(axis=0))
        for place, found, error_m in _matches(frame, errors_m):
            names[int(found["id"])] = here[place].id
            outcome = outcomes[rows[place]]
            outcome["error_m"], outcome["id"] = error_m, found["id"]
            outcome["right_class"] = found["kind"] == here[place].kind
    if labels and not named:
        raise UserError(
            f"The labels run from {labels[0].stamp_ns} to {labels[-1].stamp_ns} and the bag from "
            f"{stamps_ns[0]} to {stamps_ns[-1]}; stamp_ns must be a sensor's stamp in nanoseconds."
        )
    labelled_ns = list(rows_at)
    for index, stamp_ns in enumerate([] if labelled_only else stamps_ns):
        if (
            not labels
            or abs(labelled_ns[_nearest(labelled_ns, stamp_ns)] - stamp_ns) > SAME_FRAME_NS
        ):
            named[index] = {}

    scored = [(frames[index], named[index]) for index in sorted(named)]
    duration_s = np.ptp(stamps_ns) / SECOND_NS * ratio(len(frames), len(frames) - 1)
    scored_s = duration_s * len(scored) / len(frames) if labelled_only else duration_s
    is_asked = region.contains(outcomes["place_m"])
    is_asked &= np.array([label.returns >= region.min_returns for label in labels], bool)
    asked = outcomes[is_asked]
    objects = (p for index in sorted(named) for p in _objects(frames[index], gaps_m[index], region))
    ghosts = list_ghosts(objects, stamps_ns[0])
    return {
        "frames": len(scored),
        "sets": states.total(),
        "sets_ok": states[State.OK],
        "duration_s": duration_s,
        "labels_without_frame": without_frame,
        "labels_not_asked": len(labels) - len(asked),
        "by_distance": {
            name: _found(asked[among])
            for name, among in distance_bands(np.hypot(*asked["place_m"].T))
        },
        "by_id": _by_id(list(compress(labels, is_asked)), asked),
        **_false_output(scored, by_id, region, to_ns(horizon_s), scored_s / HOUR_S),
        "misses": list_misses(map(_label, labels, outcomes, is_asked), stamps_ns[0]),
        "ghosts": [ghost for ghost in ghosts if ghost["in_region"]],
        "ghosts_elsewhere": [ghost for ghost in ghosts if not ghost["in_region"]],
    }


def totals_of(drives: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The counts of several results of `score_drive`, added up."""
    drives = list(drives)
    labels = sum(each["by_distance"]["all"]["labels"] for each in drives)
    found = labels - sum(miss["frames"] for each in drives for miss in each["misses"])
    added = "frames", "duration_s", "sets", "sets_ok", "false_objects", "warnings", "false_warnings"
    return {
        "labels": labels,
        "found": found,
        "recall": ratio(found, labels),
        **{key: sum(len(each[key]) for each in drives) for key in ("ghosts", "ghosts_elsewhere")},
        **{key: sum(each[key] for each in drives) for key in added},
    }


def _label(label: Label, outcome: Any, is_asked: bool) -> Presence:
    where = outcome["place_m"], outcome["gap_m"], is_asked
    is_found = bool(np.isfinite(outcome["error_m"]))
    return Presence(label.id, label.kind.name.lower(), label.stamp_ns, *where, is_found)


def _objects(frame: _Frame, gaps_m: Array, region: Region) -> Iterator[Presence]:
    places_m = frame.ahead_left_m(frame.objects["xy_m"])
    for each, *where in zip(
        frame.objects, places_m, gaps_m, region.contains(places_m), strict=True
    ):
        kind = RoadUserClass(each["kind"]).name.lower()
        yield Presence(int(each["id"]), kind, frame.stamp_ns, *where)._replace(
            warning=each["warning"]
        )


def _nearest(stamps_ns: list[int], stamp_ns: int) -> int:
    after = bisect_left(stamps_ns, stamp_ns)
    beside = max(after - 1, 0), min(after, len(stamps_ns) - 1)
    return min(beside, key=lambda index: abs(stamps_ns[index] - stamp_ns))


def _matches(frame: _Frame, errors_m: Array) -> Iterator[tuple[int, Any, float]]:
    """One to one, so that a single object cannot find two people who walk together."""
    # As many pairs as can be, and then the nearest.
    gains = (errors_m < FOUND_WITHIN_M) * (1e3 - errors_m)
    for place, column in zip(*best_in_table(gains), strict=True):
        yield place, frame.objects[column], errors_m[place, column]


def _found(outcomes: Array) -> dict[str, Any]:
    found = outcomes[np.isfinite(outcomes["error_m"])]
    return {
        "labels": len(outcomes),
        "recall": ratio(len(found), len(outcomes)),
        "median_error_m": percentile(found["error_m"], 50),
        "right_class": ratio(found["right_class"].sum(), len(outcomes)),
    }


def _by_id(labels: list[Label], outcomes: Array) -> dict[str, Any]:
    rows_of = defaultdict(list)
    for row, label in enumerate(labels):
        rows_of[label.id].append(row)
    return {
        name: {
            "class": labels[rows[0]].kind.name.lower(),
            "ids_used": len(set(outcomes["id"][rows].tolist()) - {0}),
            **_found(outcomes[rows]),
        }
        for name, rows in sorted(rows_of.items(), key=lambda item: (len(item[0]), item[0]))
    }


def _false_output(
    scored: list[tuple[_Frame, dict[int, str]]],
    by_id: dict[str, list[Label]],
    region: Region,
    horizon_ns: int,
    hours: float,
) -> dict[str, Any]:
    """A warning lasts while it stays up, and is false unless its person does enter the corridor.

    Outside the region only what has a label counts, since the rest may be anyone.
    """
    unlabelled = 0
    seen_ids: set[int] = set()
    real_ids: set[int] = set()
    justified: list[bool] = []
    raised: dict[int, int] = {}
    for frame, names in scored:
        is_inside = region.contains(frame.ahead_left_m(frame.objects["xy_m"]))
        objects = frame.objects[is_inside | np.isin(frame.objects["id"], list(names))]
        unlabelled += len(objects) - len(names)
        seen_ids.update(objects["id"].tolist())
        real_ids.update(names)
        warned = objects["id"][objects["warning"]].tolist()
        raised = {object_id: raised[object_id] for object_id in warned if object_id in raised}
        for object_id in warned:
            if object_id not in raised:
                raised[object_id] = len(justified)
                justified.append(False)
            if object_id in names and _enters(by_id[names[object_id]], frame, horizon_ns):
                justified[raised[object_id]] = True
    return {
        "unlabelled_objects_per_frame": ratio(unlabelled, len(scored)),
        "false_objects": len(seen_ids - real_ids),
        "false_objects_per_hour": ratio(len(seen_ids - real_ids), hours),
        "warnings": len(justified),
        "false_warnings": justified.count(False),
        "false_warnings_per_hour": ratio(justified.count(False), hours),
    }


def _enters(path: list[Label], frame: _Frame, horizon_ns: int) -> bool:
    start = bisect_left(path, frame.stamp_ns - SAME_FRAME_NS, key=lambda label: label.stamp_ns)
    end = bisect_right(path, frame.stamp_ns + horizon_ns, key=lambda label: label.stamp_ns)
    places_m = np.array([(label.x_m, label.y_m) for label in path[start:end]]) - frame.car_m
    return any(cv2.pointPolygonTest(frame.corridor_m, xy, False) >= 0 for xy in places_m.tolist())
