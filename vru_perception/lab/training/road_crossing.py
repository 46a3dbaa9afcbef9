"""Fits the model of road-crossing intent to JAAD."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from vru_perception.base.arrays import Array
from vru_perception.intent.road_crossing import RoadCrossingModel
from vru_perception.lab.datasets.jaad import JaadWindow
from vru_perception.lab.evaluation.jaad import window_features

# From three seconds before the step onto the road up to it: in a car, any moment is asked about.
LEADS_FRAMES = range(90, -1, -3)
CENTRES = 200
# In standard deviations. So wide a kernel suits a set of only about 900 people.
KERNEL_WIDTH = 7.0
PENALTY = 1.0
JITTERED_SHARE = 0.4
NEWTON_STEPS = 10


def training_features(windows: Sequence[JaadWindow]) -> Array:
    random = np.random.default_rng(0)
    jitters = [random if share < JITTERED_SHARE else None for share in random.random(len(windows))]
    return np.vstack([window_features([w], j) for w, j in zip(windows, jitters, strict=True)])


def fit(features: Array, windows: Sequence[JaadWindow]) -> RoadCrossingModel:
    truths, at_crosswalk = np.array([(each.will_cross, each.at_crosswalk) for each in windows]).T
    limits = np.quantile(features, [0.002, 0.998], axis=0)
    inside = features.clip(*limits)
    means, scales = inside.mean(axis=0), KERNEL_WIDTH * inside.std(axis=0)
    centres = (np.random.default_rng(0).choice(inside, CENTRES) - means) / scales
    model = RoadCrossingModel(limits, means, scales, centres, np.zeros(0), np.zeros(()))
    terms = model.terms(features)
    roughness = np.eye(terms.shape[1])
    roughness[:CENTRES, :CENTRES] = np.exp(-cdist(centres, centres, "sqeuclidean"))
    roughness += 1e-6 * np.eye(len(roughness))
    weights = _logistic(terms, truths, PENALTY * roughness, 0)
    known = terms[at_crosswalk] @ weights
    (shift,) = _logistic(np.ones((len(known), 1)), truths[at_crosswalk], np.eye(1), known)
    return replace(model, weights=weights, crosswalk_log_odds=np.array(shift))


def _logistic(terms: Array, truths: Array, penalty: Array, offsets: Array | float) -> Array:
    weights = np.zeros(terms.shape[1])
    for _ in range(NEWTON_STEPS):
        chances = expit(terms @ weights + offsets)
        curvature = terms.T @ (terms * (chances * (1 - chances))[:, None]) + penalty
        weights += np.linalg.solve(curvature, terms.T @ (truths - chances) - penalty @ weights)
    return weights
