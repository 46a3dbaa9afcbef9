"""The tracking stage: metric tracks in the odometry frame, driven by stamps."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from vru_perception.arrays import Array
from vru_perception.assignment import match_positions
from vru_perception.classes import RoadUserClass
from vru_perception.clock import SECOND_NS, to_ns
from vru_perception.fusion.observations import FOOTPRINT_M, Observations
from vru_perception.geometry import invert, transform
from vru_perception.limits import MAX_OBJECTS
from vru_perception.sensors.sets import EgoState, SetContext
from vru_perception.settings import TrackingSettings
from vru_perception.tracking import kalman
from vru_perception.tracking.tracks import Tracks

# People change speed by about 1 m/s within a second. Seen from a car whose own motion is not
# known, they also seem to brake and swerve as it does.
ACCELERATION_M2PS3 = 1.0
RELATIVE_ACCELERATION_M2PS3 = 10.0
# A new track may be a fast cyclist; relative to the car, anything may pass at town speed.
NEW_SPEED_STD_MPS = 3.0
RELATIVE_SPEED_STD_MPS = 8.0
HITS_TO_CONFIRM = 2
SETS_TO_SETTLE = 3
# A track seen once is dropped when it has been missed for this long.
TENTATIVE_NS = to_ns(0.25)
EXISTENCE_GAIN = 0.35
EXISTENCE_FADE_S = 0.7
# Log odds that one box adds. A rider is often boxed as a pedestrian, but seldom the reverse.
CLASS_EVIDENCE = np.zeros(len(RoadUserClass))
CLASS_EVIDENCE[[RoadUserClass.PEDESTRIAN, RoadUserClass.CYCLIST]] = -0.7, 1.8
MAX_CLASS_LOG_ODDS = 4.5
# Few people run faster.
RUNNING_MPS = 4.0

_TRACK = np.dtype(
    [
        ("id", np.uint64),  # 0 until first reported
        ("state", np.float64, 4),
        ("covariance", np.float64, (4, 4)),
        ("noise_m2", np.float64, (2, 2)),  # of the last observation
        ("z_m", np.float64),
        ("height_m", np.float64),
        ("existence", np.float64),
        ("cyclist_log_odds", np.float64),
        ("hits", np.int64),
        ("last_seen_ns", np.int64),
        ("sensor_mask", np.uint64),
    ]
)


class TrackingStage:
    def __init__(self, settings: TrackingSettings, next_id: int = 1) -> None:
        self.next_id = next_id
        self._settings = settings
        self._max_unseen_ns = to_ns(settings.max_unseen_s)
        self._tracks = np.zeros(0, _TRACK)
        self._last: SetContext | None = None
        self._sets_seen = 0

    def process(self, observations: Observations) -> Tracks:
        context = observations.context
        tracks = self._predicted(context)
        # A set without data only asks where people would be. Its stamp is a guess, which the
        # sensors may undercut when they return, so it must not move the filter.
        if context.has_data:
            self._sets_seen = self._sets_seen + 1 if self._continues(context) else 1
            tracks = self._correct(tracks, observations)
            self._tracks, self._last = tracks, context
        return self._report(tracks, context)

    def _continues(self, context: SetContext) -> bool:
        return (
            self._last is not None
            and context.epoch == self._last.epoch
            and 0 <= context.stamp_ns - self._last.stamp_ns <= self._max_unseen_ns
        )

    def _predicted(self, context: SetContext) -> Array:
        if self._last is None or not self._continues(context):
            return np.zeros(0, _TRACK)
        tracks = self._tracks[
            context.stamp_ns - self._tracks["last_seen_ns"] <= self._max_unseen_ns
        ]
        dt_s = (context.stamp_ns - self._last.stamp_ns) / SECOND_NS
        noise = ACCELERATION_M2PS3 if self._last.ego.known else RELATIVE_ACCELERATION_M2PS3
        tracks["state"], tracks["covariance"] = kalman.predict(
            tracks["state"], tracks["covariance"], dt_s, noise
        )
        tracks["sensor_mask"] = 0
        if context.frame_id != self._last.frame_id:
            _change_frame(tracks, self._last.ego, context.ego, dt_s)
        return tracks

    def _correct(self, tracks: Array, seen: Observations) -> Array:
        context = seen.context
        # A camera's range errs the same way frame after frame, so the filter's own covariance
        # understates how far from its track the LiDAR may find a person.
        rows, columns = match_positions(
            tracks["state"][:, :2],
            tracks["covariance"][:, :2, :2] + tracks["noise_m2"],
            seen.positions_m[:, :2],
            seen.covariances_m2,
        )
        if len(tracks) and self._last:
            missed = np.ones(len(tracks), bool)
            missed[rows] = False
            dt_s = (context.stamp_ns - self._last.stamp_ns) / SECOND_NS
            tracks["existence"][missed] *= np.exp(-dt_s / EXISTENCE_FADE_S)
        tracks[rows] = _updated(tracks[rows], seen, columns)
        established = tracks["hits"] >= HITS_TO_CONFIRM
        tracks = tracks[established | (context.stamp_ns - tracks["last_seen_ns"] <= TENTATIVE_NS)]
        unmatched = np.setdiff1d(np.arange(len(seen.scores)), columns)
        tracks = np.concatenate([tracks, _born(seen, unmatched)])

        unnamed = np.flatnonzero((tracks["id"] == 0) & self._is_credible(tracks))
        tracks["id"][unnamed] = self.next_id + np.arange(len(unnamed))
        self.next_id += len(unnamed)
        return tracks

    def _is_credible(self, tracks: Array) -> Array:
        confirmed = tracks["hits"] >= HITS_TO_CONFIRM
        return confirmed & (tracks["existence"] >= self._settings.min_existence)

    def _report(self, tracks: Array, context: SetContext) -> Tracks:
        tracks = tracks[self._is_credible(tracks)]
        distances_m = np.hypot(*(tracks["state"][:, :2] - context.ego.pose[:2, 3]).T)
        cut = context.objects_cut + max(0, len(tracks) - MAX_OBJECTS)
        tracks = tracks[np.argsort(distances_m, kind="stable")[:MAX_OBJECTS]]
        # With no word from a camera, a pedestrian is the better guess unless speed says otherwise.
        speeds_mps = np.hypot(*tracks["state"][:, 2:].T) * context.ego.known
        speed_evidence = np.clip(speeds_mps - RUNNING_MPS + 0.5, 0, 2)
        cyclist_probability = expit(tracks["cyclist_log_odds"] - 0.5 + speed_evidence)
        footprints_m = np.where(
            cyclist_probability[:, None] > 0.5,
            FOOTPRINT_M[RoadUserClass.CYCLIST],
            FOOTPRINT_M[RoadUserClass.PEDESTRIAN],
        )
        return Tracks(
            replace(context, objects_cut=cut),
            self._sets_seen >= SETS_TO_SETTLE,
            tracks["id"],
            tracks["state"],
            tracks["covariance"],
            tracks["z_m"],
            np.column_stack([footprints_m, tracks["height_m"]]),
            tracks["existence"],
            cyclist_probability,
            tracks["last_seen_ns"],
            tracks["sensor_mask"],
        )


def _updated(tracks: Array, seen: Observations, indices: Array) -> Array:
    noise_m2 = seen.covariances_m2[indices]
    # When a sharper sensor takes over, the step is the blunt one's bias and not a movement.
    sharper = np.trace(tracks["noise_m2"] - 4 * noise_m2, axis1=1, axis2=2) > 0
    tracks["covariance"][sharper, :2, :2] += tracks["noise_m2"][sharper]
    leads_s = (seen.stamps_ns[indices] - seen.context.stamp_ns) / SECOND_NS
    tracks["state"], tracks["covariance"] = kalman.update(
        tracks["state"], tracks["covariance"], seen.positions_m[indices, :2], noise_m2, leads_s
    )
    return _absorb(tracks, seen, indices, EXISTENCE_GAIN)


def _born(seen: Observations, indices: Array) -> Array:
    tracks = np.zeros(len(indices), _TRACK)
    speed_std_mps = NEW_SPEED_STD_MPS if seen.context.ego.known else RELATIVE_SPEED_STD_MPS
    tracks["state"][:, :2] = seen.positions_m[indices, :2]
    tracks["covariance"][:, :2, :2] = seen.covariances_m2[indices]
    tracks["covariance"][:, 2:, 2:] = speed_std_mps**2 * np.eye(2)
    tracks = _absorb(tracks, seen, indices, gain=1.0)
    # One sighting is less than the same score held over many.
    tracks["existence"] /= 2
    return tracks


def _absorb(tracks: Array, seen: Observations, indices: Array, gain: float) -> Array:
    """Everything but the motion: running means, class evidence and bookkeeping."""
    for name, values in (
        ("z_m", seen.positions_m[:, 2]),
        ("height_m", seen.sizes_m[:, 2]),
        ("existence", seen.scores),
    ):
        tracks[name] += gain * (values[indices] - tracks[name])
    log_odds = tracks["cyclist_log_odds"] + CLASS_EVIDENCE[seen.classes[indices]]
    tracks["cyclist_log_odds"] = log_odds.clip(-MAX_CLASS_LOG_ODDS, MAX_CLASS_LOG_ODDS)
    tracks["noise_m2"] = seen.covariances_m2[indices]
    tracks["hits"] += 1
    tracks["last_seen_ns"] = seen.context.stamp_ns
    tracks["sensor_mask"] = seen.sensor_masks[indices]
    return tracks


def _change_frame(tracks: Array, old: EgoState, new: EgoState, dt_s: float) -> None:
    """Carries tracks over when the car's pose is lost or found, so that they keep their ids."""
    old_velocity_mps, new_velocity_mps = (
        np.nan_to_num(ego.speed_mps) * ego.pose[:3, 0] for ego in (old, new)
    )
    old_pose = old.pose.copy()
    old_pose[:3, 3] += old_velocity_mps * dt_s
    change = new.pose @ invert(old_pose)
    turn = change[:2, :2]
    centres_m = transform(change, np.column_stack([tracks["state"][:, :2], tracks["z_m"]]))
    tracks["state"][:, :2], tracks["z_m"] = centres_m[:, :2], centres_m[:, 2]
    relative_mps = tracks["state"][:, 2:] - old_velocity_mps[:2]
    tracks["state"][:, 2:] = relative_mps @ turn.T + new_velocity_mps[:2]
    both = np.kron(np.eye(2), turn)
    # The car's speed may not be known on either side of the change.
    doubt = np.diag([0.3, 0.3, RELATIVE_SPEED_STD_MPS, RELATIVE_SPEED_STD_MPS]) ** 2
    tracks["covariance"] = both @ tracks["covariance"] @ both.T + doubt
    tracks["noise_m2"] = turn @ tracks["noise_m2"] @ turn.T
