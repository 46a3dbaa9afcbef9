"""Decides which observation belongs to which track, by the likeliest assignment of all."""

import numpy as np
from scipy.special import expit

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_pairs, mahalanobis, near_pairs, reaches_m
from vru_perception.base.clock import SECOND_NS
from vru_perception.tracking import radial_speeds
from vru_perception.tracking.measurements import Measurements
from vru_perception.tracking.table import TrackTable

# Log odds of a pair against a newcomer, where a sighting falls right on a track known to 1 m.
PAIR_LOG_ODDS = 3.0
# Errors have heavier tails than a Gaussian's: half a body is hidden, or a box slips.
TAIL_DEGREES = 5.0
GATE = 30.0
# Past this squared Mahalanobis distance a position counts for less, as in Huber's estimator.
OUTLIER_DISTANCE = 2.5
# A track is vague after an occlusion or a slow frame, and no pair with it has good odds. It still
# takes a strong sighting this near that nobody else wants, unless that looks different.
FALLBACK_GATE = 9.2
# A track that is lost sooner has no velocity to go by, and would take anyone.
HITS_TO_FIND_AGAIN = 8
# The longer a track is lost, the likelier its person has gone.
LOST_LOG_ODDS_PER_S = 0.5
MISSED_LOG_ODDS = 0.5
# A track seen once is often clutter.
TENTATIVE_LOG_ODDS = 1.5
# So is a weak sighting, which therefore must lie closer, and yields to a strong one.
SCORE_WEIGHT = 2.0
HEIGHT_STD_M = 0.4
CENTRE_STD_M, CENTRE_STD_RAD = 0.12, 0.006
# By the distance between two looks, from that of one person to that of two.
LOOK_DISTANCES, LOOK_LOG_ODDS = (0.05, 0.15, 0.35), (1.5, 0.0, -5.0)
OTHER_LOOK_LOG_ODDS = -3.0
# So little that a radar's target takes only a track that has no other sighting.
CARRYING_GAIN = 1e-4


def associate(
    tracks: TrackTable, states: Array, covariances: Array, measured: Measurements
) -> tuple[Array, Array, Array]:
    """Rows of the tracks and of their observations, and a factor for each one's jitter.

    The states and covariances are those of all modes combined.
    """
    seen, spread_m2 = measured.seen, covariances[:, :2, :2]
    rows, columns = near_pairs(
        states[:, :2],
        reaches_m(spread_m2 + tracks.bias_m2),
        seen.positions_m[:, :2],
        reaches_m(measured.jitter_m2 + measured.bias_m2),
    )
    placed_m = measured.placed_m(columns, tracks.heights_m[rows])
    leads_s = (seen.stamps_ns - seen.context.stamp_ns)[columns][:, None] / SECOND_NS
    paired = states.take(rows, 0)
    offsets_m = placed_m[:, :2] - paired[:, :2] - leads_s * paired[:, 2:]
    # A true range shows up the bias of a track that was ranged by apparent size.
    bias_m2 = tracks.bias_m2.take(rows, 0) * measured.ranged[columns][:, None, None]
    distances, log_determinants = mahalanobis(
        offsets_m, spread_m2.take(rows, 0) + measured.jitter_m2.take(columns, 0) + bias_m2
    )
    ranges_m = np.hypot(*(seen.positions_m[:, :2] - seen.context.ego.pose[:2, 3]).T)
    centre_m2 = CENTRE_STD_M**2 + (CENTRE_STD_RAD * ranges_m) ** 2
    unlike = ((seen.sizes_m[:, 2][columns] - tracks.heights_m[rows]) / HEIGHT_STD_M) ** 2
    unlike += (placed_m[:, 2] - tracks.z_m[rows]) ** 2 / centre_m2[columns]
    allowed = distances < GATE
    if seen.are_shapeless.any():
        # A radar tells no height, but its speed must fit. What it cannot tell from a post may
        # carry someone who is known, and makes nobody known.
        shapeless = seen.are_shapeless[columns] > 0
        by_speed = radial_speeds.distances(paired, covariances.take(rows, 0), seen, columns)
        unlike = np.where(shapeless, by_speed, unlike)
        fits = np.maximum(distances, by_speed) < FALLBACK_GATE
        allowed &= ~shapeless | (fits & (measured.strong[columns] | (tracks.ids[rows] > 0)))

    track_log_odds = (
        PAIR_LOG_ODDS
        - LOST_LOG_ODDS_PER_S * tracks.missed_s
        - MISSED_LOG_ODDS * (tracks.missed_s > 0)
        - TENTATIVE_LOG_ODDS * (tracks.ids == 0)
    )
    looks = _look_log_odds(tracks.appearances, rows, seen.appearances, columns)
    # Someone who was there a moment ago and looks different is more likely half hidden.
    looks = np.maximum(looks, np.where(tracks.missed_s > 0, -np.inf, -1.0)[rows])
    gains = (
        track_log_odds[rows]
        + SCORE_WEIGHT * np.log(np.maximum(seen.scores, 1e-3))[columns]
        - (TAIL_DEGREES / 2 + 1) * np.log1p(distances / TAIL_DEGREES)
        - log_determinants / 2
        - np.log1p(unlike / 2)
        + looks
    )
    findable = (tracks.missed_s == 0) | (tracks.hits >= HITS_TO_FIND_AGAIN)
    fallback = (
        (distances < FALLBACK_GATE) & measured.strong[columns] & (looks > OTHER_LOOK_LOG_ODDS)
    )
    gains = np.maximum(gains, (fallback & findable[rows]) * expit(gains) / 10)
    if seen.are_shapeless.any():
        # Such a target has a low score for want of a shape, and not because it may be noise.
        gains = np.maximum(gains, shapeless * findable[rows] * CARRYING_GAIN / (1 + distances))
    chosen = best_pairs(rows, columns, gains * allowed)
    return rows[chosen], columns[chosen], np.maximum(distances[chosen] / OUTLIER_DISTANCE, 1)


def _look_log_odds(known: Array, rows: Array, seen: Array, columns: Array) -> Array | float:
    """Zero where either side has no appearance."""
    if not seen.any():
        return 0.0
    likeness = np.einsum("ij,ij->i", known.take(rows, 0), seen.take(columns, 0))
    return np.interp(1 - likeness, LOOK_DISTANCES, LOOK_LOG_ODDS) * (likeness > 0)
