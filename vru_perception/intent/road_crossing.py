"""Whether a pedestrian means to cross the road, from half a second of camera boxes.

An outline is a box as a level camera that looks straight ahead would see it: left, top, right and
bottom, as tangents. Features are angles or body heights, so no lens or mounting shows in them.
"""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.paths import SHIPPED_MODELS

SHIPPED_ROAD_CROSSING_MODEL = SHIPPED_MODELS / "road_crossing.npz"
WINDOW_S = 0.5
MIN_SIGHTINGS = 4
# The tallest in view. Those farther off say little, and all pairs would cost the square.
CONTEXT_PEOPLE = 12
LOOK_AHEAD_S = 1.5
# Of the windows that the model learnt from.
USUAL_CROSSING_SHARE = 0.2


@dataclass(frozen=True)
class RoadCrossingModel:
    """Kernel logistic regression on standardised features."""

    limits: Array  # lowest and highest of each feature in training
    means: Array
    scales: Array
    centres: Array
    weights: Array
    # What a marked crosswalk nearby adds.
    crosswalk_log_odds: Array

    @classmethod
    def load(cls, path: Path = SHIPPED_ROAD_CROSSING_MODEL) -> "RoadCrossingModel":
        try:
            with np.load(path) as arrays:
                return cls(**arrays)
        except (ValueError, TypeError, EOFError, BadZipFile):
            raise UserError(f"{path} is not a model from `train road-crossing`.") from None

    def log_odds(self, features: Array) -> Array:
        return self.terms(features) @ self.weights

    def terms(self, features: Array) -> Array:
        scaled = (features.clip(*self.limits) - self.means) / self.scales
        likeness = np.exp(-cdist(scaled, self.centres, "sqeuclidean"))
        return np.column_stack([likeness, scaled, np.ones(len(scaled))])


def summaries(outlines: Array, times_s: Array) -> Array:
    """For outlines (..., time, 4) that are NaN where unseen. NaN for one too seldom seen."""
    left, top, right, bottom = np.moveaxis(outlines, -1, 0)
    heights, bearings = (bottom - top).clip(min=1e-4), (left + right) / 2
    series = np.stack([bearings / heights, bearings, np.log(heights), (right - left) / heights])
    is_seen = ~np.isnan(heights)
    counts = is_seen.sum(axis=-1, keepdims=True)
    shares = is_seen / np.where(counts >= MIN_SIGHTINGS, counts, np.nan)
    series = np.where(is_seen, series, 0)
    lags_s = times_s - (shares * times_s).sum(axis=-1, keepdims=True)
    means = (shares * series).sum(axis=-1)
    rates = (shares * lags_s * series).sum(axis=-1) / (shares * lags_s**2).sum(axis=-1)
    # A stride opens and closes the box.
    strides = np.sqrt((shares * (series[3] - means[3, ..., None]) ** 2).sum(axis=-1))
    # So does a detector's jitter, but that also shakes the height.
    shakes = series[2] - means[2, ..., None] - rates[2, ..., None] * lags_s
    return np.stack([*means, *rates[:3], strides, np.sqrt((shares * shakes**2).sum(axis=-1))], -1)


def features(own: Array, others: Array) -> Array:
    """From summaries: (person, value), and (person, other, value) with NaN for nobody."""
    aside, bearing, size, aspect, sidestep, swing, looming, stride, shake = own.T
    # Left and right are alike, so everyone is mirrored onto the right.
    side = np.where(bearing < 0, -1, 1)
    aside, sidestep, swing = side * aside, side * sidestep, side * swing / np.exp(size)

    is_there = ~np.isnan(others[..., 0])
    others = np.where(is_there[..., None], others, 0)
    their_aside, their_size = side[:, None] * others[..., 0], others[..., 2]
    nearness = is_there * np.exp(
        -np.abs(their_aside - aside[:, None]) / 2 - 3 * np.abs(their_size - size[:, None])
    )
    their_sidestep = np.arcsinh(side[:, None] * others[..., 4])
    counts = is_there, their_size > size[:, None], np.abs(their_aside) < aside[:, None]
    return np.column_stack(
        [
            *np.arcsinh([aside, sidestep, aside + LOOK_AHEAD_S * sidestep, 2 * swing, 4 * looming]),
            *np.arcsinh(np.abs([sidestep, 2 * swing])),
            *(size, side * bearing, aspect, np.log(stride + 0.01), np.log(shake + 0.005)),
            *(np.log1p((is_there & each).sum(axis=1)) for each in counts),
            np.tanh(nearness.sum(axis=1)),
            (nearness * their_sidestep).sum(axis=1) / (0.2 + nearness.sum(axis=1)),
            np.arcsinh(4 * others[..., 6].sum(axis=1) / is_there.sum(axis=1).clip(min=1)),
        ]
    )


def scene_features(outlines: Array, times_s: Array) -> Array:
    """For everyone in one scene, as (person, time, 4)."""
    own = summaries(outlines, times_s)
    tallest = np.argsort(-own[:, 2], kind="stable")[:CONTEXT_PEOPLE]
    is_self = tallest == np.arange(len(own))[:, None]
    return features(own, np.where(is_self[..., None], np.nan, own[tallest]))
