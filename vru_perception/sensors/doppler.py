"""Takes the car's own motion out of a radar's radial speeds.

Most of a street stands still, so the returns themselves show how the sensor moves, and more
exactly than odometry does while the car brakes. They also show what the driver means by a speed.
"""

from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import CalibrationError

# A lorry gives many returns, but each patch of ground has one vote.
PATCH_M, MAX_VOTERS = 2.0, 96
AGREEING_MPS = 0.25
# Fewer could be one group of walkers.
MIN_AGREEING = 6
# Odometry's speed is a tenth of a second old, in which a car can lose 0.8 m/s. Its scale and the
# mounting's yaw add an error that grows with the speed.
ODOMETRY_ERROR_MPS, ODOMETRY_ERROR_SHARE = 1.0, 0.08
# Slower than this, the meanings of a speed cannot be told apart.
TELLING_MPS = 1.5
# Even in dense traffic, this share of so many patches stands still.
MIN_STILL_SHARE, VOTERS_TO_JUDGE = 0.25, 16
# So many patches are the street, and not traffic, whatever the odometry says.
WITNESS_SHARE = 0.7
# The share of its votes that a meaning keeps from one scan to the next.
MEMORY = 0.95
# What stands still lies within this many standard deviations of the fit, and within a shuffle.
STILL_DEVIATIONS, MIN_STILL_MPS = 4.0, 0.4
# What the sensor's own speed is multiplied by in a driver's speeds: the rate of the range, its
# negative, and speeds from which the driver has taken the car's motion out.
_MEANINGS = np.array([1.0, -1.0, 0.0])
# The car's speeds that are tried for a radar whose speeds wrap round, if there is no odometry.
_TRIED_MPS = np.arange(-45, 45, 0.2)


class GroundSpeeds(NamedTuple):
    radial_mps: Array
    still_mps: float


class DopplerCorrector:
    def __init__(
        self, approaching_is_positive: bool | None = None, max_speed_mps: float | None = None
    ) -> None:
        self._max_speed_mps = max_speed_mps
        self._sign = -1.0 if approaching_is_positive else 1.0
        self._is_allowed = np.array([True, approaching_is_positive is None, True])
        self._votes = np.zeros(len(_MEANINGS))

    def over_ground(
        self, points_m: Array, speeds_mps: Array, velocity_mps: Array | None
    ) -> GroundSpeeds:
        """Points are from the sensor, on the base frame's axes, as is its velocity if known."""
        rays = points_m[:, :2] / np.linalg.norm(points_m, axis=1, keepdims=True)
        voters, speeds_mps = _one_per_patch(points_m), self._sign * speeds_mps
        expected_mps, slack_mps, meaning = np.zeros(2), np.inf, _MEANINGS[self._votes.argmax()]
        if velocity_mps is not None:
            speed_mps = float(np.hypot(*velocity_mps))
            slack_mps = ODOMETRY_ERROR_MPS + ODOMETRY_ERROR_SHARE * speed_mps
            if speed_mps > TELLING_MPS:
                left_mps = speeds_mps[voters] + np.outer(_MEANINGS, rays[voters] @ velocity_mps)
                votes = (np.abs(self._wrapped(left_mps)) < slack_mps).sum(axis=1) * self._is_allowed
                self._votes = MEMORY * self._votes + votes
                meaning = _MEANINGS[self._votes.argmax()]
            expected_mps = abs(meaning) * velocity_mps
        speeds_mps = speeds_mps * (meaning or 1.0)
        if self._max_speed_mps:
            if velocity_mps is None:
                left_mps = self._wrapped(speeds_mps[voters] + np.outer(_TRIED_MPS, rays[voters, 0]))
                misfits = np.minimum(np.abs(left_mps), MIN_STILL_MPS).sum(axis=1)
                expected_mps = np.array([_TRIED_MPS[misfits.argmin()], 0])
            speeds_mps = self._wrapped(speeds_mps + rays @ expected_mps) - rays @ expected_mps

        fitted_mps, agreeing = _fit(rays[voters], speeds_mps[voters], expected_mps, slack_mps)
        if len(voters) >= VOTERS_TO_JUDGE and agreeing.mean() < MIN_STILL_SHARE:
            raise CalibrationError(
                f"Only {agreeing.mean():.0%} of its returns have the speed of a standing street; "
                "check its mounting and the odometry, and that its speeds are radial and in m/s. "
                "If they wrap round, set its max_radial_speed_mps."
            )
        if agreeing.sum() < MIN_AGREEING:
            # A car that stands has no error of speed.
            doubt_mps = slack_mps if velocity_mps is None else np.hypot(*velocity_mps)
            still_mps = max(min(doubt_mps, slack_mps), MIN_STILL_MPS)
            return GroundSpeeds(speeds_mps + rays @ expected_mps, float(still_mps))
        radial_mps = speeds_mps + rays @ fitted_mps
        noise_mps = float(radial_mps[voters[agreeing]].std())
        return GroundSpeeds(radial_mps, max(STILL_DEVIATIONS * noise_mps, MIN_STILL_MPS))

    def own_speed_mps(self, points_m: Array, speeds_mps: Array) -> float | None:
        """How fast the returns alone show the sensor to move, if most agree that it does."""
        voters = _one_per_patch(points_m)
        if self._max_speed_mps or len(voters) < VOTERS_TO_JUDGE:
            return None
        rays = points_m[voters, :2] / np.linalg.norm(points_m[voters], axis=1, keepdims=True)
        fitted_mps, agreeing = _fit(rays, speeds_mps[voters], np.zeros(2), np.inf)
        speed_mps = float(np.hypot(*fitted_mps))
        return speed_mps if agreeing.mean() >= WITNESS_SHARE and speed_mps > TELLING_MPS else None

    def _wrapped(self, speeds_mps: Array) -> Array:
        most_mps = self._max_speed_mps
        return (speeds_mps + most_mps) % (2 * most_mps) - most_mps if most_mps else speeds_mps


def _one_per_patch(points_m: Array) -> Array:
    firsts = np.unique(np.floor(points_m[:, :2] / PATCH_M) @ [1, 1j], return_index=True)[1]
    return np.asarray(firsts[:: len(firsts) // MAX_VOTERS + 1])


def _fit(
    rays: Array, speeds_mps: Array, expected_mps: Array, slack_mps: float
) -> tuple[Array, Array]:
    """The sensor's velocity near the expected on which most returns agree, and which those are."""
    left_mps = -speeds_mps - rays @ expected_mps
    firsts = np.tile(np.arange(len(rays)), 3)
    seconds = (firsts + np.repeat([2, 3, 5], len(rays)) * len(rays) // 7) % max(len(rays), 1)
    pairs = np.column_stack([firsts, seconds])
    changes_mps = np.vstack([np.zeros(2), _least_change(rays[pairs], left_mps[pairs])])
    changes_mps = changes_mps[np.hypot(*changes_mps.T) < slack_mps]
    errors = np.minimum(np.abs(left_mps - changes_mps @ rays.T) / AGREEING_MPS, 1)
    agreeing = errors[(errors**2).sum(axis=1).argmin()] < 1
    return expected_mps + _least_change(rays[agreeing], left_mps[agreeing]), agreeing


def _least_change(rays: Array, left_mps: Array) -> Array:
    """Least squares, in which the part of a velocity that no ray shows stays zero."""
    across = rays.swapaxes(-1, -2)
    solved = np.linalg.solve(across @ rays + 1e-3 * np.eye(2), across @ left_mps[..., None])
    return np.asarray(solved[..., 0])
