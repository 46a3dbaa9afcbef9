"""Our IMM against Stone Soup's Kalman and particle filters, with association given.

    python benchmarks/tracker_filters.py DATA

Each follows the labelled people of KITTI's tuning sequences, seen with 0.1 m of noise.
"""

import sys
import time
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
from stonesoup.models.measurement.linear import LinearGaussian
from stonesoup.models.transition.linear import (
    CombinedLinearGaussianTransitionModel,
    ConstantVelocity,
)
from stonesoup.predictor.kalman import KalmanPredictor
from stonesoup.predictor.particle import ParticlePredictor
from stonesoup.resampler.particle import SystematicResampler
from stonesoup.types.array import StateVectors
from stonesoup.types.detection import Detection
from stonesoup.types.hypothesis import SingleHypothesis
from stonesoup.types.state import GaussianState, ParticleState
from stonesoup.updater.kalman import KalmanUpdater
from stonesoup.updater.particle import ParticleUpdater

from vru_perception.base.geometry import transform
from vru_perception.cli.table import format_table
from vru_perception.lab.evaluation.kitti_tracking_data import (
    CLASS_NAMES,
    PERIOD_S,
    TUNING_SEQUENCES,
    read_drive,
)
from vru_perception.lab.evaluation.kitti_tracking_scores import VELOCITY_FRAMES
from vru_perception.tracking import imm
from vru_perception.tracking.life import NEW_SPEED_STD_MPS

NOISE_M = 0.1
SETTLING_FRAMES = 5
PARTICLES = 2000
START = datetime(2000, 1, 1)
SENSOR = LinearGaussian(4, (0, 2), NOISE_M**2 * np.eye(2))


def by_imm(positions_m):
    """Each filter gives x, y, vx and vy after every position but the first."""
    states = np.tile([*positions_m[0], 0, 0], (1, len(imm.MODE_SHARES), 1))
    covariances = np.array([[np.diag([NOISE_M, NOISE_M, s, s]) ** 2 for s in NEW_SPEED_STD_MPS]])
    modes = imm.MODE_SHARES[None], states, covariances
    for position_m in positions_m[1:]:
        seen = position_m[None], NOISE_M**2 * np.eye(2)[None], np.zeros(1)
        modes = imm.update(*imm.predict(*modes, PERIOD_S), *seen)
        yield imm.combine(*modes)[0][0]


def by_stone_soup(positions_m, acceleration_m2ps3, particles=0):
    motion = CombinedLinearGaussianTransitionModel(
        [ConstantVelocity(acceleration_m2ps3)] * 2, seed=0
    )
    mean, spread = [positions_m[0, 0], 0, positions_m[0, 1], 0], np.array([NOISE_M, 2.5] * 2)
    state = GaussianState(mean, np.diag(spread**2), START)
    predictor, updater = KalmanPredictor(motion), KalmanUpdater(SENSOR)
    if particles:
        cloud = np.random.default_rng(0).normal(mean, spread, (particles, 4))
        weights = np.full(particles, -np.log(particles))
        state = ParticleState(StateVectors(cloud.T), log_weight=weights, timestamp=START)
        predictor, updater = (
            ParticlePredictor(motion),
            ParticleUpdater(SENSOR, SystematicResampler()),
        )
    for frame, position_m in enumerate(positions_m[1:], 1):
        when = START + timedelta(seconds=frame * PERIOD_S)
        prediction = predictor.predict(state, timestamp=when)
        state = updater.update(SingleHypothesis(prediction, Detection(position_m, when)))
        yield np.ravel(state.mean)[[0, 2, 1, 3]]


FILTERS = {
    **{
        f"Kalman, {q} m²/s³": partial(by_stone_soup, acceleration_m2ps3=q)
        for q in (0.03, 0.1, 0.3, 1)
    },
    f"{PARTICLES} particles, 1 m²/s³": partial(
        by_stone_soup, acceleration_m2ps3=1, particles=PARTICLES
    ),
    "IMM (ours)": by_imm,
}


def labelled_paths(folder, kind):
    for drive in (read_drive(folder, number) for number in TUNING_SEQUENCES):
        labels = drive.labels(kind)
        for person in (labels[labels.ids == name] for name in np.unique(labels.ids)):
            if len(person.ids) > 2 * SETTLING_FRAMES and (np.diff(person.frames) == 1).all():
                pairs = zip(person.frames, person.centres_m, strict=True)
                yield np.array([transform(drive.poses[at], centre_m)[:2] for at, centre_m in pairs])


def main():
    for kind, title in CLASS_NAMES.items():
        paths_m = list(labelled_paths(Path(sys.argv[1]), kind))
        rows = [[f"{title}, {len(paths_m)} paths", "position RMS (m)", "velocity RMS (m/s)", "ms"]]
        for name, run in FILTERS.items():
            random, errors, began = np.random.default_rng(0), [], time.thread_time()
            for path_m in paths_m:
                states = np.array(list(run(random.normal(path_m, NOISE_M))))
                at = np.arange(SETTLING_FRAMES, len(path_m) - VELOCITY_FRAMES)
                steps_m = path_m[at + VELOCITY_FRAMES] - path_m[at - VELOCITY_FRAMES]
                truth = np.hstack([path_m[at], steps_m / (2 * VELOCITY_FRAMES * PERIOD_S)])
                errors.append(states[at - 1] - truth)
            step_ms = 1e3 * (time.thread_time() - began) / sum(map(len, paths_m))
            rms = np.sqrt((np.concatenate(errors) ** 2).mean(axis=0).reshape(2, 2).sum(axis=1))
            rows.append([name, f"{rms[0]:.3f}", f"{rms[1]:.3f}", f"{step_ms:.2f}"])
        print(format_table(rows))


if __name__ == "__main__":
    main()
