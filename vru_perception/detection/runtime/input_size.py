"""The size at which a model takes a picture."""

from dataclasses import dataclass

import cv2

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


def resized(image: Array, size_px: HeightWidth) -> Array:
    """Makes no copy of an image that has the size already."""
    height, width = size_px
    # Linear interpolation reads two pixels across, so past a halving it would skip thin limbs.
    while image.shape[0] > 2 * height and image.shape[1] > 2 * width:
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if image.shape[:2] != (height, width):
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return image


def _scaled(image_px: HeightWidth, scale: float) -> HeightWidth:
    return max(1, round(image_px[0] * scale)), max(1, round(image_px[1] * scale))
