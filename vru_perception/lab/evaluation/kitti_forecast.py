"""Windows for forecasting, cut from our own tracker's output on KITTI's tracking sequences."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_in_table
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import invert, transform
from vru_perception.fusion.observations import Observations
from vru_perception.intent.history import History
from vru_perception.intent.motion import HISTORY_STEPS
from vru_perception.lab.evaluation.forecasts import TIMES_S, WINDOW_STRIDE, Windows
from vru_perception.lab.evaluation.kitti_tracking_data import CLASS_NAMES, PERIOD_S, Drive
from vru_perception.settings import Settings
from vru_perception.tracking.stage import TrackingStage

# Wide enough for a range from a camera alone.
MATCH_M = 2.0
# The pose model's errors on KITTI's pedestrians: a median of about 30°, and a tenth flipped.
FACING_STD_RAD, FACING_FLIP_SHARE = np.radians(42), 0.1
FACING_RMS_RAD = np.sqrt(FACING_STD_RAD**2 + FACING_FLIP_SHARE * np.pi**2)


def tracked_windows(
    drive: Drive, frames: Iterable[Observations], kind: RoadUserClass, random: Generator
) -> list[Windows]:
    """Each has a second of track behind it, and its label's heading, perturbed, as its facing."""
    truths_m, headings_rad = _labelled(drive, kind)
    stage, measured, reported = TrackingStage(Settings().tracking), History(), History()
    ages: Counter[int] = Counter()
    windows = []
    for frame, seen in enumerate(frames):
        tracks = stage.process(seen)
        step = invert(drive.poses[max(frame - 1, 0)]) @ drive.poses[frame]
        ego = replace(tracks.context.ego, speed_mps=step[0, 3] / PERIOD_S)
        tracks = replace(tracks, context=replace(tracks.context, ego=ego))
        measured.add(tracks)
        reported.add(
            replace(tracks, measured_m=tracks.states[:, :2], stretches=0 * tracks.states[:, :2])
        )
        ages.update(tracks.ids.tolist())
        if frame % WINDOW_STRIDE:
            continue
        gaps_m = np.nan_to_num(cdist(tracks.states[:, :2], truths_m[:, frame]), nan=MATCH_M)
        rows, people = best_in_table(MATCH_M - gaps_m)
        future_m = truths_m[people, frame + 1 : frame + 1 + len(TIMES_S)]
        kept = ~np.isnan(future_m).any(axis=(1, 2))
        kept &= np.array([ages[name] >= HISTORY_STEPS for name in tracks.ids[rows].tolist()], bool)
        rows, people, count = rows[kept], people[kept], kept.sum()
        if count:
            errors_rad = random.normal(0, FACING_STD_RAD, count)
            errors_rad += np.pi * (random.random(count) < FACING_FLIP_SHARE)
            motion = replace(
                measured.motion(tracks)[rows],
                facing_rad=headings_rad[people, frame] + errors_rad,
                facing_std_rad=np.full(count, FACING_RMS_RAD),
            )
            is_cyclist = np.full(count, kind == RoadUserClass.CYCLIST)
            past_m = reported.motion(tracks).history_m[rows]
            windows.append(Windows(motion, past_m, future_m[kept], is_cyclist))
    return windows


def _labelled(drive: Drive, kind: RoadUserClass) -> tuple[Array, Array]:
    """Positions and headings in the odometry frame, by person and frame. NaN where unlabelled."""
    labels = drive.labels(kind)
    turns_rad = [float(line[16]) for line in drive.label_lines if line[2] == CLASS_NAMES[kind]]
    names, people = np.unique(labels.ids, return_inverse=True)
    table = np.full((len(names), len(drive.poses) + len(TIMES_S), 3), np.nan)
    for person, frame, centre_m, turn_rad in zip(
        people, labels.frames, labels.centres_m, turns_rad, strict=True
    ):
        pose = drive.poses[frame]
        way = (pose @ drive.base_from_reference)[:3, :3] @ [np.cos(turn_rad), 0, -np.sin(turn_rad)]
        table[person, frame] = *transform(pose, centre_m)[:2], np.arctan2(way[1], way[0])
    return table[..., :2], table[..., 2]
