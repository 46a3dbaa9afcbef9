"""Beliefs about an angle that may have two peaks, since a back can look much like a chest.

A belief is four harmonics: its log-density is their sum with cos x, sin x, cos 2x and sin 2x.
"""

import numpy as np

from vru_perception.base.arrays import Array

# Steps of 7.5 degrees, finer than the sharpest belief that one image gives.
GRID_RAD = np.linspace(-np.pi, np.pi, 48, endpoint=False)


def waves(angles_rad: Array) -> Array:
    """What the harmonics weigh, along a new last axis."""
    turns = np.exp(1j * np.multiply.outer(angles_rad, [1, 2]))
    return turns.view(np.float64)


def wrapped(angles_rad: Array) -> Array:
    return (angles_rad + np.pi) % (2 * np.pi) - np.pi


GRID_WAVES = waves(GRID_RAD)
_GAPS_RAD = wrapped(GRID_RAD[:, None] - GRID_RAD)
# A bell this wide takes in one peak and nothing of its opposite.
_NEAR = np.exp(-0.5 * (_GAPS_RAD / np.radians(40)) ** 2)
_PULLS_RAD, _SQUARES_RAD2 = _NEAR * _GAPS_RAD, _GAPS_RAD**2


def turned(harmonics: Array, by_rad: Array) -> Array:
    """The beliefs (N, 4) about each angle plus `by_rad`."""
    pairs = harmonics.astype(np.float64).view(np.complex128)
    return (pairs * waves(by_rad).view(np.complex128)).view(np.float64)


def on_grid(harmonics: Array) -> Array:
    """Rows of probabilities."""
    logs = harmonics @ GRID_WAVES.T
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def peak_and_spread(probabilities: Array) -> tuple[Array, Array]:
    """The middle of each row's heavier peak, and the root-mean-square error expected of it.

    The error counts the other peak too, so a likely flip shows as a wide spread.
    """
    near = probabilities @ _NEAR
    rows, peaks = np.arange(len(near)), near.argmax(axis=1)
    shifts_rad = (probabilities @ _PULLS_RAD)[rows, peaks] / near[rows, peaks]
    spreads_rad = np.sqrt((probabilities @ _SQUARES_RAD2)[rows, peaks])
    return wrapped(GRID_RAD[peaks] + shifts_rad), spreads_rad
