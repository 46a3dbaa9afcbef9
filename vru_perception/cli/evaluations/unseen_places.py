"""`vru-perception eval unseen-places`: paths where the shipped model was never trained."""

import argparse
import sys
from typing import Any

from vru_perception.base.paths import user_path
from vru_perception.cli.forecast_arguments import add_model_argument, describe_columns
from vru_perception.intent.forecast import Forecaster
from vru_perception.intent.motion import HISTORY_STEP_S
from vru_perception.lab.datasets.junctions import dlr_ut, taf_bw
from vru_perception.lab.datasets.stanford_drone import stanford_drone
from vru_perception.lab.datasets.trajectories import campus, eth_ucy
from vru_perception.lab.datasets.walks import Recording, tabulate
from vru_perception.lab.evaluation.crossing import score_crossing
from vru_perception.lab.evaluation.forecasts import Windows, ablations, score

describe = describe_columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=user_path, help="the folder of the trajectory sets")
    parser.add_argument("--split", choices=("test", "val"), default="test", help="default: test")
    add_model_argument(parser)


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    forecaster, figures = Forecaster(arguments.model), {}
    for place, recordings in _places(arguments).items():
        everyone = tabulate(recordings, HISTORY_STEP_S)
        kinds = {place: everyone}
        if everyone.is_cyclist.any():
            kinds = {
                f"{place}_pedestrian": everyone.only(~everyone.is_cyclist),
                f"{place}_cyclist": everyone.only(everyone.is_cyclist),
            }
        for name, walks in kinds.items():
            if not walks.is_measured.any():
                continue
            windows, crossing = Windows.of(walks), score_crossing(forecaster, walks)
            figures[name] = score(forecaster, windows) | ablations(forecaster, windows)
            figures[name] |= {f"crossing_{key}": value for key, value in crossing.items()}
    return figures


def _places(arguments: argparse.Namespace) -> dict[str, list[Recording]]:
    root = arguments.data
    if arguments.split == "val":
        return {"karlsruhe": taf_bw(root), "stanford": stanford_drone(root, "little")}
    places = {
        "dut_roundabout": campus(root, "dut", "roundabout*"),
        "eth": eth_ucy(root, "eth", "test"),
        "hotel": eth_ucy(root, "hotel", "test"),
    }
    if (root / "dlr_ut").is_dir():
        return places | {"brunswick": dlr_ut(root)}
    print(f"{root} holds no dlr_ut, so no cyclists are scored.", file=sys.stderr)
    return places
