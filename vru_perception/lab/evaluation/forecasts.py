"""Scores forecasts of paths, beside a Kalman filter's, by their error and their spread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.intent.conflicts import drawn_m
from vru_perception.intent.forecast import Forecast, Forecaster, forecast_times_s, steady_forecast
from vru_perception.intent.motion import HISTORY_STEP_S, HISTORY_STEPS, Motion
from vru_perception.intent.motion_map import MotionMap
from vru_perception.lab.datasets.walks import Walks

TIMES_S = forecast_times_s(2.5, HISTORY_STEP_S)[1:]
WINDOW_STRIDE = 2
REGION_PROBABILITY = 0.9
KALMAN_SENSOR_M = 0.05
KALMAN_PEDESTRIAN_M2PS3, KALMAN_CYCLIST_M2PS3 = 1.0, 0.03
KALMAN_FIRST_SPEED_STD_MPS = 10.0


@dataclass(frozen=True)
class Windows:
    motion: Motion
    kalman_past_m: Array
    truth_m: Array  # at TIMES_S
    is_cyclist: Array

    @classmethod
    def of(cls, walks: Walks) -> "Windows":
        rows = walks.windows(HISTORY_STEPS, len(TIMES_S), WINDOW_STRIDE)
        rows = rows[walks.is_measured[rows]]
        motion = walks.motion(rows, HISTORY_STEPS)
        return cls(motion, motion.history_m, walks.future_m(rows, TIMES_S), walks.is_cyclist[rows])

    @classmethod
    def joined(cls, parts: Sequence["Windows"]) -> "Windows":
        motions, *columns = zip(*(vars(part).values() for part in parts), strict=True)
        steps_s, *inputs = zip(*(vars(motion).values() for motion in motions), strict=True)
        return cls(Motion(steps_s[0], *map(np.concatenate, inputs)), *map(np.concatenate, columns))

    def __getitem__(self, rows: Array) -> "Windows":
        return Windows(*(column[rows] for column in vars(self).values()))

    def without(self, name: str) -> "Windows":
        """With that field of the motion hidden from the model."""
        hidden = {name: getattr(self.motion, name) * np.nan}
        return replace(self, motion=replace(self.motion, **hidden))


def score(forecaster: Forecaster, windows: Windows) -> dict[str, float]:
    motion, truth_m, figures = windows.motion, windows.truth_m, {}
    for prefix, forecast in {
        "": forecaster.forecast(motion, TIMES_S),
        "kalman_": kalman(windows.kalman_past_m, windows.is_cyclist, TIMES_S),
        "uncorrected_": steady_forecast(motion.states, motion.covariances, TIMES_S),
    }.items():
        errors_m = path_errors_m(forecast.means_m[:, :1], truth_m)
        figures[f"{prefix}ade_m"] = errors_m.mean()
        figures[f"{prefix}fde_m"] = errors_m[..., -1].mean()
        figures[f"{prefix}in_90_region_percent"] = 100 * in_region(forecast, truth_m).mean()
    gain_percent = 100 * (1 - figures["ade_m"] / figures["kalman_ade_m"])
    return {"windows": len(motion), "under_kalman_percent": gain_percent} | figures


def score_with_map(forecaster: Forecaster, windows: Windows, known: MotionMap) -> dict[str, float]:
    """The windows are in the map's frame."""
    motion, truth_m = windows.motion, windows.truth_m
    people = motion.states, motion.cyclist_probability
    forecast = known.corrected(forecaster.forecast(motion, TIMES_S), *people, TIMES_S, np.eye(4))
    baseline = kalman(windows.kalman_past_m, windows.is_cyclist, TIMES_S)
    own_m, kalman_m = (
        path_errors_m(f.means_m[:, :1], truth_m).mean() for f in (forecast, baseline)
    )
    return {
        "with_map_under_kalman_percent": 100 * (1 - own_m / kalman_m),
        "with_map_ade_m": own_m,
        "with_map_in_90_region_percent": 100 * in_region(forecast, truth_m).mean(),
    }


def ablations(forecaster: Forecaster, windows: Windows) -> dict[str, float]:
    return {
        "without_neighbours_ade_m": ade_m(forecaster, windows.without("neighbour_states")),
        "without_car_ade_m": ade_m(forecaster, windows.without("car_states")),
    }


def ade_m(forecaster: Forecaster, windows: Windows) -> float:
    means_m = forecaster.forecast(windows.motion, TIMES_S).means_m[:, :1]
    return path_errors_m(means_m, windows.truth_m).mean() if len(means_m) else np.nan


def path_errors_m(means_m: Array, truth_m: Array) -> Array:
    """By person, path and time."""
    return np.linalg.norm(means_m - truth_m[:, None], axis=-1)


def kalman(past_m: Array, is_cyclist: Array, times_s: Array) -> Forecast:
    """The baseline: constant velocity, from positions at 10 Hz that are NaN where unseen."""
    dt_s, count = HISTORY_STEP_S, len(past_m)
    noises = np.where(is_cyclist, KALMAN_CYCLIST_M2PS3, KALMAN_PEDESTRIAN_M2PS3)
    step, unit = np.array([[1, dt_s], [0, 1]]), np.array([[dt_s**2 / 3, dt_s / 2], [dt_s / 2, 1]])
    # The axes share one covariance. A vague first position makes the first sighting the start.
    states = np.stack([np.nanmean(past_m, axis=1), np.zeros((count, 2))], axis=1)
    covariances = np.tile(np.diag([1e6, KALMAN_FIRST_SPEED_STD_MPS**2]), (count, 1, 1))
    for positions_m in past_m.swapaxes(0, 1):
        states = step @ states
        covariances = step @ covariances @ step.T + noises[:, None, None] * dt_s * unit
        gains = covariances[:, :, :1] / (covariances[:, :1, :1] + KALMAN_SENSOR_M**2)
        gains[np.isnan(positions_m[:, 0])] = 0
        states = states + gains * np.nan_to_num(positions_m - states[:, 0])[:, None]
        covariances = covariances - gains * covariances[:, :1]
    return steady_forecast(states.reshape(-1, 4), np.kron(covariances, np.eye(2)), times_s, noises)


def in_region(forecast: Forecast, truth_m: Array) -> Array:
    """Whether the last true position lies in the smallest region of REGION_PROBABILITY."""
    means_m = (forecast.means_m[:, :, -1] - truth_m[:, None, -1])[..., None]
    spreads_m2, weights = forecast.covariances_m2[:, :, -1], forecast.weights[..., None]
    xx, xy, yy = np.moveaxis(spreads_m2, -1, 0)[..., None]
    determinants = xx * yy - xy**2

    def density(x_m: Array, y_m: Array) -> Array:
        dx, dy = x_m[:, None] - means_m[:, :, 0], y_m[:, None] - means_m[:, :, 1]
        distances = (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinants
        return (weights * np.exp(-distances / 2) / np.sqrt(determinants)).sum(axis=1)

    at_truth = density(*np.zeros((2, len(truth_m), 1)))
    by_path = np.stack(drawn_m(means_m[..., 0], spreads_m2)).transpose(2, 0, 1, 3)
    denser = np.column_stack([(density(*draws) > at_truth).mean(axis=1) for draws in by_path])
    return (forecast.weights * denser).sum(axis=1) < REGION_PROBABILITY
