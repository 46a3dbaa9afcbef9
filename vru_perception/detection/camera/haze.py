"""How much of a person's contrast fog, spray or glare leaves at each range.

In clear air, most directions hold something dark at the height of a distant body. Haze lifts all
of it towards the brightness of the air, and the more so the farther it is.
"""

import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.classes import ADULT_HEIGHT_M
from vru_perception.base.geometry import transform
from vru_perception.base.quick import quantile
from vru_perception.sensors.camera_model import CameraModel

JUDGED_M = 25.0
# Each bearing is sampled at so many places across it, and up a body.
ACROSS, UP = 8, 12
# Of the bearings' brightest samples. The few above it are lamps and glints.
AIR_QUANTILE = 0.9
# The share of its recall that our detector keeps on validation streets faded to each contrast.
CONTRASTS, RECALL_SHARES = (0.05, 0.12, 0.2, 0.3, 0.5), (0.0, 0.42, 0.68, 0.83, 1.0)


class HazeGauge:
    """For one calibration of a visible camera."""

    def __init__(self, model: CameraModel, from_base: Array, base_height_m: float) -> None:
        turns = np.exp(2j * np.pi * np.arange(polar.BEARINGS * ACROSS) / (polar.BEARINGS * ACROSS))
        places_m = JUDGED_M * turns.repeat(UP)
        z_m = np.tile(np.linspace(0, ADULT_HEIGHT_M, UP), len(turns)) - base_height_m
        points_m = np.column_stack([places_m.real, places_m.imag, z_m])
        uv_px, is_shown = model.project(transform(from_base, points_m))
        shares = (uv_px + 0.5) / (model.width_px, model.height_px)
        is_whole = is_shown.reshape(polar.BEARINGS, -1).all(axis=1)
        self._shares = shares.reshape(polar.BEARINGS, -1, 2)[is_whole].transpose(2, 0, 1)

    def recall_shares(self, pixels: Array) -> Array:
        """By ring. A camera that does not show the distance is taken to look through clear air."""
        if not self._shares.size:
            return np.ones(polar.RANGES)
        size_px = np.reshape(pixels.shape[1::-1], (2, 1, 1))
        columns, rows = (self._shares * size_px).astype(np.intp)
        # Green alone is near enough to brightness.
        greys = (pixels if pixels.ndim == 2 else pixels[..., 1])[rows, columns]
        air = quantile(greys.max(axis=1), AIR_QUANTILE)
        contrast = 1 - quantile(greys.min(axis=1), 0.5) / max(air, 1)
        return np.interp(contrast ** (polar.RANGES_M / JUDGED_M), CONTRASTS, RECALL_SHARES)
