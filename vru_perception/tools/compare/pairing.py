"""Finds, set by set, who in one run is who in the other and in the labels. Ids play no part."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_in_table
from vru_perception.base.clock import SECOND_NS
from vru_perception.tools.compare.results import Run, Set, User, nearest

# By stamp, the labelled places (N, 2) in the odometry frame.
Labels = Mapping[int, Array]

# Farther apart, two places are two people. A camera's error of range grows with the distance.
SAME_PERSON_M, SAME_PERSON_SHARE = 2.0, 0.15
# As `eval drive` has them.
SAME_FRAME_S, FOUND_WITHIN_M = 0.06, 1.0
# A set speaks for this long, as `intent.valid_for_s` does by default.
VALID_FOR_S = 0.5


@dataclass
class Sighting:
    """One road user in one set, and what the other run and the labels have there."""

    number: int
    user: User
    distance_m: float | None
    partner: User | None = None
    offset_m: float = 0.0
    label: tuple[int, int] | None = None  # its stamp and row
    error_m: float | None = None


class Side:
    """A run, seen against the other. Lists have an item for each of its sets."""

    def __init__(self, run: Run, other: Run, labels: Labels | None) -> None:
        self.run, self.is_labelled = run, labels is not None
        self.from_car = run.knows_car and other.knows_car
        steps_s = [min(b.time_s - a.time_s, VALID_FOR_S) for a, b in pairwise(run.sets)]
        self.lasts_s = [*steps_s, float(np.median(steps_s or [0.1]))]
        self.counterparts: list[Set | None] = []
        self.tracks: dict[int, list[Sighting]] = defaultdict(list)
        self.label_errors_m: dict[tuple[int, int], float] = {}
        labelled_ns = sorted(labels or {})
        for number, here in enumerate(run.sets):
            there = other.sets[other.number_near(here)]
            is_near = abs(there.stamp_ns - here.stamp_ns) <= VALID_FOR_S * SECOND_NS
            self.counterparts.append(there if is_near else None)
            places_m = here.places_m(from_car=self.from_car)
            distances_m = np.hypot(*places_m.T)
            sightings = [
                Sighting(number, user, float(distance_m) if self.from_car else None)
                for user, distance_m in zip(here.users, distances_m, strict=True)
            ]
            if is_near:
                lead_s = (here.stamp_ns - there.stamp_ns) / SECOND_NS
                theirs_m = there.places_m(lead_s, from_car=self.from_car)
                gates_m = np.maximum(SAME_PERSON_M, SAME_PERSON_SHARE * distances_m * self.from_car)
                for row, column, gap_m in _pairs(places_m, theirs_m, gates_m[:, None]):
                    sightings[row].partner, sightings[row].offset_m = there.users[column], gap_m
            if labels:
                self._label(here, sightings, nearest(labelled_ns, here.stamp_ns), labels)
            for sighting in sightings:
                self.tracks[sighting.user.id].append(sighting)

    def _label(self, here: Set, sightings: list[Sighting], stamp_ns: int, labels: Labels) -> None:
        lead_s = (stamp_ns - here.stamp_ns) / SECOND_NS
        if abs(lead_s) > SAME_FRAME_S:
            return
        places_m = here.places_m(lead_s, from_car=False)
        for row, column, error_m in _pairs(places_m, labels[stamp_ns], SAME_PERSON_M):
            sightings[row].label, sightings[row].error_m = (stamp_ns, column), error_m
            self.label_errors_m[stamp_ns, column] = error_m

    def length_s(self, sightings: list[Sighting]) -> float:
        return sum(self.lasts_s[each.number] for each in sightings)

    def is_ghost(self, user_id: int) -> bool:
        return self.is_labelled and not any(each.label for each in self.tracks[user_id])


def _pairs(first_m: Array, second_m: Array, gates_m: Array | float) -> list[tuple[int, int, float]]:
    """One to one. A close pair is not broken up for two loose ones, as in a row of walkers."""
    gaps_m = cdist(first_m, second_m)
    rows, columns = best_in_table(np.maximum(1 - gaps_m / gates_m, 0) ** 2)
    return [*zip(rows.tolist(), columns.tolist(), gaps_m[rows, columns].tolist(), strict=True)]
