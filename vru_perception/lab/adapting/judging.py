"""Whether the new detector is better than the old one, on pictures that it was not trained on.

The labels come from the old one's boxes, so either has an average precision near 1 on them, and
any model finds more of them if its scores are raised. So the new scores are first made as bold
as the old ones on all that is not confirmed, and then the mistakes of the two are counted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import logit

from vru_perception.base.arrays import Array
from vru_perception.base.scores import MAX_SCORE
from vru_perception.detection.boxes import pairwise_iou, sizes
from vru_perception.detection.runtime.model_info import ModelInfo
from vru_perception.lab.adapting.folder import FAMILIAR
from vru_perception.lab.evaluation.box_metrics import MIN_HEIGHT_PX
from vru_perception.lab.training.detector.validation import Calibration, Result, matches

ON_A_PERSON_IOU = 0.3
MIN_BOXES_TO_FIT = 30
# A gain must be this many standard deviations of what chance would give (a sign test).
MIN_DEVIATIONS = 2.0


@dataclass(frozen=True)
class Tally:
    """At the model's own threshold."""

    is_found: Array  # for each confirmed person in each picture
    false_boxes: Array  # for each picture
    is_familiar: Array | bool = False

    @classmethod
    def of(cls, results: Sequence[Result], min_score: float) -> "Tally":
        images = matches(results)
        kinds = [
            labels.kinds[labels.is_person & (sizes(labels.xyxy)[:, 1] >= MIN_HEIGHT_PX)]
            for _, labels, _ in results
        ]
        return cls(
            np.concatenate([each.truth_scores for each in images]) >= min_score,
            np.array([(each.scores[~each.is_true] >= min_score).sum() for each in images]),
            np.concatenate(kinds) == FAMILIAR,
        )

    def figures(self) -> dict[str, int]:
        return {
            "people": len(self.is_found),
            "found": int(self.is_found.sum()),
            "found_familiar": int((self.is_found & self.is_familiar).sum()),
            "false_boxes": int(self.false_boxes.sum()),
        }


def why_no_better(old: Tally, new: Tally) -> str:
    """Empty if it is better."""
    found = new.is_found.astype(int) - old.is_found
    # To lose someone whom it was trained on counts against a model, but to find them is no gain.
    found = np.where(old.is_familiar, found.clip(max=0), found)
    if found.sum() < 0:
        return "it finds fewer of the confirmed people"
    gains = np.append(found, old.false_boxes - new.false_boxes)
    mended, made = int(gains.clip(min=0).sum()), int(-gains.clip(max=0).sum())
    if mended - made <= MIN_DEVIATIONS * sqrt(mended + made):
        return f"it mends {mended} mistakes and makes {made}, which shows no gain beyond chance"
    return ""


def as_bold_as(old: Sequence[Result], draft: Sequence[Result], info: ModelInfo) -> Calibration:
    """Maps the draft's best unconfirmed scores, rank by rank, on to the old model's."""
    wanted, given = _unconfirmed_logits(old), _unconfirmed_logits(draft)
    # As many below the threshold as above it.
    count = max(MIN_BOXES_TO_FIT, 2 * int((wanted >= logit(info.recommended_min_score)).sum()))
    count = min(count, len(wanted), len(given))
    slope, offset = 1.0, 0.0
    if count > 1:
        wanted, given = wanted[:count], given[:count]
        slope = float(np.clip(wanted.std() / max(given.std(), 1e-6), 0.25, 8))
        offset = float(np.median(wanted - slope * given))
    return Calibration(slope, offset, info.recommended_min_score, info.recall_by_height_px)


def _unconfirmed_logits(results: Sequence[Result]) -> Array:
    """The highest first."""
    scores = []
    for found, labels, _ in results:
        overlaps = pairwise_iou(found.xyxy_px, labels.xyxy[labels.is_person])
        scores.append(found.scores[~(overlaps > ON_A_PERSON_IOU).any(axis=1)])
    return -np.sort(-logit(np.concatenate(scores).astype(float).clip(max=MAX_SCORE)))
