"""`vru-perception eval detection`."""

import argparse
from importlib.util import find_spec
from math import isnan
from typing import Any

from vru_perception.base.errors import UserError
from vru_perception.base.files import claim_outputs
from vru_perception.base.paths import user_path
from vru_perception.cli.detector_arguments import add_detector_arguments, detector_settings
from vru_perception.cli.table import format_table
from vru_perception.detection.camera.finder import PeopleFinder
from vru_perception.lab.evaluation.detection import score_samples
from vru_perception.lab.evaluation.detection_sets import read_samples

PICTURES = ("precision_recall.png", "miss_rate.png")
HEADINGS = {
    "person_ap50": "AP50 person",
    "pedestrian_ap50": "pedestrian",
    "cyclist_ap50": "cyclist",
    "miss_rate": "Miss rate",
    "miss_rate_day": "day",
    "miss_rate_night": "night",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=user_path, metavar="DATA", help="a KITTI or YOLO folder")
    parser.add_argument("--thermal", action="store_true", help="all its images are thermal")
    parser.add_argument("--out", type=user_path, metavar="DIR", help="for pictures of the curves")
    add_detector_arguments(parser)


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    """At the top level are the figures of the input that the car would use."""
    if arguments.out and not find_spec("matplotlib"):
        raise UserError("Drawing the curves needs matplotlib: install it, or leave out --out.")
    samples = read_samples(arguments.data, arguments.thermal)
    settings = detector_settings(arguments)
    finder = PeopleFinder(settings.detection)
    pictures = [arguments.out / name for name in PICTURES] if arguments.out else []
    claim_outputs(pictures, force=arguments.force)
    possible = ["late", "pixel", "network"] if finder.detector.channels == 4 else ["late", "pixel"]
    fusions = [arguments.fusion] if arguments.fusion else possible
    tallies = score_samples(finder, samples, fusions, settings.sync.max_image_side_px)
    inputs = {name: tally.figures(finder.min_score) for name, tally in tallies.items()}
    chosen = finder.fusion if finder.fusion in inputs else next(iter(inputs))
    if not inputs[chosen]["labels"]["person"]:
        raise UserError(f"The labels in {arguments.data} hold no person of 25 pixels or more.")
    if pictures:
        from vru_perception.lab.evaluation.detection_plots import draw_miss_rate, draw_precision

        arguments.out.mkdir(parents=True, exist_ok=True)
        curves = {name: tally.curves for name, tally in tallies.items()}
        draw_precision(curves, pictures[0])
        draw_miss_rate(curves, pictures[1])
    summary = {"images": len(samples), "input": chosen, "min_score": finder.min_score}
    return summary | inputs[chosen] | {"inputs": inputs}


def describe(figures: dict[str, Any]) -> str:
    keys = [key for key in HEADINGS if key in figures]
    scores = [["Input", *(HEADINGS[key] for key in keys)]]
    people = figures["people_by_height_px"]
    recall = [
        ["Height, px", *people, "False per image"],
        ["People", *map(str, people.values()), ""],
    ]
    for name, row in figures["inputs"].items():
        scores.append([name, *(_cell(row[key]) for key in keys)])
        values = [*row["recall_by_height_px"].values(), row["false_boxes_per_image"]]
        recall.append([name, *map(_cell, values)])
    labels = ", ".join(f"{count} {group}" for group, count in sorted(figures["labels"].items()))
    return (
        f"{figures['images']} images. Labels: {labels}.\n\n{format_table(scores)}\n\n"
        f"Recall at a score of {figures['min_score']:.2f}:\n{format_table(recall)}"
    )


def _cell(value: float) -> str:
    return "-" if isnan(value) else f"{value:.3f}"
