"""Which way the people in a KITTI label file face."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vru_perception.arrays import Array
from vru_perception.datasets.labels import IGNORED, KITTI_KINDS, read_lines, read_numbers
from vru_perception.errors import UserError
from vru_perception.facing import wrapped

# KITTI's `alpha` is -10 where it is not known.
MAX_ALPHA_RAD = 2 * np.pi


@dataclass(frozen=True)
class Facings:
    xyxy_px: Array
    kinds: Array
    occlusions: Array  # KITTI's levels
    facings_rad: Array  # as the pose model gives them


def read_facings(path: Path, min_height_px: float) -> Facings:
    rows = []
    for number, words in read_lines(path):
        if len(words) < 8:
            raise UserError(f"{path}, line {number}, has too few fields for a KITTI label.")
        if (kind := KITTI_KINDS.get(words[0], IGNORED)) != IGNORED:
            rows.append([kind, *read_numbers(words[2:8], path, number)])
    table = np.reshape(rows, (-1, 7))
    table = table[(table[:, 6] - table[:, 4] >= min_height_px) & (abs(table[:, 2]) < MAX_ALPHA_RAD)]
    # `alpha` is 0 for someone who faces image right, and grows clockwise.
    return Facings(table[:, 3:], table[:, 0], table[:, 1], wrapped(np.pi / 2 - table[:, 2]))
