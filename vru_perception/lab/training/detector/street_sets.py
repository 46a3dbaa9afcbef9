"""BDD100K, Cityscapes and FLIR: labelled frames from cars, without their test parts."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from vru_perception.detection.boxes import shared_areas
from vru_perception.lab.datasets.image_set import ImageSet, files_in, split
from vru_perception.lab.datasets.labels import (
    BICYCLE,
    CYCLIST,
    IGNORED,
    LOOKALIKE,
    PEDESTRIAN,
    LabelledImage,
    Labels,
    read_users_yolo,
)
from vru_perception.lab.datasets.user_folders import yolo_label

BDD_KINDS = {0: BICYCLE, 3: BICYCLE, 4: PEDESTRIAN, 5: CYCLIST}
CITYSCAPES_KINDS = {0: BICYCLE, 14: BICYCLE, 17: PEDESTRIAN, 18: IGNORED, 23: CYCLIST, 24: IGNORED}
FLIR_KINDS = {0: PEDESTRIAN, 1: BICYCLE, 3: BICYCLE}
# The copies are 640 px squares. These give back 1280 x 720 and 1280 x 640.
BDD_STRETCH, CITYSCAPES_STRETCH = (2.0, 1.125), (2.0, 1.0)
MAX_NIGHT_GREY = 50
BDD_VALIDATION_IMAGES = 600
TEST_CITIES, VALIDATION_CITY = ("cologne", "jena", "ulm", "zurich"), "weimar"
# The first letters of the videos' names.
TEST_VIDEOS = ("57kWW", "JhYLi", "M3RnG", "u4wQr", "qymmX", "zNdAa")
VALIDATION_VIDEOS = ("nMfT5", "YQpCv", "AP7Pv", "mKfYg", "kBvcu")
# Neighbouring frames say little that is new.
FLIR_FRAME_STEP = 2


def street_sets(root: Path) -> list[ImageSet]:
    return [*_bdd(root), _cityscapes(root), _flir(root)]


def _bdd(root: Path) -> list[ImageSet]:
    folder = "Objects-Detection-Using-Yolo-v8-/bdd100k"
    paths = [p for part in ("train", "valid") for p in files_in(root, f"{folder}/{part}/images/*")]
    held = set(paths[-BDD_VALIDATION_IMAGES:])
    day, night = split(
        (_with_riders(path, BDD_KINDS, BDD_STRETCH) for path in paths),
        lambda path: cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_8).mean() < MAX_NIGHT_GREY,
    )
    return [
        ImageSet("bdd_day", *split(day, held.__contains__), 0.2, 0.62, paste_share=0.08),
        ImageSet("bdd_night", *split(night, held.__contains__), 0.12, 0.55, paste_share=0.25),
    ]


def _cityscapes(root: Path) -> ImageSet:
    images = [
        _with_riders(path, CITYSCAPES_KINDS, CITYSCAPES_STRETCH)
        for path in files_in(root, "Custom-Cityscapes-*/Cityscapes-4/*/images/*.jpg")
        if not path.name.startswith(TEST_CITIES)
    ]
    parts = split(images, lambda path: path.name.startswith(VALIDATION_CITY))
    return ImageSet("cityscapes", *parts, 0.24, paste_share=0.08)


def _flir(root: Path) -> ImageSet:
    def is_from(path: Path, videos: tuple[str, ...]) -> bool:
        return path.name.removeprefix("video-").startswith(videos)

    paths = files_in(root, "Thermal-Image-Object-Detection/images/*/*.jpg")
    images = [
        LabelledImage(path, read_users_yolo(yolo_label(path), FLIR_KINDS), is_thermal=True)
        for path in paths[::FLIR_FRAME_STEP]
        if not is_from(path, TEST_VIDEOS)
    ]
    parts = split(images, lambda path: is_from(path, VALIDATION_VIDEOS))
    return ImageSet("flir", *parts, 0.12, paste_share=0.15)


def _with_riders(path: Path, kinds: dict[int, int], stretch: tuple[float, float]) -> LabelledImage:
    """These sets say who rides, so only their boxes take in the two-wheeler under them.

    The other two-wheelers are parked or pushed, and are what most often passes for a rider.
    """
    labels = read_users_yolo(yolo_label(path), kinds)
    xyxy, is_kept = labels.xyxy.copy(), np.ones(len(labels.kinds), bool)
    (machines,) = (labels.kinds == BICYCLE).nonzero()
    for row in np.flatnonzero(labels.kinds == CYCLIST):
        legs = xyxy[row].copy()
        legs[1] = (legs[1] + legs[3]) / 2
        shared = shared_areas(legs[None], xyxy[machines])[0]
        if shared.any():
            both = xyxy[[row, ridden := machines[shared.argmax()]]]
            xyxy[row], is_kept[ridden] = [*both[:, :2].min(axis=0), *both[:, 2:].max(axis=0)], False
    outlines = {
        int(is_kept[:row].sum()): outline
        for row, outline in labels.outlines.items()
        if labels.kinds[row] == PEDESTRIAN
    }
    new_kinds = np.where(labels.kinds == BICYCLE, LOOKALIKE, labels.kinds).astype(np.uint8)
    kept: Labels = replace(labels, xyxy=xyxy[is_kept], kinds=new_kinds[is_kept], outlines=outlines)
    return LabelledImage(path, kept, stretch=stretch)
