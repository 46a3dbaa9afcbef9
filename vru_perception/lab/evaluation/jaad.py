"""Scores road-crossing intent on JAAD."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from vru_perception.base.arrays import Array
from vru_perception.intent.road_crossing import RoadCrossingModel, scene_features
from vru_perception.lab.datasets.jaad import TIMES_S, JaadWindow
from vru_perception.lab.evaluation.probabilities import scores

GROUPS = ("all", "beh", "not_yet_crossing", "jittered")
# A detector at 10 Hz, each of whose edges is off by this share of the box's height.
DETECTOR_FRAME_STEP, DETECTOR_JITTER = 3, 0.015


def window_features(windows: Sequence[JaadWindow], jitter: Generator | None = None) -> Array:
    """With `jitter`, of boxes as a detector in a car would give them."""
    rows = []
    for window in windows:
        outlines, times_s = window.outlines, TIMES_S
        if jitter:
            outlines, times_s = outlines[:, ::DETECTOR_FRAME_STEP], times_s[::DETECTOR_FRAME_STEP]
            heights = outlines[..., 3:] - outlines[..., 1:2]
            outlines = outlines + heights * jitter.normal(0, DETECTOR_JITTER, outlines.shape)
        rows.append(scene_features(outlines, times_s)[0])
    return np.array(rows)


def score(model: RoadCrossingModel, windows: Sequence[JaadWindow]) -> dict[str, float]:
    clean, jittered = (
        expit(model.log_odds(window_features(windows, jitter)))
        for jitter in (None, np.random.default_rng(0))
    )
    truths, has_behaviour, is_under_way = np.array(
        [(each.will_cross, each.has_behaviour, each.is_crossing_already) for each in windows]
    ).T
    every = [
        scores(clean, truths),
        scores(clean[has_behaviour], truths[has_behaviour]),
        scores(clean[~is_under_way], truths[~is_under_way]),
        scores(jittered, truths),
    ]
    by_group = zip(GROUPS, every, strict=True)
    return {f"{name}_{key}": value for name, each in by_group for key, value in each.items()}
