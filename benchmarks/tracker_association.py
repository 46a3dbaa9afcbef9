"""Our tracker against Stone Soup's GNN, JPDA and MHT, on KITTI's tuning sequences.

    python benchmarks/tracker_association.py DATA

The three references share one Kalman filter and one set of rules for starting and ending tracks,
so that they differ only in association.
"""

import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from stonesoup.dataassociator.mfa import MFADataAssociator
from stonesoup.dataassociator.neighbour import GNNWith2DAssignment
from stonesoup.dataassociator.probability import JPDAwithEHM2
from stonesoup.functions import gm_reduce_single
from stonesoup.hypothesiser.distance import DistanceHypothesiser
from stonesoup.hypothesiser.mfa import MFAHypothesiser
from stonesoup.hypothesiser.probability import PDAHypothesiser
from stonesoup.measures import Mahalanobis
from stonesoup.models.measurement.linear import LinearGaussian
from stonesoup.models.transition.linear import (
    CombinedLinearGaussianTransitionModel,
    ConstantVelocity,
)
from stonesoup.predictor.kalman import KalmanPredictor
from stonesoup.types.array import StateVectors
from stonesoup.types.detection import Detection
from stonesoup.types.mixture import GaussianMixture
from stonesoup.types.state import GaussianState, TaggedWeightedGaussianState
from stonesoup.types.track import Track
from stonesoup.updater.kalman import KalmanUpdater

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.cli.table import format_table
from vru_perception.lab.evaluation.kitti_tracking import Outlines, calibrated, observe
from vru_perception.lab.evaluation.kitti_tracking_data import read_detections, read_drive
from vru_perception.lab.evaluation.kitti_tracking_scores import score
from vru_perception.settings import TrackingSettings
from vru_perception.tracking.stage import TrackingStage
from vru_perception.tracking.tracks import Tracks

# These hold 93% of the tuning sequences' pedestrian labels.
SEQUENCES = (2, 4, 11, 17)
WEAK_SCORE = 0.25
REPORT_FRAMES, KEEP_FRAMES = 3, 15
XY_VXVY = [0, 2, 1, 3]

PREDICTOR = KalmanPredictor(CombinedLinearGaussianTransitionModel([ConstantVelocity(0.3)] * 2))
UPDATER = KalmanUpdater(LinearGaussian(4, (0, 2), np.eye(2)))
PDA = PDAHypothesiser(PREDICTOR, UPDATER, 0.01, prob_detect=0.8, prob_gate=0.999)


def updated(hypothesis):
    return UPDATER.update(hypothesis) if hypothesis else hypothesis.prediction


def gnn(tracks, detections, when):
    """Each reference adds a state to each track, and gives each track's likeliest detection."""
    hypothesiser = DistanceHypothesiser(PREDICTOR, UPDATER, Mahalanobis(), missed_distance=3.7)
    chosen = GNNWith2DAssignment(hypothesiser).associate(tracks, detections, when)
    for track, hypothesis in chosen.items():
        track.append(updated(hypothesis))
    return {track: hypothesis.measurement for track, hypothesis in chosen.items()}


def jpda(tracks, detections, when):
    likeliest = {}
    for track, hypotheses in JPDAwithEHM2(PDA).associate(tracks, detections, when).items():
        states = [updated(each) for each in hypotheses]
        mean, covariance = gm_reduce_single(
            StateVectors([state.state_vector for state in states]),
            np.stack([state.covar for state in states], axis=2),
            np.array([float(each.probability) for each in hypotheses]),
        )
        track.append(GaussianState(mean, covariance, when))
        likeliest[track] = max(hypotheses, key=lambda each: each.probability).measurement
    return likeliest


def mht(tracks, detections, when):
    """Multi-frame assignment, over three frames."""
    likeliest, associator = {}, MFADataAssociator(MFAHypothesiser(PDA), slide_window=3)
    for track in tracks:
        if not isinstance(state := track.state, GaussianMixture):
            first = TaggedWeightedGaussianState(state.mean, state.covar, state.timestamp, 1, [])
            track.append(GaussianMixture([first]))
    for track, hypotheses in associator.associate(tracks, detections, when).items():
        ranked = sorted(hypotheses, key=lambda each: each.prediction.weight, reverse=True)
        track.append(GaussianMixture([updated(each) for each in ranked]))
        likeliest[track] = ranked[0].measurement
    return likeliest


