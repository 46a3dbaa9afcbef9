"""Which way the people in a KITTI label file face."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.facing import wrapped
from vru_perception.lab.datasets.labels import IGNORED, read_kitti_table

# KITTI's `alpha` is -10 where it is not known.
MAX_ALPHA_RAD = 2 * np.pi


@dataclass(frozen=True)
class Facings:
    xyxy_px: Array
    kinds: Array
    occlusions: Array  # KITTI's levels
    facings_rad: Array  # as the pose model gives them


def read_facings(path: Path, min_height_px: float) -> Facings:
    _, kinds, table = read_kitti_table(path)
    table = table.astype(float)
    kept = (table[:, 6] - table[:, 4] >= min_height_px) & (abs(table[:, 2]) < MAX_ALPHA_RAD)
    kept &= kinds != IGNORED
    # `alpha` is 0 for someone who faces image right, and grows clockwise.
    return Facings(
        table[kept, 3:], kinds[kept], table[kept, 1], wrapped(np.pi / 2 - table[kept, 2])
    )
