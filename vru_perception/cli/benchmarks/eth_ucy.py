"""`vru-perception eval eth-ucy`: the path model's architecture, trained anew for each fold."""

import argparse
import sys
from typing import Any

import numpy as np

from vru_perception.cli.export_environment import require_export_environment
from vru_perception.cli.forecast_arguments import describe_columns
from vru_perception.datasets.trajectories import ETH_UCY_SCENES, eth_ucy
from vru_perception.evaluation.eth_ucy import score_scene
from vru_perception.intent.forecast import Forecaster
from vru_perception.paths import model_cache, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=user_path, help="the set, or the folder that holds it")
    parser.add_argument(
        "--models",
        type=user_path,
        default=model_cache() / "eth_ucy",
        metavar="DIR",
        help="a model for each fold; a missing one is trained, which needs PyTorch and a minute",
    )
    parser.add_argument("--split", choices=("test", "val"), default="test", help="default: test")


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    recordings = {
        scene: eth_ucy(arguments.data, scene, arguments.split) for scene in ETH_UCY_SCENES
    }
    scenes = {}
    for scene in ETH_UCY_SCENES:
        model = arguments.models / f"{scene}.onnx"
        if not model.exists():
            require_export_environment(arguments.words)
            from vru_perception.training.paths.recipe import train_eth_ucy_fold

            print(f"Training {model} ...", file=sys.stderr, flush=True)
            train_eth_ucy_fold(arguments.data, scene, model)
        scenes[scene] = score_scene(Forecaster(model), recordings[scene])
    means = {key: np.mean([each[key] for each in scenes.values()]) for key in scenes["eth"]}
    return means | {"scenes": scenes}


def describe(figures: dict[str, Any]) -> str:
    means = {key: value for key, value in figures.items() if key != "scenes"}
    return describe_columns({"mean": means} | figures["scenes"])
