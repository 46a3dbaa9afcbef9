"""The highest speed at which the car can stop for anyone seen, and for anyone who may step out.

One rule holds for all of them. Someone who can reach the car's path before the car is there limits
it to the speed from which it stops short of them. Ground on which a child would be missed is taken
to hold one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.intent.features import turned_covariances
from vru_perception.intent.lost_people import Lost, LostPeople
from vru_perception.intent.scene import SafeSpeed, SpeedLimit
from vru_perception.intent.state import BLIND_RING_M
from vru_perception.sensors.corridor import CREEP_MPS, Corridor
from vru_perception.sensors.sets import Coverage, EgoState, SetContext
from vru_perception.settings import IntentSettings, VehicleSettings
from vru_perception.tracking.tracks import Tracks

# From the middle of a body to its outline.
BODY_M = 0.25
# The car is to stand this far short of someone. A camera misjudges a range once it has lost the
# feet, so where no LiDAR looks, people are kept out of the blind ring.
STANDOFF_M, UNRANGED_STANDOFF_M = 1.0, BLIND_RING_M
# A cyclist who has slowed rides on at this many times the speed at which a walker steps out.
RIDING_GAIN = 2.0
# Whoever surely rides along the path this fast does not face it, and has no such gain.
UNDER_WAY_MPS = 2.0
# Where no sensor can tell what is hidden, a row of parked cars is taken to stand this far away.
UNCHECKED_GAP_M = 1.0
# The path is followed from the bumper to the end of the coverage, in steps that grow as its cells.
_TRAVELS_M = np.append(np.arange(0, BLIND_RING_M, 0.5), np.geomspace(BLIND_RING_M, 120, 56))
_FIRST_ASKED = int(np.searchsorted(_TRAVELS_M, BLIND_RING_M))
_ACROSS_STEP_M = 0.25


class _People(NamedTuple):
    ids: Array
    states: Array
    covariances: Array
    sizes_m: Array
    are_riding: Array | bool = False

    @classmethod
    def standing(cls, lost: dict[int, Lost]) -> "_People":
        states = np.array([[*each.position_m, 0, 0] for each in lost.values()])
        return cls(np.array([*lost]), states, np.zeros((len(lost), 4, 4)), np.zeros((len(lost), 3)))


class SafeSpeeds:
    def __init__(self, settings: IntentSettings, vehicle: VehicleSettings) -> None:
        self._vehicle, self._settings, self._lost = vehicle, settings, LostPeople(vehicle)
        self._braking = vehicle.braking.after_noticing()
        self._backing = Corridor(EgoState(speed_mps=-2 * CREEP_MPS), vehicle, settings)
        # Whatever is in a row may begin just after the row before it.
        rooms_m = _TRAVELS_M[_FIRST_ASKED - 1 : -1] - BODY_M
        self._row_speeds_mps = self._braking.top_speeds_mps(rooms_m)
        reaches_m = settings.step_out_mps * np.array(
            [*map(self._braking.lead_s, self._row_speeds_mps)]
        )
        steps = int((vehicle.width_m / 2 + BODY_M + reaches_m[-1]) / _ACROSS_STEP_M)
        self._across_m = _ACROSS_STEP_M * np.arange(-steps, steps + 1)
        gaps_m = np.abs(self._across_m) - vehicle.width_m / 2 - BODY_M
        self._rows, self._columns = (gaps_m < reaches_m[:, None]).nonzero()
        self._gaps_m = gaps_m[self._columns]

    def find(self, tracks: Tracks, corridor: Corridor) -> tuple[SafeSpeed, float]:
        """Along the corridor, and the speed for backing."""
        if not (tracks.settled and tracks.context.coverage):
            return SafeSpeed(), 0.0
        may_back = not corridor.speed_mps and not corridor.is_reversing
        corridors, context = [corridor, self._backing][: 1 + may_back], tracks.context
        paths = [each.leading_edge_m(_TRAVELS_M) @ [1, 1j] for each in corridors]
        are_riding = tracks.cyclist_probability > 0.5
        people = _People(tracks.ids, tracks.states, tracks.covariances, tracks.sizes_m, are_riding)
        seen = [self._for_people(people, context, edges_m[:, 1]) for edges_m in paths]
        lost = self._lost.update(tracks, np.any([in_path for _, in_path in seen], axis=0))
        found = []
        for edges_m, (for_seen, _) in zip(paths, seen, strict=True):
            for_lost, _ = self._for_people(_People.standing(lost), context, edges_m[:, 1])
            limits = (
                for_seen,
                replace(for_lost, limit=SpeedLimit.LOST_PERSON),
                self._for_ground(tracks, edges_m[_FIRST_ASKED:]),
            )
            found.append(min(limits, key=lambda limit: limit.speed_mps))
        return found[0], found[-1].speed_mps * corridors[-1].is_reversing

    def _for_ground(self, tracks: Tracks, edges_m: Array) -> SafeSpeed:
        middles_m, lefts = edges_m[:, 1], (edges_m[:, 2] - edges_m[:, 0]) / self._vehicle.width_m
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

    def _for_people(
        self, people: _People, context: SetContext, path_m: Array
    ) -> tuple[SafeSpeed, Array]:
        """Also who is in the path already."""
        if not len(people.ids):
            return SafeSpeed(np.inf), np.zeros(0, bool)
        pose = context.ego.pose
        car, to_base = self._vehicle, complex(pose[0, 0], -pose[1, 0])
        places_m = (people.states[:, :2] - pose[:2, 3]) @ [1, 1j] * to_base
        rows = np.abs(places_m[:, None] - path_m).argmin(axis=1)
        before = (rows - 1).clip(min=0)
        # Along the path and across it, as complex numbers.
        to_path = np.exp(-1j * np.angle(path_m[before + 1] - path_m[before]))
        offsets_m = (places_m - path_m[rows]) * to_path
        velocities_mps = people.states[:, 2:] @ [1, 1j] * to_base * to_path
        # A body's length lies along the way that it moves, and its place is one deviation nearer.
        spreads_m2 = people.covariances[:, [0, 0, 1], [0, 1, 1]]
        deviations_m = np.sqrt(
            turned_covariances(spreads_m2, to_base * to_path)[:, ::2].clip(min=0)
        )
        longer_m = (people.sizes_m[:, :1] - people.sizes_m[:, 1:2]).clip(min=0) / 2
        headings = np.abs(_pairs(np.exp(1j * np.angle(velocities_mps))))
        along_m, across_m = (BODY_M + longer_m * headings + deviations_m).T
        rooms_m = _TRAVELS_M[rows] + offsets_m.real - along_m
        gaps_m = np.abs(offsets_m.imag) - car.width_m / 2 - across_m
        ranged = context.coverage[0].ranged_percent[polar.ADULT].max(axis=1)
        is_ranged = (
            ranged[polar.bearing_cells(places_m.real, places_m.imag)] >= Coverage.TELLING_PERCENT
        )
        speeds_mps = self._braking.top_speeds_mps(
            rooms_m - np.where(is_ranged, STANDOFF_M, UNRANGED_STANDOFF_M),
            (-velocities_mps.real).clip(min=0),
        )
        leads_s = np.array([*map(self._braking.lead_s, speeds_mps.tolist())])
        doubts_mps = np.sqrt(people.covariances[:, 2, 2] + people.covariances[:, 3, 3])
        along_mps = np.abs(velocities_mps.real) - doubts_mps
        gains = np.interp(along_mps, [0, UNDER_WAY_MPS], [RIDING_GAIN, 1])
        step_outs_mps = self._settings.step_out_mps * np.where(people.are_riding, gains, 1)
        may_step_out = gaps_m < step_outs_mps * leads_s
        # Someone who is on their way is waited for, even if they would only meet the car's side.
        closing_mps = -np.sign(offsets_m.imag) * velocities_mps.imag
        stops_s = self._braking.delay_s + speeds_mps / car.braking_mps2
        is_coming = gaps_m < closing_mps * stops_s
        is_ahead = rooms_m + 2 * along_m > 0
        speeds_mps[~(is_ahead & (may_step_out | is_coming))] = np.inf
        row = int(speeds_mps.argmin())
        limit = SafeSpeed(
            float(speeds_mps[row]), SpeedLimit.PERSON, people.states[row, :2], int(people.ids[row])
        )
        return limit, is_ahead & (np.abs(offsets_m.imag) < car.width_m / 2 + BODY_M)


def _pairs(numbers: Array) -> Array:
    return np.column_stack([numbers.real, numbers.imag])
