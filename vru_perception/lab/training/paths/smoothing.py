"""The same paths as other makers of tracks would have published them.

Each set is smoothed in its own way, and the smoothing decides how far the last step's velocity
and acceleration can be trusted. A model that has met only one way misreads all the others.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.fft import dct, idct
from scipy.signal import lfilter

from vru_perception.base.arrays import Array
from vru_perception.lab.datasets.walks import Recording, Walk

# The jitter of the detections before they are smoothed, and of the positions afterwards.
RAW_NOISE_M, LEFT_NOISE_M = (0.005, 0.1), (0.0003, 0.01)
LEFT_NOISE_SHARE = 0.4
# Of the low-pass filter: 2 is a Kalman smoother of constant velocity, and 3 of acceleration.
ORDERS = (1, 1.5, 2, 2, 2, 3, 4)
# Smoothed afterwards, tracked live, and labelled in key frames.
STYLE_SHARES = (0.7, 0.15, 0.15)
# So that no speed or rhythm gives the place away.
TEMPO_RANGE = 0.2


def smoothed(
    recordings: list[Recording], spans_s: tuple[float, float], step_s: float, random: Generator
) -> list[Recording]:
    """Each recording plays at its own tempo, and each person has a smoother of their own."""
    results = []
    for recording in recordings:
        tempo = np.exp(random.uniform(-TEMPO_RANGE, TEMPO_RANGE))
        people, cars = (
            [replace(walk, times_s=walk.times_s / tempo) for walk in walks]
            for walks in (recording.people, recording.cars)
        )
        people = [each for each in people if np.ptp(each.times_s) > 10 * step_s]
        results.append(Recording([_smoothed(p, spans_s, step_s, random) for p in people], cars))
    return results


def _smoothed(walk: Walk, spans_s: tuple[float, float], step_s: float, random: Generator) -> Walk:
    span_s, raw_m, left_m = np.exp(random.uniform(*np.log([spans_s, RAW_NOISE_M, LEFT_NOISE_M]).T))
    steps = np.arange(np.ceil(walk.times_s[0] / step_s), walk.times_s[-1] / step_s)
    times_s = steps * step_s
    path_m = np.column_stack([np.interp(times_s, walk.times_s, x) for x in walk.positions_m.T])
    path_m += random.normal(0, raw_m, path_m.shape)
    style = (_low_passed_m, _tracked_m, _keyframed_m)[int(random.choice(3, p=STYLE_SHARES))]
    path_m = style(path_m, span_s / step_s, random)
    path_m += random.normal(0, left_m * (random.random() < LEFT_NOISE_SHARE), path_m.shape)
    return Walk(times_s, path_m, walk.is_cyclist)


def _low_passed_m(path_m: Array, span_steps: float, random: Generator) -> Array:
    """Smoothed afterwards, so that each position knows a little of the future."""
    # Filtering the steps, mirrored at both ends, keeps the speed there.
    spectrum = dct(np.diff(path_m, axis=0), axis=0)
    rates_rad = np.pi * np.arange(len(spectrum)) / len(spectrum)
    gains = 1 / (1 + (rates_rad * span_steps) ** (2 * random.choice(ORDERS)))
    smooth_m = np.vstack([[0, 0], idct(spectrum * gains[:, None], axis=0).cumsum(axis=0)])
    return smooth_m + (path_m - smooth_m).mean(axis=0)


def _tracked_m(path_m: Array, span_steps: float, random: Generator) -> Array:
    """By a live alpha-beta filter, which lags and overshoots."""
    alpha = 1 - np.exp(-1 / span_steps)
    beta = alpha**2 / (2 - alpha) * random.uniform(0.5, 1)
    # The filter starts with the right velocity, as if it had been running before.
    line_m = path_m[0] + np.outer(range(len(path_m)), path_m[8] - path_m[0]) / 8
    taps = [alpha, beta - alpha], [1, alpha + beta - 2, 1 - alpha]
    return line_m + lfilter(*taps, path_m - line_m, axis=0)


def _keyframed_m(path_m: Array, span_steps: float, random: Generator) -> Array:
    """Straight lines between the frames that were labelled."""
    steps = np.arange(len(path_m))
    keys = np.union1d(steps[:: 2 + round(span_steps * random.uniform(1, 2))], steps[-1:])
    return np.column_stack([np.interp(steps, keys, x[keys]) for x in path_m.T])
