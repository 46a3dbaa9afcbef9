"""The scores of the ETH/UCY benchmark."""

from vru_perception.intent.forecast import Forecaster, forecast_times_s
from vru_perception.lab.datasets.trajectories import (
    ETH_UCY_HORIZON_S,
    ETH_UCY_SEEN_STEPS,
    ETH_UCY_STEP_S,
)
from vru_perception.lab.datasets.walks import Recording, tabulate
from vru_perception.lab.evaluation.forecasts import path_errors_m


def score_scene(forecaster: Forecaster, recordings: list[Recording]) -> dict[str, float]:
    walks = tabulate(recordings, ETH_UCY_STEP_S)
    times_s = forecast_times_s(ETH_UCY_HORIZON_S, ETH_UCY_STEP_S)[1:]
    rows = walks.windows(ETH_UCY_SEEN_STEPS, len(times_s))
    motion, truth_m = walks.motion(rows, ETH_UCY_SEEN_STEPS), walks.future_m(rows, times_s)
    errors_m = path_errors_m(forecaster.forecast(motion, times_s).means_m, truth_m)
    before_m, now_m = motion.history_m[:, None, -2], motion.history_m[:, None, -1]
    steady_m = now_m + (now_m - before_m) * times_s[:, None] / ETH_UCY_STEP_S
    steady_errors_m = path_errors_m(steady_m[:, None], truth_m)
    return {
        "best_of_20_ade_m": errors_m.mean(axis=2).min(axis=1).mean(),
        "best_of_20_fde_m": errors_m[..., -1].min(axis=1).mean(),
        "ade_m": errors_m[:, 0].mean(),
        "fde_m": errors_m[:, 0, -1].mean(),
        "constant_velocity_ade_m": steady_errors_m.mean(),
        "constant_velocity_fde_m": steady_errors_m[..., -1].mean(),
    }
