"""Recorded paths of people, at even steps, in one table from which windows are cut."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import nan

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.intent.motion import Motion, nearest_neighbours
from vru_perception.lab.datasets.filtering import estimated_noises_m2, filtered

# Empty rows between two people, so that no window reaches from one into the next.
PADDING_STEPS = 50
# Neighbours' velocities are taken over this time, as a filter would smooth them.
VELOCITY_SPAN_S = 0.4


@dataclass(frozen=True)
class Walk:
    """One person, or one car. Times ascend."""

    times_s: Array
    positions_m: Array
    is_cyclist: bool = False


@dataclass(frozen=True)
class Recording:
    people: Sequence[Walk]
    cars: Sequence[Walk] = field(default_factory=tuple)


@dataclass(frozen=True)
class Walks:
    """A row for each person and step. The rows between people are NaN."""

    step_s: float
    positions_m: Array
    is_measured: Array  # and not interpolated across a gap
    is_cyclist: Array
    ages: Array  # in steps since the person's first row
    neighbour_states: Array
    car_states: Array  # of the nearest

    def windows(self, past_steps: int, future_steps: int, stride: int = 1) -> Array:
        """The rows that have so many steps up to and including them, and so many after."""
        rows = np.flatnonzero(self.ages >= past_steps - 1)
        rows = rows[(self.ages[rows] - past_steps + 1) % stride == 0]
        return rows[self.ages[rows + future_steps] == self.ages[rows] + future_steps]

    def only(self, is_kept: Array) -> "Walks":
        """The other people get no windows, but they are still neighbours."""
        ages = np.where(is_kept, self.ages, -1)
        return replace(self, ages=ages, is_measured=self.is_measured & is_kept)

    def past_m(self, rows: Array, steps: int) -> Array:
        return self.positions_m[rows[:, None] + np.arange(1 - steps, 1)]

    def future_m(self, rows: Array, times_s: Array) -> Array:
        return self.positions_m[rows[:, None] + np.rint(times_s / self.step_s).astype(int)]

    def motion(self, rows: Array, steps: int) -> Motion:
        """As `predict` would see it, given the last `steps` positions and no facing."""
        past_m, unknown = self.past_m(rows, steps), np.full(len(rows), nan)
        return Motion(
            self.step_s,
            past_m,
            *filtered(past_m, estimated_noises_m2(past_m), self.step_s),
            self.is_cyclist[rows].astype(float),
            unknown,
            unknown,
            self.neighbour_states[rows],
            self.car_states[rows],
        )


def tabulate(recordings: Iterable[Recording], step_s: float) -> Walks:
    parts, first_moment = [], 0
    for recording in recordings:
        cars = [_stepped(car, step_s) for car in recording.cars]
        people = [(person, *_stepped(person, step_s)) for person in recording.people]
        for person, steps, states, is_measured in people:
            kinds = np.full(len(steps), person.is_cyclist)
            car_states = _nearest_car(steps, states, cars)
            columns = states, is_measured, kinds, np.arange(len(steps)), car_states
            parts.append((*columns, first_moment + steps))
        first_moment += 1 + max((steps.max(initial=0) for _, steps, _, _ in people), default=0)
    joined = map(np.concatenate, zip(*parts, strict=True))
    states, is_measured, is_cyclist, ages, car_states, moments = joined
    rows = np.arange(len(ages)) + PADDING_STEPS * np.cumsum(ages == 0)

    def padded(column: Array, filler: float) -> Array:
        table = np.full((rows[-1] + 1 + PADDING_STEPS, *column.shape[1:]), filler, column.dtype)
        table[rows] = column
        return table

    return Walks(
        step_s,
        padded(states[:, :2], nan),
        padded(is_measured, False),
        padded(is_cyclist, False),
        padded(ages, -1),
        padded(nearest_neighbours(states, moments).astype(np.float32), nan),
        padded(car_states, nan),
    )


def _stepped(walk: Walk, step_s: float) -> tuple[Array, Array, Array]:
    """Step numbers, the state at each from what came before it, and whether it was measured."""
    own_steps = np.round(walk.times_s / step_s, 6)
    steps = np.arange(np.ceil(own_steps[0]), np.floor(own_steps[-1]) + 1).astype(int)

    def at(when: Array) -> Array:
        return np.column_stack([np.interp(when, own_steps, axis) for axis in walk.positions_m.T])

    earlier = (steps - VELOCITY_SPAN_S / step_s).clip(min=own_steps[0])
    spans_s = ((steps - earlier) * step_s).clip(min=step_s)[:, None]
    states = np.hstack([at(steps), (at(steps) - at(earlier)) / spans_s])
    return steps, states, np.isin(steps, np.rint(own_steps))


def _nearest_car(steps: Array, states: Array, cars: list[tuple[Array, Array, Array]]) -> Array:
    nearest, distances_m = np.full((len(steps), 4), nan), np.full(len(steps), np.inf)
    for car_steps, car_states, _ in cars:
        _, rows, car_rows = np.intersect1d(steps, car_steps, return_indices=True)
        gaps_m = np.hypot(*(states[rows, :2] - car_states[car_rows, :2]).T)
        nearer = gaps_m < distances_m[rows]
        nearest[rows[nearer]], distances_m[rows[nearer]] = (
            car_states[car_rows[nearer]],
            gaps_m[nearer],
        )
    return nearest
