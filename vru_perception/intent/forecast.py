"""Weighted future paths: the physical filter's forecast, corrected by a learned model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.detection.runtime.session import Session
from vru_perception.intent.features import headings, model_inputs, spread_terms, turned_covariances
from vru_perception.intent.motion import Motion

SHIPPED_PATH_MODEL = SHIPPED_MODELS / "paths.onnx"
STEP_S = 0.2
# Spreads an uncorrected path by 0.25 m after 1 s and 2 m after 4 s.
ACCELERATION_M2PS3 = 0.2
# Between each pair of values the correction fades out, since the model has seen no such track.
ODD_SPEED_MPS = (10.0, 14.0)
ODD_SPEED_STD_MPS = (0.5, 1.5)
ODD_UNSEEN_S = (0.6, 1.1)
# Bounds memory for a large file of tracks.
MAX_BATCH = 2048


@dataclass(frozen=True)
class Forecast:
    """By person, path and time."""

    weights: Array
    means_m: Array
    covariances_m2: Array  # xx, xy, yy
    # Of waiting, starting, moving and stopping; NaN where the model has no say.
    motion_probabilities: Array

    def likeliest_first(self) -> list[list[int]]:
        """Each person's paths, without those of no weight."""
        orders, counts = (-self.weights).argsort(kind="stable"), (self.weights > 0).sum(axis=1)
        return [
            order[:count] for order, count in zip(orders.tolist(), counts.tolist(), strict=True)
        ]


def forecast_times_s(horizon_s: float, step_s: float = STEP_S) -> Array:
    """From now, which is included."""
    return np.arange(round(horizon_s / step_s) + 1) * step_s


def steady_forecast(
    states: Array,
    covariances: Array,
    times_s: Array,
    acceleration_m2ps3: Array | float = ACCELERATION_M2PS3,
) -> Forecast:
    """One path at constant velocity."""
    means_m = states[:, None, :2] + times_s[:, None] * states[:, None, 2:]
    drift_m2 = np.multiply.outer(acceleration_m2ps3, np.outer(times_s**3 / 3, [1, 0, 1]))
    spreads_m2 = times_s[:, None] ** np.arange(3) @ spread_terms(covariances) + drift_m2
    unknown = np.full((len(states), 4), np.nan)
    return Forecast(np.ones((len(states), 1)), means_m[:, None], spreads_m2[:, None], unknown)


class Forecaster:
    def __init__(self, model: Path = SHIPPED_PATH_MODEL) -> None:
        # So small a model takes longer to share among threads, or send to a GPU, than to run.
        self._session = Session(model, "cpu", threads=1)
        if "spreads" not in self._session.inputs:
            raise UserError(f"{model} is not a model from `train paths`.")

    def forecast(self, motion: Motion, times_s: Array) -> Forecast:
        if not len(motion):
            return steady_forecast(motion.states, motion.covariances, times_s)
        starts = range(0, len(motion), MAX_BATCH)
        parts = [self._blended(motion[start : start + MAX_BATCH], times_s) for start in starts]
        return Forecast(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def _blended(self, motion: Motion, times_s: Array) -> Forecast:
        learned, trust = self._learned(motion, times_s), _trust(motion)[:, None]
        if trust.min() == 1:
            return learned
        steady = steady_forecast(motion.states, motion.covariances, times_s)
        only_first = np.arange(learned.weights.shape[1]) == 0

        def blend(physical: Array, corrected: Array) -> Array:
            share = trust.reshape(-1, *[1] * (corrected.ndim - 1))
            return np.where(share > 0, physical + share * (corrected - physical), physical)

        return Forecast(
            blend(only_first, learned.weights),
            blend(steady.means_m, learned.means_m),
            blend(steady.covariances_m2, learned.covariances_m2),
            np.where(trust >= 0.5, learned.motion_probabilities, np.nan),
        )

    def _learned(self, motion: Motion, times_s: Array) -> Forecast:
        out = self._session.run(model_inputs(motion) | {"times_s": times_s.astype(np.float32)})
        turns = headings(motion)[:, None, None].astype(np.complex64)
        offsets_m = (out["means_m"].view(np.complex64) * turns[..., None]).view(np.float32)
        return Forecast(
            out["weights"].astype(float),
            offsets_m + motion.states[:, None, None, :2],
            turned_covariances(out["covariances_m2"], turns),
            out["motion_probabilities"],
        )


def _trust(motion: Motion) -> Array:
    """From 1 for a track like those that the model learnt from, to 0 for one that is not."""
    is_seen = ~np.isnan(motion.history_m[:, ::-1, 0])
    unseen_s = np.where(is_seen.any(axis=1), is_seen.argmax(axis=1) * motion.step_s, np.inf)
    variances = motion.covariances[:, [2, 3], [2, 3]]
    return (
        np.interp(np.hypot(*motion.states[:, 2:].T), ODD_SPEED_MPS, [1, 0])
        * np.interp(np.sqrt(variances.max(axis=1)), ODD_SPEED_STD_MPS, [1, 0])
        * np.interp(unseen_s, ODD_UNSEEN_S, [1, 0])
    )
