"""The tracking stage: metric tracks in the odometry frame, driven by stamps."""

from dataclasses import replace

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.limits import MAX_OBJECTS
from vru_perception.fusion.observations import Observations
from vru_perception.sensors.sets import SensorStatus, SetContext
from vru_perception.settings import TrackingSettings
from vru_perception.tracking import beliefs, extents, facings, imm, life
from vru_perception.tracking.association import associate
from vru_perception.tracking.measurements import Measurements
from vru_perception.tracking.table import TrackTable
from vru_perception.tracking.tracks import SETS_TO_SETTLE, Tracks

# Nobody was watched in a gap between sets that is this long, and this many times the last.
OUTAGE_S, OUTAGE_STEPS = 0.35, 2.5
# One sighting gives no velocity, and so no path and no risk.
HITS_TO_REPORT = 2


class TrackingStage:
    def __init__(self, settings: TrackingSettings, next_id: int = 1) -> None:
        self.next_id = next_id
        self._min_existence = settings.min_existence
        self._max_unseen_ns = to_ns(settings.max_unseen_s)
        self._last: tuple[TrackTable, SetContext] | None = None
        self._sets_seen, self._step_s = 0, 0.0

    def process(self, observations: Observations) -> Tracks:
        context, measured = observations.context, Measurements.of(observations, self._min_existence)
        if self._last and self._continues(self._last[1], context):
            tracks, last = self._last
            dt_s, sets_seen = (context.stamp_ns - last.stamp_ns) / SECOND_NS, self._sets_seen
            tracks = life.predicted(tracks, last, context, self._max_unseen_ns)
        else:
            tracks, dt_s, sets_seen = life.born(measured, np.zeros(0, np.intp)), 0.0, 0
        # A set without data only asks where people would be. Its stamp is a guess, which the
        # sensors may undercut when they return, so it must not move the filter.
        if context.has_data:
            tracks = self._corrected(tracks, measured, dt_s)
            was_out = dt_s > max(OUTAGE_S, OUTAGE_STEPS * self._step_s)
            self._last, self._step_s = (tracks, context), dt_s
            self._sets_seen = 1 if was_out else sets_seen + 1
            if all(
                each.status == SensorStatus.BLINDED for each in context.sensors if each.contributed
            ):
                self._sets_seen = 0
        return self._report(tracks, measured)

    def _continues(self, last: SetContext, context: SetContext) -> bool:
        gap_ns = context.stamp_ns - last.stamp_ns
        return context.epoch == last.epoch and 0 <= gap_ns <= self._max_unseen_ns

    def _corrected(self, tracks: TrackTable, measured: Measurements, dt_s: float) -> TrackTable:
        starts = measured.strong.copy()
        if len(tracks):
            states, covariances = imm.combine(tracks.weights, tracks.states, tracks.covariances)
            rows, columns, doubts = associate(tracks, states, covariances, measured)
            life.correct(tracks, rows, measured, columns, doubts)
            beliefs.miss(tracks, states[:, :2], measured.seen.context, dt_s)
            tracks = life.survivors(tracks, states)
            starts[columns] = False
        if starts.any():
            tracks = tracks.joined(life.born(measured, np.flatnonzero(starts)))
        return tracks

    def _report(self, tracks: TrackTable, measured: Measurements) -> Tracks:
        context = measured.seen.context
        existence = beliefs.existence(tracks)
        (rows,) = ((existence >= self._min_existence) & (tracks.hits >= HITS_TO_REPORT)).nonzero()
        states, covariances = imm.combine(tracks.weights, tracks.states, tracks.covariances)
        distances_m = np.hypot(*(states[:, :2] - context.ego.pose[:2, 3]).T)
        if len(rows) > MAX_OBJECTS:
            context = replace(context, objects_cut=context.objects_cut + len(rows) - MAX_OBJECTS)
        rows = rows[distances_m[rows].argsort(kind="stable")[:MAX_OBJECTS]]
        states, covariances = states.take(rows, 0), covariances.take(rows, 0)
        covariances[:, :2, :2] += tracks.bias_m2.take(rows, 0)
        cyclist = beliefs.cyclist_probability(
            tracks.cyclist_log_odds[rows], states, covariances, context.ego.known
        )
        facing_rad, facing_std_rad = facings.estimates(tracks, rows, states, covariances, context)
        seen_rows = tracks.observation_rows[rows]
        measured_m, stretches, outlines = measured.of_tracks(seen_rows, states[:, 2:])
        return Tracks(
            context=context,
            settled=self._sets_seen >= SETS_TO_SETTLE,
            ids=self._ids(tracks, rows),
            states=states,
            covariances=covariances,
            measured_m=measured_m,
            stretches=stretches,
            outlines=outlines,
            z_m=tracks.z_m[rows],
            sizes_m=extents.sizes_m(tracks, rows, cyclist > 0.5),
            headings_rad=extents.headings_rad(tracks, rows),
            existence=existence[rows],
            cyclist_probability=cyclist,
            obstacle_share=tracks.obstacle_share[rows],
            last_seen_ns=tracks.last_seen_ns[rows],
            sensor_masks=tracks.sensor_masks[rows],
            observation_rows=seen_rows,
            facing_rad=facing_rad,
            facing_std_rad=facing_std_rad,
            postures=measured.seen.postures,
        )

    def _ids(self, tracks: TrackTable, rows: Array) -> Array:
        """Gives one to each track that is reported for the first time."""
        unnamed = rows[tracks.ids[rows] == 0]
        tracks.ids[unnamed] = np.arange(self.next_id, self.next_id + len(unnamed), dtype=np.uint64)
        self.next_id += len(unnamed)
        return tracks.ids[rows]
