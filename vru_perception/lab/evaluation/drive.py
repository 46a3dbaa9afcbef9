"""Scores the whole pipeline's output on a bag against labelled body centres."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from tqdm import tqdm

from vru_perception.bags.feed import BagFeed, require_calibration
from vru_perception.bags.reader import BagReader
from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_in_table
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.errors import UserError
from vru_perception.intent.scene import Scene
from vru_perception.lab.evaluation.distance_bands import distance_bands, percentile, ratio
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
_OUTCOME = np.dtype([("distance_m", "f8"), ("error_m", "f8"), ("id", "u8"), ("right_class", "?")])


@dataclass(frozen=True)
class _Frame:
    """What scoring needs of a scene, small enough to keep for a long drive."""

    stamp_ns: int
    car_m: Array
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
        return cls(context.stamp_ns, car_m, corridor_m.astype(np.float32), objects)


def scenes_of(bag: BagReader, settings: Settings) -> Iterator[Scene]:
    require_calibration(bag, settings)
    pipeline = Pipeline(settings)
    feed = BagFeed(bag, settings, pipeline.sync)
    with tqdm(total=feed.message_count, unit="msg", desc="drive", disable=None) as progress:
        for result in pipeline.run(feed.sets(lambda _: progress.update())):
            yield result.scene


def score_drive(
    scenes: Iterable[Scene], labels: list[Label], horizon_s: float, *, labelled_only: bool = False
) -> dict[str, Any]:
    """`labels` are in order of time. A frame with no label has nobody, unless `labelled_only`."""
    frames = [_Frame.of(scene) for scene in scenes if scene.context.has_data]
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
    outcomes["error_m"] = np.nan
    # For each scored frame, by its index: the labelled id of each object that has one.
    named: dict[int, dict[int, str]] = defaultdict(dict)
    without_frame = 0
    for stamp_ns, rows in rows_at.items():
        index = _nearest(stamps_ns, stamp_ns)
        frame, here = frames[index], [labels[row] for row in rows]
        places_m = np.array([(label.x_m, label.y_m) for label in here])
        outcomes["distance_m"][rows] = np.hypot(*(places_m - frame.car_m).T)
        if abs(frame.stamp_ns - stamp_ns) > SAME_FRAME_NS:
            without_frame += len(rows)
            continue
        names = named[index]
        for place, found, error_m in _matches(frame, stamp_ns, places_m):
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
    return {
        "frames": len(scored),
        "duration_s": duration_s,
        "labels_without_frame": without_frame,
        "by_distance": {
            name: _found(outcomes[among]) for name, among in distance_bands(outcomes["distance_m"])
        },
        "by_id": _by_id(labels, outcomes),
        **_false_output(scored, by_id, to_ns(horizon_s), scored_s / HOUR_S),
    }


def _nearest(stamps_ns: list[int], stamp_ns: int) -> int:
    after = bisect_left(stamps_ns, stamp_ns)
    beside = max(after - 1, 0), min(after, len(stamps_ns) - 1)
    return min(beside, key=lambda index: abs(stamps_ns[index] - stamp_ns))


def _matches(frame: _Frame, stamp_ns: int, places_m: Array) -> Iterator[tuple[int, Any, float]]:
    """One to one, so that a single object cannot find two people who walk together."""
    lead_s = (stamp_ns - frame.stamp_ns) / SECOND_NS
    errors_m = cdist(places_m, frame.objects["xy_m"] + lead_s * frame.objects["velocity_mps"])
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
    horizon_ns: int,
    hours: float,
) -> dict[str, Any]:
    """A warning lasts while it stays up, and is false unless its person does enter the corridor."""
    unlabelled = 0
    seen_ids: set[int] = set()
    real_ids: set[int] = set()
    justified: list[bool] = []
    raised: dict[int, int] = {}
    for frame, names in scored:
        unlabelled += len(frame.objects) - len(names)
        seen_ids.update(frame.objects["id"].tolist())
        real_ids.update(names)
        warned = frame.objects["id"][frame.objects["warning"]].tolist()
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
