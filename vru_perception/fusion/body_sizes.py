"""How likely a person is to be of a given size. All are densities over the size's logarithm."""

import numpy as np

from vru_perception.base.arrays import Array

ADULT_M, ADULT_SPREAD = 1.73, 0.07
# Children, wheelchair users, and whoever sits or stoops.
SHORT_M, SHORT_SPREAD, SHORT_SHARE = 1.2, 0.22, 0.2
# The width of their box: their length when seen from the side, and less at a slant.
LYING_M, LYING_SPREAD = 1.5, 0.3
# Width over height of a box: a full stride makes the first, and nobody upright the second.
UPRIGHT_ASPECT, LYING_ASPECT = 0.9, 1.5


def normal(deviations: Array, std: Array | float) -> Array:
    return np.exp(-0.5 * (deviations / std) ** 2) / std


def about(sizes_m: Array, usual_m: Array | float, spread: float) -> Array:
    return normal(np.log(np.maximum(sizes_m, 0.01) / usual_m), spread)


def upright_density(heights_m: Array, blur: float = 0.0) -> Array:
    """`blur` is the relative error of the heights."""
    adult = about(heights_m, ADULT_M, np.hypot(ADULT_SPREAD, blur))
    short = about(heights_m, SHORT_M, np.hypot(SHORT_SPREAD, blur))
    return (1 - SHORT_SHARE) * adult + SHORT_SHARE * short


def lying_density(lengths_m: Array) -> Array:
    return about(lengths_m, LYING_M, LYING_SPREAD)


def lying_share(aspects: Array, riding: Array) -> Array:
    """A rider seen from the side is as wide as tall."""
    return np.interp(aspects / (1 + riding), [UPRIGHT_ASPECT, LYING_ASPECT], [0.0, 0.9])
