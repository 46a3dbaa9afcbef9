"""Scores a detector on labelled images, and fits its scores to how often it is right."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from vru_perception.detection.boxes import Boxes
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.input_size import place
from vru_perception.detection.runtime.model_info import CAUTIOUS_RECALL
from vru_perception.lab.datasets.labels import CYCLIST, IGNORED, PEDESTRIAN, LabelledImage, Labels
from vru_perception.lab.evaluation.box_metrics import (
    MIN_HEIGHT_PX,
    ImageMatches,
    curve_of,
    match_image,
)
from vru_perception.lab.training.detector.images import decode

MIN_SCORE = 0.01
# With fewer right or wrong boxes than this, a fit would follow chance.
MIN_BOXES_TO_CALIBRATE = 20
# F1 is flat round its peak, whose place is then chance. Of the thresholds that are as good, the
# lowest misses the fewest people.
SAME_F1 = 0.003
# Each is half as large again as the last, up to the whole frame.
RECALL_EDGES_PX = (12, 18, 27, 40, 60, 90, 135, 200, 300, 450, 1280)


class Result(NamedTuple):
    found: Boxes
    labels: Labels
    # How much the detector enlarged the picture.
    scale: float = 1.0


@dataclass(frozen=True)
class Calibration:
    """A score's logit is multiplied by `slope` and moved by `offset` (Platt scaling)."""

    slope: float = 1.0
    offset: float = 0.0
    # The lowest calibrated score at which precision and recall are as well balanced as anywhere.
    min_score: float = 0.3
    recall_by_height_px: tuple[tuple[float, float], ...] = CAUTIOUS_RECALL


def detect_all(detector: Detector, images: Iterable[LabelledImage]) -> list[Result]:
    results = []
    for picture in map(decode, images):
        height_px, width_px = picture.pixels.shape[:2]
        scale = place((height_px, width_px), detector.info.size).picture_px[0] / height_px
        results.append(
            Result(detector.detect([picture.pixels], MIN_SCORE)[0], picture.labels, scale)
        )
    return results


def matches(
    results: Iterable[Result], kind: int | None = None, min_height_px: float = MIN_HEIGHT_PX
) -> list[ImageMatches]:
    """For one class, or for people of any class."""
    every = []
    for found, labels, _ in results:
        if kind is not None:
            found = found[found.classes == kind]
        truth = labels.xyxy[labels.is_person if kind is None else labels.kinds == kind]
        ignored = labels.xyxy[labels.kinds == IGNORED]
        every.append(match_image(found.xyxy_px, found.scores, truth, ignored, min_height_px))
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


def recall(results: Sequence[Result], min_score: float) -> dict[str, float]:
    """For images in which only some people are labelled."""
    scores = np.concatenate([image.truth_scores for image in matches(results)])
    return {"people": len(scores), "recall": round(float((scores >= min_score).mean()), 3)}


def calibrate(results: Sequence[Result]) -> Calibration:
    images = matches(results)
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
    best = curve.scores[f1 >= f1.max() - SAME_F1].min()
    min_score = round(float(expit(slope * logit(best) + offset)), 2)
    return Calibration(float(slope), float(offset), min_score, _recall_curve(results, best))


def _recall_curve(results: Sequence[Result], min_score: float) -> tuple[tuple[float, float], ...]:
    """A point for each range of heights that holds enough people."""
    images = list(zip(matches(results, min_height_px=0), results, strict=True))
    heights_px = np.concatenate([image.truth_heights_px * each.scale for image, each in images])
    is_found = np.concatenate([image.truth_scores for image, _ in images]) >= min_score
    ranges = [(heights_px >= low) & (heights_px < high) for low, high in pairwise(RECALL_EDGES_PX)]
    points = [
        (round(float(np.median(heights_px[rows])), 1), round(float(is_found[rows].mean()), 2))
        for rows in ranges
        if rows.sum() >= MIN_BOXES_TO_CALIBRATE
    ]
    return tuple(points) or CAUTIOUS_RECALL
