"""One person seen by several sensors is one sighting."""

from dataclasses import replace

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_pairs, match_positions
from vru_perception.base.geometry import invert, transform
from vru_perception.base.scores import combine_scores, reweighed
from vru_perception.detection.boxes import pairwise_iou, sizes
from vru_perception.fusion.observations import Sighting
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.sets import CameraView

# A camera and a LiDAR seldom imagine someone in the same place.
AGREEMENT_ODDS = 4.5
FULL_AGREEMENT_SCORE = 0.25
# A body with its arms and stride, as wide as it looks on average.
WIDTH_PER_HEIGHT = 0.39
MAX_WIDTH_PER_HEIGHT = 0.7
# Leaves room for a box round half a body.
MIN_OVERLAP = 0.3
# Of two bodies under one box, the surer is the likelier.
SURE_OVERLAP = 0.2


def merge(
    known: list[Sighting], new: list[Sighting], view: CameraView, witnesses_mask: int
) -> list[Sighting]:
    """Adds one camera's sightings. All, and the view's pose, are in the base frame.

    The mask is of the cameras whose word adds to this one's.
    """
    if not known or not new:
        return known + new
    pairs = _pairs_in_image(known, new, view)
    rows = np.setdiff1d(np.arange(len(known)), list(pairs.values()))
    columns = np.setdiff1d(np.arange(len(new)), list(pairs))
    near_rows, near_columns = match_positions(*gaussians(known, rows), *gaussians(new, columns))
    pairs.update(zip(columns[near_columns], rows[near_rows], strict=True))
    merged = list(known)
    for column, row in pairs.items():
        merged[row] = _joined(known[row], new[column], witnesses_mask)
    return merged + [sighting for column, sighting in enumerate(new) if column not in pairs]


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
    boxes_px = np.array([new[column].box_px for column in guessed])
    # A box round a bicycle from the side is cut down to its rider.
    widths_px, heights_px = sizes(boxes_px).T
    spare_px = (widths_px - MAX_WIDTH_PER_HEIGHT * heights_px).clip(min=0)
    overlaps = pairwise_iou(outlines_px, boxes_px + np.outer(spare_px, [0.5, 0, -0.5, 0]))
    rows, columns = np.nonzero(overlaps > MIN_OVERLAP)
    scores = np.array([body.score for body in bodies])
    gains = overlaps[rows, columns] - MIN_OVERLAP + SURE_OVERLAP * scores[rows]
    return {guessed[columns[at]]: measured[rows[at]] for at in best_pairs(rows, columns, gains)}


def _joined(known: Sighting, new: Sighting, witnesses_mask: int) -> Sighting:
    # Both may rest on the same returns or the same ground, so averaging would claim too much.
    sharper = min(known, new, key=lambda each: np.trace(each.covariance_m2))
    score = max(known.score, new.score)
    if known.sensor_mask & witnesses_mask:
        score = float(combine_scores(known.score, new.score))
    elif known.box_px is None:
        unwatched = float(reweighed(np.array(known.score), np.array(1 / known.unboxed_odds)))
        agreement = min(unwatched, new.score, FULL_AGREEMENT_SCORE) / FULL_AGREEMENT_SCORE
        score = float(reweighed(np.array(max(unwatched, new.score)), AGREEMENT_ODDS**agreement))
    return replace(
        sharper,
        score=score,
        # A detector misses a bicycle far more often than it imagines one.
        kind=max(known.kind, new.kind),
        outline=new.outline if np.isnan(known.outline[0]) else known.outline,
        sensor_mask=known.sensor_mask | new.sensor_mask,
        box_px=new.box_px if known.box_px is None else known.box_px,
        appearance=known.appearance if known.appearance.any() else new.appearance,
        posture=known.posture or new.posture,
        footprint_m=known.footprint_m,
        heading_rad=known.heading_rad,
    )


def gaussians(sightings: list[Sighting], rows: Array) -> tuple[Array, Array]:
    return (
        np.reshape([sightings[row].position_m[:2] for row in rows], (-1, 2)),
        np.reshape([sightings[row].covariance_m2 for row in rows], (-1, 2, 2)),
    )
