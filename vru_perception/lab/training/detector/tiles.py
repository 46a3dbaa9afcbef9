"""Cuts a tile of a given size out of a picture, at a random scale."""

import cv2
import numpy as np
from numpy.random import Generator

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import sizes
from vru_perception.lab.datasets.labels import IGNORED, LOOKALIKE, Labels
from vru_perception.lab.training.detector.images import Picture

# An adult at about 55 m through a typical lens. Smaller people are a few blurred pixels.
MIN_AIMED_HEIGHT_PX = 24
MIN_LABELLED_HEIGHT_PX = 16
# A tall tile would be wasted on a small person.
MAX_SPARE_HEIGHT_PX = 232
# More than this only teaches blur.
MAX_ENLARGEMENT = 1.6
# Of a box's area, after the tile's edge has cut it.
MIN_SHOWN_TO_LABEL = 0.45
MIN_SHOWN_TO_IGNORE = 0.1


def log_uniform(low: float, high: float, random: Generator) -> float:
    return float(low * (high / low) ** random.random())


def cut_tile(
    picture: Picture,
    size_px: tuple[int, int],
    subject: int | None,
    widening: float,
    random: Generator,
) -> Picture:
    """The tile is `size_px` wide and high, and shows the box in that row of the labels."""
    tile, whole = np.array(size_px), np.array(picture.pixels.shape[1::-1])
    if subject is None:
        scale = log_uniform(0.5, 1.1, random)
        centre, body = whole * random.random(2), np.zeros(2)
    else:
        box = picture.labels.xyxy[subject]
        centre, body = (box[:2] + box[2:]) / 2, sizes(box)
        largest = min(1.15 * tile[1] / body[1], MAX_ENLARGEMENT)
        smallest = max(MIN_AIMED_HEIGHT_PX, tile[1] - MAX_SPARE_HEIGHT_PX) / body[1]
        scale = log_uniform(min(smallest, largest), largest, random)
        if picture.labels.kinds[subject] == LOOKALIKE:
            # It may look like a person only at about the size at which it was seen.
            scale = log_uniform(0.8, 1.25, random)
    window = tile / (scale * np.array([widening * log_uniform(0.85, 1.18, random), 1]))
    window = (window / max(1, *(window / whole))).clip(min=1).astype(int)
    shift = np.abs(window - body) * random.uniform(-0.55, 0.55, 2)
    origin = (centre + shift - window / 2).clip(0, whole - window).astype(int)

    (left, top), (right, bottom) = origin, origin + window
    pixels = resized(picture.pixels[top:bottom, left:right], size_px)
    xyxy = (picture.labels.xyxy - np.tile(origin, 2)) * np.tile(tile / window, 2)
    if random.random() < 0.5:
        pixels = cv2.flip(pixels, 1)
        xyxy[:, [0, 2]] = tile[0] - xyxy[:, [2, 0]]
    return Picture(pixels, _clipped(xyxy, picture.labels.kinds, tile))


def resized(pixels: Array, size_px: tuple[int, int]) -> Array:
    """Halving and then interpolating avoids aliasing, and is faster than area averaging."""
    while pixels.shape[0] >= 1.8 * size_px[1] and pixels.shape[1] >= 2:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return cv2.resize(pixels, size_px)


def _clipped(xyxy: Array, kinds: Array, tile: Array) -> Labels:
    inside = xyxy.clip(0, np.tile(tile, 2))
    shown = sizes(inside).prod(axis=1) / sizes(xyxy).prod(axis=1).clip(min=1)
    is_clear = (shown >= MIN_SHOWN_TO_LABEL) & (sizes(inside)[:, 1] >= MIN_LABELLED_HEIGHT_PX)
    kept = (shown > np.where(kinds == IGNORED, 0, MIN_SHOWN_TO_IGNORE)) & (kinds != LOOKALIKE)
    kinds = np.where(is_clear, kinds, IGNORED).astype(np.uint8)
    return Labels(inside[kept].astype(np.float32), kinds[kept])
