"""Where a track will be if it keeps its velocity, and how sure that is."""

import numpy as np
from scipy.special import ndtri

from vru_perception.arrays import Array

STEP_S = 0.2
# Spreads a path by 0.25 m after 1 s and 2 m after 4 s.
ACCELERATION_M2PS3 = 0.2
SAMPLE_COUNT = 128


def _normal_draws() -> Array:
    """Evenly spread and fixed, so that the same input always gives the same probabilities."""
    steps = np.sqrt([2, 3, 5, 7, 11, 13])
    half = ndtri(np.arange(1, SAMPLE_COUNT // 2 + 1)[:, None] * steps % 1)
    draws = np.concatenate([half, -half])
    return draws @ np.linalg.inv(np.linalg.cholesky(draws.T @ draws / SAMPLE_COUNT)).T


_DRAWS = _normal_draws()


def forecast_times_s(horizon_s: float) -> Array:
    """From now, which is included."""
    return np.arange(round(horizon_s / STEP_S) + 1) * STEP_S


def forecast(states: Array, covariances: Array, times_s: Array) -> tuple[Array, Array]:
    """Means (track, time, 2) and covariances (track, time, 2, 2)."""
    t_s = times_s[:, None, None]
    position, velocity = covariances[:, None, :2, :2], covariances[:, None, 2:, 2:]
    cross = covariances[:, None, :2, 2:] + covariances[:, None, 2:, :2]
    spread_m2 = position + t_s * cross + t_s**2 * velocity + _drift_m(t_s) ** 2 * np.eye(2)
    return states[:, None, :2] + times_s[:, None] * states[:, None, 2:], spread_m2


def sample_states(states: Array, covariances: Array) -> Array:
    """(track, sample, 4)."""
    return states[:, None] + _DRAWS[:, :4] @ np.linalg.cholesky(covariances).transpose(0, 2, 1)


def sample_paths(sampled_states: Array, times_s: Array) -> Array:
    """Smooth paths (track, sample, time, 2) that at each time are spread as `forecast` says."""
    t_s = times_s[:, None]
    starts_m, velocities_mps = sampled_states[:, :, None, :2], sampled_states[:, :, None, 2:]
    return starts_m + t_s * velocities_mps + _drift_m(t_s) * _DRAWS[:, None, 4:]


def _drift_m(times_s: Array) -> Array:
    return np.sqrt(ACCELERATION_M2PS3 * times_s**3 / 3)
