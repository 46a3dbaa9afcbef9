"""The highest speed at which the car can stop for anyone seen, and for anyone who may step out.

One rule holds for all of them. Someone who can reach the car's path before the car is there limits
it to the speed from which it stops short of them. Ground on which a child would be missed is taken
to hold one.
"""

import numpy as np
from scipy.spatial.distance import cdist

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.intent.scene import SafeSpeed, SpeedLimit
from vru_perception.intent.state import BLIND_RING_M
from vru_perception.sensors.corridor import Corridor
from vru_perception.sensors.sets import Coverage
from vru_perception.settings import IntentSettings, VehicleSettings
from vru_perception.tracking.tracks import Tracks

# From someone's first showing, or first step, until their track says so: two more frames.
NOTICE_S = 0.2
# From the middle of a body to its outline.
BODY_M = 0.25
# Where no sensor can tell what is hidden, a row of parked cars is taken to stand this far away.
UNCHECKED_GAP_M = 1.0
# The path is followed from the bumper to the end of the coverage, in steps that grow as its cells.
_TRAVELS_M = np.append(np.arange(0, BLIND_RING_M, 0.5), np.geomspace(BLIND_RING_M, 120, 56))
_FIRST_ASKED = int(np.searchsorted(_TRAVELS_M, BLIND_RING_M))
_ACROSS_STEP_M = 0.25


class SafeSpeeds:
    def __init__(self, settings: IntentSettings, vehicle: VehicleSettings) -> None:
        self._vehicle, self._step_out_mps = vehicle, settings.step_out_mps
        self._margin_m = settings.corridor_margin_m
        self._braking = vehicle.braking._replace(delay_s=vehicle.braking_delay_s + NOTICE_S)
        # Whatever is in a row may begin just after the row before it.
        rooms_m = _TRAVELS_M[_FIRST_ASKED - 1 : -1] - self._margin_m
        self._row_speeds_mps = self._braking.top_speeds_mps(rooms_m)
        reaches_m = self._step_out_mps * np.array(
            [*map(self._braking.lead_s, self._row_speeds_mps)]
        )
        steps = int((vehicle.width_m / 2 + BODY_M + reaches_m[-1]) / _ACROSS_STEP_M)
        self._across_m = _ACROSS_STEP_M * np.arange(-steps, steps + 1)
        gaps_m = np.abs(self._across_m) - vehicle.width_m / 2 - BODY_M
        self._rows, self._columns = (gaps_m < reaches_m[:, None]).nonzero()
        self._gaps_m = gaps_m[self._columns]

    def find(self, tracks: Tracks, corridor: Corridor) -> SafeSpeed:
        if not (tracks.settled and tracks.context.coverage):
            return SafeSpeed()
        edges_m = corridor.leading_edge_m(_TRAVELS_M) @ [1, 1j]
        middles_m, lefts = edges_m[:, 1], (edges_m[:, 2] - edges_m[:, 0]) / self._vehicle.width_m
        limits = [self._for_ground(tracks, middles_m[_FIRST_ASKED:], lefts[_FIRST_ASKED:])]
        if len(tracks.ids):
            limits.insert(0, self._for_people(tracks, middles_m))
        return min(limits, key=lambda limit: limit.speed_mps)

    def _for_ground(self, tracks: Tracks, middles_m: Array, lefts: Array) -> SafeSpeed:
        places_m = _pairs(middles_m[self._rows] + lefts[self._rows] * self._across_m[self._columns])
        coverage, cells = tracks.context.coverage[0], polar.cells_of(places_m)
        is_unseen, is_missed = (
            table[polar.CHILD].take(cells) < 100 * Coverage.USABLE
            for table in (coverage.able_percent, coverage.seen_percent)
        )
        is_unchecked = coverage.ranged_percent[polar.CHILD].take(cells) < Coverage.TELLING_PERCENT
        may_hold = is_missed | (is_unchecked & (self._gaps_m >= UNCHECKED_GAP_M))
        # Past the last row nothing is seen.
        may_hold[-1] = is_unseen[-1] = True
        row = self._rows[may_hold.argmax()]
        (found,) = (may_hold & (self._rows == row)).nonzero()
        cell = found[self._gaps_m[found].argmin()]
        limit = SpeedLimit.HIDDEN_GROUND if is_missed[cell] else SpeedLimit.UNCHECKED_GROUND
        # Nobody was seen on their way into the blind ring if the path just beyond it is not seen.
        is_shut = row == 0 and is_missed[(self._rows == 0) & (self._gaps_m < -BODY_M)].mean() > 0.5
        return SafeSpeed(
            0.0 if is_shut else float(self._row_speeds_mps[row]),
            SpeedLimit.UNSEEN_GROUND if is_unseen[cell] else limit,
            tracks.context.ego.pose[:2, :2] @ places_m[cell] + tracks.context.ego.pose[:2, 3],
        )

    def _for_people(self, tracks: Tracks, middles_m: Array) -> SafeSpeed:
        pose, car = tracks.context.ego.pose, self._vehicle
        places_m = (tracks.states[:, :2] - pose[:2, 3]) @ pose[:2, :2]
        rows = cdist(places_m, _pairs(middles_m)).argmin(axis=1)
        ways = np.exp(1j * np.angle(np.gradient(middles_m)))[rows]
        # Along the path and across it, as complex numbers.
        offsets_m = (places_m @ [1, 1j] - middles_m[rows]) / ways
        velocities_mps = tracks.states[:, 2:] @ pose[:2, :2] @ [1, 1j] / ways
        # A body's length lies along the way that it moves, and its place is one deviation nearer.
        headings = np.exp(1j * np.angle(velocities_mps))
        longer_m = (tracks.sizes_m[:, 0] - tracks.sizes_m[:, 1]).clip(min=0) / 2
        along_m, across_m = (
            BODY_M + longer_m * np.abs((headings / turn).real) + _deviations_m(tracks, ways * turn)
            for turn in (1, 1j)
        )
        rooms_m = _TRAVELS_M[rows] + offsets_m.real - along_m
        gaps_m = np.abs(offsets_m.imag) - car.width_m / 2 - across_m
        speeds_mps = self._braking.top_speeds_mps(
            rooms_m - self._margin_m, (-velocities_mps.real).clip(min=0)
        )
        leads_s = np.array([*map(self._braking.lead_s, speeds_mps)])
        may_step_out = gaps_m < self._step_out_mps * leads_s
        # Someone who is on their way is waited for, even if they would only meet the car's side.
        closing_mps = -np.sign(offsets_m.imag) * velocities_mps.imag
        stops_s = self._braking.delay_s + speeds_mps / car.braking_mps2
        is_coming = gaps_m < closing_mps * stops_s
        is_ahead = rooms_m + 2 * along_m > 0
        speeds_mps[~(is_ahead & (may_step_out | is_coming))] = np.inf
        row = int(speeds_mps.argmin())
        return SafeSpeed(
            float(speeds_mps[row]), SpeedLimit.PERSON, tracks.states[row, :2], int(tracks.ids[row])
        )


def _deviations_m(tracks: Tracks, ways: Array) -> Array:
    """Of each position, along a unit complex number in the base frame."""
    axes = _pairs(ways) @ tracks.context.ego.pose[:2, :2].T
    return np.asarray(np.sqrt(np.einsum("pi,pij,pj->p", axes, tracks.covariances[:, :2, :2], axes)))


def _pairs(numbers: Array) -> Array:
    return np.column_stack([numbers.real, numbers.imag])
