"""Cuts a tile of a given size out of a picture, at a random scale."""

import cv2
import numpy as np
from numpy.random import Generator

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import sizes
from vru_perception.lab.datasets.labels import IGNORED, LOOKALIKE, PARTIAL, Labels
from vru_perception.lab.training.detector.images import Picture

# An adult at about 60 m through a typical lens. Smaller people are a few blurred pixels.
MIN_AIMED_HEIGHT_PX = 22
MIN_LABELLED_HEIGHT_PX = 16
# The canvas shows someone who is taller than this at a smaller scale too, and there at least
# as tall as the second.
MAX_AIMED_HEIGHT_PX, MIN_REDUCED_HEIGHT_PX = 200, 36
# Of the tile's height. The rest shows the street round them.
MAX_FILL = 0.85
# Someone beside the bonnet is cut off by the picture's lower edge.
CUT_OFF_SHARE, CUT_OFF_FILL = 0.12, (1.05, 1.9)
# Whole streets, as the canvas shows them.
BACKGROUND_SCALES = (1, 1, 1, 1, 0.4, 0.4, 0.16)
# More than this only teaches blur.
MAX_ENLARGEMENT = 1.5
# Of a box's area, after the tile's edge has cut it.
MIN_SHOWN_TO_LABEL = 0.45
MIN_SHOWN_TO_IGNORE = 0.1


def log_uniform(low: float, high: float, random: Generator) -> float:
    return float(low * (high / low) ** random.random())


def cut_tile(
    picture: Picture,
    size_px: tuple[int, int],
    subject: int | None,
    stretch: tuple[float, float],
    random: Generator,
) -> Picture:
    """The tile is `size_px` wide and high, and shows the box in that row of the labels."""
    tile, whole = np.array(size_px), np.array(picture.pixels.shape[1::-1])
    if subject is None:
        scale = random.choice(BACKGROUND_SCALES) * log_uniform(0.75, 1.25, random)
        centre, body = whole * random.random(2), np.zeros(2)
    else:
        box = picture.labels.xyxy[subject]
        centre, body = (box[:2] + box[2:]) / 2, sizes(box)
        scale = _scale_for(body * stretch, picture.labels.kinds[subject], tile, random)
    window = tile / (scale * np.array([log_uniform(0.85, 1.18, random), 1]) * stretch)
    window = (window / max(1, *(window / whole))).clip(min=1).astype(int)
    shift = np.abs(window - body) * random.uniform(-0.55, 0.55, 2)
    if body[1] > window[1]:
        shift[1] = (window[1] - body[1]) / 2 + window[1] * random.uniform(-0.15, 0.1)
    origin = (centre + shift - window / 2).clip(0, whole - window).astype(int)

    (left, top), (right, bottom) = origin, origin + window
    pixels = resized(picture.pixels[top:bottom, left:right], size_px)
    xyxy = (picture.labels.xyxy - np.tile(origin, 2)) * np.tile(tile / window, 2)
    if random.random() < 0.5:
        pixels = cv2.flip(pixels, 1)
        xyxy[:, [0, 2]] = tile[0] - xyxy[:, [2, 0]]
    return Picture(pixels, _clipped(xyxy, picture.labels.kinds, tile))


def _scale_for(body_px: Array, kind: int, tile_px: Array, random: Generator) -> float:
    length_px = body_px.max()
    if kind == LOOKALIKE and length_px < tile_px[1]:
        # It may look like a person only at about the size at which it was seen.
        return log_uniform(0.8, 1.25, random)
    if body_px[1] > tile_px[1] and random.random() < CUT_OFF_SHARE:
        return min(tile_px[1], MAX_AIMED_HEIGHT_PX) * random.uniform(*CUT_OFF_FILL) / body_px[1]
    largest = min(*(MAX_FILL * tile_px / body_px), MAX_AIMED_HEIGHT_PX / length_px, MAX_ENLARGEMENT)
    smallest_px = np.clip(0.4 * length_px, MIN_AIMED_HEIGHT_PX, MIN_REDUCED_HEIGHT_PX)
    return log_uniform(min(smallest_px / length_px, largest), largest, random)


def resized(pixels: Array, size_px: tuple[int, int]) -> Array:
    """Halving and then interpolating avoids aliasing, and is faster than area averaging."""
    while pixels.shape[0] >= 1.8 * size_px[1] and pixels.shape[1] >= 2:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return cv2.resize(pixels, size_px)


def _clipped(xyxy: Array, kinds: Array, tile: Array) -> Labels:
    inside = xyxy.clip(0, np.tile(tile, 2))
    shown = sizes(inside).prod(axis=1) / sizes(xyxy).prod(axis=1).clip(min=1)
    kept = (shown > np.where(kinds == IGNORED, 0, MIN_SHOWN_TO_IGNORE)) & (kinds != LOOKALIKE)
    is_unclear = (kinds == IGNORED) | (sizes(inside).max(axis=1) < MIN_LABELLED_HEIGHT_PX)
    kinds = np.where(is_unclear, IGNORED, np.where(shown < MIN_SHOWN_TO_LABEL, PARTIAL, kinds))
    kinds = kinds.astype(np.uint8)
    return Labels(inside[kept].astype(np.float32), kinds[kept])
