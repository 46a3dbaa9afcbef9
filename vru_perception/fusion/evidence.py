"""Evidence multiplies the odds of a person, and never vetoes."""

from vru_perception.arrays import Array


def reweighed(probabilities: Array, odds_factors: Array | float) -> Array:
    """Bayes' rule: evidence against ends what was doubtful, and hardly moves what was clear."""
    return probabilities * odds_factors / (probabilities * odds_factors + 1 - probabilities)
