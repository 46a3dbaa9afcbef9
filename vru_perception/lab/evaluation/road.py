"""Scores the road head on labelled images: its outlines, and where it says that people stand."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.detection.camera.canvas import Band
from vru_perception.detection.camera.road_head import RoadHead
from vru_perception.detection.detector import Detector
from vru_perception.lab.datasets.road_sets import FOOT_ROWS, PAVEMENT, ROAD, UNSCORED, RoadImage

# As in the car, the picture is laid on a canvas with a band. Only the reduced pane is read.
_BAND = Band(np.full(2, 0.5))


def score_road(detector: Detector, images: Sequence[RoadImage]) -> dict[str, Any]:
    """Pixels are counted over all the images together, at the size of their masks."""
    head = RoadHead.fitting(detector)
    if head is None:
        raise UserError(
            f"No road head fits the model {detector.path}. For a detector from `train detector` "
            "or `adapt`, `train road` makes one."
        )
    confusion, is_right = np.zeros((3, 3), int), []
    for image in images:
        picture, mask = image.read()
        ((_, features),) = detector.look([picture], 1.0, [_BAND])
        assert features
        probabilities = cv2.resize(head.segment(features), mask.shape[::-1])
        pairs = (3 * mask + probabilities.argmax(axis=2).astype(np.uint8))[mask != UNSCORED]
        confusion += np.bincount(pairs, minlength=9).reshape(3, 3)
        is_right += places_right(image.people_px(), mask, probabilities)
    shared, labelled = confusion.diagonal(), confusion.sum(axis=1)
    # A kind that no mask shows is not scored.
    ious = shared / np.where(labelled, labelled + confusion.sum(axis=0) - shared, np.nan)
    return {
        "images": len(images),
        "road_iou": float(ious[ROAD]),
        "pavement_iou": float(ious[PAVEMENT]),
        "people": len(is_right),
        "place_accuracy": float(np.mean(is_right)) if is_right else np.nan,
    }


def places_right(people_px: Array, mask: Array, probabilities: Array) -> list[bool]:
    """For each person with labelled road or pavement below them. The head must answer for all."""
    is_right = []
    for left, _, right, bottom in people_px.round().astype(int).clip(min=0).tolist():
        below = np.s_[bottom : bottom + FOOT_ROWS, left : max(right, left + 1)]
        road, pavement = ((mask[below] == kind).sum() for kind in (ROAD, PAVEMENT))
        if road or pavement:
            said = probabilities[below].sum(axis=(0, 1))
            is_right.append(bool((said[ROAD] > said[PAVEMENT]) == (road > pavement)))
    return is_right
