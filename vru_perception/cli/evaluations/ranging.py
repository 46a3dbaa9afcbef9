"""`vru-perception eval ranging`."""

import argparse
from typing import Any

from vru_perception.base.paths import user_path
from vru_perception.cli.table import format_table
from vru_perception.lab.evaluation.kitti_object import read_frames
from vru_perception.lab.evaluation.ranging import score_ranging


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=user_path, metavar="DATA", help="labelled frames in KITTI's object layout"
    )


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    return score_ranging(read_frames(arguments.data))


def describe(figures: dict[str, Any]) -> str:
    heads = ["90%", "in 95% ellipse"]
    rows = [["", "people", "ranged", "with LiDAR: median", *heads, "without: median", *heads]]
    for name, group in (figures["by_class"] | figures["by_distance"]).items():
        if group["people"]:
            counts = str(group["people"]), str(group["ranged_by_lidar"])
            errors = *_cells(group["with_lidar"]), *_cells(group["without_lidar"])
            rows.append([name, *counts, *errors])
    return format_table(rows)


def _cells(summary: dict[str, float]) -> list[str]:
    return [
        f"{summary['median_error_m']:.2f} m",
        f"{summary['p90_error_m']:.2f} m",
        f"{summary['inside_95_ellipse']:.0%}",
    ]
