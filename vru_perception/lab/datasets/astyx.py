"""Reads the 16-beam scans of Astyx HiRes2019 in which nobody is labelled."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vru_perception.base.errors import UserError
from vru_perception.sensors.sets import LidarScan

ORIGIN_M = np.array([0.0, 0.0, 1.65])
# Nearer returns are from the recording car.
OWN_BODY_M = 2.7
BEAMS_RAD, STEP_RAD = np.radians(np.arange(-15, 16, 2)), np.radians(0.2)
PEOPLE = {"Person", "Cyclist", "Motorcyclist"}


def read_empty_streets(folder: Path) -> Iterator[LidarScan]:
    """Only the view ahead is labelled, so a few of these still hold someone."""
    paths = sorted((folder / "groundtruth_obj3d").glob("*.json"))
    if not paths:
        raise UserError(
            f"{folder} has no groundtruth_obj3d/*.json; name Astyx's dataset_astyx_hires2019."
        )
    for path in paths:
        try:
            if PEOPLE & {each["classname"] for each in json.loads(path.read_bytes())["objects"]}:
                continue
            cloud = folder / "lidar_vlp16" / f"{path.stem}.txt"
            points_m = np.loadtxt(cloud, skiprows=1, usecols=(0, 1, 2), ndmin=2)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"Frame {path.stem} in {folder} is not in Astyx's format ({error})."
            ) from error
        points_m = points_m[np.hypot(points_m[:, 0], points_m[:, 1]) > OWN_BODY_M]
        yield LidarScan("lidar", 0, (points_m + ORIGIN_M).astype(np.float32), ORIGIN_M)
