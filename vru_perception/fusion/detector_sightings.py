"""Adds other detectors' 3D boxes to the shapes found in the scans, in the base frame."""

from dataclasses import replace

import numpy as np

from vru_perception.base.assignment import match_positions
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.scores import reweighed
from vru_perception.detection.detections import Detections
from vru_perception.fusion.cluster_sightings import odds_if_unboxed
from vru_perception.fusion.merging import gaussians
from vru_perception.fusion.observations import Sighting
from vru_perception.sensors.sets import Boxes3d

# A box is centred on the whole body or bicycle, and a shape on the trunk.
CENTRES_APART_M2 = 0.15**2 * np.eye(2)


def add_boxes_3d(known: list[Sighting], detections: Detections) -> list[Sighting]:
    for boxes in detections.boxes_3d:
        new, merged = _sightings(boxes, detections), list(known)
        places_m, covariances_m2 = gaussians(known, np.arange(len(known)))
        rows, columns = match_positions(
            places_m,
            covariances_m2 + CENTRES_APART_M2,
            boxes.centres_m[:, :2],
            boxes.covariances_m2,
        )
        for row, column in zip(rows, columns, strict=True):
            merged[row] = _joined(known[row], new[column])
        known = merged + [new[column] for column in np.delete(np.arange(len(new)), columns)]
    return known


def _sightings(boxes: Boxes3d, detections: Detections) -> list[Sighting]:
    """Each with the score that it has if no camera turns out to show it."""
    odds = odds_if_unboxed(boxes.centres_m, boxes.sizes_m[:, 2], detections)
    scores = reweighed(boxes.scores, odds)
    return [
        Sighting(
            boxes.stamp_ns,
            boxes.centres_m[row],
            boxes.covariances_m2[row],
            height_m,
            scores[row],
            RoadUserClass(boxes.classes[row]),
            detections.context.sensor_bit(boxes.name),
            unboxed_odds=odds[row],
            footprint_m=(length_m, width_m),
            heading_rad=boxes.headings_rad[row],
        )
        for row, (length_m, width_m, height_m) in enumerate(boxes.sizes_m.tolist())
    ]


def _joined(known: Sighting, box: Sighting) -> Sighting:
    """Both may rest on the same returns, so their agreement adds nothing."""
    return replace(
        box,
        score=max(known.score, box.score),
        kind=max(known.kind, box.kind),
        sensor_mask=known.sensor_mask | box.sensor_mask,
    )
