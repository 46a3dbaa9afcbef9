"""Finds the network's own mistakes on whole training images, so that it can learn from them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vru_perception.base.arrays import Array
from vru_perception.base.files import write_whole
from vru_perception.detection.boxes import Boxes
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.datasets.labels import IGNORED, LOOKALIKE, Labels
from vru_perception.lab.evaluation.box_metrics import shares_inside
from vru_perception.lab.training.detector.images import decode

# These scores are not calibrated. A street has a few boxes above the first.
MISTAKE_MIN_SCORE = 0.25
# Where labels have gaps, such a "mistake" is more often someone whom they leave out.
UNLABELLED_MIN_SCORE = 0.35
# A box that shares this much with a label is a poor box on that person, and not a new one.
SAME_PERSON_SHARE = 0.3


def with_mistakes(labels: Labels, found: Boxes, has_gaps: bool) -> Labels:
    """Marks where the network saw someone who has no label, so that tiles are cut there."""
    known = labels.xyxy
    overlap = np.maximum(shares_inside(found.xyxy_px, known), shares_inside(known, found.xyxy_px).T)
    is_new = ~(overlap >= SAME_PERSON_SHARE).any(axis=1)
    wrong = found[is_new & (found.scores >= MISTAKE_MIN_SCORE)]
    kinds = np.where(has_gaps & (wrong.scores >= UNLABELLED_MIN_SCORE), IGNORED, LOOKALIKE)
    return labels.plus(wrong.xyxy_px, kinds)


def mark_mistakes(
    image_set: ImageSet, rows: Sequence[int], detect: Callable[[Array], Boxes], cache: Path
) -> ImageSet:
    """Searches the training images in `rows`, unless the file `cache` holds what was found."""
    images = list(image_set.training)

    def search(row: int) -> Array:
        picture = decode(images[row])
        found = detect(picture.pixels)
        # In the units of the image's labels.
        is_in_pixels = images[row].labels.in_pixels
        unit_px = images[row].stretch if is_in_pixels else picture.pixels.shape[1::-1]
        xyxy = found.xyxy_px / (unit_px * 2)
        return np.column_stack([np.full(len(found), row), xyxy, found.scores])

    if not cache.exists():
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            searched = tqdm(pool.map(search, rows), cache.stem, len(rows), False, disable=None)
            tables = [np.empty((0, 6)), *searched]
        np.save(saved := BytesIO(), np.vstack(tables))
        write_whole(cache, saved.getvalue())
    table = np.load(cache)
    for row in np.unique(table[:, 0]).astype(int):
        mine, image = table[table[:, 0] == row], images[row]
        found = Boxes(mine[:, 1:5], mine[:, 5], np.zeros(len(mine), np.uint8))
        images[row] = replace(image, labels=with_mistakes(image.labels, found, image_set.has_gaps))
    return replace(image_set, training=images)
