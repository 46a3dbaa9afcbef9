"""Brightens dark pictures, in which people differ from the street by only a few grey levels."""

import cv2
import numpy as np

from vru_perception.base.arrays import Array

# The darkest quarter of the picture is lifted to about the grey of asphalt in daylight.
DARK_QUANTILE, DARK_GREY = 0.25, 60
# A steeper curve shows only noise and JPEG's blocks.
MIN_GAMMA = 0.5
SAMPLES_ACROSS = 48


def shadow_curve(pixels: Array) -> Array | None:
    """A look-up table for this picture, or None if it is bright enough."""
    step = max(1, max(pixels.shape[:2]) // SAMPLES_ACROSS)
    sample = np.atleast_3d(pixels[::step, ::step])
    greys = np.sort(sample[..., :3].mean(axis=2), axis=None)
    dark = max(greys[int(DARK_QUANTILE * len(greys))], 1)
    if dark >= DARK_GREY:
        return None
    gamma = max(np.log(DARK_GREY / 255) / np.log(dark / 255), MIN_GAMMA)
    levels = np.arange(256)
    lifted = 255 * (levels / 255) ** gamma
    # A pair's fourth channel is thermal, and has no shadows.
    table = np.column_stack([lifted] * 3 + [levels]) if sample.shape[2] == 4 else lifted[:, None]
    return table.round().astype(np.uint8)[None]


def lift_shadows(pixels: Array) -> Array:
    curve = shadow_curve(pixels)
    return pixels if curve is None else cv2.LUT(pixels, curve)
