"""Picks the subcommand, and turns errors into one sentence and an exit code."""

import argparse
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from vru_perception import __version__
from vru_perception.base.errors import EXIT_USER_ERROR, UserError
from vru_perception.base.threads import keep_opencv_to_one_thread

EXIT_INTERRUPTED = 130

# Each module has add_arguments(parser) and run(arguments). Only the chosen one is imported.
COMMANDS = {
    "replay": ("replay", "run bags or dash-cam videos through the stages, with no ROS"),
    "compare": ("compare", "say what changed between two replays of the same drives"),
    "check": ("check", "say what sensors a bag holds and what is wrong with the rig"),
    "bench": ("bench", "time each stage on a bag, alone or beside stock tools"),
    "launch": ("launch", "run the launch file, where ROS 2 has no `ros2 launch`"),
    "demo": ("demo", "put a bag or a simulated drive through the launched graph"),
    "detect": ("detect", "find people in folders of images, or in a video"),
    "predict": ("predict", "forecast paths from a CSV file of tracks"),
    "eval": ("evaluate", "score a stage, or the whole, against labels"),
    "simulate": ("simulate", "generate a street drive as a bag"),
    "import": ("import_drive", "turn a KITTI raw drive into a bag"),
    "models": ("models", "export a hub model to ONNX"),
    "train": ("train", "train a shipped model again, or fine-tune it"),
    "adapt": ("adapt", "fit the detector to a rig, from its own drives and no labels"),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # So that SIGTERM closes output files as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keep_opencv_to_one_thread()
    try:
        arguments = _parser(words).parse_args(words)
        return int(arguments.run(arguments) or 0)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return EXIT_USER_ERROR
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return EXIT_INTERRUPTED


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vru-perception", description="Pedestrian and cyclist perception."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in words[:1]:
            module = import_module(f"vru_perception.cli.{module_name}")
            command.set_defaults(run=module.run, words=words)
            module.add_arguments(command)
    return parser
