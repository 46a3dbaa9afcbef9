"""`vru-perception eval drive`."""

import argparse
from typing import Any

from vru_perception.bags.drive_writer import TRUTH_NAME
from vru_perception.bags.reader import BagReader
from vru_perception.base.paths import user_path
from vru_perception.cli.rig_arguments import add_rig_arguments, rig_settings
from vru_perception.cli.table import format_table
from vru_perception.lab.evaluation.drive import FOUND_WITHIN_M, scenes_of, score_drive
from vru_perception.lab.evaluation.drive_truth import read_truth


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=user_path, metavar="BAG")
    parser.add_argument("--truth", type=user_path, help=f"if not {TRUTH_NAME} in the bag's folder")
    parser.add_argument(
        "--labelled-frames-only",
        action="store_true",
        help="skip frames that have no label, rather than take them to hold nobody",
    )
    add_rig_arguments(parser)


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    with BagReader(arguments.bag) as bag:
        folder = arguments.bag if arguments.bag.is_dir() else arguments.bag.parent
        labels = read_truth(arguments.truth or folder / TRUTH_NAME)
        settings = rig_settings(arguments, bag)
        scenes, horizon_s = scenes_of(bag, settings), settings.intent.horizon_s
        return score_drive(scenes, labels, horizon_s, labelled_only=arguments.labelled_frames_only)


def describe(figures: dict[str, Any]) -> str:
    heads = ["labels", f"found within {FOUND_WITHIN_M:g} m", "rightly classed", "median error"]
    by_distance = [[name, *_cells(band)] for name, band in figures["by_distance"].items()]
    by_id = [
        [name, person["class"], *_cells(person), str(person["ids_used"])]
        for name, person in figures["by_id"].items()
    ]
    summary = (
        "{frames} frames scored in {duration_s:.1f} s of driving\n"
        "Labels with no frame near their stamp, counted as missed: {labels_without_frame}\n"
        "Unlabelled objects per frame: {unlabelled_objects_per_frame:.2f}\n"
        "False objects: {false_objects} ({false_objects_per_hour:.0f} per hour)\n"
        "False warnings: {false_warnings} of {warnings} ({false_warnings_per_hour:.0f} per hour)"
    ).format_map(figures)
    tables = [[["id", "class", *heads, "ids used"], *by_id], [["distance", *heads], *by_distance]]
    return "\n\n".join([*map(format_table, tables if by_id else []), summary])


def _cells(found: dict[str, Any]) -> list[str]:
    error = f"{found['median_error_m']:.2f} m" if found["recall"] else "-"
    return [str(found["labels"]), f"{found['recall']:.1%}", f"{found['right_class']:.1%}", error]
