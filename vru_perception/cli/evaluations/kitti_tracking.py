"""`vru-perception eval kitti-tracking`: fusion and tracking on given detections."""

import argparse
from typing import Any

from tqdm import tqdm

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.files import claim_outputs
from vru_perception.base.paths import user_path
from vru_perception.cli.table import format_table
from vru_perception.lab.evaluation.kitti_tracking import calibrated, observe, track
from vru_perception.lab.evaluation.kitti_tracking_data import (
    TEST_SEQUENCES,
    TUNING_SEQUENCES,
    Drive,
    Rows,
    read_detections,
    read_drive,
)
from vru_perception.lab.evaluation.kitti_tracking_perturbed import perturbed_labels
from vru_perception.lab.evaluation.kitti_tracking_scores import result_lines, score, write_lines

SENSORS = {"lidar": ["lidar"], "camera": ["camera"], "both": ["lidar", "camera"]}
SPLITS = {"test": TEST_SEQUENCES, "tuning": TUNING_SEQUENCES}
ROWS = {
    "hota": "HOTA",
    "deta": "DetA",
    "assa": "AssA",
    "mota": "MOTA",
    "motp": "MOTP",
    "idf1": "IDF1",
    "id_switches": "id switches",
    "false_positives": "false positives",
    "misses": "misses",
    "position_median_m": "position error, median (m)",
    "position_rms_m": "position error, RMS (m)",
    "position_median_nees": "position NEES, median (1.39 if consistent)",
    "position_in_95_ellipse": "positions in the 95% ellipse (%)",
    "velocity_median_mps": "velocity error, median (m/s)",
    "velocity_rms_mps": "velocity error, RMS (m/s)",
    "velocity_median_nees": "velocity NEES, median (1.39 if consistent)",
    "velocity_in_95_ellipse": "velocities in the 95% ellipse (%)",
}


def add_kitti_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=user_path, help="KITTI's tracking set, with detections")
    parser.add_argument("--detections", choices=SENSORS, default="both", help="default: both")
    parser.add_argument("--split", choices=SPLITS, default="test", help="default: test")


def given_drives(arguments: argparse.Namespace) -> list[Drive]:
    return [read_drive(arguments.data, number) for number in SPLITS[arguments.split]]


def given_detections(
    arguments: argparse.Namespace, drive: Drive, from_labels: bool
) -> dict[str, Rows]:
    return {
        sensor: perturbed_labels(drive, sensor)
        if from_labels
        else calibrated(read_detections(arguments.data, drive, sensor), sensor)
        for sensor in SENSORS[arguments.detections]
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kitti_arguments(parser)
    parser.add_argument("--out", type=user_path, help="folder for a result file per sequence")
    parser.add_argument(
        "--perturbed-labels",
        action="store_true",
        help="make the detections from the labels, cyclists included",
    )
    parser.add_argument("--force", action="store_true", help="replace earlier result files")


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    drives = given_drives(arguments)
    given = [given_detections(arguments, drive, arguments.perturbed_labels) for drive in drives]
    if arguments.out:
        paths = [arguments.out / f"{drive.name}.txt" for drive in drives]
        claim_outputs(paths, force=arguments.force)
    runs = []
    for drive, rows in zip(tqdm(drives, unit="sequence", disable=None), given, strict=True):
        results = track(drive, observe(drive, rows))
        runs.append((drive, results))
        if arguments.out:
            write_lines(arguments.out / f"{drive.name}.txt", result_lines(drive, results))
    figures = {"detections": arguments.detections, "split": arguments.split}
    figures |= score(runs, RoadUserClass.PEDESTRIAN)
    if any(RoadUserClass.CYCLIST in rows.classes for each in given for rows in each.values()):
        figures["cyclist"] = score(runs, RoadUserClass.CYCLIST)
    return figures


def describe(figures: dict[str, Any]) -> str:
    columns = {"pedestrian": figures}
    if "cyclist" in figures:
        columns["cyclist"] = figures["cyclist"]
    rows = [[f"{figures['detections']}, {figures['split']} sequences", *columns]]
    rows += [
        [title, *(f"{round(column[key], 2):g}" for column in columns.values())]
        for key, title in ROWS.items()
    ]
    return format_table(rows)
