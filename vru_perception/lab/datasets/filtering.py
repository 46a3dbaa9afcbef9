"""The tracker's filter over positions that are already sorted into tracks, as in a file."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.tracking import imm
from vru_perception.tracking.life import NEW_SPEED_STD_MPS

# At 10 Hz, the filter has all but forgotten what lies further back.
FILTER_STEPS = 25
# However smooth a track looks, a body's centre is not defined more sharply than this.
MIN_NOISE_M = 0.05
# The median length of a second difference of two-dimensional white noise, in its own sigmas.
MEDIAN_BEND_PER_NOISE = np.sqrt(6 * 2 * np.log(2))


def estimated_noises_m2(positions_m: Array) -> Array:
    """A covariance for each track (track, step, 2), from how much its path jitters."""
    order = np.argsort(np.isnan(positions_m[..., 0]), axis=1, kind="stable")
    seen_m = np.take_along_axis(positions_m, order[..., None], axis=1)
    # Twice the distance of each position from the line between those before and after it.
    share = (np.diff(order)[:, :-1] / (order[:, 2:] - order[:, :-2]))[..., None]
    bends_m = 2 * (seen_m[:, 1:-1] - (1 - share) * seen_m[:, :-2] - share * seen_m[:, 2:])
    lengths_m = np.ma.masked_invalid(np.linalg.norm(bends_m, axis=-1))
    noises_m = np.ma.median(lengths_m, axis=1).filled(0) / MEDIAN_BEND_PER_NOISE
    return noises_m.clip(min=MIN_NOISE_M)[:, None, None] ** 2 * np.eye(2)


def filtered(positions_m: Array, noises_m2: Array, step_s: float) -> tuple[Array, Array]:
    """Each track's state and covariance at the last step. A position is NaN where unseen."""
    is_seen, shape = ~np.isnan(positions_m[..., 0]), (len(positions_m), len(imm.MODE_SHARES))
    first_steps = is_seen.argmax(axis=1)
    weights = np.full(shape, imm.MODE_SHARES)
    states, covariances = np.zeros((*shape, 4)), np.zeros((*shape, 4, 4))
    states[..., :2] = positions_m[np.arange(len(states)), None, first_steps]
    covariances[..., :2, :2] = noises_m2[:, None]
    covariances[..., 2, 2] = covariances[..., 3, 3] = NEW_SPEED_STD_MPS**2
    for step in range(first_steps.min() + 1, positions_m.shape[1]):
        rows = np.flatnonzero(first_steps < step)
        belief = imm.predict(weights[rows], states[rows], covariances[rows], step_s)
        seen = is_seen[rows, step]
        weights[rows], states[rows], covariances[rows] = imm.update(
            *belief,
            np.where(seen[:, None], positions_m[rows, step], belief[1][:, 0, :2]),
            np.where(seen[:, None, None], noises_m2[rows], imm.NO_INFORMATION_M2),
            np.zeros(len(rows)),
        )
    return imm.combine(weights, states, covariances)
