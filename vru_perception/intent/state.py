"""Whether the output can be trusted, and if not, why."""

import numpy as np

from vru_perception.base import polar
from vru_perception.base.braking import Braking
from vru_perception.intent.scene import State
from vru_perception.sensors.corridor import Corridor
from vru_perception.sensors.sets import Coverage, SensorStatus, SetContext
from vru_perception.tracking.tracks import SETS_TO_SETTLE, Tracks

# Few rigs see the ground at the bumper, and whoever is there was seen on their way to it.
BLIND_RING_M = 2.5
# Even a standing car is about to drive this far.
MIN_STOPPING_M = 4.0
STEP_M = 1.0


class StateJudge:
    def __init__(self, braking: Braking, horizon_s: float) -> None:
        self._braking, self._horizon_s = braking, horizon_s
        self._short_sight, self._sets_to_hold = "", 0

    def judge(self, tracks: Tracks, corridor: Corridor) -> tuple[State, str]:
        context = tracks.context
        reasons = [f"{s.name}: {s.detail}" for s in context.sensors if s.status != SensorStatus.OK]
        if len(reasons) == len(context.sensors):
            return State.BLIND, " ".join(reasons)
        # Once the corridor can be seen again, someone in it still takes a few sets to confirm.
        if short_sight := _short_sight(context, corridor, self._braking.after_noticing()):
            self._short_sight, self._sets_to_hold = short_sight, SETS_TO_SETTLE
        if self._sets_to_hold:
            self._sets_to_hold -= 1
            reasons.append(self._short_sight)
        if (lead_s := self._braking.lead_s(corridor.speed_mps)) > self._horizon_s:
            reasons.append(
                f"The car must be warned {lead_s:.1f} s ahead to stop, "
                f"but intent.horizon_s is {self._horizon_s:g}."
            )
        if not context.ego.known:
            reasons.append(f"The car's motion is unknown. {context.ego.detail}")
        elif context.ego.detail:
            reasons.append(context.ego.detail)
        if context.objects_cut:
            reasons.append(f"The {context.objects_cut} farthest objects were cut.")
        if not tracks.settled:
            return State.INITIALISING, " ".join(["Tracks are not yet settled.", *reasons])
        return (State.DEGRADED if reasons else State.OK), " ".join(reasons)


def _short_sight(context: SetContext, corridor: Corridor, braking: Braking) -> str:
    """Says so if the sensors could not show a child everywhere that the car needs to stop.

    What something in the street hides is no fault of theirs, and does not count.
    """
    stopping_m = max(braking.stopping_distance_m(corridor.speed_mps), MIN_STOPPING_M)
    travels_m = np.append(np.arange(BLIND_RING_M, stopping_m, STEP_M), stopping_m)
    for coverage in context.coverage:
        places_m = corridor.leading_edge_m(travels_m)
        chances = polar.chances_at(
            coverage.able_percent, places_m, polar.BODY_HEIGHTS_M[polar.CHILD]
        )
        # Across the car's width, so that one dark cell is not a blind corridor.
        (unseen,) = (np.median(chances, axis=1) < Coverage.USABLE).nonzero()
        if len(unseen):
            return (
                f"No sensor could show a child {travels_m[unseen[0]]:.0f} m along the corridor, "
                f"and the car needs {stopping_m:.0f} m to stop."
            )
    return ""
