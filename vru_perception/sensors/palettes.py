"""Turns a thermal picture in false colour back into the grey levels that were coloured."""

from functools import cache

import cv2
import numpy as np

from vru_perception.base.arrays import Array

PALETTES = ("INFERNO", "MAGMA", "PLASMA", "HOT", "JET", "TURBO", "VIRIDIS", "PARULA", "RAINBOW")
SAMPLE_SIDE_PX = 20
# In levels of 8 bits. JPEG tints a grey picture by less, and moves a palette's colours by less.
MAX_GREY_TINT, MAX_MISFIT = 8.0, 12.0
_BITS = 5


def undo_palette(pixels: Array) -> tuple[Array, str]:
    """The picture in grey if its palette is known; otherwise as it was, with a remark."""
    if pixels.ndim != 3 or pixels.dtype != np.uint8:
        return pixels, ""
    sample = cv2.resize(pixels, (SAMPLE_SIDE_PX,) * 2, interpolation=cv2.INTER_NEAREST)
    colours = sample.reshape(-1, 3).astype(np.float32)
    if np.ptp(colours, axis=1).mean() <= MAX_GREY_TINT:
        return pixels, ""
    misfit, name = min((_misfit(colours, name), name) for name in PALETTES)
    if misfit > MAX_MISFIT:
        return pixels, (
            "The picture is in a false colour that cannot be undone, so fewer people are found; "
            "set the driver to raw counts or to white-hot."
        )
    blue, green, red = (each.astype(np.uint16) for each in cv2.split(pixels >> (8 - _BITS)))
    return _levels(name)[(blue << 2 * _BITS) | (green << _BITS) | red], ""


def _misfit(colours: Array, name: str) -> float:
    return float(np.sqrt(_squared_distances(colours, name).min(axis=1).clip(min=0)).mean())


def _squared_distances(colours: Array, name: str) -> Array:
    palette = _palette(name)
    lengths = (colours**2).sum(axis=1, keepdims=True) + (palette**2).sum(axis=1)
    return np.asarray(lengths - 2 * colours @ palette.T)


@cache
def _palette(name: str) -> Array:
    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8), getattr(cv2, f"COLORMAP_{name}"))
    return np.asarray(colours, np.float32).reshape(256, 3)


@cache
def _levels(name: str) -> Array:
    """The nearest grey level for each colour of a coarse grid."""
    step = 1 << (8 - _BITS)
    grid = np.indices((1 << _BITS,) * 3, np.float32).reshape(3, -1).T * step + (step - 1) / 2
    nearest = [_squared_distances(part, name).argmin(axis=1) for part in np.split(grid, 32)]
    return np.concatenate(nearest).astype(np.uint8)
