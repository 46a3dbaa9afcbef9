"""From a model's many scored boxes to one box for each road user."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.limits import MAX_OBJECTS
from vru_perception.detection.boxes import Boxes, distinct_rows, sizes
from vru_perception.detection.camera.riders import MIN_BICYCLE_SCORE, join_riders

PEDESTRIAN_NAMES = {"person", "pedestrian", "people", "human", "child", "person_sitting"}
CYCLIST_NAMES = {"cyclist", "bicyclist", "rider", "motorcyclist"}
# Models take one two-wheeler for another, and whoever rides one moves as a cyclist does.
BICYCLE_NAMES = {"bicycle", "bike", "motorcycle", "motorbike", "motor", "scooter"}

# A dense head fires at many cells for one person, while two walkers seldom overlap by more.
DENSE_MAX_IOU = 0.6
# A set predictor means each box as a different person, and only now and then repeats itself.
SET_MAX_IOU = 0.7
# Bounds the time of suppression, and leaves room for a dense head's repeats in the largest crowd.
MAX_CANDIDATES = 10 * MAX_OBJECTS


@dataclass(frozen=True)
class ClassColumns:
    """Which of a model's classes count as each of ours."""

    pedestrian: list[int]
    cyclist: list[int]
    bicycle: list[int]

    @classmethod
    def named(cls, class_names: Sequence[str]) -> "ClassColumns":
        def among(names: set[str]) -> list[int]:
            return [i for i, name in enumerate(class_names) if name.strip().lower() in names]

        return cls(among(PEDESTRIAN_NAMES), among(CYCLIST_NAMES), among(BICYCLE_NAMES))

    def rows_that_count(self, scores: Array, min_score: float) -> Array:
        """The few of a model's thousands of boxes that are worth any further work."""
        is_person = _best(scores, self.pedestrian + self.cyclist) >= min_score
        return np.flatnonzero(is_person | (_best(scores, self.bicycle) >= MIN_BICYCLE_SCORE))

    @property
    def has_people(self) -> bool:
        return bool(self.pedestrian or self.cyclist)


def road_users(
    xyxy_px: Array, scores: Array, columns: ClassColumns, needs_nms: bool, min_score: float
) -> Boxes:
    """`xyxy_px` [K, 4] is already clipped to the image; `scores` is [K, classes]."""
    max_iou = DENSE_MAX_IOU if needs_nms else SET_MAX_IOU
    walking, riding, bicycle = (
        _best(scores, among) for among in (columns.pedestrian, columns.cyclist, columns.bicycle)
    )
    person = np.maximum(walking, riding)
    rows = _best_rows(xyxy_px, person, min_score, max_iou)
    classes = np.where(
        riding[rows] > walking[rows], RoadUserClass.CYCLIST, RoadUserClass.PEDESTRIAN
    )
    people = Boxes(xyxy_px[rows], person[rows].clip(max=1), classes.astype(np.uint8))

    rows = _best_rows(xyxy_px, bicycle, MIN_BICYCLE_SCORE, max_iou)[:MAX_OBJECTS]
    if not len(rows):
        return people
    joined = join_riders(people, xyxy_px[rows], bicycle[rows])
    # Two boxes on one rider, one with the bicycle and one without, may only now coincide.
    return joined[distinct_rows(joined.xyxy_px, joined.scores, max_iou)]


def _best(scores: Array, columns: list[int]) -> Array:
    best = np.zeros(len(scores), np.float32)
    for column in columns:
        np.maximum(best, scores[:, column], out=best)
    return best


def _best_rows(xyxy_px: Array, scores: Array, min_score: float, max_iou: float) -> Array:
    rows = np.flatnonzero((scores >= min_score) & (scores > 0))
    rows = rows[(sizes(xyxy_px[rows]) > 0).all(axis=1)]
    rows = rows[np.argsort(-scores[rows], kind="stable")[:MAX_CANDIDATES]]
    return rows[distinct_rows(xyxy_px[rows], scores[rows], max_iou)]
