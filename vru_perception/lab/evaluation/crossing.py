"""Whether `crossing` is calibrated: recorded paths against the corridors of imagined cars."""

from dataclasses import replace

import numpy as np

from vru_perception.base.geometry import rotation_2d
from vru_perception.intent.conflicts import find_conflicts
from vru_perception.intent.features import turned_covariances
from vru_perception.intent.forecast import Forecaster, forecast_times_s
from vru_perception.intent.motion import HISTORY_STEPS
from vru_perception.lab.datasets.walks import Walks
from vru_perception.lab.evaluation.forecasts import WINDOW_STRIDE, kalman
from vru_perception.lab.evaluation.probabilities import calibration_error
from vru_perception.sensors.corridor import Corridor
from vru_perception.sensors.sets import EgoState
from vru_perception.settings import Settings

CAR_SPEED_MPS = 10.0
# Each person starts this far ahead of the car, and outside its corridor by up to 5 m.
AHEAD_M, ASIDE_M = 22.0, (1.5, 6.5)
MAX_WINDOWS = 5000


def score_crossing(forecaster: Forecaster, walks: Walks) -> dict[str, float]:
    settings, random = Settings(), np.random.default_rng(0)
    times_s = forecast_times_s(settings.intent.horizon_s)
    rows = walks.windows(HISTORY_STEPS, round(times_s[-1] / walks.step_s), WINDOW_STRIDE)
    rows = random.permutation(rows[walks.is_measured[rows]])[:MAX_WINDOWS]
    motion = walks.motion(rows, HISTORY_STEPS)
    corridor = Corridor(EgoState(speed_mps=CAR_SPEED_MPS), settings.vehicle, settings.intent)
    turns_rad = random.uniform(-np.pi, np.pi, len(rows))
    starts_m = np.column_stack([np.full(len(rows), AHEAD_M), random.uniform(*ASIDE_M, len(rows))])

    def placed(paths_m: np.ndarray) -> np.ndarray:
        relative_m = paths_m - motion.states[:, None, None, :2]
        return relative_m @ rotation_2d(-turns_rad)[:, None] + starts_m[:, None, None]

    x_m, y_m = np.moveaxis(placed(walks.future_m(rows, times_s)[:, None]), -1, 0).astype(np.float32)
    truths = corridor.contains(x_m, y_m).any(axis=(1, 2))
    figures = {"windows": len(rows), "crossed_percent": 100 * truths.mean()}
    for prefix, forecast in {
        "": forecaster.forecast(motion, times_s),
        "kalman_": kalman(motion.history_m, walks.is_cyclist[rows], times_s),
    }.items():
        spreads_m2 = turned_covariances(
            forecast.covariances_m2, np.exp(1j * turns_rad)[:, None, None]
        )
        forecast = replace(forecast, means_m=placed(forecast.means_m), covariances_m2=spreads_m2)
        crossing = find_conflicts(forecast, times_s, corridor, np.eye(4)).crossing
        figures[f"{prefix}ece"] = calibration_error(crossing, truths)
        figures[f"{prefix}brier"] = ((crossing - truths) ** 2).mean()
    return figures
