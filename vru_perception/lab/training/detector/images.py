"""Decodes labelled images as the detector will see them."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.detection.camera.shadows import lift_shadows
from vru_perception.lab.datasets.labels import LabelledImage, Labels
from vru_perception.sensors.pixels import to_8bit
from vru_perception.tools.image_files import read_pixels


@dataclass(frozen=True)
class Picture:
    """`pixels` is BGR, with thermal as a fourth channel for a pair. Labels are in pixels."""

    pixels: Array
    labels: Labels


def decode(image: LabelledImage) -> Picture:
    """In its true shape."""
    stored = decode_as_stored(image)
    if image.stretch == (1, 1):
        return stored
    pixels = cv2.resize(stored.pixels, None, fx=image.stretch[0], fy=image.stretch[1])
    return Picture(pixels, stored.labels.scaled(image.stretch))


def decode_as_stored(image: LabelledImage) -> Picture:
    pixels = read_image(image.path, image.is_thermal)
    if image.thermal_twin:
        twin = read_image(image.thermal_twin, is_thermal=True)
        if twin.shape != pixels.shape:
            raise UserError(f"{image.thermal_twin} is not the size of its visible image.")
        pixels = np.dstack([pixels, twin[..., 0]])
    return Picture(pixels, image.labels.to_pixels(pixels.shape[1], pixels.shape[0]))


def read_image(path: Path, is_thermal: bool) -> Array:
    pixels = to_8bit(read_pixels(path), is_thermal)
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)


class PictureCache:
    """Pictures in their stored shape, with their shadows lifted as the detector lifts them.

    It is filled before the loaders' processes start, so that they all share one copy.
    """

    def __init__(self) -> None:
        self._pixels: dict[Path, Array] = {}

    def fill(self, images: Iterable[LabelledImage], max_bytes: float, threads: int) -> None:
        """Keeps the first that fit. With random access, evicting them would gain nothing."""
        waiting = iter(images)
        with ThreadPoolExecutor(threads) as pool:
            while max_bytes > 0 and (some := list(islice(waiting, 4 * threads))):
                for image, pixels in zip(some, pool.map(_lifted, some), strict=True):
                    self._pixels[image.path] = pixels
                    max_bytes -= pixels.nbytes

    def __getitem__(self, image: LabelledImage) -> Picture:
        pixels = self._pixels[image.path] if image.path in self._pixels else _lifted(image)
        return Picture(pixels, image.labels.to_pixels(pixels.shape[1], pixels.shape[0]))


def _lifted(image: LabelledImage) -> Array:
    return lift_shadows(decode_as_stored(image).pixels)
