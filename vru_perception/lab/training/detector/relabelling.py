"""Labels that come from models: a teacher's missing people, and the network's own mistakes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vru_perception.base.arrays import Array
from vru_perception.base.files import write_whole
from vru_perception.detection.boxes import Boxes, pairwise_iou
from vru_perception.detection.detector import Detector
from vru_perception.lab.datasets.labels import IGNORED, LOOKALIKE, UNKNOWN, LabelledImage, Labels
from vru_perception.lab.evaluation.box_metrics import MIN_IOU, shares_inside
from vru_perception.lab.training.detector.images import decode
from vru_perception.sensors.pixels import scale_down

# DETR's scores crowd near 1; below this it is often wrong.
TEACHER_SURE_SCORE = 0.93
# Between the two, someone may be there, so neither answer is taught.
TEACHER_MIN_SCORE = 0.5
# The teacher's time grows with the pixels, and in photographs of people this many suffice.
TEACHER_SIDE_PX = 640
MISTAKE_MIN_SCORE = 0.12
# Such a "mistake" on a training image is more often someone whom the labels leave out.
UNLABELLED_MIN_SCORE = 0.5
# A box that shares this much with a label is a poor box on that person, and not a new one.
SAME_PERSON_SHARE = 0.3

Detect = Callable[[Array], Boxes]
Merge = Callable[[Labels, Boxes], Labels]


def with_teacher(labels: Labels, taught: Boxes) -> Labels:
    """People of unknown class take the teacher's class and box, and those left out are added."""
    xyxy, kinds = labels.xyxy.copy(), labels.kinds.copy()
    is_sure = taught.scores >= TEACHER_SURE_SCORE
    iou = pairwise_iou(xyxy, taught.xyxy_px) * is_sure
    is_new = np.ones(len(taught), bool)
    for row in np.flatnonzero(labels.is_person):
        # A rider's box grows by the bicycle, so the match is looser than in scoring.
        if iou[row].max(initial=0) >= 0.8 * MIN_IOU:
            match = iou[row].argmax()
            is_new[match], iou[:, match] = False, 0
            if kinds[row] == UNKNOWN:
                xyxy[row], kinds[row] = taught.xyxy_px[match], taught.classes[match]
    is_new &= ~(pairwise_iou(taught.xyxy_px, xyxy) >= MIN_IOU).any(axis=1)
    new_kinds = np.where(is_sure, taught.classes, IGNORED)
    return replace(labels, xyxy=xyxy, kinds=kinds).plus(taught.xyxy_px[is_new], new_kinds[is_new])


def with_mistakes(labels: Labels, found: Boxes) -> Labels:
    """Marks where the network saw someone who has no label, so that tiles are cut there."""
    known = labels.xyxy
    overlap = np.maximum(shares_inside(found.xyxy_px, known), shares_inside(known, found.xyxy_px).T)
    wrong = found[~(overlap >= SAME_PERSON_SHARE).any(axis=1)]
    kinds = np.where(wrong.scores >= UNLABELLED_MIN_SCORE, IGNORED, LOOKALIKE)
    return labels.plus(wrong.xyxy_px, kinds)


def relabel(
    images: list[LabelledImage], rows: Sequence[int], detect: Detect, merge: Merge, cache: Path
) -> list[LabelledImage]:
    """Changes the images in `rows`. Boxes that are in the folder `cache` are not found again."""
    cache.mkdir(parents=True, exist_ok=True)
    relabelled = list(images)
    for index in tqdm(rows, cache.name, leave=False, disable=None):
        image = images[index]
        picture, saved = decode(image), cache / f"{index}_{image.path.stem[:100]}.npy"
        if not saved.exists():
            found, data = detect(picture.pixels), BytesIO()
            np.save(data, np.column_stack([found.xyxy_px, found.scores, found.classes]))
            write_whole(saved, data.getvalue())
        table = np.load(saved)
        found = Boxes(table[:, :4], table[:, 4], table[:, 5].astype(np.uint8))
        relabelled[index] = replace(image, labels=merge(picture.labels, found))
    return relabelled


def teacher(model_path: Path) -> Detect:
    detector = Detector(model_path)

    def detect(pixels: Array) -> Boxes:
        small = scale_down(pixels, TEACHER_SIDE_PX)
        found = detector.detect([small], TEACHER_MIN_SCORE)[0]
        return replace(found, xyxy_px=found.xyxy_px * (len(pixels) / len(small)))

    return detect
