"""Average precision and log-average miss rate of 2D boxes, for one class at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import pairwise_iou, shared_areas, sizes

MIN_IOU = 0.5
# As on KITTI: smaller people are neither asked for nor held against a detector.
MIN_HEIGHT_PX = 25.0
# A box that lies this much inside an ignored region may show someone whom nobody labelled.
MIN_SHARE_IN_IGNORED = 0.5
# Dollar et al. 2012.
FALSE_POSITIVE_RATES = np.logspace(-2, 0, 9)


@dataclass(frozen=True)
class ImageMatches:
    """The detections of one image that count, and the people who were to be found."""

    scores: Array
    is_true: Array
    truth_heights_px: Array
    # The score of the detection that found each person, or -inf.
    truth_scores: Array


@dataclass(frozen=True)
class Curve:
    """What is found as the threshold falls: an entry for each distinct score, highest first."""

    scores: Array
    recall: Array
    precision: Array
    false_positives_per_image: Array
    truth_count: int

    @property
    def average_precision(self) -> float:
        """The area under the envelope of the whole curve. NaN if there was nobody to find."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        area = np.diff(self.recall, prepend=0) @ envelope
        return float(area) if self.truth_count else np.nan

    @property
    def log_average_miss_rate(self) -> float:
        reached = np.searchsorted(self.false_positives_per_image, FALSE_POSITIVE_RATES, "right")
        miss_rates = 1 - np.append(0, self.recall)[reached]
        mean = np.exp(np.log(miss_rates.clip(min=1e-10)).mean())
        return float(mean) if self.truth_count else np.nan


def match_image(
    xyxy_px: Array,
    scores: Array,
    truth_xyxy_px: Array,
    ignored_xyxy_px: Array,
    min_height_px: float = MIN_HEIGHT_PX,
) -> ImageMatches:
    """Best score first, each detection takes the free person whom it overlaps most.

    One that takes nobody is false, unless it is too small, or is on a person who is too small,
    or lies in `ignored_xyxy_px`: unlabelled regions, and people too hard to ask for.
    """
    order = np.argsort(-scores, kind="stable")
    xyxy_px, scores = xyxy_px[order], scores[order]
    is_asked = sizes(truth_xyxy_px)[:, 1] >= min_height_px
    truth = truth_xyxy_px[is_asked]

    iou = pairwise_iou(xyxy_px, truth)
    is_true = np.zeros(len(scores), bool)
    truth_scores = np.full(len(truth), -np.inf)
    for row in np.flatnonzero((iou >= MIN_IOU).any(axis=1)):
        person = iou[row].argmax()
        if iou[row, person] >= MIN_IOU:
            is_true[row], truth_scores[person] = True, scores[row]
            iou[:, person] = 0

    is_excused = (
        (sizes(xyxy_px)[:, 1] < min_height_px)
        | (pairwise_iou(xyxy_px, truth_xyxy_px[~is_asked]) >= MIN_IOU).any(axis=1)
        | (shares_inside(xyxy_px, ignored_xyxy_px) >= MIN_SHARE_IN_IGNORED).any(axis=1)
    )
    counts = is_true | ~is_excused
    return ImageMatches(scores[counts], is_true[counts], sizes(truth)[:, 1], truth_scores)


def curve_of(matches: Iterable[ImageMatches]) -> Curve:
    """`matches` has an entry for every image, empty ones included."""
    images = list(matches)
    scores = np.concatenate([image.scores for image in images])
    order = np.argsort(-scores)
    scores, is_true = scores[order], np.concatenate([image.is_true for image in images])[order]
    # No threshold parts equal scores, so the order of ties must not matter.
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    found, reported = np.cumsum(is_true)[ends], ends + 1
    truth_count = sum(len(image.truth_scores) for image in images)
    return Curve(
        scores[ends],
        found / max(truth_count, 1),
        found / reported,
        (reported - found) / len(images),
        truth_count,
    )


def shares_inside(xyxy: Array, regions: Array) -> Array:
    """How much of each box's area lies in each region, with a row for each box."""
    areas = sizes(xyxy).prod(axis=-1).clip(min=np.finfo(np.float32).tiny)
    return shared_areas(xyxy, regions) / areas[:, None]
