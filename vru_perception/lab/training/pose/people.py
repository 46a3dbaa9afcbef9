"""The labelled people that the pose model learns from, each cut out and kept in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import nan
from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import corners
from vru_perception.detection.camera.pose_crops import CROP_PX
from vru_perception.detection.camera.pose_model import JOINTS, MIN_PERSON_PX
from vru_perception.lab.datasets.facings import read_facings
from vru_perception.lab.datasets.image_set import files_in
from vru_perception.lab.datasets.labels import CYCLIST, PEDESTRIAN, LabelledImage
from vru_perception.lab.training.detector import public_sets
from vru_perception.lab.training.detector.images import read_image
from vru_perception.lab.training.pose import skeletons

COCO_IMAGES = ("Image-Captioning/data/*resized2014/*.jpg", "COCO-MINI/*2017/*.jpg")
COCO_KEYPOINTS = "yolov7_for_baseball/labels/*2017/*.txt"
# Every photograph whose id divides by this is held out.
COCO_HELD_OUT_EVERY = 12
COCO_SIDES_PX = np.arange(200, 641)
MIN_JOINTS = 6
# Round the box, in heights: room for the crop's margin, and for shifts and turns.
CONTEXT = 0.3


@dataclass(frozen=True)
class Person:
    """Places are in `pixels`. What is not labelled is NaN."""

    pixels: Array
    xyxy_px: Array
    source_height_px: float
    facing_rad: float
    facing_weight: float = 1.0
    head_rad: float = nan
    joints_px: Array = field(default_factory=lambda: np.full((JOINTS, 2), nan))


@dataclass(frozen=True)
class People:
    training: list[Person]
    validation: list[Person]


def read_people(root: Path) -> dict[str, People]:
    kitti, sets = public_sets.kitti_set(root), {"coco": _coco(root)}
    parts = [list(_kitti_people(root, images)) for images in (kitti.training, kitti.validation)]
    for name, kind in (("kitti_pedestrians", PEDESTRIAN), ("kitti_cyclists", CYCLIST)):
        sets[name] = People(*([person for of, person in part if of == kind] for part in parts))
    return sets


def _kitti_people(root: Path, images: list[LabelledImage]) -> Iterator[tuple[int, Person]]:
    for image in images:
        labels = root / public_sets.KITTI_LABELS / f"{image.path.stem}.txt"
        people, pixels = read_facings(labels, MIN_PERSON_PX), read_image(image.path, False)
        for kind, box, facing in zip(people.kinds, people.xyxy_px, people.facings_rad, strict=True):
            yield kind, _cut_out(Person(pixels, box, box[3] - box[1], facing))


def _coco(root: Path) -> People:
    labels = {path.stem: path for path in files_in(root, COCO_KEYPOINTS)}
    images = {p.stem[-12:]: p for each in COCO_IMAGES for p in files_in(root, each)}
    people = People([], [])
    for number in sorted(images.keys() & labels.keys()):
        part = people.training if int(number) % COCO_HELD_OUT_EVERY else people.validation
        part.extend(_coco_people(images[number], labels[number]))
    return people


def _coco_people(image: Path, label: Path) -> Iterator[Person]:
    rows = np.loadtxt(label, ndmin=2)
    joints = rows[:, 5:].reshape(-1, JOINTS, 3)
    joints = np.where(joints[..., 2:] > 0, joints[..., :2], nan)
    pixels = read_image(image, False)
    # Most copies were squeezed into squares.
    width_px, height_px = _original_side_px(joints[..., 0]), _original_side_px(joints[..., 1])
    size_px = np.array([round(len(pixels) * width_px / height_px), len(pixels)])
    pixels = cv2.resize(pixels, size_px, interpolation=cv2.INTER_CUBIC)
    for box, joints_px in zip(corners(rows[:, 1:5]), joints * size_px - 0.5, strict=True):
        box_px = box * np.tile(size_px, 2)
        height_px = box_px[3] - box_px[1]
        if height_px >= MIN_PERSON_PX and np.isfinite(joints_px[:, 0]).sum() >= MIN_JOINTS:
            facing, head_rad = skeletons.facing_rad(joints_px), skeletons.head_rad(joints_px)
            yield _cut_out(Person(pixels, box_px, height_px, *facing, head_rad, joints_px))


def _original_side_px(fractions: Array) -> int:
    """Joints were labelled at whole pixels, so only the true size makes them all whole again."""
    places_px = np.outer(COCO_SIDES_PX, np.nan_to_num(fractions))
    misses = abs(places_px - places_px.round()).max(axis=1) / COCO_SIDES_PX
    # The fractions have six decimals.
    return int(COCO_SIDES_PX[misses < 1e-6].max(initial=COCO_SIDES_PX[misses.argmin()]))


def _cut_out(person: Person) -> Person:
    """With their surroundings, and no larger than the model takes them."""
    reach_px = CONTEXT * person.source_height_px * np.array([-1, -1, 1, 1])
    left, top, right, bottom = (person.xyxy_px + reach_px).clip(min=0).astype(int)
    pixels, scale = person.pixels[top:bottom, left:right], CROP_PX[1] / person.source_height_px
    scale = min(1.0, scale)
    return replace(
        person,
        pixels=cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
        xyxy_px=(person.xyxy_px - [left, top, left, top]) * scale,
        joints_px=(person.joints_px + 0.5 - [left, top]) * scale - 0.5,
    )
