"""How people move at places that the vehicle knows: an optional correction of the forecast paths.

The map holds moments of earlier tracks, each with the error that the path model made then. A new
forecast is moved by the typical error of the moments most like it in place, velocity and forecast.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from scipy.spatial import KDTree

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.intent.forecast import Forecast

TIMES_S = np.arange(1, 6) * 0.5
# Moments count as alike within about these: of place, of velocity, and of the way forecast.
ALIKE_M, ALIKE_MPS, ALIKE_WAY_M = 2.0, 0.5, 0.7
NEIGHBOURS, MAX_UNLIKENESS = 160, 4.0
# The model's own forecast counts as this much of a moment that was just alike, and had no error.
MODEL_WEIGHT = 0.2
# The typical error is a median, since a mean would lie between those who turn and those who do not.
MEDIAN_ROUNDS, MEDIAN_SOFTNESS_M = 4, 0.1
MAX_MOMENTS = 500_000


@dataclass(frozen=True)
class MotionMap:
    """A row for each moment, in the map frame."""

    states: Array  # x, y, vx, vy
    ways_m: Array  # the likeliest path's, up to the last of TIMES_S
    is_cyclist: Array
    errors_m: Array  # (moment, TIMES_S, 2): the true position less the forecast one

    @classmethod
    def load(cls, path: Path) -> "MotionMap":
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                found = cls(**arrays)
            rows = (len(found.states),)
            shapes = [(*rows, 4), (*rows, 2), rows, (*rows, len(TIMES_S), 2)]
            columns = vars(found).values()
            if [a.shape for a in columns] == shapes and all(np.isfinite(a).all() for a in columns):
                # Now, since the first set must not wait for it.
                _ = found._tree
                return found
        except OSError as error:
            raise UserError(f"Cannot read the motion map {path}: {error.strerror}.") from None
        except (ValueError, TypeError, EOFError, BadZipFile, ZlibError):
            pass
        raise UserError(f"{path} is not a map from `train motion-map`, or is damaged.")

    def corrected(
        self,
        forecast: Forecast,
        states: Array,
        cyclist_probability: Array,
        times_s: Array,
        to_map: Array,
    ) -> Forecast:
        """`to_map` is the pose that takes the forecast's frame into the map's."""
        if not len(states) or times_s[-1] < TIMES_S[-1]:
            return forecast
        turn, places_m = to_map[:2, :2], states[:, :2]
        likeliest_m = forecast.means_m[np.arange(len(states)), forecast.weights.argmax(axis=1)]
        ways_m = _interpolation(TIMES_S[-1:], times_s)[0] @ likeliest_m - places_m
        states = np.hstack([places_m @ turn.T + to_map[:2, 3], states[:, 2:] @ turn.T])
        errors_m = self._typical_errors_m(_keys(states, ways_m @ turn.T, cyclist_probability))
        shifts_m = _interpolation(times_s, np.append(0, TIMES_S))[:, 1:] @ errors_m @ turn
        return replace(forecast, means_m=forecast.means_m + shifts_m[:, None])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(_keys(self.states, self.ways_m, self.is_cyclist))

    def _typical_errors_m(self, keys: Array) -> Array:
        unlikeness, rows = self._tree.query(keys, NEIGHBOURS, distance_upper_bound=MAX_UNLIKENESS)
        errors_m = np.zeros((len(keys), NEIGHBOURS + 1, len(TIMES_S), 2))
        is_found = np.isfinite(unlikeness)
        errors_m[:, 1:][is_found] = self.errors_m[rows[is_found]]
        likeness = np.column_stack([np.full(len(keys), MODEL_WEIGHT), np.exp(-(unlikeness**2) / 2)])
        weights, ends_m = likeness, errors_m[:, :, -1] @ [1, 1j]
        for _ in range(MEDIAN_ROUNDS):
            middles_m = np.average(ends_m, 1, weights, keepdims=True)
            weights = likeness / (np.abs(ends_m - middles_m) + MEDIAN_SOFTNESS_M)
        shares = weights / weights.sum(axis=1, keepdims=True)
        return np.asarray(np.einsum("pk,pktd->ptd", shares, errors_m))


def _keys(states: Array, ways_m: Array, cyclist_probability: Array) -> Array:
    """A pedestrian is never like a cyclist."""
    kinds = 2 * MAX_UNLIKENESS * (cyclist_probability > 0.5)
    scales = np.repeat([ALIKE_M, ALIKE_MPS, ALIKE_WAY_M, 1], [2, 2, 2, 1])
    return np.asarray(np.column_stack([states, ways_m, kinds]) / scales)


def _interpolation(times_s: Array, knots_s: Array) -> Array:
    """The weights of the knots at each time. Past the last one, the line goes straight on."""
    before = (np.searchsorted(knots_s, times_s) - 1).clip(0, len(knots_s) - 2)
    shares = ((times_s - knots_s[before]) / np.diff(knots_s)[before])[:, None]
    unit = np.eye(len(knots_s))
    return np.asarray((1 - shares) * unit[before] + shares * unit[before + 1])
