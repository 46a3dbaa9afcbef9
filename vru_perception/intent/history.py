"""The last second of what was measured of each track."""

from collections import deque

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS
from vru_perception.intent.motion import HISTORY_STEP_S, HISTORY_STEPS, Motion, nearest_neighbours
from vru_perception.tracking.tracks import Tracks

_STEP_TIMES_S = HISTORY_STEP_S * np.arange(1 - HISTORY_STEPS, 1)
_SPAN_S = HISTORY_STEP_S * (HISTORY_STEPS - 0.5)
# A second at 120 Hz. Sets under one stamp must not pile up.
MAX_SETS = 128


class History:
    def __init__(self) -> None:
        # Each set's stamp, its ids in order, and for each a position, stretch and outline.
        self._sets: deque[tuple[int, Array, Array]] = deque(maxlen=MAX_SETS)
        self._frame = 0, ""
        # The same for the newest set's tracks, by track and set; and the sets' times from now.
        self._values, self._times_s = np.zeros((0, 0, 8)), np.zeros(0)

    def add(self, tracks: Tracks) -> None:
        context, sets = tracks.context, self._sets
        frame, now_ns = (context.epoch, context.frame_id), context.stamp_ns
        if frame != self._frame:
            self._frame = frame
            sets.clear()
        # A blind set's stamp is a guess, which the sensors may undercut when they return.
        while sets and sets[-1][0] >= now_ns:
            sets.pop()
        while sets and sets[0][0] < now_ns - _SPAN_S * SECOND_NS:
            sets.popleft()
        order = tracks.ids.argsort()
        sets.append(
            (
                now_ns,
                tracks.ids[order],
                np.hstack([tracks.measured_m, tracks.stretches, tracks.outlines])[order],
            )
        )

        values = np.full((len(order), len(sets), 8), np.nan)
        for column, (_, ids, rows) in enumerate(sets):
            if len(ids):
                places = ids.searchsorted(tracks.ids).clip(max=len(ids) - 1)
                is_same = ids[places] == tracks.ids
                values[is_same, column] = rows[places[is_same]]
        self._values = values
        self._times_s = np.array([stamp_ns - now_ns for stamp_ns, _, _ in sets]) / SECOND_NS

    def motion(self, tracks: Tracks) -> Motion:
        """Of the tracks that were added last."""
        ego = tracks.context.ego
        car_state = np.append(ego.pose[:2, 3], np.nan_to_num(ego.speed_mps) * ego.pose[:2, 0])
        positions_m, stretches = self._values[..., :2], self._values[..., 2:4]
        positions_m = without_guessed_ranges(positions_m, stretches, self._times_s, tracks.states)
        return Motion(
            HISTORY_STEP_S,
            _at_even_steps(self._times_s, positions_m, tracks.states[:, 2:]),
            tracks.states,
            tracks.covariances,
            tracks.cyclist_probability,
            tracks.facing_rad,
            tracks.facing_std_rad,
            nearest_neighbours(tracks.states),
            np.tile(car_state, (len(tracks.ids), 1)),
        )

    def outlines(self, span_s: float) -> tuple[Array, Array]:
        """By track and set, and the sets' times."""
        is_recent = self._times_s > -span_s - HISTORY_STEP_S / 2
        return self._values[:, is_recent, 4:], self._times_s[is_recent]


def without_guessed_ranges(
    positions_m: Array, stretches: Array, times_s: Array, states: Array
) -> Array:
    """Slides each position along its stretch, if it has one, onto the filter's straight line.

    A range from a camera alone jumps by metres as the guess of the person's height changes.
    """
    residuals_m = positions_m - states[:, None, :2] - times_s[:, None] * states[:, None, 2:]
    slides = (residuals_m * stretches).sum(axis=-1) / (stretches**2).sum(axis=-1).clip(min=1e-12)
    return positions_m - slides[..., None] * stretches


def _at_even_steps(times_s: Array, positions_m: Array, velocities_mps: Array) -> Array:
    """Each step takes the sighting nearest in time, if within half a step, moved to that time."""
    leads_s = _STEP_TIMES_S[:, None] - times_s
    gaps_s = np.where(np.isnan(positions_m[:, None, :, 0]), np.inf, np.abs(leads_s))
    nearest = gaps_s.argmin(axis=2)
    leads_s = _STEP_TIMES_S - times_s[nearest]
    leads_s[np.abs(leads_s) > HISTORY_STEP_S / 2] = np.nan
    seen_m = positions_m[np.arange(len(nearest))[:, None], nearest]
    return seen_m + leads_s[..., None] * velocities_mps[:, None]
