"""Recall and ghosts on labelled drives, counted alike for rigs that label different regions.

    python benchmarks/real_drives.py BAG... [--without camera]

Recall is of the labels within 30 m that have ten LiDAR returns or more (all of them, if truth.csv
has no column `returns`), found within 1 m. A ghost is an id that never comes within 2 m of a label.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.base.assignment import best_in_table
from vru_perception.intent.scene import State
from vru_perception.lab.evaluation.drive import FOUND_WITHIN_M, SAME_FRAME_NS, scenes_of
from vru_perception.settings import Settings

WITHIN_M, MIN_RETURNS, NEAR_A_LABEL_M = 30.0, 10, 2.0


def score(folder: Path, without: list[str]) -> str:
    with (folder / "truth.csv").open() as file:
        rows = list(csv.DictReader(file))
    stamps_ns = np.array([int(row["stamp_ns"]) for row in rows], np.int64)
    labels_m = np.reshape([[float(row["x"]), float(row["y"])] for row in rows], (-1, 2))
    has_returns = np.array([int(r.get("returns", MIN_RETURNS)) >= MIN_RETURNS for r in rows], bool)
    counts, seen, real, warned = Counter(), set(), set(), set()
    with BagReader(folder) as bag:
        settings = settings_for_bag(bag, Settings(), dict.fromkeys(without, "none"))
        for scene in scenes_of(bag, settings):
            is_now = np.abs(stamps_ns - scene.context.stamp_ns) < SAME_FRAME_NS
            ids = np.array([user.id for user in scene.road_users], int)
            places_m = np.reshape([user.position_m[:2] for user in scene.road_users], (-1, 2))
            gaps_m = cdist(labels_m[is_now], places_m)
            ranges_m = np.hypot(*(labels_m[is_now] - scene.context.ego.pose[:2, 3]).T)
            is_asked = has_returns[is_now] & (ranges_m < WITHIN_M)
            found, _ = best_in_table(FOUND_WITHIN_M - gaps_m)
            counts.update(sets=1, ok=int(scene.state == State.OK))
            counts.update(labels=int(is_asked.sum()), found=int(is_asked[found].sum()))
            seen.update(ids)
            real.update(ids[(gaps_m < NEAR_A_LABEL_M).any(axis=0)])
            warned.update(user.id for user in scene.road_users if user.warning)
    return (
        f"{folder.name}: {counts['found']} of {counts['labels']} labels found; "
        f"{len(seen - real)} ghosts, {len(warned - real)} of them warned of; "
        f"OK in {counts['ok']} of {counts['sets']} sets"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bags", type=Path, nargs="+")
    parser.add_argument("--without", nargs="+", default=[], metavar="KIND")
    arguments = parser.parse_args()
    for folder in arguments.bags:
        print(score(folder, arguments.without), flush=True)


if __name__ == "__main__":
    main()
