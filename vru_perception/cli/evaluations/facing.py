"""`vru-perception eval facing`."""

import argparse
from typing import Any

from vru_perception.base.paths import user_path
from vru_perception.cli.table import format_table
from vru_perception.config import load_settings
from vru_perception.detection.camera.pose_model import PoseModel
from vru_perception.lab.evaluation.facing import score_facing

# Heading: key and format.
COLUMNS = {
    "people": ("people", "{}"),
    "median": ("median_error_deg", "{:.1f} deg"),
    "75%": ("p75_error_deg", "{:.0f} deg"),
    "90%": ("p90_error_deg", "{:.0f} deg"),
    "flips": ("flip_share", "{:.1%}"),
    "rms error": ("rms_error_deg", "{:.0f} deg"),
    "rms stated": ("rms_stated_std_deg", "{:.0f} deg"),
    "within 2 stated": ("within_2_stds", "{:.0%}"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=user_path, metavar="DATA", help="a folder with `image_2` and `label_2`")
    add("--config", type=user_path, help="the YAML file of settings")
    add("--model", type=user_path, help="an ONNX pose model, over the config's")


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    settings = load_settings(arguments.config)
    model = PoseModel(arguments.model or settings.detection.pose_model, settings.detection.threads)
    return score_facing(arguments.data, model, settings.sync.max_image_side_px)


def describe(figures: dict[str, Any]) -> str:
    rows = [
        [name.replace("_", " "), *(form.format(group[key]) for key, form in COLUMNS.values())]
        for name, group in {"all": figures, **figures["by_group"]}.items()
        if group["people"]
    ]
    return format_table([["", *COLUMNS], *rows])
