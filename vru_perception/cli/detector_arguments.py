"""The options that say how to detect people in image files."""

import argparse
from typing import get_args

from vru_perception.config import load_settings, with_parameters
from vru_perception.paths import user_path
from vru_perception.settings import PairFusion, Settings


def add_detector_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=user_path, help="the YAML file of settings")
    parser.add_argument("--model", type=user_path, help="an ONNX detector, over the config's")
    parser.add_argument("--fusion", choices=get_args(PairFusion), help="how to join a pair")
    parser.add_argument("--force", action="store_true", help="replace earlier results")


def detector_settings(arguments: argparse.Namespace) -> Settings:
    given = {"detection.model": arguments.model, "detection.pair_fusion": arguments.fusion}
    changes = {name: str(value) for name, value in given.items() if value}
    return with_parameters(load_settings(arguments.config), changes, "the arguments")
