"""When a risk becomes a warning, and when that clears."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.braking import Braking
from vru_perception.intent.conflicts import Conflicts

# Most people who walk up to a road stop at its edge, and show it only in their last steps. So a
# risk is urgent once the person is too near the corridor to stop, or the car too near them.
COMMITTED_S = 1.0
SPARE_S = 0.05
STILL_INSIDE = 0.25


class Warnings:
    def __init__(self, warning_risk: float, braking: Braking) -> None:
        self._threshold, self._braking = warning_risk, braking
        self._warned_ids: set[int] = set()
        self._risky_ids: set[int] = set()

    def update(self, ids: Array, existence: Array, conflicts: Conflicts, speed_mps: float) -> Array:
        last_moment_s = self._braking.lead_s(speed_mps) + SPARE_S
        # In full, it would keep the least sure of the published people from ever being warned of.
        credence = np.sqrt(existence)
        urgent_risk = credence * np.maximum(
            _at(conflicts.entered_to_meet, conflicts.times_s, COMMITTED_S),
            _at(conflicts.met, conflicts.times_s, last_moment_s),
        )
        # One set is not enough: a corridor sweeps over the pavement as the car turns in.
        raised = (urgent_risk >= self._threshold) & _among(ids, self._risky_ids)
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
