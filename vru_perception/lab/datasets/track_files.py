"""A user's file of tracks, and the motion at the end of each."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from vru_perception.base import csv_rows
from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError
from vru_perception.intent.motion import (
    HISTORY_STEP_S,
    HISTORY_STEPS,
    Motion,
    nearest_neighbours,
)
from vru_perception.lab.datasets.filtering import FILTER_STEPS, estimated_noises_m2, filtered
from vru_perception.lab.datasets.walks import Walk

COLUMNS = ("t", "id", "class", "x", "y")
# A slow track is read back to its third position from the end, if that is this recent.
SLOW_TRACK_ROWS, MAX_LOOK_BACK_S = 3, 30.0
FILLED_EVERY_STEPS = 5
# Farther from their middle, two rows under one stamp are not one body a frame apart.
SAME_PLACE_M = 0.4


def read_tracks(path: Path) -> dict[str, Walk]:
    rows = defaultdict(list)
    for name, row in csv_rows.read_rows(path, COLUMNS, _row):
        rows[name].append(row)
    if not rows:
        raise UserError(f"{path} has a header but no tracks.")
    return {name: _walk(name, np.array(each), path) for name, each in rows.items()}


def motion_at_ends(walks: list[Walk]) -> Motion:
    """Tracks that end at the same time are each other's neighbours."""
    pasts_m = [_past_m(walk) for walk in walks]
    states, covariances = np.zeros((len(walks), 4)), np.zeros((len(walks), 4, 4))
    lengths = np.array([len(past_m) for past_m in pasts_m])
    # One slow track must not make every other as long.
    for rows in map(np.flatnonzero, (lengths == FILTER_STEPS, lengths > FILTER_STEPS)):
        if len(rows):
            table_m = np.full((len(rows), lengths[rows].max(), 2), np.nan)
            for padded_m, row in zip(table_m, rows, strict=True):
                padded_m[-lengths[row] :] = pasts_m[row]
            noises_m2 = estimated_noises_m2(table_m)
            states[rows], covariances[rows] = filtered(table_m, noises_m2, HISTORY_STEP_S)
    ends = np.rint([walk.times_s[-1] / HISTORY_STEP_S for walk in walks])
    unknown = np.full(len(walks), np.nan)
    return Motion(
        HISTORY_STEP_S,
        np.array([past_m[-HISTORY_STEPS:] for past_m in pasts_m]),
        states,
        covariances,
        np.array([walk.is_cyclist for walk in walks], float),
        unknown,
        unknown,
        nearest_neighbours(states, np.unique(ends, return_inverse=True)[1]),
        np.full((len(walks), 4), np.nan),
    )


def _past_m(walk: Walk) -> Array:
    """At even steps up to the track's end; NaN at a step that has no row near it."""
    own_steps = (walk.times_s - walk.times_s[-1]) / HISTORY_STEP_S
    needed = round(min(-own_steps[-SLOW_TRACK_ROWS:][0], MAX_LOOK_BACK_S / HISTORY_STEP_S)) + 1
    steps = np.arange(1 - max(FILTER_STEPS, needed), 1)
    is_seen = np.zeros(len(steps), bool)
    is_seen[np.rint(own_steps[own_steps > steps[0] - 0.5]).astype(int) - 1] = True
    # With one row in the last second the model would see no pace, so the last leg is filled in.
    last_leg_steps = -own_steps[-2:][0]
    if HISTORY_STEPS <= last_leg_steps <= MAX_LOOK_BACK_S / HISTORY_STEP_S:
        is_seen |= (steps % FILLED_EVERY_STEPS == 0) & (steps > -last_leg_steps)
    # A track may begin between two steps, and holding its first position would read as standing.
    is_seen &= steps >= own_steps[0] - 0.05
    past_m = np.column_stack([np.interp(steps, own_steps, axis) for axis in walk.positions_m.T])
    return np.where(is_seen[:, None], past_m, np.nan)


def _row(t: str, name: str, kind: str, x: str, y: str) -> tuple[str, tuple[float, ...]]:
    number = csv_rows.finite_number
    is_cyclist = csv_rows.road_user_class(kind) == RoadUserClass.CYCLIST
    return csv_rows.track_id(name), (number("t", t), number("x", x), number("y", y), is_cyclist)


def _walk(name: str, table: Array, path: Path) -> Walk:
    """Rows under one stamp are averaged: recorders repeat a stamp when a frame comes late."""
    times_s, groups, counts = np.unique(table[:, 0], return_inverse=True, return_counts=True)
    sums_m = np.column_stack([np.bincount(groups, axis) for axis in table[:, 1:3].T])
    positions_m = sums_m / counts[:, None]
    apart_m = np.abs(positions_m[groups] - table[:, 1:3]).max(axis=1)
    if apart_m.max() > SAME_PLACE_M:
        raise UserError(
            f"In {path}, id {name[:40]!r} is in two places at t = {table[apart_m.argmax(), 0]}; "
            "give each person an id of their own, and t all its digits."
        )
    return Walk(times_s, positions_m, bool(table[:, 3].mean() > 0.5))
