"""A constant-velocity Kalman filter on (x, y, vx, vy), for all tracks at once."""

import numpy as np

from vru_perception.arrays import Array


def predict(
    states: Array, covariances: Array, dt_s: float, acceleration_m2ps3: float
) -> tuple[Array, Array]:
    """`acceleration_m2ps3` is the spectral density of white-noise acceleration."""
    transition = np.kron([[1, dt_s], [0, 1]], np.eye(2))
    noise = np.kron([[dt_s**3 / 3, dt_s**2 / 2], [dt_s**2 / 2, dt_s]], np.eye(2))
    return (
        states @ transition.T,
        transition @ covariances @ transition.T + acceleration_m2ps3 * noise,
    )


def update(
    states: Array, covariances: Array, positions_m: Array, noise_m2: Array, leads_s: Array
) -> tuple[Array, Array]:
    """Each position was measured `leads_s` after the time of its state."""
    observe = np.eye(2, 4) + leads_s[:, None, None] * np.eye(2, 4, 2)
    cross = covariances @ observe.transpose(0, 2, 1)
    gain = cross @ np.linalg.inv(observe @ cross + noise_m2)
    innovation_m = positions_m[..., None] - observe @ states[..., None]
    # Joseph's form, which stays symmetric and positive.
    keep = np.eye(4) - gain @ observe
    return (
        states + (gain @ innovation_m)[..., 0],
        keep @ covariances @ keep.transpose(0, 2, 1) + gain @ noise_m2 @ gain.transpose(0, 2, 1),
    )
