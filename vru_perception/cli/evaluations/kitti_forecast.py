"""`vru-perception eval kitti-forecast`: paths from our own tracker's output."""

import argparse
from typing import Any

import numpy as np

from vru_perception.base.classes import RoadUserClass
from vru_perception.cli.evaluations.kitti_tracking import (
    add_kitti_arguments,
    given_detections,
    given_drives,
)
from vru_perception.cli.forecast_arguments import add_model_argument, describe_columns
from vru_perception.intent.forecast import Forecaster
from vru_perception.lab.datasets.motion_labels import WAITING_MPS
from vru_perception.lab.evaluation.forecasts import Windows, ablations, ade_m, score
from vru_perception.lab.evaluation.kitti_forecast import tracked_windows
from vru_perception.lab.evaluation.kitti_tracking import observe

describe = describe_columns
PACES_MPS = {"standing": (0, WAITING_MPS), "slow": (WAITING_MPS, 0.9), "moving": (0.9, np.inf)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kitti_arguments(parser)
    add_model_argument(parser)


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    forecaster, random = Forecaster(arguments.model), np.random.default_rng(0)
    drives = given_drives(arguments)
    figures = {}
    for name, kind in (
        ("pedestrian", RoadUserClass.PEDESTRIAN),
        ("cyclist", RoadUserClass.CYCLIST),
    ):
        parts = []
        for drive in (drive for drive in drives if len(drive.labels(kind).ids)):
            # The set comes with detections of pedestrians only.
            given = given_detections(arguments, drive, kind != RoadUserClass.PEDESTRIAN)
            parts += tracked_windows(drive, observe(drive, given), kind, random)
        if parts:
            figures[name] = _figures(forecaster, Windows.joined(parts))
    return figures


def _figures(forecaster: Forecaster, faced: Windows) -> dict[str, float]:
    """Facing comes from the labels, so only the figures that are named for it have it."""
    windows = faced.without("facing_rad")
    figures = score(forecaster, windows) | ablations(forecaster, windows)
    figures["with_facing_ade_m"] = ade_m(forecaster, faced)
    speeds_mps = np.hypot(*windows.motion.states[:, 2:].T)
    for pace, (low_mps, high_mps) in PACES_MPS.items():
        rows = (speeds_mps >= low_mps) & (speeds_mps < high_mps)
        figures[f"{pace}_windows"] = rows.sum()
        figures[f"{pace}_ade_m"] = ade_m(forecaster, windows[rows])
        figures[f"{pace}_with_facing_ade_m"] = ade_m(forecaster, faced[rows])
    return figures
