"""The Stanford Drone Dataset: pedestrians and cyclists on a campus, as boxes seen from above."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.yaml_text import YAML_ERRORS, load_yaml
from vru_perception.lab.datasets.trajectories import set_files
from vru_perception.lab.datasets.walks import Recording, Walk

FRAME_RATE_HZ, FRAME_STRIDE = 30.0, 3
IS_CYCLIST = {'"Pedestrian"': False, '"Biker"': True}
ROW = np.dtype(
    [("id", int), ("box_px", float, 4), ("frame", int), ("flags", int, 3), ("kind", "U12")]
)
# A faster step is a box that jumps to someone else.
MAX_SPEED_MPS = 14.0
# Boxes that go nowhere are on people who sit, or on parked bicycles.
MIN_TRAVEL_M = 3.0
MIN_STEPS = 20


def stanford_drone(root: Path, scene: str) -> list[Recording]:
    """Without the videos whose scale is only a guess."""
    paths = set_files(root, f"stanford_drone/{scene}/video*/annotations.txt")
    (scales_path,) = set_files(root, "stanford_drone/estimated_scales.yaml")
    recordings = []
    for path in paths:
        try:
            video = load_yaml(scales_path)[scene][path.parent.name]
            m_per_px, is_certain = float(video["scale"]), video["certainty"] > 0.5
        except (KeyError, TypeError, *YAML_ERRORS) as error:
            raise UserError(f"{scales_path} gives no scale for {path.parent}.") from error
        if is_certain:
            recordings.append(Recording(list(_people(_rows(path), m_per_px))))
    return recordings


def _rows(path: Path) -> Array:
    try:
        rows: Array = np.loadtxt(path, ROW, ndmin=1)
    except ValueError as error:
        raise UserError(f"{path} is damaged ({str(error).rstrip('.')}).") from error
    is_in_view = rows["flags"][:, 0] == 0
    rows = rows[is_in_view & (rows["frame"] % FRAME_STRIDE == 0)]
    return rows[np.lexsort((rows["frame"], rows["id"]))]


def _people(rows: Array, m_per_px: float) -> Iterator[Walk]:
    centres_m = rows["box_px"].reshape(-1, 2, 2).mean(axis=1) * [m_per_px, -m_per_px]
    speeds_mps = np.hypot(*np.diff(centres_m, axis=0).T) * FRAME_RATE_HZ / FRAME_STRIDE
    breaks = (np.diff(rows["id"]) != 0) | (np.diff(rows["frame"]) != FRAME_STRIDE)
    for part in np.split(
        np.arange(len(rows)), 1 + np.flatnonzero(breaks | (speeds_mps > MAX_SPEED_MPS))
    ):
        if len(part) < MIN_STEPS or (kind := rows["kind"][part[0]]) not in IS_CYCLIST:
            continue
        if np.ptp(centres_m[part], axis=0).max() > MIN_TRAVEL_M:
            yield Walk(rows["frame"][part] / FRAME_RATE_HZ, centres_m[part], IS_CYCLIST[kind])
