"""Scores the detector on labelled images: each camera alone, and each way to fuse a pair."""

import re
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from tqdm import tqdm

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.detection.boxes import Boxes, pairwise_iou
from vru_perception.detection.camera.finder import LOWEST_SCORE, PeopleFinder, fuse_late
from vru_perception.lab.evaluation.box_metrics import (
    MIN_HEIGHT_PX,
    MIN_IOU,
    Curve,
    ImageMatches,
    curve_of,
    match_image,
)
from vru_perception.lab.evaluation.detection_sets import Sample, Truth
from vru_perception.tools.image_files import ImageFile, read_image

CAMERAS = ("visible", "thermal")
HEIGHT_EDGES_PX = (0, 25, 40, 60, 100, 200, 400, np.inf)
# As MSRS names its images: a number, then D or N.
_LIGHT_IN_NAME = {"day": re.compile(r"\dD$"), "night": re.compile(r"\dN$")}


@dataclass
class Tally:
    """The matches of one input: by class, "day" and "night", and for people of any height."""

    groups: dict[str, list[ImageMatches]] = field(default_factory=lambda: defaultdict(list))
    any_height: list[ImageMatches] = field(default_factory=list)

    def add(self, name: str, found: Boxes, truths: dict[str, Truth]) -> None:
        for group, truth in truths.items():
            rows = (
                slice(None) if group == "person" else found.classes == RoadUserClass[group.upper()]
            )
            self.groups[group].append(_match(found[rows], truth, MIN_HEIGHT_PX))
        for light, pattern in _LIGHT_IN_NAME.items():
            if pattern.search(name):
                self.groups[light].append(self.groups["person"][-1])
        self.any_height.append(_match(found, truths["person"], 0))

    @property
    def curves(self) -> dict[str, Curve]:
        """By day and night only if every name tells which, and not just a few by chance."""
        is_told = sum(len(self.groups.get(each, [])) for each in _LIGHT_IN_NAME) == len(
            self.any_height
        )
        groups = {g: each for g, each in self.groups.items() if is_told or g not in _LIGHT_IN_NAME}
        return {group: curve_of(matches) for group, matches in groups.items()}

    def figures(self, min_score: float) -> dict[str, Any]:
        """Recall and false boxes are at `min_score`."""
        curves, figures = self.curves, {}
        for group, curve in curves.items():
            if group in _LIGHT_IN_NAME:
                figures[f"miss_rate_{group}"] = curve.log_average_miss_rate
            else:
                figures[f"{group}_ap50"] = curve.average_precision
        heights_px = np.concatenate([image.truth_heights_px for image in self.any_height])
        is_found = np.concatenate([image.truth_scores for image in self.any_height]) >= min_score
        people, found = (
            np.histogram(h, HEIGHT_EDGES_PX)[0] for h in (heights_px, heights_px[is_found])
        )
        bands = [f"{low}-{high}".replace("-inf", "+") for low, high in pairwise(HEIGHT_EDGES_PX)]
        false = [(~image.is_true & (image.scores >= min_score)).sum() for image in self.any_height]
        return figures | {
            "miss_rate": curves["person"].log_average_miss_rate,
            "false_boxes_per_image": float(np.mean(false)),
            "recall_by_height_px": {
                band: count / total if total else np.nan
                for band, count, total in zip(bands, found.tolist(), people.tolist(), strict=True)
            },
            "people_by_height_px": dict(zip(bands, people.tolist(), strict=True)),
            "labels": {group: curve.truth_count for group, curve in curves.items()},
        }


def score_samples(
    finder: PeopleFinder, samples: Sequence[Sample], fusions: Sequence[str], max_side_px: int
) -> dict[str, Tally]:
    """By input: "visible", "thermal", and for pairs each of `fusions`."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for sample in tqdm(samples, desc="Scoring", unit="image", disable=None):
        files = {
            camera: read_image(path, camera == "thermal", max_side_px)
            for camera, path in zip(CAMERAS, sample.files, strict=True)
            if path
        }
        size_px = next(iter(files.values())).image.source_size_px
        truths = sample.truth(*size_px)
        for name, boxes in _find(finder, files, fusions, size_px).items():
            tallies[name].add(sample.name, boxes, truths)
    return tallies


def _find(
    finder: PeopleFinder, files: dict[str, ImageFile], fusions: Sequence[str], size_px: Array
) -> dict[str, Boxes]:
    """By input, in an image of `size_px`. A blind camera finds nobody and leaves its pair."""
    usable = {camera: file.image for camera, file in files.items() if not file.blind_reason}
    shot = list(usable.values())
    alone = [each.boxes for each in finder.find([[image] for image in shot], LOWEST_SCORE)]
    found = dict.fromkeys(files, Boxes.empty())
    for camera, boxes in zip(usable, alone, strict=True):
        found[camera] = boxes.scaled(size_px / usable[camera].source_size_px)
    for fusion in fusions if len(files) == 2 else []:
        if len(shot) < 2:
            boxes = Boxes.joined([found[camera] for camera in files])
        elif fusion == "late":
            boxes = fuse_late(shot, *alone).boxes
        else:
            fusing = copy(finder)  # The copy shares the loaded model.
            fusing.fusion = fusion
            boxes = fusing.find([shot], LOWEST_SCORE)[0].boxes
        found[fusion] = boxes[boxes.scores >= LOWEST_SCORE]
    return found


def _match(found: Boxes, truth: Truth, min_height_px: float) -> ImageMatches:
    on_asked, on_hard = (
        pairwise_iou(found.xyxy_px, boxes).max(axis=1, initial=0)
        for boxes in (truth.asked_px, truth.hard_px)
    )
    found = found[(on_asked >= MIN_IOU) | (on_hard < MIN_IOU)]
    return match_image(
        found.xyxy_px, found.scores, truth.asked_px, truth.unlabelled_px, min_height_px
    )
