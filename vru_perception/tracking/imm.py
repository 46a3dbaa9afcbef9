"""An interacting-multiple-model filter on (x, y, vx, vy), for all tracks at once.

Weights are (track, mode), states (track, mode, 4) and covariances (track, mode, 4, 4).
"""

from math import cos, exp, sin

import numpy as np

from vru_perception.base.arrays import Array

# Turning is two modes, so that every mode is linear.
STANDING, STRAIGHT, TURNING_LEFT, TURNING_RIGHT = range(4)
# A cyclist on a 10 m bend, or a walker who rounds a corner in three seconds.
TURN_RATE_RADPS = 0.5
# The share of time spent in each mode, and how long a mode lasts.
MODE_SHARES = np.array([0.3, 0.5, 0.1, 0.1])
MODE_MEMORY_S = 5.0
# A walker can stop within a step. Anyone much faster has to brake first.
STOPPING_MPS = 2.0
# White-noise acceleration. A steady walker keeps their pace to 0.2 m/s over a second; one who
# turns is often also starting or stopping, by 0.7 m/s.
ACCELERATION_M2PS3 = np.array([0.0, 0.03, 0.5, 0.5])
# Someone who stands still sways and shuffles.
SWAY_MPS = 0.1
SHUFFLE_M2PS = 0.005
# An update with this noise changes nothing.
NO_INFORMATION_M2 = 1e20 * np.eye(2)[None]

_SHUFFLE, _SWAY = np.diag([1, 1, 0, 0]) * SHUFFLE_M2PS, np.diag([0, 0, 1, 1]) * SWAY_MPS**2
_STANDING_STEP = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]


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
    noises[STANDING] += _SHUFFLE * dt_s + _SWAY
    return noises


def predict(
    weights: Array, states: Array, covariances: Array, dt_s: float, extra_m2ps3: float = 0.0
) -> tuple[Array, Array, Array]:
    weights, states, covariances = _tracks_last(weights, states, covariances)
    mean, covariance, offsets, spreads = _moments(weights, states, covariances)
    # A mode either lasts or is drawn afresh: a Markov chain that the frame rate does not change.
    # So each mode starts from a blend of only two Gaussians, its own and that of all modes.
    stay = exp(-dt_s / MODE_MEMORY_S)
    shares = MODE_SHARES[:, None].repeat(weights.shape[1], axis=1)
    shares[STANDING] /= 1 + ((mean[2, 0] ** 2 + mean[3, 0] ** 2) / STOPPING_MPS**2) ** 4
    predicted = stay * weights + (1 - stay) * shares / shares.sum(axis=0)
    own = stay * weights / predicted
    states = mean + own * offsets
    covariances = own * covariances + (1 - own) * (covariance + own * spreads)

    steps, (modes, count) = transitions(dt_s), weights.shape
    both_sides = (steps[:, :, None, :, None] * steps[:, None, :, None, :]).reshape(modes, 16, 16)
    flat = both_sides @ covariances.reshape(16, modes, count).swapaxes(0, 1)
    flat += process_noises(dt_s, extra_m2ps3).reshape(modes, 16, 1)
    states = steps @ states.swapaxes(0, 1)
    return (
        predicted.T,
        states.swapaxes(0, 1).copy().T,
        flat.swapaxes(0, 1).reshape(4, 4, modes, count).copy().T,
    )


def update(
    weights: Array,
    states: Array,
    covariances: Array,
    positions_m: Array,
    noises_m2: Array,
    leads_s: Array,
) -> tuple[Array, Array, Array]:
    """Each position was measured `leads_s` after the time of its state."""
    weights, states, covariances = _tracks_last(weights, states, covariances)
    cross = covariances[:2] + leads_s * covariances[2:]
    (xx, xy), (_, yy) = cross[:, :2] + leads_s * cross[:, 2:] + noises_m2.T[:, :, None]
    dx, dy = positions_m.T[:, None] - states[:2] - leads_s * states[2:]
    # As two updates by one number each: x, and then what x does not tell of y.
    slope = xy / xx
    yy, dy, cross_x, cross_y = (
        yy - slope * xy,
        dy - slope * dx,
        cross[0],
        cross[1] - slope * cross[0],
    )
    states = states + cross_x * (dx / xx) + cross_y * (dy / yy)
    covariances = covariances - cross_x[:, None] * cross_x / xx - cross_y[:, None] * cross_y / yy

    distances = dx * dx / xx + dy * dy / yy
    likelihoods = np.exp((distances.min(axis=0) - distances) / 2) / np.sqrt(xx * yy)
    weights = weights * likelihoods
    # The floor keeps a mode that one wild position has ruled out from dividing by zero.
    return (weights / weights.sum(axis=0) + 1e-30).T, states.T, covariances.T


def update_speed(
    weights: Array,
    states: Array,
    covariances: Array,
    axes: Array,
    speeds_mps: Array,
    noises_m2ps2: Array,
) -> tuple[Array, Array, Array]:
    """Each speed was measured along a unit vector (track, 2), as a radar's is."""
    cross = np.einsum("tmij,tj->tmi", covariances[..., 2:], axes)
    variances = np.einsum("tmi,ti->tm", cross[..., 2:], axes) + noises_m2ps2[:, None]
    errors_mps = speeds_mps[:, None] - np.einsum("tmi,ti->tm", states[..., 2:], axes)
    gains, distances = cross / variances[..., None], errors_mps**2 / variances
    weights = weights * np.exp((distances.min(axis=1, keepdims=True) - distances) / 2)
    weights /= np.sqrt(variances)
    return (
        weights / weights.sum(axis=1, keepdims=True) + 1e-30,
        states + gains * errors_mps[..., None],
        covariances - gains[..., None] * cross[..., None, :],
    )


def combine(weights: Array, states: Array, covariances: Array) -> tuple[Array, Array]:
    """The mean and covariance of each track's mixture."""
    mean, covariance, _, _ = _moments(*_tracks_last(weights, states, covariances))
    return mean[:, 0].T, covariance[:, :, 0].T


def _tracks_last(*arrays: Array) -> list[Array]:
    """NumPy is several times faster along many tracks than across many small matrices."""
    return [np.ascontiguousarray(each.T) for each in arrays]


def _moments(weights: Array, states: Array, covariances: Array) -> tuple[Array, ...]:
    """The mixture's mean and covariance; each mode's offset from that mean, and its square."""
    mean = (weights * states).sum(axis=-2, keepdims=True)
    offsets = states - mean
    spreads = offsets[:, None] * offsets
    return mean, (weights * (covariances + spreads)).sum(axis=-2, keepdims=True), offsets, spreads
