"""Training examples: recorded paths, spoilt as sensors and the tracker would spoil them."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import rotation_2d
from vru_perception.intent.features import headings, model_inputs
from vru_perception.intent.history import without_guessed_ranges
from vru_perception.intent.motion import HISTORY_STEPS, Motion
from vru_perception.lab.datasets.filtering import (
    FILTER_STEPS,
    MIN_NOISE_M,
    estimated_noises_m2,
    filtered,
)
from vru_perception.lab.datasets.motion_labels import WAITING_MPS, motion_states, velocities_mps
from vru_perception.lab.datasets.walks import Walks
from vru_perception.lab.training.paths.steady_movers import completed_future_m

CHUNK = 2000
# Of the examples that get a sensor's errors, those placed by a camera and not by a LiDAR.
CAMERA_SHARE = 0.36
LIDAR_NOISE_M = (0.01, 0.15)
CAMERA_NOISE_ACROSS_M, CAMERA_NOISE_ALONG_M = (0.03, 0.2), (0.15, 3.0)
# Part of each error lasts: the side that a LiDAR sees, a box's fit, the odometry's drift.
ERROR_MEMORY_S = 1.0
PACE_RANGE = 0.1
CLASS_FLIP_SHARE = 0.04
FACING_SHARE = 0.4
FACING_STD_RAD = (0.3, 1.4)
# Of waiting people, those who do not yet face the way that they will go.
FACING_ELSEWHERE_SHARE = 0.35


def spoilt_examples(
    walks: Walks, count: int, sensed_share: float, times_s: Array, random: Generator
) -> dict[str, Array]:
    """That share of them as a car would see them, and the rest as recorded."""
    shares = 1 - sensed_share, sensed_share * (1 - CAMERA_SHARE), sensed_share * CAMERA_SHARE
    rows = walks.windows(past_steps=2, future_steps=3)
    rows = random.choice(rows[walks.is_measured[rows]], count)
    labels, facings_rad = motion_states(walks), _facings_rad(walks)
    chunks = []
    for part in np.array_split(rows, max(1, count // CHUNK)):
        sensors = random.choice(3, len(part), p=shares)
        motion, future_m = (
            _tracked(walks, part, sensors, facings_rad[part], random),
            walks.future_m(part, times_s),
        )
        future_m[sensors > 0] = completed_future_m(walks, part[sensors > 0], times_s, random)
        chunks.append(_example(motion, future_m, labels[part], random, PACE_RANGE))
    return joined(chunks)


def clean_examples(
    walks: Walks, steps: int, times_s: Array, random: Generator, pace_range: float
) -> dict[str, Array]:
    """Each window once, as recorded but for its pace and handedness."""
    rows = walks.windows(steps, future_steps=round(times_s[-1] / walks.step_s / 2))
    motion, labels = walks.motion(rows, steps), motion_states(walks)[rows]
    return _example(motion, walks.future_m(rows, times_s), labels, random, pace_range)


def joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _example(
    motion: Motion, future_m: Array, labels: Array, random: Generator, pace_range: float
) -> dict[str, Array]:
    """Mirrored half the time, and scaled, which makes the person faster or slower."""
    sides = random.choice([-1, 1], len(motion))
    scales = np.exp(random.uniform(-pace_range, pace_range, len(motion)))
    by_axis = (scales * [np.ones_like(sides), sides]).T[:, None]
    by_state = np.tile(by_axis, 2)
    motion = replace(
        motion,
        history_m=motion.history_m * by_axis,
        states=motion.states * by_state[:, 0],
        covariances=motion.covariances
        * by_state
        * by_state.swapaxes(1, 2)
        / scales[:, None, None] ** 2,
        facing_rad=motion.facing_rad * sides,
        neighbour_states=motion.neighbour_states * by_state,
        car_states=motion.car_states * by_state[:, 0],
    )
    to_own = rotation_2d(np.angle(headings(motion)))
    truth_m = (future_m * by_axis - motion.states[:, None, :2]) @ to_own
    return model_inputs(motion) | {"truth_m": truth_m.astype(np.float32), "labels": labels}


def _tracked(
    walks: Walks, rows: Array, sensors: Array, facings_rad: Array, random: Generator
) -> Motion:
    count = len(rows)
    roots_m = _noise_roots_m(sensors, random)
    is_seen = _sightings(walks, rows, sensors > 0, random)
    past_m = walks.past_m(rows, FILTER_STEPS) + _errors(
        count, walks.step_s, random
    ) @ roots_m.swapaxes(1, 2)
    past_m[~is_seen] = np.nan
    # The tracker's idea of the noise is itself rough, and a file of tracks states none.
    claimed_m2 = (
        roots_m @ roots_m.swapaxes(1, 2) * _log_uniform((0.6, 3), count, random)[:, None, None]
    )
    is_stated = ((sensors > 0) & (random.random(count) < 0.7))[:, None, None]
    noises_m2 = np.where(
        is_stated, claimed_m2 + MIN_NOISE_M**2 * np.eye(2), estimated_noises_m2(past_m)
    )
    states, covariances = filtered(past_m, noises_m2, walks.step_s)
    # A camera misjudges a person's height, and so their range, in every frame alike.
    is_biased = is_stated * (sensors == 2)[:, None, None]
    bias_roots_m = roots_m * is_biased * _log_uniform((0.7, 2), count, random)[:, None, None]
    biases_m = (bias_roots_m @ random.normal(size=(count, 2, 1)))[..., 0]
    states[:, :2] += biases_m
    covariances[:, :2, :2] += bias_roots_m @ bias_roots_m.swapaxes(1, 2)

    history_m = past_m[:, -HISTORY_STEPS:] + biases_m[:, None]
    stretches = bias_roots_m[:, None, :, 0]
    times_s = walks.step_s * np.arange(1 - HISTORY_STEPS, 1)

    is_cyclist = walks.is_cyclist[rows] ^ (random.random(count) < CLASS_FLIP_SHARE * (sensors > 0))
    doubts = (sensors > 0) * random.uniform(0, 0.7, count) ** 3
    return Motion(
        walks.step_s,
        without_guessed_ranges(history_m, stretches, times_s, states),
        states,
        covariances,
        np.abs(is_cyclist - doubts),
        *_seen_facings_rad(facings_rad, random),
        *_surroundings(walks, rows, states, random),
    )


def _noise_roots_m(sensors: Array, random: Generator) -> Array:
    count = len(sensors)
    lidar_m = _log_uniform(LIDAR_NOISE_M, count, random)
    camera_m = [
        _log_uniform(r, count, random) for r in (CAMERA_NOISE_ALONG_M, CAMERA_NOISE_ACROSS_M)
    ]
    stds_m = np.choose(sensors, [0, lidar_m, camera_m]).T
    return rotation_2d(random.uniform(0, np.pi, count)) * stds_m[:, None]


def _errors(count: int, step_s: float, random: Generator) -> Array:
    """Of unit variance, part white and part lasting, with a wild position now and then."""
    lags_s = step_s * np.abs(np.subtract.outer(range(FILTER_STEPS), range(FILTER_STEPS)))
    white, lasting = random.normal(size=(2, count, FILTER_STEPS, 2))
    lasting = np.linalg.cholesky(np.exp(-lags_s / ERROR_MEMORY_S)) @ lasting
    white *= 1 + 2 * (random.random((count, FILTER_STEPS, 1)) < 0.03)
    shares = random.uniform(-0.2, 0.8, (count, 1, 1)).clip(min=0)
    return np.sqrt(1 - shares) * white + np.sqrt(shares) * lasting


def _sightings(walks: Walks, rows: Array, is_sensed: Array, random: Generator) -> Array:
    """Which steps have a position: tracks are young, slow, missed at times, or hidden."""
    count, ages = len(rows), np.arange(FILTER_STEPS)[::-1]

    def some(share: Array | float, values: Array, otherwise: float) -> Array:
        return np.where(random.random(count) < share, values, otherwise)[:, None]

    oldest = some(0.45, np.full(count, HISTORY_STEPS - 1), FILTER_STEPS)
    oldest = np.minimum(oldest, some(0.1 + 0.15 * is_sensed, random.integers(0, 10, count), 99))
    periods = some(0.1, random.choice([2, 2, 3, 4, 5, 10], count), 1)
    misses = random.random((count, FILTER_STEPS)) < some(
        0.4 * is_sensed, random.random(count) / 2, 0
    )
    gap_ends = some(0.03 + 0.17 * is_sensed, random.integers(-8, 12, count).clip(min=0), 99)
    hidden = (ages >= gap_ends) & (ages < gap_ends + random.integers(1, 11, (count, 1)))
    is_recorded = walks.is_measured[rows[:, None] - ages]
    is_seen = is_recorded & (ages <= oldest) & (ages % periods == 0) & ~misses & ~hidden
    is_seen[:, -1] |= ~is_seen[:, -HISTORY_STEPS:].any(axis=1)
    return is_seen


def _facings_rad(walks: Walks) -> Array:
    """The sets record no facing. Movers face their way; waiters the nearest way in time, if any."""
    velocities = velocities_mps(walks)
    rows, moving = np.arange(len(velocities)), np.flatnonzero(np.hypot(*velocities.T) > WAITING_MPS)
    nearest = moving[np.rint(np.interp(rows, moving, np.arange(len(moving)))).astype(int)]
    random = np.random.default_rng(0)
    is_guess = (walks.ages[nearest] - walks.ages != nearest - rows) | (
        (nearest != rows) & (random.random(len(rows)) < FACING_ELSEWHERE_SHARE)
    )
    ways_rad = np.arctan2(velocities[nearest, 1], velocities[nearest, 0])
    return np.where(is_guess, random.uniform(-np.pi, np.pi, len(rows)), ways_rad)


def _seen_facings_rad(facings_rad: Array, random: Generator) -> tuple[Array, Array]:
    count = len(facings_rad)
    stds_rad = _log_uniform(FACING_STD_RAD, count, random)
    # Half the variance is from taking front for back. A chest also swings about the way of travel.
    is_flipped = random.random(count) < (stds_rad / np.pi) ** 2 / 2
    errors_rad = random.normal(0, np.hypot(stds_rad / np.sqrt(2), 0.25)) + np.pi * is_flipped
    return np.where(random.random(count) < FACING_SHARE, facings_rad + errors_rad, np.nan), stds_rad


def _surroundings(
    walks: Walks, rows: Array, states: Array, random: Generator
) -> tuple[Array, Array]:
    """Some sets record no passers-by and no cars. Without stand-ins, which change nothing, the
    mere presence of either would tell the model which set an example is from."""
    count = len(rows)
    neighbours, cars = walks.neighbour_states[rows].astype(float), walks.car_states[rows]
    here = states * [1, 1, 0, 0]
    if np.isnan(neighbours).all():
        strangers = here[:, None] + random.normal(0, [3.5, 3.5, 0.9, 0.9], neighbours.shape)
        is_present = random.random(neighbours.shape[:2]) < random.uniform(-1, 1, (count, 1))
        neighbours[is_present] = strangers[is_present]
    if np.isnan(cars).all():
        cars = here + random.normal(0, [14, 14, 5, 5], cars.shape)
        cars[random.random(count) < 0.4] = np.nan
    neighbours += random.normal(0, 1, neighbours.shape) * random.uniform(0, 0.2, (count, 1, 1))
    neighbours[random.random(count) < 0.35] = np.nan
    cars[random.random(count) < 0.2] = np.nan
    return neighbours, cars


def _log_uniform(limits: tuple[float, float], count: int, random: Generator) -> Array:
    return np.exp(random.uniform(np.log(limits[0]), np.log(limits[1]), count))
