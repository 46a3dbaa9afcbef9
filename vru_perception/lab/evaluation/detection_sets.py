"""Folders of labelled images, in the KITTI or the YOLO layout, and whom they ask to be found."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.lab.datasets import labels
from vru_perception.lab.datasets.labels import CYCLIST, IGNORED, PEDESTRIAN, Labels
from vru_perception.lab.datasets.user_folders import VALIDATION_FOLDERS, yolo_kinds
from vru_perception.tools.image_files import FilePair, is_image, pair_files

IMAGE_FOLDERS = {"image_2", "images", "visible", "thermal"}
# KITTI's "moderate".
MAX_TRUNCATION, MAX_OCCLUSION = 0.3, 1


def _no_boxes() -> Array:
    return np.empty((0, 4), np.float32)


@dataclass(frozen=True)
class Truth:
    """Of one class in one image. Finding someone in `hard_px` is neither asked for nor false."""

    asked_px: Array
    hard_px: Array = field(default_factory=_no_boxes)
    unlabelled_px: Array = field(default_factory=_no_boxes)


@dataclass(frozen=True)
class Sample:
    files: FilePair
    # For an image of this width and height: the truth of "person", and of each class it tells.
    truth: Callable[[int, int], dict[str, Truth]]

    @property
    def name(self) -> str:
        return next(path.stem for path in self.files if path)


def read_samples(folder: Path, thermal: bool = False) -> list[Sample]:
    """Of a set with splits, the test split, or else the validation split."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    found: dict[Path, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for path in sorted(filter(is_image, folder.rglob("*"))):
        *parts, _ = path.relative_to(folder).parts
        if places := [index for index, part in enumerate(parts) if part in IMAGE_FOLDERS]:
            kind = parts[places[-1]]
            is_kitti = folder.joinpath(*parts[: places[-1]], "label_2").is_dir()
            parts[places[-1]] = "label_2" if is_kitti else "labels"
            found[Path(*parts)][thermal or kind == "thermal"].append(path)
    labelled = [path for path in found if (folder / path).is_dir()]
    if not labelled:
        raise UserError(
            f"{folder} has neither `image_2` beside `label_2` (KITTI), nor `images`, `visible` or "
            "`thermal` beside `labels` (YOLO)."
        )
    splits = (
        [p for p in labelled if names & {*p.parts}] for names in ({"test"}, VALIDATION_FOLDERS)
    )
    kinds = yolo_kinds(folder) if (folder / "data.yaml").exists() else labels.PERSON_AND_BICYCLE
    samples = []
    for place in next(filter(None, splits), labelled):
        for files in pair_files(*found[place]):
            path = folder / place / f"{next(filter(None, files)).stem}.txt"
            truth = _kitti_truth(path) if "label_2" in place.parts else _yolo_truth(path, kinds)
            samples.append(Sample(files, truth))
    lone = [sample for sample in samples if not all(sample.files)]
    if lone and all(any(sample.files[side] for sample in samples) for side in (0, 1)):
        raise UserError(f"In {folder}, {lone[0].name} lacks its visible or its thermal image.")
    return samples


def _kitti_truth(path: Path) -> Callable[[int, int], dict[str, Truth]]:
    names, kinds, values = labels.read_kitti_table(path)
    is_hard = (values[:, 0] > MAX_TRUNCATION) | (values[:, 1] > MAX_OCCLUSION)
    is_hard |= names == "Person_sitting"

    def among(*wanted: int) -> Truth:
        boxes, rows = values[:, 3:], np.isin(kinds, wanted)
        return Truth(boxes[rows & ~is_hard], boxes[rows & is_hard], boxes[kinds == IGNORED])

    truth = {
        "person": among(PEDESTRIAN, CYCLIST),
        "pedestrian": among(PEDESTRIAN),
        "cyclist": among(CYCLIST),
    }
    return lambda *_: truth


def _yolo_truth(path: Path, kinds: Mapping[int, int]) -> Callable[[int, int], dict[str, Truth]]:
    given = labels.read_users_yolo(path, kinds)
    return partial(_in_pixels, given, tells_riders=labels.UNKNOWN not in kinds.values())


def _in_pixels(given: Labels, *size_px: int, tells_riders: bool) -> dict[str, Truth]:
    """A person's box is as it was drawn. A cyclist's takes in the bicycle under them."""
    drawn = replace(given, kinds=np.where(given.is_person, PEDESTRIAN, IGNORED)).to_pixels(*size_px)
    truth = {"person": Truth(drawn.xyxy[drawn.is_person])}
    if tells_riders:
        joined = given.to_pixels(*size_px)
        truth["pedestrian"] = Truth(joined.xyxy[joined.kinds == PEDESTRIAN])
        truth["cyclist"] = Truth(joined.xyxy[joined.kinds == CYCLIST])
    return truth
