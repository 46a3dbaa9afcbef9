"""`vru-perception eval road`."""

import argparse
from math import isnan
from typing import Any

from vru_perception.base.paths import user_path
from vru_perception.cli.rig_arguments import add_settings_arguments, given_settings
from vru_perception.cli.table import format_table
from vru_perception.detection.camera.finder import PeopleFinder
from vru_perception.lab.datasets.road_sets import read_road_folder
from vru_perception.lab.evaluation.road import score_road

HEADS = {"road_iou": "road IoU", "pavement_iou": "pavement IoU", "place_accuracy": "places right"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "images in image_2, masks in road, and optionally KITTI's labels in label_2"
    parser.add_argument("data", type=user_path, metavar="DATA", help=text)
    add_settings_arguments(parser)


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    images = read_road_folder(arguments.data)
    return score_road(PeopleFinder(given_settings(arguments).detection).detector, images)


def describe(figures: dict[str, Any]) -> str:
    counts = [str(figures["images"]), str(figures["people"])]
    shares = ["-" if isnan(figures[key]) else f"{figures[key]:.3f}" for key in HEADS]
    return format_table([["images", "people", *HEADS.values()], counts + shares])