class Reference:
    def __init__(self, associate):
        self._associate, self._notes, self._next_id = associate, {}, 1

    def process(self, seen):
        frame = seen.context.sequence
        when = datetime(2000, 1, 1) + timedelta(microseconds=seen.context.stamp_ns / 1000)
        rows = {
            Detection(
                seen.positions_m[row, :2], when, LinearGaussian(4, (0, 2), seen.covariances_m2[row])
            ): row
            for row in np.flatnonzero(seen.scores >= WEAK_SCORE)
        }
        notes = self._notes = {
            track: note
            for track, note in self._notes.items()
            if frame - note["frame"] <= (KEEP_FRAMES if note["hits"] > 1 else REPORT_FRAMES)
        }
        found = self._associate(list(notes), list(rows), when) if notes else {}
        for detection, row in rows.items():
            if seen.scores[row] >= STRONG_SCORE and detection not in found.values():
                covariance = np.diag([0, 4.0, 0, 4.0])
                covariance[::2, ::2] = seen.covariances_m2[row]
                x_m, y_m = detection.state_vector
                track = Track([GaussianState([x_m, 0, y_m, 0], covariance, when)])
                notes[track], found[track] = {"id": self._next_id, "hits": 0}, detection
                self._next_id += 1
        for track, note in notes.items():
            row = note["row"] = rows.get(found[track], -1)
            if row >= 0:
                z_m, size_m = seen.positions_m[row, 2], seen.sizes_m[row]
                note.update(frame=frame, hits=note["hits"] + 1, z_m=z_m, size_m=size_m)
        return self._report(seen.context)

    def _report(self, context):
        shown = {
            track.state[0] if isinstance(track.state, GaussianMixture) else track.state: note
            for track, note in self._notes.items()
            if note["hits"] > 1 and context.sequence - note["frame"] <= REPORT_FRAMES
        }
        ids, z_m, sizes_m, rows = (
            np.array([note[key] for note in shown.values()])
            for key in ("id", "z_m", "size_m", "row")
        )
        states = np.reshape([state.mean for state in shown], (-1, 4))[:, XY_VXVY]
        covariances = np.reshape([state.covar for state in shown], (-1, 4, 4))
        covariances, zeros = covariances[:, XY_VXVY][:, :, XY_VXVY], np.zeros(len(ids))
        return Tracks(
            context=context,
            settled=True,
            ids=ids,
            states=states,
            covariances=covariances,
            measured_m=states[:, :2],
            stretches=states[:, :2] * 0,
            outlines=states * np.nan,
            z_m=z_m,
            sizes_m=sizes_m.reshape(-1, 3),
            headings_rad=zeros + np.nan,
            existence=zeros + 1,
            cyclist_probability=zeros,
            obstacle_share=zeros,
            last_seen_ns=zeros,
            sensor_masks=zeros,
            observation_rows=rows,
            facing_rad=zeros + np.nan,
            facing_std_rad=zeros + np.nan,
        )


TRACKERS = {
    "GNN": lambda: Reference(gnn),
    "JPDA": lambda: Reference(jpda),
    "MHT": lambda: Reference(mht),
    "ours": lambda: TrackingStage(TrackingSettings()),
}


def main():
    folder = Path(sys.argv[1])
    drives = [read_drive(folder, number) for number in SEQUENCES]
    for sensor in ("lidar", "camera"):
        frames = [
            list(
                observe(drive, {sensor: calibrated(read_detections(folder, drive, sensor), sensor)})
            )
            for drive in drives
        ]
        rows = [[sensor, "HOTA", "AssA", "id switches", "ms a frame"]]
        for name, make in TRACKERS.items():
            runs, spent_s = [], 0.0
            for drive, observations in zip(drives, frames, strict=True):
                tracker, outlines, began = make(), Outlines(drive), time.thread_time()
                tracks = [tracker.process(seen) for seen in observations]
                spent_s += time.thread_time() - began
                runs.append((drive, list(map(outlines.draw, tracks, observations))))
            figures, count = score(runs, RoadUserClass.PEDESTRIAN), sum(map(len, frames))
            numbers = (
                figures["hota"],
                figures["assa"],
                figures["id_switches"],
                1e3 * spent_s / count,
            )
            rows.append([name, *(f"{round(number, 1):g}" for number in numbers)])
        print(format_table(rows), flush=True)


if __name__ == "__main__":
    main()
