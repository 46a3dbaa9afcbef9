"""People found in one image, and arithmetic on boxes given as x1, y1, x2, y2."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vru_perception.base.arrays import Array, Classes, Floats32, PixelBoxes


@dataclass(frozen=True)
class Boxes:
    """A row for each person, best first. `classes` holds RoadUserClass values."""

    xyxy_px: PixelBoxes
    scores: Floats32
    classes: Classes

    @classmethod
    def empty(cls) -> "Boxes":
        return cls(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.uint8))

    @classmethod
    def joined(cls, parts: Sequence["Boxes"]) -> "Boxes":
        """In the order given, until `best_first` or suppression sorts them."""
        return cls(
            np.concatenate([part.xyxy_px for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.classes for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice) -> "Boxes":
        return Boxes(self.xyxy_px[rows], self.scores[rows], self.classes[rows])

    def best_first(self) -> "Boxes":
        return self[np.argsort(-self.scores, kind="stable")]

    def scaled(self, factor: Array | float) -> "Boxes":
        """By one factor, or by one for x and one for y."""
        return replace(self, xyxy_px=self.xyxy_px * np.resize(factor, 4).astype(np.float32))

    def shifted(self, offset_px: Array) -> "Boxes":
        """By one x and y, or by a row of them for each box."""
        return replace(self, xyxy_px=self.xyxy_px + np.tile(offset_px, 2).astype(np.float32))


def centres(xyxy: Array) -> Array:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def sizes(xyxy: Array) -> Array:
    """Width and height."""
    return xyxy[..., 2:] - xyxy[..., :2]


def corners(centre_and_size: Array) -> Array:
    centre, size = np.split(centre_and_size, 2, axis=-1)
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def shared_areas(first: Array, second: Array) -> Array:
    """With a row for each of `first`."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return (high - low).clip(min=0).prod(axis=-1)


def pairwise_iou(first: Array, second: Array) -> Array:
    """Intersection over union, likewise."""
    shared = shared_areas(first, second)
    union = sizes(first).prod(axis=-1)[:, None] + sizes(second).prod(axis=-1) - shared
    return shared / np.maximum(union, np.finfo(np.float32).tiny)


def distinct_rows(xyxy: Array, scores: Array, max_iou: float) -> Array:
    """Non-maximum suppression. Gives the rows that remain, best first."""
    rectangles = np.hstack([xyxy[:, :2], sizes(xyxy)]).astype(np.float64)
    return np.asarray(cv2.dnn.NMSBoxes(rectangles, scores, 0.0, max_iou), dtype=np.intp)
