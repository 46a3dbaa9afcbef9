"""Brings an image to the size and channels that a model takes."""

from dataclasses import dataclass

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.runtime.model_info import DynamicSize, FixedSize

HeightWidth = tuple[int, int]


@dataclass(frozen=True)
class Placement:
    """The picture is scaled to `picture_px` and lies at the top left of `input_px`."""

    picture_px: HeightWidth
    input_px: HeightWidth


def place(image_px: HeightWidth, size: FixedSize | DynamicSize) -> Placement:
    if isinstance(size, FixedSize):
        input_px = size.height_px, size.width_px
        scale = min(input_px[0] / image_px[0], input_px[1] / image_px[1])
        return Placement(input_px if size.stretch else _scaled(image_px, scale), input_px)
    long_side_px = min(max(*image_px, size.min_long_side_px), size.max_long_side_px)
    height, width = _scaled(image_px, long_side_px / max(image_px))
    stride = size.stride_px
    return Placement((height, width), (height + -height % stride, width + -width % stride))


def prepare(image: Array, placement: Placement, pad_value: int) -> Array:
    """Makes no copy of a colour image that already fits."""
    height, width = placement.picture_px
    # Linear interpolation reads two pixels across, so past a halving it would skip thin limbs.
    while image.shape[0] > 2 * height and image.shape[1] > 2 * width:
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if image.shape[:2] != (height, width):
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    if image.ndim == 2 or image.shape[2] == 1:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    below, right = placement.input_px[0] - height, placement.input_px[1] - width
    if below or right:
        grey = (pad_value,) * 4
        image = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=grey)
    return np.ascontiguousarray(image)


def _scaled(image_px: HeightWidth, scale: float) -> HeightWidth:
    return max(1, round(image_px[0] * scale)), max(1, round(image_px[1] * scale))
