"""Crossing, risk and time to conflict: what the forecast paths mean for this car."""

from dataclasses import dataclass

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.intent.features import turned_covariances
from vru_perception.intent.forecast import Forecast
from vru_perception.sensors.corridor import Corridor

# The bits of a word.
DRAW_COUNT = 64
GOLDEN_ANGLE_RAD = np.pi * (3 - np.sqrt(5))
# Under this risk no conflict is foreseen, and it has no time.
CONFLICT_RISK = 0.05


def _normal_draws() -> Array:
    """A sunflower's seeds: evenly spread, and fixed, so that one input gives one answer."""
    seeds = np.arange(DRAW_COUNT) + 0.5
    draws = np.sqrt(-2 * np.log(seeds / DRAW_COUNT)) * np.exp(1j * GOLDEN_ANGLE_RAD * seeds)
    return np.array([draws.real, draws.imag, np.ones(DRAW_COUNT)], np.float32)


_BIT_COUNTS = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_DRAWS = _normal_draws()
_FARTHEST_DRAW = float(np.hypot(*_DRAWS[:2]).max())


@dataclass(frozen=True)
class Conflicts:
    """Probabilities by person and time: that it has happened by then."""

    times_s: Array
    entered: Array  # the corridor
    met: Array  # the car
    # That the person will meet the car at any time, and has entered the corridor by this one.
    entered_to_meet: Array

    @property
    def crossing(self) -> Array:
        return self.entered[:, -1]

    @property
    def risk(self) -> Array:
        return self.met[:, -1]

    @property
    def time_to_conflict_s(self) -> Array:
        """The median, over the futures that hold a conflict."""
        steps = (self.met >= self.risk[:, None] / 2).argmax(axis=1)
        return np.where(self.risk >= CONFLICT_RISK, self.times_s[steps], np.inf)


def drawn_m(means_m: Array, covariances_m2: Array) -> tuple[Array, Array]:
    """x and y, with a last axis of draws. Along a path, each draw keeps to its side of the mean."""
    xx, xy, yy = np.moveaxis(covariances_m2, -1, 0)
    # The symmetric root, which does not favour an axis.
    area = np.sqrt((xx * yy - xy**2).clip(min=0))
    scale = 1 / np.sqrt(xx + yy + 2 * area + 1e-12)
    for_x = np.stack([(xx + area) * scale, xy * scale, means_m[..., 0]], -1, dtype=np.float32)
    for_y = np.stack([xy * scale, (yy + area) * scale, means_m[..., 1]], -1, dtype=np.float32)
    x_m, y_m = ((a.reshape(-1, 3) @ _DRAWS).reshape(*xx.shape, DRAW_COUNT) for a in (for_x, for_y))
    return x_m, y_m


def find_conflicts(
    forecast: Forecast,
    times_s: Array,
    corridor: Corridor,
    car_pose: Array,
    other_weights: Array | None = None,
) -> Conflicts:
    """`other_weights` of the paths count for each person whose risk they raise."""
    means_m = (forecast.means_m - car_pose[:2, 3]) @ car_pose[:2, :2]
    to_base = np.exp(-1j * np.arctan2(car_pose[1, 0], car_pose[0, 0]))
    covariances_m2 = turned_covariances(forecast.covariances_m2, to_base)
    reach_m = _FARTHEST_DRAW * np.sqrt(covariances_m2[..., ::2])
    is_near = corridor.may_reach(means_m, reach_m) & (forecast.weights > 0)[..., None]
    # By person, path and time, with a bit for each draw.
    inside, at_car = words = np.zeros((2, *is_near.shape), np.uint64)
    if len(cells := np.flatnonzero(is_near)):
        means_m, covariances_m2, reach_m = (
            each.reshape(is_near.size, -1).take(cells, axis=0)
            for each in (means_m, covariances_m2, reach_m)
        )
        x_m, y_m = drawn_m(means_m, covariances_m2)
        inside.ravel()[cells] = _bits(corridor.contains(x_m, y_m))
        # At most times the car is nowhere near.
        steps, slack_m = cells % len(times_s), np.hypot(*reach_m.T)[:, None]
        may_meet = corridor.meets_car(means_m[:, :1], means_m[:, 1:], times_s, steps, slack_m)
        rows = np.flatnonzero(may_meet)
        meets = corridor.meets_car(x_m[rows], y_m[rows], times_s, steps[rows])
        at_car.ravel()[cells[rows]] = _bits(meets)
        at_car &= inside
    entered, met = np.bitwise_or.accumulate(words, axis=-1)
    shares = _count(np.array([entered, met, entered & met[..., -1:]])) / DRAW_COUNT
    weights = forecast.weights
    if other_weights is not None:
        is_worse = (shares[1, ..., -1] * (other_weights - weights)).sum(axis=1, keepdims=True) > 0
        weights = np.where(is_worse, other_weights, weights)
    return Conflicts(times_s, *np.einsum("cpkt,pk->cpt", shares, weights).clip(max=1))


def _bits(flags: Array) -> Array:
    return np.packbits(flags.ravel()).view(np.uint64)


def _count(words: Array) -> Array:
    """Of the bits in each. NumPy 1 has no bitwise_count."""
    counts = cv2.LUT(words.reshape(1, -1).view(np.uint8), _BIT_COUNTS) if words.size else words
    # The product's top byte is the sum of all eight.
    sums = counts.view(np.uint64) * np.uint64(0x0101010101010101) >> np.uint64(56)
    return sums.reshape(words.shape)
