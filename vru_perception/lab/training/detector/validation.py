"""Scores a detector on labelled images, and fits its scores to how often it is right."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from vru_perception.detection.boxes import Boxes
from vru_perception.detection.detector import Detector
from vru_perception.lab.datasets.labels import CYCLIST, IGNORED, PEDESTRIAN, LabelledImage, Labels
from vru_perception.lab.evaluation.box_metrics import ImageMatches, curve_of, match_image
from vru_perception.lab.training.detector.images import decode

MIN_SCORE = 0.01
# With fewer right or wrong boxes than this, a fit would follow chance.
MIN_BOXES_TO_CALIBRATE = 20

Result = tuple[Boxes, Labels]


@dataclass(frozen=True)
class Calibration:
    """A score's logit is multiplied by `slope` and moved by `offset` (Platt scaling)."""

    slope: float = 1.0
    offset: float = 0.0
    # The calibrated score at which precision and recall are best balanced.
    min_score: float = 0.3


def detect_all(detector: Detector, images: Iterable[LabelledImage]) -> list[Result]:
    pictures = map(decode, images)
    return [(detector.detect([each.pixels], MIN_SCORE)[0], each.labels) for each in pictures]


def matches(results: Iterable[Result], kind: int | None = None) -> list[ImageMatches]:
    """For one class, or for people of any class."""
    every = []
    for found, labels in results:
        if kind is not None:
            found = found[found.classes == kind]
        truth = labels.xyxy[labels.is_person if kind is None else labels.kinds == kind]
        ignored = labels.xyxy[labels.kinds == IGNORED]
        every.append(match_image(found.xyxy_px, found.scores, truth, ignored))
    return every


def summary(results: Sequence[Result]) -> dict[str, float]:
    """A class that the labels lack is left out."""
    people = curve_of(matches(results))
    figures = {
        "people": people.truth_count,
        "person_ap50": people.average_precision,
        "person_miss_rate": people.log_average_miss_rate,
        "pedestrian_ap50": curve_of(matches(results, PEDESTRIAN)).average_precision,
        "cyclist_ap50": curve_of(matches(results, CYCLIST)).average_precision,
    }
    return {name: round(value, 3) for name, value in figures.items() if not np.isnan(value)}


def calibrate(images: Sequence[ImageMatches]) -> Calibration:
    is_true = np.array([flag for image in images for flag in image.is_true], bool)
    if min(is_true.sum(), (~is_true).sum()) < MIN_BOXES_TO_CALIBRATE:
        return Calibration()
    logits = logit(np.concatenate([image.scores for image in images]).clip(1e-6, 1 - 1e-6))
    signs = np.where(is_true, 1.0, -1.0)
    # The bounds keep the order of scores, and keep a perfect split from giving only 0 and 1.
    slope, offset = minimize(
        lambda fit: -log_expit(signs * (fit[0] * logits + fit[1])).mean(),
        [1.0, 0.0],
        bounds=[(0.25, 8), (-8, 8)],
    ).x
    curve = curve_of(images)
    f1 = 2 * curve.precision * curve.recall / (curve.precision + curve.recall).clip(min=1e-9)
    min_score = expit(slope * logit(curve.scores[f1.argmax()]) + offset)
    return Calibration(float(slope), float(offset), round(float(min_score), 2))
