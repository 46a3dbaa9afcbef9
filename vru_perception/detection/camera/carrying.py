"""Carries a person's box across frames in which the detector missed them or did not run."""

from dataclasses import dataclass, field

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_pairs
from vru_perception.base.classes import ADULT_HEIGHT_M
from vru_perception.base.clock import to_ns
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.detection.boxes import Boxes, pairwise_iou, sizes
from vru_perception.detection.camera.visual_tracker import follow
from vru_perception.sensors.sets import CameraFrame

# By then a stride has changed the outline, and the box has begun to slide off the body.
MAX_CARRY_NS = to_ns(0.45)
# Under this the person has gone behind something.
MIN_PEAK = 0.25
# Too weak to start a track, and low enough that a track which has only these fades.
CARRIED_SCORE = 0.3
CARRIED_MATCH_IOU = 0.2
# Bounds the time. The tallest boxes, which are the nearest people, come first.
MAX_CARRIED = 16
# Whoever is farther, and not in the corridor's cameras, can wait for their camera's turn.
NEAR_M = 30.0


@dataclass(frozen=True)
class _Memory:
    frame: CameraFrame
    looked_ns: int  # when the detector last ran
    boxes: Boxes
    detected_ns: Array
    # Found twice. Carrying a box that was found once would confirm the detector's own mistake.
    steady: Array
    # By the next frame's stamp and the row, so that `needs_look` and `complete` share the work.
    moves: dict[tuple[int, int], tuple[Array, float]] = field(default_factory=dict)


class BoxCarrier:
    """For one camera. Boxes are in source pixels."""

    def __init__(self) -> None:
        self._last: _Memory | None = None

    def complete(self, frame: CameraFrame, found: Boxes | None) -> Boxes:
        """Adds those whom the detector has missed. `found` is None if it did not run."""
        boxes, stamp_ns = Boxes.empty() if found is None else found, frame.view.stamp_ns
        last = self._last
        if last is None or not self.can_carry(frame):
            if found is None:
                return boxes
            last = _Memory(frame, stamp_ns, Boxes.empty(), np.zeros(0, np.int64), np.zeros(0, bool))
        overlaps = pairwise_iou(last.boxes.xyxy_px, boxes.xyxy_px)
        rows, columns = np.nonzero(overlaps > CARRIED_MATCH_IOU)
        chosen = best_pairs(rows, columns, overlaps[rows, columns])
        steady = np.isin(np.arange(len(boxes)), columns[chosen])

        wanted = last.steady & (last.boxes.scores >= STRONG_SCORE) | (found is None)
        wanted &= stamp_ns - last.detected_ns <= MAX_CARRY_NS
        # One who overlaps a box is in that box, or is hidden by its person.
        wanted[rows] = False
        lost, carried = _followed(last, np.flatnonzero(wanted), frame)
        alone = ~(pairwise_iou(carried.xyxy_px, boxes.xyxy_px) > CARRIED_MATCH_IOU).any(axis=1)
        lost, carried = lost[alone], carried[alone]

        every = Boxes.joined([boxes, carried])
        kept = np.append(steady | (boxes.scores >= STRONG_SCORE), np.ones(len(lost), bool))
        detected_ns = np.append(np.full(len(boxes), stamp_ns), last.detected_ns[lost])
        steady = np.append(steady, last.steady[lost])
        looked_ns = last.looked_ns if found is None else stamp_ns
        self._last = _Memory(frame, looked_ns, every[kept], detected_ns[kept], steady[kept])
        # A detector that did not look has said nothing against them.
        trusted = last.steady[lost] & (found is None)
        scores = np.where(trusted, carried.scores, np.float32(CARRIED_SCORE))
        return Boxes.joined([boxes, Boxes(carried.xyxy_px, scores, carried.classes)]).best_first()

    def needs_look(self, frame: CameraFrame) -> bool:
        """Whether someone near would be lost, or stay in doubt, if the detector did not run."""
        last = self._last
        if last is None:
            return False
        is_strong = last.boxes.scores >= STRONG_SCORE
        smallest_px = frame.view.model.matrix[1, 1] * ADULT_HEIGHT_M / NEAR_M
        is_near = sizes(last.boxes.xyxy_px)[:, 1] >= smallest_px
        is_sure = is_strong & last.steady & (last.detected_ns == last.looked_ns)
        if (is_near & ~(is_sure & self.can_carry(frame))).any():
            return True
        (rows,) = is_near.nonzero()
        return len(_followed(last, rows, frame)[0]) < len(rows)

    def can_carry(self, frame: CameraFrame) -> bool:
        """Whether the detector has looked recently enough, at a frame of the same kind."""
        last = self._last
        return (
            last is not None
            and last.frame.pixels.shape == frame.pixels.shape
            and 0 < frame.view.stamp_ns - last.looked_ns <= MAX_CARRY_NS
        )


def _followed(last: _Memory, rows: Array, frame: CameraFrame) -> tuple[Array, Boxes]:
    """The rows that are found again in `frame`, and their boxes there."""
    rows = rows[np.argsort(-sizes(last.boxes.xyxy_px[rows])[:, 1], kind="stable")[:MAX_CARRIED]]
    boxes, scale = last.boxes[rows], np.tile(frame.source_px_per_px, 2)
    corner_px = np.tile(frame.pixels.shape[1::-1], 2)
    moved_px, found = boxes.xyxy_px.copy(), np.zeros(len(rows), bool)
    for row, box_px in enumerate(boxes.xyxy_px / scale):
        if (key := (frame.view.stamp_ns, int(rows[row]))) not in last.moves:
            last.moves[key] = follow(last.frame.pixels, box_px, frame.pixels)
        whole_px, peak = last.moves[key]
        inside_px = whole_px.clip(0, corner_px)
        found[row] = peak >= MIN_PEAK and (sizes(inside_px) > 0.7 * sizes(whole_px)).all()
        moved_px[row] = inside_px * scale
    return rows[found], Boxes(moved_px, boxes.scores, boxes.classes)[found]
