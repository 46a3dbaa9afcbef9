"""`vru-perception eval unseen-places`: paths where the shipped model was never trained."""

import argparse
from typing import Any

from vru_perception.base.paths import user_path
from vru_perception.cli.forecast_arguments import add_model_argument, describe_columns
from vru_perception.intent.forecast import Forecaster
from vru_perception.intent.motion import HISTORY_STEP_S
from vru_perception.lab.datasets.trajectories import campus, eth_ucy
from vru_perception.lab.datasets.walks import tabulate
from vru_perception.lab.evaluation.crossing import score_crossing
from vru_perception.lab.evaluation.forecasts import Windows, ablations, score

describe = describe_columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=user_path, help="the folder that holds dut and eth_ucy")
    add_model_argument(parser)


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    forecaster, figures = Forecaster(arguments.model), {}
    for name, recordings in {
        "dut_roundabout": campus(arguments.data, "dut", "roundabout*"),
        "eth": eth_ucy(arguments.data, "eth", "test"),
        "hotel": eth_ucy(arguments.data, "hotel", "test"),
    }.items():
        walks = tabulate(recordings, HISTORY_STEP_S)
        windows = Windows.of(walks)
        figures[name] = score(forecaster, windows) | ablations(forecaster, windows)
        figures[name] |= {f"crossing_{k}": v for k, v in score_crossing(forecaster, walks).items()}
    return figures
