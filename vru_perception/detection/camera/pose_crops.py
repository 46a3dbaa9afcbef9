"""Cuts people out as the pose model takes them, in training and in the car alike."""

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import centres, sizes

CROP_PX = (64, 128)  # width, height
# A detector's box may miss a hand or a foot by a tenth of its size.
MARGIN = 1.15
PAD_BGR = (114, 114, 114)
# Linear sampling skips pixels when it shrinks by more than this.
MAX_SHRINK = 1.75


def image_from_crop(xyxy_px: Array) -> Array:
    """Affine maps (N, 2, 3) between pixel centres. A wide box, such as a rider's, is squeezed."""
    steps_px = MARGIN * sizes(xyxy_px) / CROP_PX
    steps_px[:, 0] = steps_px.max(axis=1)
    corners_px = centres(xyxy_px) - 0.5 - steps_px * (np.array(CROP_PX) - 1) / 2
    return np.dstack([steps_px[:, :, None] * np.eye(2), corners_px])


def cut(pixels: Array, to_image: Array) -> Array:
    """The crop that one such map describes."""
    if to_image[1, 1] > MAX_SHRINK:
        pixels, to_image = _halved(pixels, to_image)
        return cut(pixels, to_image)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_image, CROP_PX, flags=flags, borderValue=PAD_BGR)


def _halved(pixels: Array, to_image: Array) -> tuple[Array, Array]:
    """Only the part under the crop, for a map that does not rotate."""
    size_px = np.array(pixels.shape[1::-1])
    left, top = start_px = np.clip(to_image[:, 2] - 2, 0, size_px - 1).astype(int)
    right, bottom = np.maximum(to_image @ (*CROP_PX, 1) + 2, start_px + 1).astype(int)
    shifted = np.column_stack([to_image[:, :2], to_image[:, 2] - start_px])
    return cv2.pyrDown(pixels[top:bottom, left:right]), shifted / 2
