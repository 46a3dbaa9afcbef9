"""`vru-perception eval eth-ucy`: the path model's architecture, trained anew for each fold."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from vru_perception.base.paths import user_path
from vru_perception.cli.export_environment import require_export_environment
from vru_perception.cli.forecast_arguments import describe_columns
from vru_perception.intent.forecast import Forecaster
from vru_perception.lab.datasets.trajectories import ETH_UCY_SCENES, eth_ucy
from vru_perception.lab.evaluation.eth_ucy import score_scene


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=user_path, help="the set, or the folder that holds it")
    parser.add_argument(
        "--models",
        type=user_path,
        metavar="DIR",
        help="keeps a model for each fold, and trains only the missing ones, with PyTorch",
    )
    parser.add_argument("--split", choices=("test", "val"), default="test", help="default: test")


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    recordings = {
        scene: eth_ucy(arguments.data, scene, arguments.split) for scene in ETH_UCY_SCENES
    }
    scenes = {
        scene: score_scene(_model(arguments, scene), recordings[scene]) for scene in recordings
    }
    means = {key: np.mean([each[key] for each in scenes.values()]) for key in scenes["eth"]}
    return means | {"scenes": scenes}


def _model(arguments: argparse.Namespace, scene: str) -> Forecaster:
    if arguments.models and (kept := arguments.models / f"{scene}.onnx").exists():
        return Forecaster(kept)
    require_export_environment(arguments.words)
    from vru_perception.lab.training.paths.recipe import train_eth_ucy_fold

    print(f"Training the fold {scene} ...", file=sys.stderr, flush=True)
    with TemporaryDirectory() as scratch:
        model = Path(arguments.models or scratch, f"{scene}.onnx")
        train_eth_ucy_fold(arguments.data, scene, model)
        return Forecaster(model)


def describe(figures: dict[str, Any]) -> str:
    means = {key: value for key, value in figures.items() if key != "scenes"}
    return describe_columns({"mean": means} | figures["scenes"])
