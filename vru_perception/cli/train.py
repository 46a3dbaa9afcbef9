"""`vru-perception train`, and its subcommand for the detector."""

import argparse
import copy
import json
from dataclasses import replace
from pathlib import Path

from vru_perception.base.errors import UserError
from vru_perception.base.paths import SHIPPED_MODELS, user_path
from vru_perception.cli import train_clusters, train_intent, train_pose, train_road
from vru_perception.cli.export_environment import require_export_environment
from vru_perception.cli.table import format_table
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.datasets.user_folders import Content, read_folder
from vru_perception.lab.training.detector import comparison, public_sets
from vru_perception.lab.training.detector.outputs import Outputs

SHIPPED_WEIGHTS = SHIPPED_MODELS / "detector.safetensors"
# In place of a file: the hub's backbone, and nothing learnt from our training sets.
IMAGENET = Path("imagenet")
# Weights that already find people need only a nudge.
FRESH_LEARNING_RATE, FINE_TUNING_LEARNING_RATE = 2e-3, 5e-4
MAX_MINUTES = 100_000

FOLDER_OPTIONS: dict[Content, str] = {
    "camera": "your visible images, in the YOLO or KITTI layout",
    "thermal": "your thermal images, likewise",
    "pairs": "your visible images, with aligned ones of the same names in `thermal`",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summary = "train or fine-tune the pedestrian and cyclist detector"
    models = parser.add_subparsers(required=True, metavar="MODEL")
    clusters = models.add_parser("clusters", help="train the LiDAR's classifier of shapes")
    train_clusters.add_arguments(clusters)
    clusters.set_defaults(run=train_clusters.run)
    pose = models.add_parser("pose", help="train the model of keypoints and facing")
    train_pose.add_arguments(pose)
    pose.set_defaults(run=train_pose.run)
    road = models.add_parser("road", help="train the head that tells road and pavement")
    train_road.add_arguments(road)
    road.set_defaults(run=train_road.run)
    train_intent.add_commands(models)
    detector = models.add_parser("detector", help=summary, description=summary)
    add = detector.add_argument
    add("--public", type=user_path, metavar="DIR", help="the public sets of docs/training.md")
    for content, text in FOLDER_OPTIONS.items():
        add(f"--{content}", type=user_path, action="append", default=[], metavar="DIR", help=text)
    add("--fusion", choices=("early", "halfway"), help="with --pairs: where the two images meet")
    add(
        "--weights",
        type=user_path,
        metavar="FILE",
        help="safetensors, or `imagenet` (default: the shipped ones; for --public alone, imagenet)",
    )
    add("--minutes", type=float, default=60, help="training time in all (default: %(default)s)")
    add("--out", type=user_path, required=True, metavar="DIR")
    again = detector.add_mutually_exclusive_group()
    again.add_argument("--resume", action="store_true", help="go on from the last checkpoint")
    again.add_argument("--force", action="store_true", help="replace an earlier run")


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    outputs = Outputs(arguments.out)
    outputs.check(arguments.resume, arguments.force)
    require_export_environment(arguments.words)

    own = _own_sets(arguments)
    sets = own + (public_sets.training_sets(arguments.public) if arguments.public else [])
    held_out = (
        public_sets.held_out_sets(arguments.public) if arguments.public else public_sets.HeldOut()
    )
    weights = arguments.weights or (SHIPPED_WEIGHTS if own else IMAGENET)
    weights = None if weights == IMAGENET else weights

    from vru_perception.lab.training.detector import recipe
    from vru_perception.lab.training.detector.weights import starting_network

    network = starting_network(weights, arguments.fusion)
    before = copy.deepcopy(network)
    outputs.prepare(arguments.resume)
    learning_rate = FINE_TUNING_LEARNING_RATE if weights and own else FRESH_LEARNING_RATE
    network = recipe.train(network, sets, 60 * arguments.minutes, learning_rate, outputs)
    scores = recipe.finish(network, sets, held_out, outputs)
    if weights == SHIPPED_WEIGHTS and not arguments.fusion:
        start = recipe.score(SHIPPED_MODELS / outputs.int8_model.name, sets, held_out)
    elif weights:
        # Quantised in the same way, so that only the training differs.
        start = recipe.finish(before, sets, held_out, Outputs(outputs.work / "start"))
    else:
        start = {}
    scores = comparison.beside(scores, start)
    outputs.scores.write_text(json.dumps(scores, indent=2) + "\n")
    print(f"{format_table(comparison.table_rows(scores))}\n{comparison.verdict(scores)}")
    if not arguments.public:
        print("Only your own images were scored. With --public it also keeps other cameras.")
    print(f"Wrote {outputs.int8_model} for CPUs and {outputs.float_model} for GPUs.")


def _check(arguments: argparse.Namespace) -> None:
    singles = arguments.public or arguments.camera or arguments.thermal
    if not (singles or arguments.pairs):
        raise UserError("Give images to train on, with --camera, --thermal, --pairs or --public.")
    if bool(arguments.pairs) != bool(arguments.fusion) or (singles and arguments.pairs):
        raise UserError("--pairs and --fusion go together, and with no other images.")
    if not 0 <= arguments.minutes <= MAX_MINUTES:
        raise UserError(f"--minutes must be from 0 to {MAX_MINUTES}.")


def _own_sets(arguments: argparse.Namespace) -> list[ImageSet]:
    sets = [
        read_folder(folder, content)
        for content in FOLDER_OPTIONS
        for folder in getattr(arguments, content)
    ]
    # Scores go by name, and two folders may share one.
    names = [each.name for each in sets]
    return [
        replace(each, name=f"{each.name}_{number}") if names.count(each.name) > 1 else each
        for number, each in enumerate(sets, 1)
    ]
