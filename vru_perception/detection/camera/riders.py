"""Joins a person and the two-wheeler under them into one cyclist."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_in_table
from vru_perception.base.classes import RoadUserClass
from vru_perception.detection.boxes import Boxes, sizes

# Legs hide much of a ridden bicycle, so it scores far lower than its rider.
MIN_BICYCLE_SCORE = 0.1

# Lengths are in heights of the person's box, so that the rule holds at any range.
# A rider sits over the middle of the bicycle; one who wheels it walks beside it.
MAX_SIDEWAYS_OFFSET = 0.3
# A rider's feet are on the pedals or the road. A bicycle behind a walker ends higher in the image.
WHEELS_BELOW_FEET = (-0.05, 1.0)
# The handlebar is above a rider's feet, though a bicycle's box may take in the rider's body too.
HANDLEBAR_BELOW_HEAD = (0.0, 0.85)
# A bicycle is as long as a person is tall, and a rider's box may hold only the upper half.
MAX_BICYCLE_LENGTH = 2.2


def join_riders(people: Boxes, bicycles_xyxy_px: Array, bicycle_scores: Array) -> Boxes:
    """Riders become cyclists whose box takes in the bicycle. Scores and order stay as they are."""
    fit = _seat_fit(people.xyxy_px, bicycles_xyxy_px) * people.scores[:, None] * bicycle_scores
    riders, bicycles = best_in_table(fit)
    ridden = bicycles_xyxy_px[bicycles]

    xyxy_px, classes = people.xyxy_px.copy(), people.classes.copy()
    xyxy_px[riders, :2] = np.minimum(xyxy_px[riders, :2], ridden[:, :2])
    xyxy_px[riders, 2:] = np.maximum(xyxy_px[riders, 2:], ridden[:, 2:])
    classes[riders] = RoadUserClass.CYCLIST
    return Boxes(xyxy_px, people.scores, classes)


def _seat_fit(people: Array, bicycles: Array) -> Array:
    """For each person and bicycle, 1 if they sit squarely on it, down to 0 if they cannot."""
    height = sizes(people)[:, 1:]
    left, top, right, bottom = np.moveaxis(bicycles - people[:, None], -1, 0) / height
    centred = 1 - np.abs(left + right) / 2 / MAX_SIDEWAYS_OFFSET
    possible = (
        _within(bottom, WHEELS_BELOW_FEET)
        & _within(top, HANDLEBAR_BELOW_HEAD)
        & (sizes(bicycles)[:, 0] / height <= MAX_BICYCLE_LENGTH)
    )
    return centred.clip(min=0) * possible


def _within(values: Array, limits: tuple[float, float]) -> Array:
    return (values >= limits[0]) & (values <= limits[1])
