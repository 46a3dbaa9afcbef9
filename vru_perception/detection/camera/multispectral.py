"""Joins what a visible and a thermal camera show of one scene: their scores, boxes or pixels.

Scores here are on the common scale, where one half is the model's working threshold.
"""

from dataclasses import replace

import cv2
import numpy as np
from scipy.special import expit, logit

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_in_table
from vru_perception.base.limits import MAX_OBJECTS
from vru_perception.base.quick import quantile
from vru_perception.base.scores import HINT_SCORE, MAX_SCORE, combine_scores
from vru_perception.detection.boxes import Boxes, distinct_rows, pairwise_iou

# Cameras 0.3 m apart see a body half its width apart at any range, which leaves a third shared.
PAIR_MATCH_IOU = 0.3
# Two good boxes on one person overlap this much. Looser ones may have met by chance.
FULL_AGREEMENT_IOU = 0.7
# Each camera leaves its own weak repeats round a person, which no other box may pair with.
REPEAT_IOU = 0.5
# A fifth of a day's picture is sky or sunlit, however deep its shadows. Lamps fill less at night.
BRIGHT_QUANTILE = 0.8
NIGHT_GREY, DAY_GREY = 70, 115
# In the dark a visible camera's boxes are loose, and many are lights or reflections.
DARK_LOG_ODDS = -2.0
# People are nearly always warm, so a visible box with no thermal hint is the more often false.
COLD_LOG_ODDS = -1.3
# People are dark in one image and bright in the other, so at equal shares they would vanish.
THERMAL_SHARE = 0.7


def darkness(visible_pixels: Array) -> float:
    """From 0 by day to 1 at night."""
    bright = quantile(visible_pixels[::16, ::16], BRIGHT_QUANTILE)
    return float(np.interp(bright, [NIGHT_GREY, DAY_GREY], [1, 0]))


def fuse_boxes(visible: Boxes, thermal: Boxes, dark: float) -> tuple[Boxes, Array]:
    """Late fusion of boxes in the same pixels. Also gives which camera saw each, as (N, 2)."""
    visible, thermal = visible[:MAX_OBJECTS], thermal[:MAX_OBJECTS]
    are_hints = np.outer(visible.scores >= HINT_SCORE, thermal.scores >= HINT_SCORE)
    log_odds = logit(visible.scores) + np.float32(dark * DARK_LOG_ODDS)
    visible = replace(visible, scores=expit(log_odds))
    iou = pairwise_iou(visible.xyxy_px, thermal.xyxy_px)
    # Weighed by score, so that a weak repeat cannot part two sure boxes on one person.
    fit = iou * np.outer(visible.scores, thermal.scores) * (are_hints & (iou >= PAIR_MATCH_IOU))
    rows, columns = best_in_table(fit)

    alone = visible[np.delete(np.arange(len(visible)), rows)]
    doubt_log_odds = np.float32(min(0, COLD_LOG_ODDS - dark * DARK_LOG_ODDS))
    parts = [
        _seen_twice(visible[rows], thermal[columns], iou[rows, columns]),
        thermal[np.delete(np.arange(len(thermal)), columns)],
        replace(alone, scores=expit(logit(alone.scores) + doubt_log_odds)),
    ]
    seen_by = np.repeat([[True, True], [False, True], [True, False]], list(map(len, parts)), axis=0)
    every = Boxes.joined(parts)
    kept = distinct_rows(every.xyxy_px, every.scores, REPEAT_IOU)
    return every[kept], seen_by[kept]


def _seen_twice(first: Boxes, second: Boxes, iou: Array) -> Boxes:
    """The surer box gives the class, and each places the person by its odds."""
    log_odds = [logit(each.scores.clip(max=MAX_SCORE)) for each in (first, second)]
    share = expit(log_odds[0] - log_odds[1])[:, None]
    agreement = np.interp(iou, [PAIR_MATCH_IOU, FULL_AGREEMENT_IOU], [0, 1])
    return Boxes(
        share * first.xyxy_px + (1 - share) * second.xyxy_px,
        combine_scores(first.scores, second.scores, agreement).astype(np.float32),
        np.where(first.scores >= second.scores, first.classes, second.classes),
    )


def blend(visible: Array, thermal: Array) -> Array:
    """Pixel fusion: the thermal image with some of the visible one's colour and detail."""
    thermal = _as_bgr(_resized(thermal, visible))
    return cv2.addWeighted(thermal, THERMAL_SHARE, _as_bgr(visible), 1 - THERMAL_SHARE, 0)


def stack(visible: Array, thermal: Array) -> Array:
    """BGR and thermal in four channels. A lone image given as both stands in for its partner."""
    if thermal.ndim == 3:
        thermal = cv2.cvtColor(thermal, cv2.COLOR_BGR2GRAY)
    return cv2.merge([_as_bgr(visible), _resized(thermal, visible)])


def _as_bgr(pixels: Array) -> Array:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)


def _resized(pixels: Array, like: Array) -> Array:
    return cv2.resize(pixels, like.shape[1::-1], interpolation=cv2.INTER_LINEAR)
