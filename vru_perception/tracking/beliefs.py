"""How probable it is that a track is a person, and that the person is a cyclist."""

import numpy as np
from scipy.special import expit, logit

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.sensors.sets import Coverage, SetContext
from vru_perception.tracking import imm
from vru_perception.tracking.measurements import Measurements
from vru_perception.tracking.table import TrackTable

# A sensor that takes a post for a person does so in every frame. So evidence is averaged and not
# summed: a steady score gives that probability, however long it is held.
EVIDENCE_GAIN = 0.3
# Most things that are seen only once are nobody. The doubt goes with a few more sightings.
NEWCOMER_LOG_ODDS = -2.0
# A box that stays on a track is right more often than one with the same score on its own.
BOX_LOG_ODDS = 0.25
# Posts and bushes do not travel.
MOVING_LOG_ODDS = 1.0
HITS_TO_SHOW_MOTION = 4
# Working sensors seldom miss someone in view for longer.
FADE_S = 0.45
# Clutter flickers.
MISS_LOG_ODDS = 0.2
# Even where nothing else can see, a radar that holds a track may have slipped to a post by now.
MIN_CARRYING_SHARE = 0.1
# To miss someone who is behind another person says much less.
HIDDEN_SURPRISE = 0.2
SHADOW_M, BEHIND_M = 0.35, 0.3
# Along and across, from the base frame. A track farther out fades, since it has left the view.
BLIND_RING_M, TODDLER_RING_M = (8.0, 1.5), 1.2
MAX_TRUSTED_SCORE = 0.99

# Log odds that one sighting adds. A rider is often boxed as a pedestrian, but seldom the reverse.
CLASS_EVIDENCE = np.zeros(len(RoadUserClass))
CLASS_EVIDENCE[[RoadUserClass.PEDESTRIAN, RoadUserClass.CYCLIST]] = -0.7, 1.8
MAX_CLASS_LOG_ODDS = 4.5
# With no word from a sensor, a pedestrian is the better guess.
CYCLIST_PRIOR_LOG_ODDS = -0.5
# From a jog to a pace that few people run at.
SPEEDS_MPS, SPEED_LOG_ODDS = (2.2, 4.0), (0.0, 7.0)


def evidence(measured: Measurements) -> Array:
    """Log odds that each observation is a person."""
    scores = measured.seen.scores.clip(1 - MAX_TRUSTED_SCORE, MAX_TRUSTED_SCORE)
    return logit(scores) + BOX_LOG_ODDS * measured.boxed


def absorb(tracks: TrackTable, rows: Array, measured: Measurements, columns: Array) -> None:
    """Call it after the filter's update, with this sighting counted in `hits`."""
    seen, hits = measured.seen, tracks.hits[rows]
    shows_motion = (hits >= HITS_TO_SHOW_MOTION) & seen.context.ego.known
    moving = np.maximum(1 - tracks.weights[rows, imm.STANDING] / imm.MODE_SHARES[imm.STANDING], 0)
    target = evidence(measured)[columns] + MOVING_LOG_ODDS * moving * shows_motion
    believed = tracks.person_log_odds[rows]
    believed += np.maximum(1 / hits, EVIDENCE_GAIN) * (target - believed)
    if seen.are_shapeless.any():
        kept = tracks.person_log_odds[rows] - _carrying_cost(tracks, rows, seen.context)
        believed = np.where(seen.are_shapeless[columns], np.maximum(believed, kept), believed)
    tracks.person_log_odds[rows] = believed
    if seen.are_obstacles.any() or tracks.obstacle_share.any():
        # Whoever was known for a person stays one when they fall, or come too near to classify.
        shares = tracks.obstacle_share[rows]
        tracks.obstacle_share[rows] = shares + (seen.are_obstacles[columns] - shares) / hits
    log_odds = tracks.cyclist_log_odds[rows] + CLASS_EVIDENCE[seen.classes[columns]]
    tracks.cyclist_log_odds[rows] = log_odds.clip(-MAX_CLASS_LOG_ODDS, MAX_CLASS_LOG_ODDS)


