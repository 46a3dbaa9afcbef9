"""The path model's inputs. They are in each person's own frame, whose x is their heading."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.intent.motion import NEIGHBOUR_REACH_M, Motion

# Under these sizes the model sees a difference in proportion, and above them its logarithm.
FINE_M, FINE_MPS = 0.1, 0.2
# Slower than this, the way that someone faces says more than the way that they drift.
FACING_MPS = 0.3
# Someone at twice this distance from a car hardly heeds it.
CAR_REACH_M = 15.0


def headings(motion: Motion) -> Array:
    """Unit complex numbers; multiplying by one turns from the person's frame into the fixed one."""
    return np.exp(1j * np.angle(_complex(motion.states[:, 2:]) + FACING_MPS * _facings(motion)))


def turned_covariances(covariances: Array, turns: Array) -> Array:
    """For rows of xx, xy, yy, each turned by a unit complex number."""
    xx, xy, yy = np.moveaxis(covariances, -1, 0)
    middle, ellipse = (xx + yy) / 2, ((xx - yy) / 2 + 1j * xy) * turns**2
    return np.stack([middle + ellipse.real, ellipse.imag, middle - ellipse.real], axis=-1)


def spread_terms(covariances: Array) -> Array:
    """(person, power, xx xy yy): the terms in 1, t and t² of a steady mover's covariance."""
    cross = covariances[:, :2, 2:] + covariances[:, 2:, :2]
    terms = np.stack([covariances[:, :2, :2], cross, covariances[:, 2:, 2:]], axis=1)
    return terms[..., [0, 0, 1], [0, 1, 1]]


def model_inputs(motion: Motion) -> dict[str, Array]:
    to_own = headings(motion).conj()[:, None]
    own_mps = _complex(motion.states[:, None, 2:]) * to_own
    spreads = turned_covariances(spread_terms(motion.covariances), to_own)
    own = [
        *_parts(own_mps / 2),
        np.log(np.abs(own_mps) + 0.05),
        motion.cyclist_probability[:, None],
        *_history(motion, to_own, own_mps),
        *_sharpness(spreads[:, 0]),
        *_sharpness(spreads[:, 2]),
        *_parts(_facings(motion)[:, None] * to_own),
        *_car(*_relative(motion.car_states[:, None], motion, to_own)),
    ]
    places_m, velocities_mps = _relative(motion.neighbour_states, motion, to_own)
    distances_m = np.abs(places_m)
    neighbours = [
        # First, how much each counts. It fades to nothing, so that no newcomer makes a path jump.
        (1 - distances_m / NEIGHBOUR_REACH_M).clip(min=0) ** 2,
        np.exp(-distances_m),
        *_parts(_squashed(places_m, 1)),
        *_parts(np.arcsinh(velocities_mps.real) + 1j * np.arcsinh(velocities_mps.imag)),
        np.exp(-2 * np.abs(velocities_mps - own_mps)),
        np.arcsinh((velocities_mps - own_mps).real),
    ]
    inputs = {
        "own": np.hstack(own),
        "neighbours": np.stack(neighbours, axis=-1),
        "velocity_mps": np.hstack(_parts(own_mps)),
        "spreads": spreads,
    }
    return {name: np.where(np.isnan(a), 0, a).astype(np.float32) for name, a in inputs.items()}


def _facings(motion: Motion) -> Array:
    """Complex, and the shorter the less sure; zero if unknown."""
    facings = np.exp(1j * motion.facing_rad - motion.facing_std_rad**2 / 2)
    return np.where(np.isnan(facings), 0, facings)


def _history(motion: Motion, to_own: Array, own_mps: Array) -> list[Array]:
    """What the filter's straight line leaves unexplained, and when the person was seen."""
    ages_s = motion.step_s * np.arange(motion.history_m.shape[1])[::-1]
    path_m = _complex(motion.history_m - motion.states[:, None, :2]) * to_own
    residuals_m = path_m + own_mps * ages_s
    changes_mps = np.diff(residuals_m) / motion.step_s
    scaled = np.hstack([residuals_m / FINE_M, changes_mps / FINE_MPS])
    return [np.arcsinh(scaled.real), np.arcsinh(scaled.imag), ~np.isnan(path_m)]


def _sharpness(covariances: Array) -> list[Array]:
    xx, xy, yy = covariances.T[..., None] + np.array([1e-6, 0, 1e-6])[:, None, None]
    return [np.log(xx) / 4 + 1, np.log(yy) / 4 + 1, xy / np.sqrt(xx * yy)]


def _car(place_m: Array, velocity_mps: Array) -> list[Array]:
    nearness = np.exp(-np.abs(place_m) / CAR_REACH_M)
    bearing, motion = _squashed(place_m, 1), _squashed(velocity_mps, 3)
    closing = -(motion * bearing.conj()).real
    return [nearness * each for each in (1, nearness, closing, *_parts(bearing), *_parts(motion))]


def _squashed(vectors: Array, half_length: float) -> Array:
    """Keeps the direction, and brings any length under 1."""
    return vectors * (1 / (half_length + np.abs(vectors)))


def _relative(states: Array, motion: Motion, to_own: Array) -> tuple[Array, Array]:
    places_m = _complex(states[..., :2] - motion.states[:, None, :2])
    return places_m * to_own, _complex(states[..., 2:]) * to_own


def _complex(vectors: Array) -> Array:
    return vectors[..., 0] + 1j * vectors[..., 1]


def _parts(numbers: Array) -> list[Array]:
    return [numbers.real, numbers.imag]
