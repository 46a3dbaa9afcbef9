"""How good probabilities of yes or no are."""

import numpy as np
from scipy.stats import rankdata

from vru_perception.base.arrays import Array

CALIBRATION_BINS = 10


def calibration_error(probabilities: Array, truths: Array) -> float:
    """The mean gap between claim and outcome, over bins of equal width."""
    bins = (probabilities * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, probabilities - truths)).sum() / len(truths))


def scores(probabilities: Array, truths: Array) -> dict[str, float]:
    """A figure that needs both answers to occur is NaN without them."""
    says_yes, yes_count = probabilities > 0.5, truths.sum()
    hits, no_count = (says_yes & truths).sum(), len(truths) - yes_count
    pairs_in_order = rankdata(probabilities)[truths].sum() - yes_count * (yes_count + 1) / 2
    with np.errstate(invalid="ignore"):
        return {
            "windows": len(truths),
            "positives": yes_count,
            "f1": 2 * hits / (says_yes.sum() + yes_count),
            "roc_auc": pairs_in_order / (yes_count * no_count),
            "balanced_accuracy": (hits / yes_count + (~says_yes & ~truths).sum() / no_count) / 2,
            "ece": calibration_error(probabilities, truths) if len(truths) else np.nan,
        }
