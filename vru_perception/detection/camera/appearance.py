"""What a person wears, as colour histograms of the trunk and of the legs."""

import numpy as np

from vru_perception.base.arrays import APPEARANCE_SIZE, Array

LEVELS = 3
# Shares of a box, from its top left. Its sides are mostly background, and heads are alike.
_COLUMNS = np.linspace(0.3, 0.7, 6)
_ROWS = np.concatenate([np.linspace(0.2, 0.48, 8), np.linspace(0.55, 0.85, 8)])
_PARTS = 2
# Brightness on a log scale, and two opponent colours, which shade changes little.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0, -1, 1], [1, -0.5, -0.5]], np.float32).T
_LOWEST, _HIGHEST = np.array([[3.2, -0.4, -0.4], [5.4, 0.4, 0.4]], np.float32)
# Keeps the noise of dark pixels from passing for colour.
_BLACK_LEVEL = np.float32(12)


def describe(pixels: Array, xyxy_px: Array) -> Array:
    """Unit vectors whose dot product is the Bhattacharyya coefficient; zeros for a grey image.

    A thermal image is scaled anew in each frame, and everyone in it is about as warm.
    """
    if pixels.ndim == 2 or not len(xyxy_px):
        return np.zeros((len(xyxy_px), APPEARANCE_SIZE), np.float32)
    left, top, right, bottom = xyxy_px.T[:, :, None]
    columns = (left + _COLUMNS * (right - left)).astype(int).clip(0, pixels.shape[1] - 1)
    rows = (top + _ROWS * (bottom - top)).astype(int).clip(0, pixels.shape[0] - 1)
    samples = pixels[rows[:, :, None], columns[:, None, :]].reshape(len(rows), _PARTS, -1, 3)
    colours = np.log(samples + _BLACK_LEVEL) @ _OPPONENTS
    places = ((colours - _LOWEST) / (_HIGHEST - _LOWEST)).clip(0, 1) * (LEVELS - 1)
    # Each sample is shared between its neighbouring bins, so that no colour sits on an edge.
    shares = (1 - np.abs(places[..., None] - np.arange(LEVELS, dtype=np.float32))).clip(min=0)
    hues = shares[..., 1, :, None] * shares[..., 2, None, :]
    counts = shares[..., 0, :].swapaxes(2, 3) @ hues.reshape(*samples.shape[:3], -1)
    return np.sqrt(
        counts.reshape(len(rows), APPEARANCE_SIZE) / np.float32(len(_ROWS) * len(_COLUMNS))
    )
