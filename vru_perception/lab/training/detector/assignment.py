"""Decides which cells of the output learn which person (task-aligned: Feng et al. 2021).

It takes the arrays of NumPy or of PyTorch, so that a batch on a GPU never leaves it.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.datasets.labels import CYCLIST, IGNORED, LOOKALIKE, PARTIAL, Labels

CELLS_PER_PERSON = 8
# Overlap counts for far more than score, which is noise early in training.
SCORE_POWER, IOU_POWER = 0.5, 4.0
# A distant person is narrower than the finest cells, yet must have some on either side.
MIN_REACH_PX = 8.0
# A guess that overlaps an ignored box this much may be right.
IGNORED_IOU = 0.4
TINY = 1e-30


class Targets(NamedTuple):
    """By image and cell."""

    scores: Any
    is_scored: Any
    # The row of the cell's person in the labels. It means nothing where the score is 0.
    owners: Any


def stacked(labels: Sequence[Labels]) -> tuple[Array, Array]:
    """Boxes and kinds by image and row, padded with background."""
    shape = len(labels), max(1, *(len(each.kinds) for each in labels))
    xyxy, kinds = np.zeros((*shape, 4), np.float32), np.full(shape, LOOKALIKE, np.uint8)
    for image, each in enumerate(labels):
        xyxy[image, : len(each.kinds)], kinds[image, : len(each.kinds)] = each.xyxy, each.kinds
    return xyxy, kinds


def assign(
    library: ModuleType, xyxy_px: Any, kinds: Any, centres_px: Any, guessed_px: Any, scores: Any
) -> Targets:
    """The labels are `stacked`. The network's boxes and scores go by image and cell."""
    # From here on, everything goes by image, label and cell.
    labelled, guessed, kinds = xyxy_px[:, :, None], guessed_px[:, None], kinds[..., None]
    iou = _iou(library, labelled, guessed)
    is_excused = (kinds == IGNORED) & _reaches(labelled, centres_px, 0)
    is_excused |= ((kinds == IGNORED) | (kinds == PARTIAL)) & (iou > IGNORED_IOU)

    iou *= (kinds <= CYCLIST) & _reaches(labelled, centres_px, MIN_REACH_PX)
    merit = scores[:, None] ** SCORE_POWER * iou**IOU_POWER
    left = merit
    for _ in range(CELLS_PER_PERSON):
        left = left * (left < library.amax(left, axis=2, keepdims=True))
    iou *= left < merit
    # A cell that several people want goes to the one that it fits best.
    iou *= iou == library.amax(iou, axis=1, keepdims=True)

    # Each person's best cell learns its overlap as its score, and the others less in proportion.
    merit *= iou > 0
    best_merit = library.amax(merit, axis=2, keepdims=True).clip(min=TINY)
    wanted = library.amax(merit / best_merit * library.amax(iou, axis=2, keepdims=True), axis=1)
    return Targets(wanted, (wanted > 0) | ~is_excused.any(axis=1), iou.argmax(axis=1))


def _iou(library: ModuleType, first: Any, second: Any) -> Any:
    width, height = (
        library.minimum(first[..., axis + 2], second[..., axis + 2])
        - library.maximum(first[..., axis], second[..., axis])
        for axis in (0, 1)
    )
    shared = width.clip(min=0) * height.clip(min=0)
    areas = sum((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (first, second))
    return shared / (areas - shared).clip(min=TINY)


def _reaches(xyxy: Any, centres_px: Any, min_reach_px: float) -> Any:
    middle = (xyxy[..., :2] + xyxy[..., 2:]) / 2
    reach = (xyxy[..., 2:] - middle).clip(min=min_reach_px)
    across, down = (abs(centres_px[:, i] - middle[..., i]) <= reach[..., i] for i in (0, 1))
    return across & down
