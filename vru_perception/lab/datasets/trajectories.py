"""The public sets of people's paths: Aschaffenburg, ETH/UCY, DUT and CITR."""

from pathlib import Path

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.lab.datasets.walks import Recording, Walk

ETH_UCY_SCENES = ("eth", "hotel", "univ", "zara1", "zara2")
ETH_UCY_STEP_S, ETH_UCY_SEEN_STEPS, ETH_UCY_HORIZON_S = 0.4, 8, 4.8
ETH_UCY_FRAME_RATE_HZ = 25.0
CAMPUS_FRAME_RATES_HZ = {"dut": 23.98, "citr": 29.97}


def aschaffenburg(root: Path, split: str) -> list[Recording]:
    """Each file holds one person, on a clock of its own."""
    (listing,) = set_files(set_folder(root, "vru_aschaffenburg"), "split.tsv")
    lines = [line.split() for line in listing.read_text(encoding="utf-8-sig").splitlines()]
    tables = {
        line[0]: _table(listing.parent / line[0], (1, 2, 3), ",")
        for line in lines
        if line[1:] == [split]
    }
    if not tables:
        raise UserError(f"{listing} lists no file for the {split} split.")
    return [
        Recording([_walk(table, name.startswith("cyclists"))]) for name, table in tables.items()
    ]


def eth_ucy(root: Path, scene: str, split: str, pattern: str = "*") -> list[Recording]:
    """The fold that leaves `scene` out; its test split is that scene."""
    paths = set_files(set_folder(root, "eth_ucy"), f"{scene}/{split}/{pattern}.txt")
    return [
        Recording(_walks(_table(path, (1, 0, 2, 3), None), ETH_UCY_FRAME_RATE_HZ)) for path in paths
    ]


def campus(root: Path, name: str, pattern: str = "*") -> list[Recording]:
    """DUT or CITR: pedestrians among slow cars, seen from above."""
    recordings = []
    for path in set_files(set_folder(root, name), f"**/{pattern}_traj_ped_filtered.csv"):
        paths = path, path.with_name(path.name.replace("_ped_", "_veh_"))
        tables = [_table(each, (0, 1, 3, 4), ",") for each in paths if each.exists()]
        recordings.append(Recording(*(_walks(t, CAMPUS_FRAME_RATES_HZ[name]) for t in tables)))
    return recordings


def set_folder(root: Path, name: str) -> Path:
    """Users name either the set or the folder that holds all the sets."""
    return root / name if (root / name).is_dir() else root


def set_files(folder: Path, pattern: str) -> list[Path]:
    if not (paths := sorted(folder.glob(pattern))):
        raise UserError(f"{folder} holds no {pattern}; docs/training.md says where to get it.")
    return paths


def _table(path: Path, columns: tuple[int, ...], delimiter: str | None) -> Array:
    """Files with a delimiter have a header."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()[bool(delimiter) :]
    try:
        table = np.loadtxt(lines, delimiter=delimiter, usecols=columns) if lines else np.zeros(0)
        return np.asarray_chkfinite(table).reshape(-1, len(columns))
    except ValueError as error:
        raise UserError(f"{path} is damaged ({str(error).rstrip('.')}).") from error


def _walks(table: Array, frame_rate_hz: float) -> list[Walk]:
    """From rows of id, frame, x and y."""
    table = table / [1, frame_rate_hz, 1, 1]
    return [_walk(table[table[:, 0] == name, 1:]) for name in np.unique(table[:, 0])]


def _walk(table: Array, is_cyclist: bool = False) -> Walk:
    times_s, rows = np.unique(table[:, 0], return_index=True)
    return Walk(times_s, table[rows, 1:], is_cyclist)
