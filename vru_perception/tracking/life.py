"""The steps of a track's life: born, predicted, corrected and dropped."""

import numpy as np
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.facing import turned
from vru_perception.base.geometry import invert, transform, yaw_of
from vru_perception.sensors.sets import EgoState, SetContext
from vru_perception.tracking import beliefs, extents, facings, imm, radial_speeds
from vru_perception.tracking.measurements import Measurements
from vru_perception.tracking.table import TrackTable

# Seen from a car whose own motion is not known, people seem to brake and swerve as it does.
RELATIVE_ACCELERATION_M2PS3 = 10.0
# By mode. Most newcomers walk, but one may be a fast cyclist.
NEW_SPEED_STD_MPS = np.array([imm.SWAY_MPS, 2.0, 5.0, 5.0])
# Relative to the car, anything may pass at town speed.
RELATIVE_SPEED_STD_MPS = 10.0
# Two sources of the car's motion that are both right differ by less.
SAME_SPEED_MPS = 1.0
# A track that was never reported is dropped when it has been missed for this long.
TENTATIVE_S = 0.25
# Height is constant, but a first view may have been of half the body.
HEIGHT_GAIN = 0.1
CENTRE_GAIN = 0.5
LOOK_GAIN = 0.15
# Two people shoulder to shoulder are farther apart than this, even after a step of prediction.
DOUBLED_TRACK_M = 0.3
SAME_PACE_MPS = 1.0
# After longer, a track's place is a guess that may well pass through someone else.
DOUBLE_WITHIN_S = 0.35


def born(measured: Measurements, rows: Array) -> TrackTable:
    seen, shape = measured.seen, (len(rows), len(imm.MODE_SHARES))
    states, covariances = np.zeros((*shape, 4)), np.zeros((*shape, 4, 4))
    states[..., :2] = seen.positions_m[rows, None, :2]
    covariances[..., :2, :2] = measured.jitter_m2[rows, None]
    speed_std_mps = NEW_SPEED_STD_MPS if seen.context.ego.known else RELATIVE_SPEED_STD_MPS
    covariances[..., 2, 2] = covariances[..., 3, 3] = speed_std_mps**2
    tracks = TrackTable(
        ids=np.zeros(len(rows), np.uint64),
        weights=np.full(shape, imm.MODE_SHARES),
        states=states,
        covariances=covariances,
        bias_m2=measured.bias_m2[rows],
        z_m=seen.positions_m[rows, 2],
        heights_m=seen.sizes_m[rows, 2],
        footprints_m=np.zeros((len(rows), 2)),
        heading_sums=np.zeros((len(rows), 2), complex),
        appearances=seen.appearances[rows],
        person_log_odds=beliefs.evidence(measured)[rows],
        cyclist_log_odds=beliefs.CLASS_EVIDENCE[seen.classes[rows]],
        obstacle_share=seen.are_obstacles[rows].astype(float),
        hits=np.ones(len(rows), np.int64),
        missed_s=np.zeros(len(rows)),
        last_seen_ns=np.full(len(rows), seen.context.stamp_ns),
        sensor_masks=seen.sensor_masks[rows],
        observation_rows=rows.astype(np.int32),
        facing_harmonics=np.zeros((len(rows), 4)),
        look_counts=np.zeros(len(rows)),
        posed_ns=np.full(len(rows), seen.context.stamp_ns),
    )
    radial_speeds.absorb(tracks, np.arange(len(rows)), seen, rows)
    extents.absorb(tracks, np.arange(len(rows)), seen, rows)
    facings.absorb(tracks, np.arange(len(rows)), seen, rows)
    return tracks


def predicted(
    tracks: TrackTable, last: SetContext, context: SetContext, max_unseen_ns: int
) -> TrackTable:
    """At the stamp and in the frame of `context`. The table that is given stays as it was."""
    tracks = tracks.where(tracks.last_seen_ns >= context.stamp_ns - max_unseen_ns)
    dt_s = (context.stamp_ns - last.stamp_ns) / SECOND_NS
    extra_m2ps3 = 0.0 if last.ego.known else RELATIVE_ACCELERATION_M2PS3
    tracks.weights, tracks.states, tracks.covariances = imm.predict(
        tracks.weights, tracks.states, tracks.covariances, dt_s, extra_m2ps3
    )
    tracks.sensor_masks = np.zeros(len(tracks), np.uint64)
    tracks.observation_rows = np.full(len(tracks), -1, np.int32)
    extents.age(tracks, dt_s)
    if context.frame_id != last.frame_id:
        _change_frame(tracks, last.ego, context.ego, dt_s)
    return tracks


