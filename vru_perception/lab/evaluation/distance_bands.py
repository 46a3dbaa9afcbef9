"""The bands of distance by which recall and position error are reported."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from vru_perception.base.arrays import Array

EDGES_M = (0, 10, 20, 30, 40)


def distance_bands(distances_m: Array) -> Iterator[tuple[str, Array]]:
    """The name of each band that is not empty, and which distances lie in it; last, all of them."""
    for near_m, far_m in pairwise((*EDGES_M, np.inf)):
        among = (distances_m >= near_m) & (distances_m < far_m)
        if among.any():
            yield f"{near_m}-{far_m} m" if far_m < np.inf else f"over {near_m} m", among
    yield "all", np.ones(len(distances_m), bool)


def percentile(values: Array, percent: float) -> float:
    return float(np.percentile(values, percent)) if len(values) else np.nan


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
