"""Decides which cells of the output learn which person (task-aligned: Feng et al. 2021)."""

from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import pairwise_iou, sizes
from vru_perception.lab.datasets.labels import IGNORED, PARTIAL, Labels

CELLS_PER_PERSON = 8
# Overlap counts for far more than score, which is noise early in training.
SCORE_POWER, IOU_POWER = 0.5, 4.0
# A distant person is narrower than the finest cells, yet must have some on either side.
MIN_REACH_PX = 8.0
# A guess that overlaps an ignored box this much may be right.
IGNORED_IOU = 0.4


@dataclass(frozen=True)
class Targets:
    # For every cell: the score to learn, and whether to learn one.
    scores: Array
    is_scored: Array
    # For the cells that were given a person.
    cells: Array
    xyxy_px: Array
    kinds: Array


def assign(labels: Labels, centres_px: Array, guessed_xyxy_px: Array, scores: Array) -> Targets:
    """`centres_px`, and the network's boxes and scores, have a row for each cell."""
    people, kinds = labels.xyxy[labels.is_person], labels.kinds[labels.is_person]
    ignored = labels.xyxy[labels.kinds == IGNORED]
    is_scored = ~_reaches(ignored, centres_px, 0).any(axis=0)
    excused = labels.xyxy[(labels.kinds == IGNORED) | (labels.kinds == PARTIAL)]
    is_scored &= ~(pairwise_iou(excused, guessed_xyxy_px) > IGNORED_IOU).any(axis=0)
    target_scores = np.zeros(len(centres_px), np.float32)
    if not len(people):
        return Targets(target_scores, is_scored, np.empty(0, np.intp), people, kinds)

    near = np.flatnonzero(_reaches(people, centres_px, MIN_REACH_PX).any(axis=0))
    iou = pairwise_iou(people, guessed_xyxy_px[near])
    iou *= _reaches(people, centres_px[near], MIN_REACH_PX)
    merit = scores[near] ** SCORE_POWER * iou**IOU_POWER
    last_place = np.sort(merit, axis=1)[:, -CELLS_PER_PERSON:][:, :1]
    chosen = (merit >= last_place) & (merit > 0)
    # A cell that several people want goes to the one that it fits best.
    owners = (iou * chosen).argmax(axis=0)
    chosen &= owners == np.arange(len(people))[:, None]

    # Each person's best cell learns its overlap as its score, and the others less in proportion.
    merit *= chosen
    best_merit = merit.max(axis=1, keepdims=True).clip(min=np.finfo(np.float32).tiny)
    graded = merit / best_merit * (iou * chosen).max(axis=1, keepdims=True)
    taken = chosen.any(axis=0)
    cells, owners = near[taken], owners[taken]
    target_scores[cells] = graded.max(axis=0)[taken]
    is_scored[cells] = True
    return Targets(target_scores, is_scored, cells, people[owners], kinds[owners])


def _reaches(xyxy: Array, centres_px: Array, min_reach_px: float) -> Array:
    middle, reach = (xyxy[:, :2] + xyxy[:, 2:]) / 2, (sizes(xyxy) / 2).clip(min=min_reach_px)
    across = np.abs(centres_px[:, 0] - middle[:, :1]) <= reach[:, :1]
    return across & (np.abs(centres_px[:, 1] - middle[:, 1:]) <= reach[:, 1:])
