"""Finds a box's contents again in the next image, with a kernelised correlation filter.

After Henriques, Caseiro, Martins and Batista (2015). OpenCV has one only in its contrib build.
"""

import cv2
import numpy as np
from scipy import fft

from vru_perception.base.arrays import Array

# Width and height of the window, in cells and in boxes. People move sideways in an image.
CELLS = (40, 32)
WINDOW_BOXES = np.array([2.3, 1.25])
# Someone 10 m from a car at town speed grows by a tenth between frames.
SCALES = (1.0, 1.06, 1 / 1.06)
# A change of scale must be worth this much of the peak, or boxes would drift in size.
SCALE_PENALTY = 0.98
# Of edges against grey levels.
EDGE_WEIGHT = 4
PEAK_STD_CELLS = 1.3
KERNEL_STD = 0.8
REGULARISATION = 1e-3

_TAPER = cv2.createHanningWindow(CELLS, cv2.CV_32F)
_SHIFTS_X, _SHIFTS_Y = (fft.fftfreq(count, 1 / count) for count in CELLS)
_PEAK = fft.rfft2(np.exp(-(_SHIFTS_X**2 + _SHIFTS_Y[:, None] ** 2) / (2 * PEAK_STD_CELLS**2)))


def follow(before: Array, box_px: Array, after: Array) -> tuple[Array, float]:
    """The box in `after`, and the height of the filter's peak: 1 if nothing has changed."""
    centre_px, size_px = (box_px[:2] + box_px[2:]) / 2, np.maximum(box_px[2:] - box_px[:2], 2)
    model = _spectrum(before, centre_px, size_px)
    filter_ = _PEAK / (_kernel(model, model) + REGULARISATION)
    responses = [
        fft.irfft2(filter_ * _kernel(model, _spectrum(after, centre_px, size_px * scale)))
        for scale in SCALES
    ]
    peaks = np.max(responses, axis=(1, 2))
    best = np.argmax(peaks * np.where(np.equal(SCALES, 1), 1, SCALE_PENALTY))
    size_px = size_px * SCALES[best]
    centre_px = centre_px + _peak_cells(responses[best]) * size_px * WINDOW_BOXES / CELLS
    return np.concatenate([centre_px - size_px / 2, centre_px + size_px / 2]), float(peaks[best])


def _spectrum(pixels: Array, centre_px: Array, size_px: Array) -> Array:
    """Of the window's colours and edges, with unit energy."""
    # Sampled twice as finely as the cells and then averaged, against aliasing.
    step_px = size_px * WINDOW_BOXES / CELLS / 2
    mapping = np.column_stack([np.diag(step_px), centre_px - step_px * np.subtract(CELLS, 0.5)])
    fine = cv2.warpAffine(
        pixels,
        mapping,
        (2 * CELLS[0], 2 * CELLS[1]),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    ).astype(np.float32)
    grey = cv2.cvtColor(fine, cv2.COLOR_BGR2GRAY) if fine.ndim == 3 else fine
    across, down = cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)
    # The root keeps one bright edge in the background from outweighing the person.
    edges = EDGE_WEIGHT * np.sqrt(np.abs([across, down, across + down, across - down]))
    cells = cv2.resize(np.dstack([fine, *edges]), CELLS, interpolation=cv2.INTER_AREA)
    features = np.ascontiguousarray(cells.transpose(2, 0, 1))
    features = (features - features.mean(axis=(1, 2), keepdims=True)) * _TAPER
    return fft.rfft2(features / max(np.linalg.norm(features), 1e-6))


def _kernel(model: Array, window: Array) -> Array:
    """The spectrum of the Gaussian kernel between the model and each shift of the window."""
    correlation = fft.irfft2((window * model.conj()).sum(axis=0))
    return fft.rfft2(np.exp((2 * correlation - 2) / KERNEL_STD**2))


def _peak_cells(response: Array) -> Array:
    """To a fraction of a cell, by a parabola through the peak and its neighbours."""
    row, column = np.unravel_index(response.argmax(), response.shape)
    around = np.array([-1, 0, 1])
    lines = (
        response[row].take(column + around, mode="wrap"),
        response[:, column].take(row + around, mode="wrap"),
    )
    low, peak, high = np.transpose(lines)
    bend = np.maximum(2 * peak - low - high, 1e-9)
    return [_SHIFTS_X[column], _SHIFTS_Y[row]] + (high - low) / (2 * bend)
