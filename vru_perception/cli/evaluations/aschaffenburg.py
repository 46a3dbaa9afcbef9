"""`vru-perception eval aschaffenburg`: paths, motion states and crossing at one junction."""

import argparse
from typing import Any

from vru_perception.base.paths import user_path
from vru_perception.cli.forecast_arguments import add_model_argument, describe_columns
from vru_perception.intent.forecast import Forecaster
from vru_perception.intent.motion import HISTORY_STEP_S
from vru_perception.lab.datasets.trajectories import aschaffenburg
from vru_perception.lab.datasets.walks import tabulate
from vru_perception.lab.evaluation.crossing import score_crossing
from vru_perception.lab.evaluation.forecasts import Windows, score, score_with_map
from vru_perception.lab.evaluation.motion_states import score_motion_states
from vru_perception.lab.training import motion_map

describe = describe_columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=user_path, help="the set, or the folder that holds it")
    parser.add_argument("--split", choices=("test", "val"), default="test", help="default: test")
    parser.add_argument(
        "--map", action="store_true", help="also with a motion map made from the training split"
    )
    add_model_argument(parser)


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    forecaster, recordings = (
        Forecaster(arguments.model),
        aschaffenburg(arguments.data, arguments.split),
    )
    figures = {}
    if arguments.map:
        known = motion_map.fit(aschaffenburg(arguments.data, "train"), forecaster)
    for name, is_cyclist in (("pedestrian", False), ("cyclist", True)):
        if chosen := [each for each in recordings if each.people[0].is_cyclist == is_cyclist]:
            walks = tabulate(chosen, HISTORY_STEP_S)
            figures[name] = score(forecaster, windows := Windows.of(walks))
            if arguments.map:
                figures[name] |= score_with_map(forecaster, windows, known)
            figures[name] |= score_motion_states(forecaster, walks)
            figures[name] |= {
                f"crossing_{k}": v for k, v in score_crossing(forecaster, walks).items()
            }
    return figures
