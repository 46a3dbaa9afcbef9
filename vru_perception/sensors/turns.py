"""Joins the clouds of a LiDAR that sends each turn in several messages."""

from collections import deque
from dataclasses import replace
from functools import cache

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.errors import BadDataError
from vru_perception.base.limits import MAX_CLOUD_POINTS
from vru_perception.sensors.streams import RawFrame

SECTORS, SAMPLED_RETURNS = 120, 1500
# The slowest LiDARs turn five times a second.
MAX_TURN_NS = to_ns(0.21)
# Less than the usual turn.
MAX_PART_NS = to_ns(0.08)
# A turn is whole once it covers this share of the bearings that the LiDAR has lately shown.
WHOLE_SHARE = 0.93


class TurnJoiner:
    def __init__(self) -> None:
        self._recent: deque[tuple[int, Array]] = deque(maxlen=256)
        self._parts: list[RawFrame] = []
        self._covered = np.zeros(SECTORS, bool)
        # The first cloud of a turn is passed on alone while nothing shows that more will come.
        self._is_sent = False

    def add(self, frame: RawFrame) -> list[RawFrame]:
        """The turns that this cloud ends. Each has the stamp of its first part."""
        frame = replace(frame, decode=cache(frame.decode))
        try:
            sectors = _sectors(frame.decode()[0])
        except BadDataError:
            return [frame]
        recent = [each for ns, each in self._recent if 0 < frame.stamp_ns - ns <= MAX_TURN_NS]
        if not sectors.any() and self._has_just_seen(frame.stamp_ns):
            # The part of each turn that faces the car's own body.
            return []
        self._recent.append((frame.stamp_ns, sectors))
        is_part = bool(recent) and _is_elsewhere(sectors, recent[-1])
        if self._parts and frame.frame_id != self._parts[0].frame_id:
            is_part = False
        turns = []
        if self._parts and not (
            is_part
            and _is_elsewhere(sectors, self._covered)
            and 0 < frame.stamp_ns - self._parts[0].stamp_ns < MAX_TURN_NS
        ):
            turns += self._finish(frame)
        self._parts.append(frame)
        self._covered |= sectors
        if not is_part:
            self._is_sent = True
            return [*turns, frame]
        self._is_sent = False
        if self._covered.sum() >= WHOLE_SHARE * np.any([sectors, *recent], axis=0).sum():
            turns += self._finish(frame)
        return turns

    def _has_just_seen(self, stamp_ns: int) -> bool:
        return any(0 < stamp_ns - ns < MAX_PART_NS and each.any() for ns, each in self._recent)

    def _finish(self, newest: RawFrame) -> list[RawFrame]:
        parts, self._parts, self._covered = self._parts, [], np.zeros(SECTORS, bool)
        if self._is_sent:
            return []
        return [replace(parts[0], arrival_ns=newest.arrival_ns, decode=lambda: _joined(parts))]


def _sectors(points_m: Array) -> Array:
    x_m, y_m = points_m[:: len(points_m) // SAMPLED_RETURNS | 1].T[:2]
    sectors = (np.arctan2(y_m, x_m) + np.pi) * (SECTORS / (2 * np.pi))
    return np.bincount(sectors.astype(np.intp) % SECTORS, minlength=SECTORS) > 0


def _is_elsewhere(sectors: Array, others: Array) -> bool:
    """Neither lies mostly within the other, as a blocked or a cleared LiDAR's would."""
    return bool(2 * (sectors & others).sum() < min(sectors.sum(), others.sum()))


def _joined(parts: list[RawFrame]) -> tuple[Array, Array]:
    clouds, times_s = [part.decode() for part in parts], []
    if (count := sum(len(points) for points, _ in clouds)) > MAX_CLOUD_POINTS:
        raise BadDataError(f"The turn has {count} points, past the limit of {MAX_CLOUD_POINTS}.")
    for part, (points, own_s) in zip(parts, clouds, strict=True):
        after_s = np.float32((part.stamp_ns - parts[0].stamp_ns) / SECOND_NS)
        times_s.append(np.full(len(points), after_s) if own_s is None else own_s + after_s)
    return np.concatenate([points for points, _ in clouds]), np.concatenate(times_s)
