"""Which way each track faces, from its recent looks and its direction of travel.

A model that misreads someone does so in the next frame too. So looks are averaged and not summed,
as log-likelihoods: a stray flip is outvoted, and looks that disagree leave doubt.
"""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.facing import on_grid, peak_and_spread
from vru_perception.fusion.observations import Observations
from vru_perception.sensors.sets import SetContext
from vru_perception.tracking.table import TrackTable

# A quarter turn on the spot takes about this long.
MEMORY_S = 0.5
# Someone who is not watched turns by about 35 degrees in a second.
TURNING_RAD2PS = np.radians(35) ** 2
# By then they may have turned right round.
MAX_AGE_NS = to_ns(2.0)
# A blind guess is 104 degrees out.
MAX_STD_RAD = np.radians(90)
# From a shuffle, which may go any way, to a walk, in which the chest leads to within this angle.
SPEEDS_MPS, TRAVEL_STD_RAD = (0.3, 1.0), np.radians(20)


def absorb(tracks: TrackTable, rows: Array, seen: Observations, columns: Array) -> None:
    """The tracks in `rows` were seen as the observations in `columns`."""
    if not seen.postures:
        return
    track_rows = np.full(len(seen.scores), -1)
    track_rows[columns] = rows
    posed = track_rows[[posture.observation_row for posture in seen.postures]]
    looks = np.array([posture.facing_harmonics for posture in seen.postures])[posed >= 0]
    posed, stamp_ns = posed[posed >= 0], seen.context.stamp_ns
    kept = np.exp((tracks.posed_ns[posed] - stamp_ns) / (MEMORY_S * SECOND_NS))
    counts, means = kept * tracks.look_counts[posed] + 1, tracks.facing_harmonics[posed]
    tracks.facing_harmonics[posed] = means + (looks - means) / counts[:, None]
    tracks.look_counts[posed], tracks.posed_ns[posed] = counts, stamp_ns


def estimates(
    tracks: TrackTable, rows: Array, states: Array, covariances: Array, context: SetContext
) -> Array:
    """Yaws, and their standard deviations; NaN without a recent look. `states` are of `rows`."""
    answer = np.full((2, len(rows)), np.nan)
    if not tracks.look_counts.any():
        return answer
    ages_ns = context.stamp_ns - tracks.posed_ns[rows]
    (known,) = ((ages_ns <= MAX_AGE_NS) & (tracks.look_counts[rows] > 0)).nonzero()
    harmonics = tracks.facing_harmonics[rows[known]]
    # The log-likelihood's curvature at its peak, which is one over the variance.
    sharpness = np.abs(harmonics.view(np.complex128)) @ (1.0, 4.0)
    harmonics /= (1 + sharpness * ages_ns[known].clip(0) * (TURNING_RAD2PS / SECOND_NS))[:, None]
    if context.ego.known:
        harmonics[:, :2] += _travel_harmonics(states[known, 2:], covariances[known])
    answer[:, known] = peak_and_spread(on_grid(harmonics))
    answer[:, answer[1] > MAX_STD_RAD] = np.nan
    return answer


def _travel_harmonics(velocities_mps: Array, covariances: Array) -> Array:
    speeds_mps, doubts = np.hypot(*velocities_mps.T), covariances[:, 2, 2] + covariances[:, 3, 3]
    walking = np.interp(speeds_mps - np.sqrt(doubts), SPEEDS_MPS, (0, 1))
    # Half of the velocity's variance is sideways.
    weights = walking * speeds_mps / (doubts / 2 + (TRAVEL_STD_RAD * speeds_mps) ** 2)
    return velocities_mps * weights[:, None]
