"""Decodes labelled images as the detector will see them."""

from dataclasses import dataclass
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

    It keeps the first that fit. With random access, evicting them would gain nothing.
    """

    def __init__(self, max_bytes: float) -> None:
        self._free_bytes = max_bytes
        self._pictures: dict[Path, Picture] = {}

    def __getitem__(self, image: LabelledImage) -> Picture:
        picture = self.once(image)
        if image.path not in self._pictures and picture.pixels.nbytes <= self._free_bytes:
            self._free_bytes -= picture.pixels.nbytes
            self._pictures[image.path] = picture
        return picture

    def once(self, image: LabelledImage) -> Picture:
        """For a picture that is not worth keeping."""
        if image.path in self._pictures:
            return self._pictures[image.path]
        stored = decode_as_stored(image)
        return Picture(lift_shadows(stored.pixels), stored.labels)