def correct(
    tracks: TrackTable, rows: Array, measured: Measurements, columns: Array, doubts: Array
) -> None:
    seen, hits = measured.seen, tracks.hits[rows] + 1
    heights_m, z_m = tracks.heights_m[rows], tracks.z_m[rows]
    has_shape, gains = seen.are_shapeless[columns] == 0, np.maximum(1 / hits, HEIGHT_GAIN)
    taller_m = (seen.sizes_m[columns, 2] - heights_m) * has_shape
    if tracks.bias_m2.any() or not measured.ranged.all():
        bias_m2, ranged = tracks.bias_m2[rows], measured.ranged[columns]
        # When a true range arrives, the step is the camera's bias and not a movement.
        tracks.covariances[rows, :, :2, :2] += (bias_m2 * ranged[:, None, None])[:, None]
        gains[ranged & bias_m2.any(axis=(1, 2))] = 0.5
        bias_m2 += gains[:, None, None] * (measured.bias_m2[columns] - bias_m2)
        tracks.bias_m2[rows] = bias_m2 * ~ranged[:, None, None]
        # Nor does a better guess of the height mean that the person has moved.
        shifts_m = seen.stretches[columns] * (gains * taller_m)[:, None]
        tracks.states[rows, :, :2] += shifts_m[:, None, :2]
        z_m += shifts_m[:, 2]
    heights_m += gains * taller_m

    placed_m = measured.placed_m(columns, heights_m)
    # Updating the unseen with a position that says nothing is faster than leaving them out.
    positions_m, leads_s = tracks.states[:, 0, :2].copy(), np.zeros(len(tracks))
    noises_m2 = imm.NO_INFORMATION_M2.repeat(len(tracks), axis=0)
    positions_m[rows] = placed_m[:, :2]
    leads_s[rows] = (seen.stamps_ns[columns] - seen.context.stamp_ns) / SECOND_NS
    noises_m2[rows] = measured.jitter_m2.take(columns, 0) * doubts[:, None, None]
    tracks.weights, tracks.states, tracks.covariances = imm.update(
        tracks.weights, tracks.states, tracks.covariances, positions_m, noises_m2, leads_s
    )
    radial_speeds.absorb(tracks, rows, seen, columns)
    tracks.z_m[rows] = z_m + CENTRE_GAIN * has_shape * (placed_m[:, 2] - z_m)
    tracks.heights_m[rows], tracks.hits[rows] = heights_m, hits
    tracks.last_seen_ns[rows] = seen.context.stamp_ns
    tracks.sensor_masks[rows], tracks.observation_rows[rows] = seen.sensor_masks[columns], columns
    if seen.appearances.any():
        looks = tracks.appearances.take(rows, 0) + LOOK_GAIN * seen.appearances.take(columns, 0)
        lengths = np.sqrt(np.einsum("ij,ij->i", looks, looks))
        tracks.appearances[rows] = looks / np.maximum(lengths, 1e-6)[:, None]
    beliefs.absorb(tracks, rows, measured, columns)
    extents.absorb(tracks, rows, seen, columns)
    facings.absorb(tracks, rows, seen, columns)


def survivors(tracks: TrackTable, states: Array) -> TrackTable:
    """Drops clutter, and the second of two tracks on one body. `states` are the predicted."""
    dropped = (tracks.ids == 0) & (tracks.missed_s > TENTATIVE_S)
    (missed,) = ((tracks.missed_s > 0) & (tracks.missed_s < DOUBLE_WITHIN_S)).nonzero()
    if len(missed):
        on_body = cdist(states[missed, :2], states[:, :2]) < DOUBLED_TRACK_M
        places, twins = np.nonzero(on_body & (tracks.observation_rows >= 0))
        for lost, twin in zip(missed[places], twins, strict=True):
            if (
                not dropped[lost]
                and np.hypot(*(states[lost, 2:] - states[twin, 2:])) < SAME_PACE_MPS
            ):
                dropped[lost] = True
                if tracks.ids[lost] and tracks.hits[lost] > tracks.hits[twin]:
                    tracks.ids[twin], tracks.hits[twin] = tracks.ids[lost], tracks.hits[lost]
    return tracks.where(~dropped)


def _change_frame(tracks: TrackTable, old: EgoState, new: EgoState, dt_s: float) -> None:
    """Carries tracks over when the car's pose is lost or found, so that they keep their ids."""
    old_velocity_mps, new_velocity_mps = (
        np.nan_to_num(ego.speed_mps) * ego.pose[:3, 0] for ego in (old, new)
    )
    old_pose = old.pose.copy()
    old_pose[:3, 3] += old_velocity_mps * dt_s
    change = new.pose @ invert(old_pose)
    turn = change[:2, :2]
    states, covariances = imm.combine(tracks.weights, tracks.states, tracks.covariances)
    centres_m = transform(change, np.column_stack([states[:, :2], tracks.z_m]))
    both = np.kron(np.eye(2), turn)
    if abs(old.speed_mps - new.speed_mps) < SAME_SPEED_MPS:
        # Both frames stand on the ground, so all that is known of the tracks still holds.
        tracks.states = tracks.states @ both.T + [*change[:2, 3], 0, 0]
        tracks.covariances = both @ tracks.covariances @ both.T
    else:
        # What stands in one frame moves in the other, so the modes start afresh.
        velocities_mps = (states[:, 2:] - old_velocity_mps[:2]) @ turn.T + new_velocity_mps[:2]
        # The car's speed may not be known on either side of the change.
        doubt = np.diag([0.3, 0.3, RELATIVE_SPEED_STD_MPS, RELATIVE_SPEED_STD_MPS]) ** 2
        tracks.weights[:] = imm.MODE_SHARES
        tracks.states[:] = np.hstack([centres_m[:, :2], velocities_mps])[:, None]
        tracks.covariances[:] = (both @ covariances @ both.T + doubt)[:, None]
    tracks.z_m, tracks.bias_m2 = centres_m[:, 2], turn @ tracks.bias_m2 @ turn.T
    tracks.facing_harmonics = turned(tracks.facing_harmonics, np.full(len(tracks), yaw_of(change)))
    extents.turn(tracks, yaw_of(change))
