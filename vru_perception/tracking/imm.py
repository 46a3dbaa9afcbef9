"""An interacting-multiple-model filter on (x, y, vx, vy), for all tracks at once.

Weights are (track, mode), states (track, mode, 4) and covariances (track, mode, 4, 4).
"""

from math import cos, exp, sin

import numpy as np

from vru_perception.arrays import Array

# Turning is two modes, so that every mode is linear.
STANDING, STRAIGHT, TURNING_LEFT, TURNING_RIGHT = range(4)
# A cyclist on a 10 m bend, or a walker who rounds a corner in three seconds.
TURN_RATE_RADPS = 0.5
# The share of time spent in each mode, and how long a mode lasts.
MODE_SHARES = np.array([0.3, 0.5, 0.1, 0.1])
MODE_MEMORY_S = 3.0
# White-noise acceleration. A steady walker keeps their pace to 0.2 m/s over a second; one who
# turns is often also starting or stopping, by nearly 1 m/s.
ACCELERATION_M2PS3 = np.array([0.0, 0.04, 0.7, 0.7])
# Someone who stands still sways and shuffles.
SWAY_MPS = 0.1
SHUFFLE_M2PS = 0.005

_STANDING_STEP = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
_ADJUGATE_SIGNS = np.array([[1.0, -1.0], [-1.0, 1.0]])
_SAME_MODE = np.eye(len(MODE_SHARES))


def transitions(dt_s: float) -> Array:
    """A matrix for each mode."""
    c, s = cos(TURN_RATE_RADPS * dt_s), sin(TURN_RATE_RADPS * dt_s)
    ahead, aside = s / TURN_RATE_RADPS, (1 - c) / TURN_RATE_RADPS
    return np.array(
        [
            _STANDING_STEP,
            [[1, 0, dt_s, 0], [0, 1, 0, dt_s], [0, 0, 1, 0], [0, 0, 0, 1]],
            [[1, 0, ahead, -aside], [0, 1, aside, ahead], [0, 0, c, -s], [0, 0, s, c]],
            [[1, 0, ahead, aside], [0, 1, -aside, ahead], [0, 0, c, s], [0, 0, -s, c]],
        ]
    )


def process_noises(dt_s: float, extra_m2ps3: float) -> Array:
    """A matrix for each mode. `extra_m2ps3` is acceleration of the frame itself."""
    p, c, v = dt_s**3 / 3, dt_s**2 / 2, dt_s
    unit = np.array([[p, 0, c, 0], [0, p, 0, c], [c, 0, v, 0], [0, c, 0, v]])
    noises = (ACCELERATION_M2PS3 + extra_m2ps3)[:, None, None] * unit
    noises[STANDING].flat[::5] += [SHUFFLE_M2PS * dt_s] * 2 + [SWAY_MPS**2] * 2
    return noises


def predict(
    weights: Array, states: Array, covariances: Array, dt_s: float, extra_m2ps3: float = 0.0
) -> tuple[Array, Array, Array]:
    # A Markov chain in continuous time, so that the frame rate does not change the model.
    stay = exp(-dt_s / MODE_MEMORY_S)
    switches = stay * _SAME_MODE + (1 - stay) * MODE_SHARES[:, None]
    predicted = weights @ switches.T
    shares = switches * weights[:, None] / predicted[:, :, None]
    states, covariances = _mix(shares, states, covariances)
    steps = transitions(dt_s)
    covariances = steps @ covariances @ steps.transpose(0, 2, 1).copy()
    covariances += process_noises(dt_s, extra_m2ps3)
    return predicted, (steps @ states[..., None])[..., 0], covariances


def update(
    weights: Array,
    states: Array,
    covariances: Array,
    positions_m: Array,
    noises_m2: Array,
    leads_s: Array,
) -> tuple[Array, Array, Array]:
    """Each position was measured `leads_s` after the time of its state."""
    observe = (np.eye(2, 4) + leads_s[:, None, None] * np.eye(2, 4, 2))[:, None]
    cross = observe @ covariances
    spread_m2 = cross @ observe.swapaxes(2, 3).copy() + noises_m2[:, None]
    determinants = spread_m2[..., 0, 0] * spread_m2[..., 1, 1] - spread_m2[..., 0, 1] ** 2
    inverse = spread_m2[..., ::-1, ::-1] * _ADJUGATE_SIGNS / determinants[..., None, None]
    innovation_m = positions_m[:, None, :, None] - observe @ states[..., None]
    weighed = inverse @ innovation_m
    distances = np.einsum("nmij,nmij->nm", innovation_m, weighed)
    likelihoods = np.exp((distances.min(axis=1, keepdims=True) - distances) / 2)
    # The floor keeps a mode that one wild position has ruled out from dividing by zero.
    weights = weights * likelihoods / np.sqrt(determinants) + 1e-30
    lifted = cross.swapaxes(2, 3).copy()
    covariances = covariances - lifted @ (inverse @ cross)
    return (
        weights / weights.sum(axis=1, keepdims=True),
        states + (lifted @ weighed)[..., 0],
        (covariances + covariances.swapaxes(2, 3)) / 2,
    )


def combine(weights: Array, states: Array, covariances: Array) -> tuple[Array, Array]:
    """The mean and covariance of each track's mixture."""
    states, covariances = _mix(weights[:, None], states, covariances)
    return states[:, 0], covariances[:, 0]


def _mix(shares: Array, states: Array, covariances: Array) -> tuple[Array, Array]:
    """One Gaussian for each row of `shares`, which is (track, row, mode)."""
    count, rows, modes = shares.shape
    # About one of the modes, since squares of map coordinates would swamp the covariances.
    offsets = states - states[:, :1]
    means = shares @ offsets
    moments = shares @ (covariances + _outer(offsets)).reshape(count, modes, 16)
    return means + states[:, :1], moments.reshape(count, rows, 4, 4) - _outer(means)


def _outer(vectors: Array) -> Array:
    return np.einsum("nmi,nmj->nmij", vectors, vectors)
