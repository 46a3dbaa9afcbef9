"""Draws batches of varied crops, with their labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import rotation_2d
from vru_perception.detection.boxes import sizes
from vru_perception.detection.camera.pose_crops import CROP_PX, cut, image_from_crop
from vru_perception.lab.training.detector.photometry import vary
from vru_perception.lab.training.pose.people import People, Person
from vru_perception.lab.training.pose.skeletons import ANKLES, MIRRORED

# KITTI shows few people many times over, and more of it would only be learnt by heart.
SHARES = {"coco": 0.83, "kitti_pedestrians": 0.07, "kitti_cyclists": 0.10}
# In the street most people are upright and whole, and in COCO most are not.
ON_FOOT_WEIGHT = 3.0
FACING_SECTORS = 6
BOX_JITTER = 0.045
TILT_RAD = np.radians(5)
# KITTI's headings are those of boxes round a few LiDAR returns.
FACING_JITTER_RAD = np.radians(7)
DISTANT_SHARE, HIDDEN_SHARE, RELIT_SHARE = 0.25, 0.15, 0.65
_MIDDLE_PX = (np.array(CROP_PX) - 1) / 2


class Batch(NamedTuple):
    crops: Array
    joints_px: Array
    facings_rad: Array
    facing_weights: Array
    heads_rad: Array


class Batches:
    def __init__(self, sets: Mapping[str, People], random: Generator) -> None:
        self._people = [person for each in sets.values() for person in each.training]
        odds = [SHARES[name] * _chances(each.training) for name, each in sets.items()]
        self._chances, self._random = np.concatenate(odds), random

    def draw(self, count: int) -> Batch:
        random = self._random
        rows = random.choice(len(self._people), count, p=self._chances)
        drawn = [_varied(self._people[row], random) for row in rows]
        batch = Batch(*map(np.array, zip(*drawn, strict=True)))
        for row in np.flatnonzero(random.random(count) < HIDDEN_SHARE):
            # A piece of another crop stands in for a car, a post or a passer-by.
            width, height = random.integers((12, 20), (44, 56))
            x, y = random.integers((0, 24), np.subtract(CROP_PX, (width, height)) + 1)
            batch.crops[row, y : y + height, x : x + width] = batch.crops[row - 1, -height:, :width]
        return batch


def _chances(people: Sequence[Person]) -> Array:
    """Rare facings come up more often, so that the model learns looks and not the set's habits."""
    facings_rad = np.array([person.facing_rad for person in people])
    sectors = (np.nan_to_num(abs(facings_rad)) / np.pi * FACING_SECTORS).astype(int)
    whole = np.array([np.isfinite(person.joints_px[ANKLES]).any() for person in people])
    odds = np.where(whole & np.isfinite(facings_rad), ON_FOOT_WEIGHT, 1.0)
    odds /= np.sqrt(np.bincount(sectors, odds)[sectors] + 20)
    return odds / odds.sum()


def _varied(person: Person, random: Generator) -> tuple[Array, Array, float, float, float]:
    box_px = person.xyxy_px + np.tile(sizes(person.xyxy_px), 2) * random.normal(0, BOX_JITTER, 4)
    (to_image,) = image_from_crop(box_px[None])
    side = -1 if random.random() < 0.5 else 1
    middle_px = to_image @ (*_MIDDLE_PX, 1)
    stretch = [side * np.exp(random.normal(0, 0.06)), 1]
    linear = rotation_2d(random.normal(0, TILT_RAD)) @ to_image[:, :2] * stretch
    corner_px = middle_px - linear @ _MIDDLE_PX
    crop = cut(person.pixels, np.column_stack([linear, corner_px]))
    if person.source_height_px > CROP_PX[1] / 2 and random.random() < DISTANT_SHARE:
        scale = random.uniform(0.35, 0.7)
        crop = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        crop = cv2.resize(crop, CROP_PX)
    joints_px = (person.joints_px - corner_px) @ np.linalg.inv(linear).T
    return (
        vary(crop, False, random) if random.random() < RELIT_SHARE else crop,
        joints_px if side > 0 else joints_px[MIRRORED],
        side * person.facing_rad + random.normal(0, FACING_JITTER_RAD),
        person.facing_weight,
        side * person.head_rad,
    )
