"""What the detector's backbone made of one whole picture, cut out of what it made of the canvas."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.runtime.model_info import FEATURE_STRIDES_PX, FEATURES_PREFIX


@dataclass(frozen=True)
class Features:
    # By the name of the detector's output, finest first: rows, columns and channels.
    maps: dict[str, Array]
    # Left, top, right and bottom of the picture, in canvas pixels from the maps' corner.
    picture_px: Array


def feature_names(outputs: Iterable[str]) -> list[str]:
    """One for each stride in order, or none."""
    starts = [f"{FEATURES_PREFIX}{stride_px}_" for stride_px in FEATURE_STRIDES_PX]
    names = [name for start in starts for name in outputs if name.startswith(start)]
    return names if len(names) == len(starts) else []


def features_within(frame_px: Array, maps: Mapping[str, Array], row: int) -> Features:
    """The cut is widened to whole cells of the coarsest map, so that the maps stay aligned."""
    cell_px = FEATURE_STRIDES_PX[-1]
    start_px, end_px = frame_px[:2] - frame_px[:2] % cell_px, frame_px[2:] + -frame_px[2:] % cell_px
    parts = {}
    for (name, whole), stride_px in zip(maps.items(), FEATURE_STRIDES_PX, strict=True):
        (left, top), (right, bottom) = start_px // stride_px, end_px // stride_px
        parts[name] = whole[row, top:bottom, left:right]
    return Features(parts, frame_px - np.tile(start_px, 2))
