"""When and where each miss and each ghost was."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS

# Farther from every label than this, an object is not a poor estimate of someone.
NEAR_A_LABEL_M = 2.0


class Presence(NamedTuple):
    """A label or a published object, in one frame."""

    id: str | int
    kind: str
    stamp_ns: int
    ahead_left_m: Array
    # To the nearest object if it is a label, and to the nearest label if it is an object.
    gap_m: float
    is_in_region: bool
    is_found: bool = False
    warning: bool = False


def list_misses(labels: Iterable[Presence], start_ns: int) -> list[dict[str, Any]]:
    """One for each stretch of time in which someone was to be found and was not."""
    stretches = [
        list(stretch)
        for history in _by_id(labels)
        for is_missed, stretch in groupby(history, lambda p: p.is_in_region and not p.is_found)
        if is_missed
    ]
    misses = [
        _summary(each, start_ns) | {"nearest_object_m": min(one.gap_m for one in each)}
        for each in stretches
    ]
    return sorted(misses, key=lambda miss: miss["start_s"])


def list_ghosts(objects: Iterable[Presence], start_ns: int) -> list[dict[str, Any]]:
    """One for each id that never came near a label."""
    return [
        _summary(history, start_ns)
        | {
            "warned": any(one.warning for one in history),
            "in_region": any(one.is_in_region for one in history),
        }
        for history in _by_id(objects)
        if min(one.gap_m for one in history) >= NEAR_A_LABEL_M
    ]


def _by_id(presences: Iterable[Presence]) -> Iterable[list[Presence]]:
    histories = defaultdict(list)
    for each in presences:
        histories[each.id].append(each)
    return histories.values()


def _summary(history: list[Presence], start_ns: int) -> dict[str, Any]:
    """The class, the place and the stamp are those of the moment nearest to the car."""
    nearest = min(history, key=lambda one: np.hypot(*one.ahead_left_m))
    return {
        "id": nearest.id,
        "class": nearest.kind,
        "start_s": (history[0].stamp_ns - start_ns) / SECOND_NS,
        "end_s": (history[-1].stamp_ns - start_ns) / SECOND_NS,
        "frames": len(history),
        "stamp_ns": nearest.stamp_ns,
        "ahead_m": float(nearest.ahead_left_m[0]),
        "left_m": float(nearest.ahead_left_m[1]),
    }
