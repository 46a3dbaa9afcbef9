"""One person seen by several sensors is one sighting."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from vru_perception.arrays import Array
from vru_perception.assignment import best_pairs, match_positions
from vru_perception.detection.boxes import pairwise_iou
from vru_perception.fusion.observations import Sighting
from vru_perception.geometry import invert, transform
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.sets import CameraView

# A camera and a LiDAR seldom imagine someone in the same place.
AGREEMENT_LOG_ODDS = 1.5
FULL_AGREEMENT_SCORE = 0.25
# The share of people in a camera's view that it does not box: in glare, in the dark, half hidden.
CAMERA_MISS_RATE = 0.15
# A body with its arms and stride, as wide as it looks on average.
WIDTH_PER_HEIGHT = 0.39
# Leaves room for a box round half a body.
MIN_OVERLAP = 0.3
# Of two bodies under one box, the surer is the likelier.
SURE_OVERLAP = 0.2


def merge(known: list[Sighting], new: list[Sighting], view: CameraView) -> list[Sighting]:
    """Adds one camera's sightings. All, and the view's pose, are in the base frame."""
    if not known or not new:
        return known + new
    pairs = _pairs_in_image(known, new, view)
    rows = np.setdiff1d(np.arange(len(known)), list(pairs.values()))
    columns = np.setdiff1d(np.arange(len(new)), list(pairs))
    near_rows, near_columns = match_positions(*_gaussians(known, rows), *_gaussians(new, columns))
    pairs.update(zip(columns[near_columns], rows[near_rows], strict=True))
    merged = list(known)
    for column, row in pairs.items():
        merged[row] = _joined(known[row], new[column])
    return merged + [sighting for column, sighting in enumerate(new) if column not in pairs]


def lower_unconfirmed(sightings: list[Sighting], views: list[CameraView]) -> list[Sighting]:
    """A camera that sees nobody ends a doubtful shape, and hardly moves a clear one."""
    positions_m = np.reshape([sighting.position_m for sighting in sightings], (-1, 3))
    watched = np.zeros(len(sightings), bool)
    for view in views:
        watched |= view.model.project(transform(invert(view.pose), positions_m))[1]
    return [
        replace(each, score=float(expit(logit(each.score) + np.log(CAMERA_MISS_RATE))))
        if in_view and each.box_px is None
        else each
        for each, in_view in zip(sightings, watched, strict=True)
    ]


def body_outlines_px(model: CameraModel, centres_m: Array, heights_m: Array) -> Array:
    """Boxes round bodies in the optical frame of a level camera; NaN for those behind it."""
    rightward = centres_m[:, ::-1] * [1, 0, -1]
    rightward /= np.maximum(np.linalg.norm(rightward, axis=1, keepdims=True), 1e-6)
    side_m, down_m = (
        WIDTH_PER_HEIGHT * rightward * heights_m[:, None],
        np.outer(heights_m, [0, 1, 0]),
    )
    ends_m = centres_m + np.stack([-side_m, -down_m, side_m, down_m]) / 2
    ends_px = model.project(ends_m.reshape(-1, 3))[0].reshape(4, -1, 2)
    return np.hstack([ends_px.min(axis=0), ends_px.max(axis=0)])


def _pairs_in_image(known: list[Sighting], new: list[Sighting], view: CameraView) -> dict[int, int]:
    """For each box that has no measured range, the row of the measured body that it shows.

    Such a box's position rests on guesses at the ground and the height, but its outline does not.
    """
    guessed = [column for column, each in enumerate(new) if not each.ranged]
    measured = [row for row, each in enumerate(known) if each.ranged]
    if not guessed or not measured:
        return {}
    bodies, model = [known[row] for row in measured], view.model
    centres_m = transform(invert(view.pose), np.array([body.position_m for body in bodies]))
    outlines_px = body_outlines_px(model, centres_m, np.array([body.height_m for body in bodies]))
    outlines_px = np.nan_to_num(outlines_px).clip(0, [model.width_px, model.height_px] * 2)
    overlaps = pairwise_iou(outlines_px, np.array([new[column].box_px for column in guessed]))
    rows, columns = np.nonzero(overlaps > MIN_OVERLAP)
    scores = np.array([body.score for body in bodies])
    gains = overlaps[rows, columns] - MIN_OVERLAP + SURE_OVERLAP * scores[rows]
    return {guessed[columns[at]]: measured[rows[at]] for at in best_pairs(rows, columns, gains)}


def _joined(known: Sighting, new: Sighting) -> Sighting:
    # Both may rest on the same returns or the same ground, so averaging would claim too much.
    sharper = min(known, new, key=lambda each: np.trace(each.covariance_m2))
    score = max(known.score, new.score)
    # Two cameras are fooled by the same things, and an aligned pair's scores are already joined.
    if known.box_px is None:
        agreement = min(known.score, new.score, FULL_AGREEMENT_SCORE) / FULL_AGREEMENT_SCORE
        score = float(expit(logit(score) + AGREEMENT_LOG_ODDS * agreement))
    return replace(
        sharper,
        score=score,
        # A detector misses a bicycle far more often than it imagines one.
        kind=max(known.kind, new.kind),
        sensor_mask=known.sensor_mask | new.sensor_mask,
        box_px=new.box_px if known.box_px is None else known.box_px,
        appearance=known.appearance if known.appearance.any() else new.appearance,
    )


def _gaussians(sightings: list[Sighting], rows: Array) -> tuple[Array, Array]:
    return (
        np.reshape([sightings[row].position_m[:2] for row in rows], (-1, 2)),
        np.reshape([sightings[row].covariance_m2 for row in rows], (-1, 2, 2)),
    )
