"""The options that say how to detect people in image files."""

import argparse
from typing import get_args

from vru_perception.cli.rig_arguments import add_settings_arguments, given_settings
from vru_perception.config import with_parameters
from vru_perception.settings import PairFusion, Settings


def add_detector_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_arguments(parser)
    parser.add_argument("--fusion", choices=get_args(PairFusion), help="how to join a pair")
    parser.add_argument("--force", action="store_true", help="replace earlier results")


def detector_settings(arguments: argparse.Namespace) -> Settings:
    fusion = {"detection.pair_fusion": arguments.fusion} if arguments.fusion else {}
    return with_parameters(given_settings(arguments), fusion, "--fusion")
