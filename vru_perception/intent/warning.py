"""When a risk becomes a warning, and when that clears."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.braking import Braking
from vru_perception.intent.conflicts import Conflicts
from vru_perception.intent.scene import Place

# Most people who walk up to a road stop at its edge, and show it only in their last steps. So a
# risk is urgent once the person is too near the corridor to stop, or the car too near them.
COMMITTED_S = 1.1
# Someone on the road has no kerb left to stop at.
COMMITTED_ON_ROAD_S = 1.3
# The next set may come 0.1 s later, and a camera's range may be a little long.
SPARE_S = 0.15
STILL_INSIDE = 0.25


class Warnings:
    def __init__(self, warning_risk: float, braking: Braking) -> None:
        self._threshold, self._braking = warning_risk, braking
        self._warned_ids: set[int] = set()
        self._risky_ids: set[int] = set()

    def update(
        self, ids: Array, existence: Array, places: Array, conflicts: Conflicts, speed_mps: float
    ) -> Array:
        # In full, it would keep the least sure of the published people from ever being warned of.
        credence, times_s = np.sqrt(existence), conflicts.times_s
        last_moment_s = self._braking.lead_s(speed_mps) + SPARE_S
        due = np.maximum(
            conflicts.entered_to_meet[:, 0], _at(conflicts.met, times_s, last_moment_s)
        )
        committed = np.where(
            places == Place.ROAD,
            _at(conflicts.entered_to_meet, times_s, COMMITTED_ON_ROAD_S),
            _at(conflicts.entered_to_meet, times_s, COMMITTED_S),
        )
        # While the car can still wait, it asks for more: halfway from the threshold to certainty.
        is_urgent = (credence * due >= self._threshold) | (
            credence * committed >= (1 + self._threshold) / 2
        )
        # One set is not enough: a corridor sweeps over the pavement as the car turns in.
        raised = is_urgent & _among(ids, self._risky_ids)
        held = (conflicts.entered[:, 0] > STILL_INSIDE) | (conflicts.risk >= self._threshold / 2)
        warning = raised | (held & _among(ids, self._warned_ids))
        self._warned_ids = set(ids[warning].tolist())
        self._risky_ids = set(ids[credence * conflicts.risk >= self._threshold].tolist())
        return warning


def _among(ids: Array, known: set[int]) -> Array:
    return np.array([name in known for name in ids.tolist()], bool)


def _at(probabilities: Array, times_s: Array, time_s: float) -> Array:
    place = float(np.interp(time_s, times_s, np.arange(len(times_s))))
    return probabilities @ (1 - np.abs(np.arange(len(times_s)) - place)).clip(min=0)
