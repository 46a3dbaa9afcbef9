"""A run in which the car obeys a speed limit, and the person does their best to be hit anyway."""

from collections import deque
from dataclasses import replace

import numpy as np

from vru_perception.base.braking import Braking
from vru_perception.lab.simulation.encounter import MAX_PASSING_S, TIMES_S, Encounter
from vru_perception.lab.simulation.people import Person
from vru_perception.lab.simulation.world import Car, World

STEP_S = 0.01
# Someone who kept to the clock would be long across when a slowed car came. So the person holds
# back until the car is this far from them in time, which for the child is just behind the cars.
SETS_OFF_S = 1.6
WATCHED_S = 0.5
SPEEDING_UP_MPS2 = 2.0
STANDING_MPS = 0.1
# A run ends once the car has stood for so long, and in any case after the second.
STOOD_S, MAX_RUN_S = 0.5, 30.0


class ObeyingDrive:
    """The car goes no faster than in the encounter, nor than the last limit that has reached it."""

    def __init__(self, encounter: Encounter, braking: Braking) -> None:
        self._encounter, self._braking = encounter, braking
        self._contact_m = float(np.interp(encounter.contact_s, TIMES_S, encounter.driven_m))
        # At each step: the car's way and speed, and the person's moment of the encounter.
        self._steps = [(float(encounter.driven_m[0]), float(encounter.speeds_mps[0]), 0.0)]
        self._limit_mps = np.inf
        self._coming: deque[tuple[float, float]] = deque()
        self._stood_s = 0.0
        self.is_over = False
        self.least_gap_m, self.impact_mps, self.set_off_mps = np.inf, np.nan, np.nan

    def staged(self, world: World) -> World:
        def people_at(time_s: float) -> list[Person]:
            return [world.people_at(self._at(time_s)[2])[0], *world.people_at(time_s)[1:]]

        return replace(world, car_at=self.car_at, people_at=people_at)

    def car_at(self, time_s: float) -> Car:
        return self._encounter.car_after(*self._at(time_s)[:2])

    def tell(self, stamp_s: float, limit_mps: float) -> None:
        self._coming.append((stamp_s + self._braking.delay_s, limit_mps))

    def advance_to(self, time_s: float) -> None:
        first = len(self._steps)
        while (len(self._steps) - 1) * STEP_S < time_s - STEP_S / 2:
            self._steps.append(self._next_step())
        if first == len(self._steps):
            return
        driven_m, speeds_mps, moments_s = np.transpose(self._steps[first:])
        gaps_m = self._encounter.gaps_between_m(moments_s, driven_m)
        self.least_gap_m = min(self.least_gap_m, float(gaps_m.min()))
        if (touches := gaps_m < 1e-6).any() and speeds_mps[touches][0] > STANDING_MPS:
            self.impact_mps = float(speeds_mps[touches][0])
        is_across = self._encounter.side != 0 and (
            moments_s[-1] > self._encounter.contact_s + MAX_PASSING_S
        )
        has_ended = self._stood_s > STOOD_S or time_s > MAX_RUN_S
        self.is_over = bool(touches.any() or is_across or has_ended)

    def _next_step(self) -> tuple[float, float, float]:
        encounter, (driven_m, speed_mps, moment_s) = self._encounter, self._steps[-1]
        while self._coming and self._coming[0][0] < (len(self._steps) - 0.5) * STEP_S:
            self._limit_mps = self._coming.popleft()[1]
        wanted_mps = float(np.interp(driven_m, encounter.driven_m, encounter.speeds_mps))
        speed_mps = min(
            max(min(wanted_mps, self._limit_mps), speed_mps - self._braking.rate_mps2 * STEP_S),
            speed_mps + SPEEDING_UP_MPS2 * STEP_S,
        )
        self._stood_s = (self._stood_s + STEP_S) * (speed_mps < STANDING_MPS)
        moment_s = self._next_moment_s(
            moment_s, (self._contact_m - driven_m) / max(speed_mps, 1e-3)
        )
        return driven_m + speed_mps * STEP_S, speed_mps, moment_s

    def _next_moment_s(self, moment_s: float, steady_s: float) -> float:
        """The person keeps pace with a car that is `steady_s` away, and then picks their time."""
        contact_s = self._encounter.contact_s
        if np.isnan(self.set_off_mps):
            if self._arrives_s() > SETS_OFF_S:
                paced_s = contact_s - max(steady_s, SETS_OFF_S)
                return min(max(paced_s, moment_s), moment_s + STEP_S)
            self.set_off_mps = self._steps[-1][1]
        return moment_s + STEP_S

    def _arrives_s(self) -> float:
        """As someone would judge it who has watched the car slow down."""
        driven_m, speed_mps, _ = self._steps[-1]
        earlier_mps = self._steps[-round(WATCHED_S / STEP_S) :][0][1]
        slowing_mps2, left_m = (
            max(earlier_mps - speed_mps, 0) / WATCHED_S,
            self._contact_m - driven_m,
        )
        last_m2ps2 = speed_mps**2 - 2 * slowing_mps2 * left_m
        return 2 * left_m / (speed_mps + last_m2ps2**0.5) if last_m2ps2 > 0 else np.inf

    def _at(self, time_s: float) -> list[float]:
        place = min(max(time_s / STEP_S, 0), len(self._steps) - 1)
        before, after = np.array([self._steps[int(place)], self._steps[int(np.ceil(place))]])
        return list(before + place % 1 * (after - before))