def miss(tracks: TrackTable, places_m: Array, context: SetContext, dt_s: float) -> None:
    is_missed = tracks.observation_rows < 0
    tracks.missed_s *= is_missed
    if not len(missed := is_missed.nonzero()[0]):
        return
    sights_m = places_m - context.ego.pose[:2, 3]
    hidden = _is_hidden(sights_m[missed], sights_m[~is_missed & (tracks.ids > 0)])
    surprise = np.where(hidden & (tracks.ids[missed] > 0), HIDDEN_SURPRISE, 1.0)
    surprise[_is_in_blind_ring(sights_m[missed], tracks.heights_m[missed], context)] = 0
    tracks.person_log_odds[missed] -= MISS_LOG_ODDS * surprise * (tracks.missed_s[missed] < FADE_S)
    tracks.missed_s[missed] += surprise * dt_s


def existence(tracks: TrackTable) -> Array:
    """That it is a person, and that they are still where the track is."""
    doubt = NEWCOMER_LOG_ODDS / tracks.hits**2.0
    return expit(tracks.person_log_odds + doubt) * np.exp(-tracks.missed_s / FADE_S)


def cyclist_probability(log_odds: Array, states: Array, covariances: Array, moving: bool) -> Array:
    """`moving` says that the velocities are over the ground."""
    speed_std_mps = np.sqrt(covariances[:, 2, 2] + covariances[:, 3, 3])
    sure_speeds_mps = (np.hypot(states[:, 2], states[:, 3]) - speed_std_mps) * moving
    by_speed = np.interp(sure_speeds_mps, SPEEDS_MPS, SPEED_LOG_ODDS)
    return expit(CYCLIST_PRIOR_LOG_ODDS + log_odds + by_speed)


def _carrying_cost(tracks: TrackTable, rows: Array, context: SetContext) -> Array:
    """In log odds. A radar keeps a track, but the others' miss still counts where they can see."""
    pose, chances = context.ego.pose, np.full(len(rows), MIN_CARRYING_SHARE)
    places_m = (tracks.states[rows, imm.STRAIGHT, :2] - pose[:2, 3]) @ pose[:2, :2]
    for coverage in context.coverage:
        seen = polar.chances_at(coverage.seen_percent, places_m, tracks.heights_m[rows])
        chances = np.maximum(chances, seen)
    return MISS_LOG_ODDS * chances


def _is_in_blind_ring(sights_m: Array, heights_m: Array, context: SetContext) -> Array:
    """Whether each is just before or behind the car, where no sensor could show them."""
    in_base_m = sights_m @ context.ego.pose[:2, :2]
    is_blind = (np.abs(in_base_m) < BLIND_RING_M).all(axis=1) & bool(context.coverage)
    # Coverage is told for a child of six. A toddler goes under the lowest beam sooner.
    in_base_m[:, 0] -= in_base_m[:, 0].clip(-TODDLER_RING_M, TODDLER_RING_M)
    for coverage in context.coverage if is_blind.any() else []:
        is_blind &= polar.chances_at(coverage.able_percent, in_base_m, heights_m) < Coverage.USABLE
    return np.asarray(is_blind)


def _is_hidden(sights_m: Array, others_m: Array) -> Array:
    """Whether one of the others stands in each line of sight."""
    ranges_m = np.hypot(*sights_m.T)[:, None] + 1e-9
    ahead = sights_m / ranges_m
    along_m, aside_m = ahead @ others_m.T, (ahead[:, ::-1] * [1, -1]) @ others_m.T
    return ((np.abs(aside_m) < SHADOW_M) & (along_m > 0) & (along_m < ranges_m - BEHIND_M)).any(
        axis=1
    )
