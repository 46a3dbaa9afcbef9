"""The scale of scores that all stages share, and how evidence moves a score along it."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from vru_perception.base.arrays import Array

# The detector's working threshold, as the detection stage scales it.
STRONG_SCORE = 0.5
# Clutter reaches this score all the time, so a weaker box is no evidence of anyone.
HINT_SCORE = 0.2
# One network looks at one shape twice, so a post that fools it in one image tends to in both.
SECOND_OPINION_WEIGHT = 0.5
# No box is surer than this, which keeps log-odds finite.
MAX_SCORE = 1 - 1e-6


def combine_scores(first: ArrayLike, second: ArrayLike, agreement: Array | float = 1.0) -> Array:
    """For one person seen by two cameras. Never below the higher: a camera cannot veto."""
    higher, lower = np.maximum(first, second), np.minimum(first, second)
    support = agreement * (logit(lower.clip(HINT_SCORE, MAX_SCORE)) - logit(HINT_SCORE))
    return np.maximum(higher, expit(logit(higher) + SECOND_OPINION_WEIGHT * support))


def reweighed(probabilities: Array, odds_factors: Array | float) -> Array:
    """Bayes' rule: evidence against ends what was doubtful, and hardly moves what was clear."""
    return probabilities * odds_factors / (probabilities * odds_factors + 1 - probabilities)
