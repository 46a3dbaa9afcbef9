"""Recall of people who are near the camera, made by enlarging photographs round them.

    python benchmarks/near_people.py FOLDER [--model FILE]

FOLDER is labelled as for `eval detection`. Each unhidden person of 120 px or more is scaled to
each height, with their street round them, in a 1280 x 720 frame with a band across its middle.
At 1,000 px the frame's lower edge cuts off their legs.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import centres, pairwise_iou, sizes
from vru_perception.detection.camera.canvas import Band
from vru_perception.detection.camera.finder import PeopleFinder, ScaledImage
from vru_perception.lab.evaluation.box_metrics import MIN_IOU, shares_inside
from vru_perception.lab.evaluation.detection_sets import read_samples
from vru_perception.settings import DetectionSettings

FRAME_PX = (1280, 720)
HEIGHTS_PX = (150, 300, 600, 1000)
MIN_SOURCE_PX, MIN_SLENDERNESS, MAX_HIDDEN_SHARE = 120, 2.0, 0.1
MOST_PEOPLE = 200


def clear_people(folder: Path) -> Iterator[tuple[Array, Array]]:
    for sample in read_samples(folder):
        pixels = cv2.imread(str(sample.files[0]))
        boxes = sample.truth(*pixels.shape[1::-1])["person"].asked_px
        hidden = shares_inside(boxes, boxes).sum(axis=1) - 1
        for box, share in zip(boxes, hidden, strict=True):
            width_px, height_px = sizes(box)
            is_whole = box.min() > 2 and (box[2:] < np.array(pixels.shape[1::-1]) - 2).all()
            is_large = height_px >= max(MIN_SOURCE_PX, MIN_SLENDERNESS * width_px)
            if is_whole and is_large and share < MAX_HIDDEN_SHARE:
                yield pixels, box


def framed(pixels: Array, box: Array, height_px: int, across: float) -> tuple[Array, Array]:
    scale = height_px / sizes(box)[1]
    top_px = max((FRAME_PX[1] - height_px) / 2, 20)
    shift = np.array([across * FRAME_PX[0], top_px]) - scale * np.array([centres(box)[0], box[1]])
    matrix = np.column_stack([scale * np.eye(2), shift])
    frame = cv2.warpAffine(pixels, matrix, FRAME_PX, borderMode=cv2.BORDER_REPLICATE)
    return frame, (scale * box + np.tile(shift, 2)).clip(0, FRAME_PX * 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    finder = PeopleFinder(DetectionSettings(model=arguments.model))
    random, band = np.random.default_rng(0), Band(np.full(2, 0.5))
    found: dict[int, list[bool]] = {height_px: [] for height_px in HEIGHTS_PX}
    for _, (pixels, box) in zip(range(MOST_PEOPLE), clear_people(arguments.folder), strict=False):
        for height_px, flags in found.items():
            frame, truth = framed(pixels, box, height_px, random.uniform(0.25, 0.75))
            (people,) = finder.find([[ScaledImage(frame, *FRAME_PX, band)]], finder.min_score)
            flags.append(bool((pairwise_iou(truth[None], people.boxes.xyxy_px) >= MIN_IOU).any()))
    for height_px, flags in found.items():
        print(f"{height_px} px: {np.mean(flags):.3f} of {len(flags)} people")


if __name__ == "__main__":
    main()
