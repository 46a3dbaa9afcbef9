"""Tracks from the roadside cameras of city junctions: DLR-UT in Brunswick, TAF-BW in Karlsruhe."""

import csv
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np

from vru_perception.base.errors import UserError
from vru_perception.lab.datasets.trajectories import set_files
from vru_perception.lab.datasets.walks import Recording, Walk

# A track's name, its class, and its time in seconds with its x and y in metres.
Sighting = tuple[str, str, tuple[float, float, float]]
IS_CYCLIST = {"pedestrian": False, "bicycle": True, "bike": True}
DLR_CLASSES = ("pedestrian", "bicycle", "motorbike", "car", "van", "truck")


def dlr_ut(root: Path) -> list[Recording]:
    return [_recording(path, _dlr) for path in set_files(root, "dlr_ut/**/trajectories_*.csv")]


def taf_bw(root: Path) -> list[Recording]:
    return [_recording(path, _taf) for path in set_files(root, "taf_bw/**/vehicle_tracks_*.csv")]


def _dlr(row: dict[str, str]) -> Sighting:
    kind = max(DLR_CLASSES, key=lambda name: float(row[f"classifications_{name}"]))
    time_s = datetime.fromisoformat(row["timestamp"]).timestamp()
    return row["id"], kind, (time_s, float(row["center_easting"]), float(row["center_northing"]))


def _taf(row: dict[str, str]) -> Sighting:
    place = float(row["timestamp_ms"]) / 1000, float(row["x"]), float(row["y"])
    return row["track_id"], row["agent_type"].lower(), place


def _recording(path: Path, sighting: Callable[[dict[str, str]], Sighting]) -> Recording:
    tracks = defaultdict(list)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for name, kind, place in map(sighting, csv.DictReader(file, restval="")):
                tracks[name, kind].append(place)
        tables = {key: np.asarray_chkfinite(places) for key, places in tracks.items()}
    except (KeyError, ValueError, csv.Error) as error:
        raise UserError(f"{path} is damaged ({str(error).rstrip('.')}).") from error
    start_s = min((table[:, 0].min() for table in tables.values()), default=0)
    people: list[Walk] = []
    cars: list[Walk] = []
    for (_, kind), table in tables.items():
        # To the millisecond, since a date in seconds is too large a number to be exact.
        times_s, rows = np.unique((table[:, 0] - start_s).round(3), return_index=True)
        walk = Walk(times_s, table[rows, 1:], IS_CYCLIST.get(kind, False))
        (people if kind in IS_CYCLIST else cars).append(walk)
    return Recording(people, cars)
