"""Simulated cruising and braking, where the recordings would mislead.

They were made at junctions, where people stop and turn far more than along a street. And a
recording ends when its person leaves the view, so its long futures are mostly of those who stayed.
"""

import numpy as np
from numpy.random import Generator

from vru_perception.base.arrays import Array
from vru_perception.lab.datasets.walks import Recording, Walk, Walks

# A walker keeps their pace to 0.15 m/s over a second, and a cyclist to 0.3.
WANDER_MPS, WANDER_SHARE = 0.08, 0.05
PEDESTRIAN_MPS, CYCLIST_MPS = (0.8, 3.0), (2.5, 11.0)
DURATION_S = 10.0
# The recordings hold gentle stops at a red light, and none for a car that was seen late.
BRAKING_SHARE, BRAKING_MPS2 = 0.25, (0.8, 3.0)


def cruisers(count: int, step_s: float, random: Generator) -> list[Recording]:
    times_s, recordings = np.arange(0, DURATION_S, step_s), []
    for is_cyclist in (random.random(count) < 0.5).tolist():
        speed_mps = np.exp(random.uniform(*np.log(CYCLIST_MPS if is_cyclist else PEDESTRIAN_MPS)))
        velocity_mps = np.array([[speed_mps, 0]])
        (path_m,) = _wandered_m(velocity_mps, len(times_s), step_s, random)
        if random.random() < BRAKING_SHARE:
            stopping_s = speed_mps / random.uniform(*BRAKING_MPS2)
            paces = (1 - (times_s - random.uniform(2, DURATION_S - 3)) / stopping_s).clip(0, 1)
            path_m = (np.diff(path_m, axis=0, prepend=0) * paces[:, None]).cumsum(axis=0)
        recordings.append(Recording([Walk(times_s, path_m, is_cyclist)]))
    return recordings


def completed_future_m(walks: Walks, rows: Array, times_s: Array, random: Generator) -> Array:
    """Whoever leaves the recording before the horizon goes on as they were going."""
    steps = np.rint(times_s / walks.step_s).astype(int)
    future_m = walks.future_m(rows, np.arange(steps[-1] + 1) * walks.step_s)
    last_steps = (~np.isnan(future_m[..., 0])).sum(axis=1) - 1
    ends, spans = rows + last_steps, np.minimum(walks.ages[rows + last_steps], 6)
    covered_m = walks.positions_m[ends] - walks.positions_m[ends - spans]
    velocities_mps = covered_m / (spans * walks.step_s)[:, None]
    onward_m = _wandered_m(velocities_mps, steps[-1] + 1, walks.step_s, random)
    beyond = (steps - last_steps[:, None] - 1)[..., None]
    made_m = walks.positions_m[ends, None] + np.take_along_axis(onward_m, beyond.clip(min=0), 1)
    return np.where(beyond >= 0, made_m, future_m[:, steps])


def _wandered_m(velocities_mps: Array, steps: int, step_s: float, random: Generator) -> Array:
    stds_mps = WANDER_MPS + WANDER_SHARE * np.linalg.norm(velocities_mps, axis=1)
    stds_mps *= np.exp(random.normal(-0.2, 0.5, len(stds_mps))) * np.sqrt(step_s)
    changes_mps = stds_mps[:, None, None] * random.normal(size=(len(stds_mps), steps, 2))
    return (velocities_mps[:, None] + changes_mps.cumsum(axis=1)).cumsum(axis=1) * step_s
