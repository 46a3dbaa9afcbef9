"""`vru-perception eval jaad`: road-crossing intent from camera boxes."""

import argparse
from typing import Any

from vru_perception.base.paths import user_path
from vru_perception.cli.forecast_arguments import describe_columns
from vru_perception.intent.road_crossing import SHIPPED_ROAD_CROSSING_MODEL, RoadCrossingModel
from vru_perception.lab.datasets.jaad import read_jaad
from vru_perception.lab.evaluation.jaad import GROUPS, score


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=user_path, help="JAAD's annotations")
    parser.add_argument(
        "--model", type=user_path, default=SHIPPED_ROAD_CROSSING_MODEL, help="default: ours"
    )


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    return score(RoadCrossingModel.load(arguments.model), read_jaad(arguments.data, "test"))


def describe(figures: dict[str, Any]) -> str:
    return describe_columns(
        {
            group: {
                k.removeprefix(f"{group}_"): v for k, v in figures.items() if k.startswith(group)
            }
            for group in GROUPS
        }
    )
