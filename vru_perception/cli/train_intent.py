"""`vru-perception train paths`, `road-crossing` and `motion-map`: what the intent stage learns."""

import argparse
import io
from typing import Any

import numpy as np

from vru_perception.base.files import claim_outputs, write_whole
from vru_perception.base.paths import user_path
from vru_perception.cli.export_environment import require_export_environment
from vru_perception.intent.forecast import Forecaster
from vru_perception.lab.datasets.jaad import read_jaad
from vru_perception.lab.training import motion_map, road_crossing


def add_commands(models: Any) -> None:
    for name, run, data, file in (
        ("paths", _train_paths, "the folder of the trajectory sets", "FILE.onnx"),
        ("road-crossing", _train_road_crossing, "JAAD's annotations", "FILE.npz"),
    ):
        parser = models.add_parser(name, help=f"train the intent stage's model of {name}")
        parser.add_argument("data", type=user_path, help=data)
        parser.add_argument("--out", required=True, type=user_path, metavar=file)
        parser.add_argument("--force", action="store_true", help="replace an earlier file")
        parser.set_defaults(run=run)
    parser = models.add_parser("motion-map", help="learn how people move at places that you pass")
    parser.add_argument("results", type=user_path, nargs="+", help="folders that replay wrote")
    parser.add_argument("--out", required=True, type=user_path, metavar="FILE.npz")
    parser.add_argument("--force", action="store_true", help="replace an earlier file")
    parser.set_defaults(run=_train_motion_map)


def _train_paths(arguments: argparse.Namespace) -> None:
    _check_output(arguments)
    require_export_environment(arguments.words)
    from vru_perception.lab.training.paths.recipe import train_shipped

    train_shipped(arguments.data, arguments.out)
    print(f"Wrote {arguments.out}.")


def _train_road_crossing(arguments: argparse.Namespace) -> None:
    _check_output(arguments)
    windows = read_jaad(arguments.data, "train", "val", leads_frames=road_crossing.LEADS_FRAMES)
    model = road_crossing.fit(road_crossing.training_features(windows), windows)
    with arguments.out.open("wb") as file:
        np.savez(file, **vars(model))
    print(f"Wrote {arguments.out}, from {len(windows)} windows.")


def _train_motion_map(arguments: argparse.Namespace) -> None:
    _check_output(arguments)
    recordings = motion_map.read_replays(arguments.results)
    learnt, file = motion_map.fit(recordings, Forecaster()), io.BytesIO()
    np.savez(file, **vars(learnt))
    write_whole(arguments.out, file.getvalue())
    count = sum(len(recording.people) for recording in recordings)
    print(f"Wrote {arguments.out}, from {count} tracks. Name it as intent.motion_map_file.")


def _check_output(arguments: argparse.Namespace) -> None:
    """An earlier model stays until the new one is ready."""
    if not arguments.force:
        claim_outputs([arguments.out], force=False)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
