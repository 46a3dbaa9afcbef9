"""`vru-perception eval NAME`: a table, or one line of JSON."""

import argparse
import json
import math
from importlib import import_module
from typing import Any

from vru_perception.base.errors import EXIT_USER_ERROR

# Each module in cli/evaluations has add_arguments(parser), evaluate(arguments), which gives a dict
# of figures, and describe(figures), which gives them as text.
BENCHMARKS = {
    "detection": "boxes against labelled images: AP and miss rate",
    "facing": "which way labelled people face: error, flips and stated doubt",
    "road": "road and pavement against labelled images: IoU, and where people stand",
    "ranging": "position error by distance, with and without LiDAR",
    "drive": "the whole pipeline against each bag's truth.csv, with every miss and ghost",
    "kitti-tracking": "fusion and tracking on given KITTI detections",
    "aschaffenburg": "paths, motion states and crossing at a junction",
    "unseen-places": "paths and crossing where the model was never trained",
    "kitti-forecast": "paths from our own tracker's output on KITTI",
    "eth-ucy": "the path model, trained anew for each fold of ETH/UCY",
    "jaad": "road-crossing intent from camera boxes",
    "scenarios": "warnings in simulated crash tests, and false ones in their harmless twins",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Only the chosen one is imported, since some need an extra.
    words = parser.get_default("words")[1:2]
    benchmarks = parser.add_subparsers(required=True, metavar="NAME")
    for name, summary in BENCHMARKS.items():
        command = benchmarks.add_parser(name, help=summary, description=summary)
        command.add_argument("--json", action="store_true", help="print one line of JSON")
        if name in words:
            module = import_module(f"vru_perception.cli.evaluations.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(benchmark=module)


def run(arguments: argparse.Namespace) -> int:
    figures = arguments.benchmark.evaluate(arguments)
    print(json.dumps(_plain(figures)) if arguments.json else arguments.benchmark.describe(figures))
    return EXIT_USER_ERROR if figures.get("failed") else 0


def _plain(value: Any) -> Any:
    """JSON has no NaN: a figure that could not be measured is null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
