"""`vru-perception train pose`: keypoints, facing and head direction."""

import argparse

from vru_perception.base.errors import UserError
from vru_perception.base.paths import SHIPPED_MODELS, user_path
from vru_perception.cli.export_environment import require_export_environment
from vru_perception.lab.training.pose.outputs import PoseOutputs
from vru_perception.lab.training.pose.people import read_people

MAX_STEPS = 10_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--public", type=user_path, required=True, metavar="DIR", help="the sets of docs/pose.md")
    add("--steps", type=int, default=5250, help="batches in all (default: %(default)s)")
    add("--out", type=user_path, required=True, metavar="DIR")
    again = parser.add_mutually_exclusive_group()
    again.add_argument("--resume", action="store_true", help="go on from the last checkpoint")
    again.add_argument("--force", action="store_true", help="replace an earlier run")


def run(arguments: argparse.Namespace) -> None:
    if not 1 <= arguments.steps <= MAX_STEPS:
        raise UserError(f"--steps must be from 1 to {MAX_STEPS}.")
    outputs = PoseOutputs(arguments.out)
    outputs.check(arguments.resume, arguments.force)
    require_export_environment(arguments.words)
    sets = read_people(arguments.public)

    from vru_perception.lab.training.pose import recipe

    network = recipe.first_network(SHIPPED_MODELS / "detector.safetensors")
    outputs.prepare(arguments.resume)
    recipe.train(network, sets, arguments.steps, outputs)
    for name, figures in recipe.finish(network, sets, outputs).items():
        print(f"{name}: median facing error {figures['facing']['median_error_deg']:.1f} degrees")
    print(f"Wrote {outputs.int8_model}, and its validation scores in {outputs.scores}.")
