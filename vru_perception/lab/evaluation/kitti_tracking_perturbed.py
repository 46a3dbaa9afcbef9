"""Detections made from the labels, with the same faults for pedestrians and for cyclists."""

from dataclasses import replace

import numpy as np

from vru_perception.base.classes import RoadUserClass
from vru_perception.lab.evaluation.kitti_tracking_data import CLASS_NAMES, Drive, Rows

MISS_RATE = 0.15
CLASS_FLIP_RATE = 0.05
SCORES = (0.4, 0.95)
POSITION_STD_M, HEIGHT_STD_M = 0.1, 0.07
# Of the length and the width, as a share of each.
FOOTPRINT_STD = 0.1
HEADING_STD_RAD, BACKWARDS_RATE = np.radians(10), 0.1
# Of each edge, as a share of the box's height.
EDGE_STD = 0.03


def perturbed_labels(drive: Drive, sensor: str) -> Rows:
    """Scores are on the product's scale. Each drive and sensor has its own fixed seed."""
    random = np.random.default_rng([int(drive.name), *sensor.encode()])
    by_class = [vars(drive.labels(kind)).values() for kind in CLASS_NAMES]
    labels = Rows(*map(np.concatenate, zip(*by_class, strict=True)))
    labels = labels[random.random(len(labels.frames)) > MISS_RATE]
    count, boxes_px = len(labels.frames), labels.boxes_px
    flipped = RoadUserClass.PEDESTRIAN + RoadUserClass.CYCLIST - labels.classes
    boxes_px = boxes_px + random.normal(0, EDGE_STD, (count, 4)) * (
        boxes_px[:, 3:] - boxes_px[:, 1:2]
    )
    return replace(
        labels,
        classes=np.where(random.random(count) < CLASS_FLIP_RATE, flipped, labels.classes),
        boxes_px=np.sort(boxes_px.reshape(-1, 2, 2), axis=1).reshape(-1, 4),
        centres_m=labels.centres_m + random.normal(0, POSITION_STD_M, (count, 3)) * [1, 1, 0.5],
        heights_m=labels.heights_m + random.normal(0, HEIGHT_STD_M, count),
        scores=random.uniform(*SCORES, count),
        footprints_m=labels.footprints_m * random.normal(1, FOOTPRINT_STD, (count, 2)),
        headings_rad=random.normal(labels.headings_rad, HEADING_STD_RAD)
        + np.pi * (random.random(count) < BACKWARDS_RATE),
    )
