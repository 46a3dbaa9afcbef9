"""`vru-perception replay`."""

import argparse
import sys
from pathlib import Path

from vru_perception.bags.reader import BagReader
from vru_perception.bags.replay import VIDEO, replay
from vru_perception.cli.rig_arguments import add_rig_arguments, rig_settings
from vru_perception.config import with_parameters
from vru_perception.errors import EXIT_USER_ERROR, UserError
from vru_perception.paths import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bags", nargs="+", type=user_path, metavar="BAG")
    parser.add_argument(
        "--out", required=True, type=user_path, metavar="DIR", help="several bags get a folder each"
    )
    parser.add_argument("--force", action="store_true", help="replace earlier results")
    parser.add_argument("--model", type=user_path, help="an ONNX detector, over the config's")
    parser.add_argument("--video", action="store_true", help=f"also write {VIDEO}")
    add_rig_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.bags) == 1:
        _replay_one(arguments, arguments.bags[0], arguments.out)
        return 0
    names = [_name_of(path) for path in arguments.bags]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two bags are named {repeated[0]}, and would share an output folder.")
    exit_code = 0
    for path, name in zip(arguments.bags, names, strict=True):
        try:
            _replay_one(arguments, path, arguments.out / name)
        except UserError as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            exit_code = EXIT_USER_ERROR
    return exit_code


def _name_of(bag: Path) -> str:
    bag = bag.resolve()
    return bag.name if bag.is_dir() else bag.parent.name if bag.suffix == ".yaml" else bag.stem


def _replay_one(arguments: argparse.Namespace, path: Path, out: Path) -> None:
    with BagReader(path) as bag:
        settings = rig_settings(arguments, bag)
        if arguments.model:
            settings = with_parameters(
                settings, {"detection.model": str(arguments.model)}, "--model"
            )
        report = replay(bag, settings, out, force=arguments.force, video=arguments.video)
    for fault in report.faults():
        print(f"warning: {fault}", file=sys.stderr)
    print("Sensors: " + ", ".join(f"{n} {s.topic}" for n, s in settings.sensors.items()))
    print(report.summary())
    print(f"Results: {out / 'report.html'}, with objects.csv, sets.csv and output.mcap")
    if arguments.video:
        print(f"Video: {out / VIDEO}")
