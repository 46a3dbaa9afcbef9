"""`vru-perception train clusters`: the classifier by which the LiDAR alone finds people."""

import argparse
from importlib.util import find_spec

import numpy as np

from vru_perception.base.errors import UserError
from vru_perception.base.files import claim_outputs
from vru_perception.base.paths import user_path
from vru_perception.cli.table import format_table
from vru_perception.detection.lidar.classifier import KITTI_STREET_ODDS
from vru_perception.lab.datasets.astyx import read_empty_streets
from vru_perception.lab.evaluation.kitti_object import read_frames

THRESHOLDS = (0.2, 0.4, 0.6, 0.8)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=user_path, help="labelled scans in KITTI's object layout")
    parser.add_argument(
        "--astyx", type=user_path, metavar="FOLDER", help="Astyx HiRes2019, for 16-beam clutter"
    )
    parser.add_argument("--out", required=True, type=user_path, metavar="FILE.npz")
    parser.add_argument(
        "--street-odds",
        type=float,
        default=KITTI_STREET_ODDS,
        metavar="RATIO",
        help="people in a street's scan, over those in one of yours (default: %(default)s)",
    )
    parser.add_argument("--force", action="store_true", help="replace an earlier file")


def run(arguments: argparse.Namespace) -> int:
    if not 0 < arguments.street_odds < np.inf:
        raise UserError(f"--street-odds takes a number above 0, not {arguments.street_odds}.")
    if missing := [name for name in ("sklearn", "embreex", "trimesh") if find_spec(name) is None]:
        raise UserError(
            f"Training needs {' and '.join(missing)}: "
            "run `pip install '.[train-clusters]'` in the vru_perception source folder."
        )
    from vru_perception.lab.training.clusters import fit as fitting

    if not arguments.force:
        claim_outputs([arguments.out], force=False)
    frames = list(read_frames(arguments.data))
    streets = list(read_empty_streets(arguments.astyx)) if arguments.astyx else []
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    examples = fitting.make_examples(frames, streets, np.random.default_rng(0))
    examples = fitting.without_unlabelled_people(examples)
    classifier = fitting.fit(examples, arguments.street_odds)
    claim_outputs([arguments.out], force=arguments.force)
    classifier.save(arguments.out)
    print(f"Wrote {arguments.out}, from {len(examples.classes)} shapes. On held-out frames:")

    classifiers = [fitting.fit(examples[examples.folds != fold]) for fold in range(fitting.FOLDS)]
    rows = [["beams", "likeness above", "people found", "false shapes a frame"]]
    for every_ring in (1, 2, 4):
        people, false = fitting.held_out_scores(frames, classifiers, every_ring)
        for threshold in THRESHOLDS:
            found = f"{(people > threshold).sum()} of {len(people)}"
            per_frame = f"{(false > threshold).sum() / len(frames):.2f}"
            rows.append([str(64 // every_ring), str(threshold), found, per_frame])
    print(format_table(rows))
    return 0
