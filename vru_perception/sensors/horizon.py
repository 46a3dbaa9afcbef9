"""Keeps the rows of a large image in which distant people stand, sharper than the rest."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.far_rows import BAND_ROWS, far_rows
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.pixels import scale_down
from vru_perception.sensors.sets import DetailBand

# What each of `detection.second_look_windows` adds to the band's width.
WINDOW_WIDTH_PX = 160
# Sync does not know the ground, so it leaves detection this much room to follow it either way.
SPARE_ROWS = 64
# In source pixels to a scaled pixel. Less brings no detail that is worth passing on.
MIN_GAIN = 1.25


def horizon_bands(
    pixels: Array, scaled_width_px: int, model: CameraModel, mounting: Array, windows: int
) -> list[DetailBand]:
    """One or none. `mounting` is the optical frame's pose above the road."""
    height_px, source_width_px = pixels.shape[:2]
    if not windows or source_width_px < MIN_GAIN * scaled_width_px:
        return []
    width_px = min(source_width_px, scaled_width_px + windows * WINDOW_WIDTH_PX)
    middles_px = far_rows(model, mounting, width_px, np.empty((0, 3))) * height_px
    reach_px = (BAND_ROWS / 2 + SPARE_ROWS) * source_width_px / width_px
    rows = min(round(np.ptp(middles_px) + 2 * reach_px), height_px)
    top_px = int(np.clip(middles_px.min() - reach_px, 0, height_px - rows))
    longest_px = round(max(rows, source_width_px) * width_px / source_width_px)
    return [DetailBand(top_px, scale_down(pixels[top_px : top_px + rows], longest_px))]
