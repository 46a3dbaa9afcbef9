"""Runs the crash-test scenarios from rendered sensors to warnings, on every core."""

import multiprocessing
import os
import signal
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import cv2
from tqdm import tqdm

from vru_perception.base.clock import SECOND_NS
from vru_perception.config import with_parameters
from vru_perception.intent.scene import SpeedLimit
from vru_perception.lab.evaluation.scenario_rigs import Rigs, Sensors
from vru_perception.lab.evaluation.scenario_scores import Referee, Truth, summarise
from vru_perception.lab.simulation.obeying import MAX_RUN_S, ObeyingDrive
from vru_perception.lab.simulation.scenario import Run
from vru_perception.lab.simulation.staging import encounter_of, stage
from vru_perception.lab.simulation.world import FRAME_NS, frame_stamps_ns, time_of
from vru_perception.settings import Settings

Outcome = dict[str, Any]


def score_suite(
    groups: Sequence[Sequence[Run]],
    sets: Mapping[str, Sensors],
    settings: Settings,
    jobs: int,
    obeying: Collection[str] = (),
) -> dict[str, Any]:
    """The figures at the top are those of the first sensor set.

    With each set that `obeying` names, every collision is run again at the safe speed.
    """
    runs = [run for group in groups for run in group]
    # A run that cannot be staged is named now, and not minutes from now.
    for run in runs:
        encounter_of(run)
    outcomes = []
    with tqdm(total=len(runs), desc="scenarios", unit="run", disable=None) as progress:
        for group, found in zip(
            groups, _scored(groups, sets, settings, jobs, obeying), strict=True
        ):
            outcomes += found
            progress.update(len(group))

    def summary(**wanted: str) -> dict[str, Any]:
        return summarise([each for each in outcomes if wanted.items() <= each.items()])

    def by_sensors(**wanted: str) -> dict[str, Any]:
        return {name: summary(sensors=name, **wanted) for name in sets}

    first = next(iter(sets))
    return {
        **summary(sensors=first),
        "sensors": first,
        "by_sensors": by_sensors(),
        "by_light": {run.light: by_sensors(light=run.light) for run in runs},
        "by_scenario": {run.scenario.name: by_sensors(scenario=run.scenario.name) for run in runs},
        "runs": outcomes,
    }


def score_run(run: Run, sets: Mapping[str, Sensors], settings: Settings) -> list[Outcome]:
    """An outcome for each sensor set."""
    encounter, world = stage(run)
    truth = Truth.of(encounter, world, harmless=run.twin is not None)
    referees = {sensors: Referee(truth) for sensors in sets.values()}
    rigs, undecided = Rigs(world, settings, list(referees)), set(referees)
    for stamp_ns in frame_stamps_ns(encounter.end_s):
        for sensors, result in rigs.step(stamp_ns):
            if sensors in undecided:
                referees[sensors].watch(result.scene)
                if referees[sensors].has_verdict:
                    undecided.remove(sensors)
                    rigs.drop(sensors)
        if not undecided:
            break
    named = {"scenario": run.scenario.name, "speed_kmh": run.speed_kmh, "light": run.light}
    named |= {"seed": run.seed, "twin": run.twin}
    return [named | {"sensors": name} | referees[each].outcome() for name, each in sets.items()]


def score_obeying(run: Run, sensors: Sensors, settings: Settings) -> Outcome:
    """Each set of sensors drives the car differently, so it needs a rendering of its own."""
    encounter, world = stage(run)
    drive = ObeyingDrive(encounter, settings.vehicle.braking)
    rigs = Rigs(drive.staged(world), settings, [sensors])
    is_under_way = False
    for stamp_ns in frame_stamps_ns(MAX_RUN_S):
        # A set waits for the poses up to the next frame.
        drive.advance_to(time_of(stamp_ns) + FRAME_NS / SECOND_NS)
        if drive.is_over:
            break
        for _, result in rigs.step(stamp_ns):
            scene, safe = result.scene, result.scene.safe_speed
            limit_mps = scene.safe_reverse_speed_mps if run.scenario.reverses else safe.speed_mps
            # The run begins in the middle of a drive, where the graph would long have started.
            if is_under_way := is_under_way or safe.limit != SpeedLimit.NOT_READY:
                drive.tell(time_of(scene.context.stamp_ns), limit_mps)
    return {
        "collided": drive.impact_mps > 0,
        "impact_kmh": 3.6 * drive.impact_mps,
        "least_gap_m": drive.least_gap_m,
        "approach_kmh": 3.6 * drive.set_off_mps,
    }


def _scored(
    groups: Sequence[Sequence[Run]],
    sets: Mapping[str, Sensors],
    settings: Settings,
    jobs: int,
    obeying: Collection[str],
) -> Iterator[list[Outcome]]:
    settings = with_parameters(settings, {"detection.threads": 1}, "the settings")
    score = partial(_score_group, sets=sets, settings=settings, obeying=obeying)
    if (jobs := min(jobs, len(groups))) == 1:
        yield from map(score, groups)
        return
    # Each worker has one core, and reads this as it loads NumPy.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield from pool.map(score, groups)
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    cv2.setNumThreads(1)
    # Ctrl-C reaches the workers too, and ends them without a traceback each.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _score_group(
    group: Sequence[Run], sets: Mapping[str, Sensors], settings: Settings, obeying: Collection[str]
) -> list[Outcome]:
    """A run and its twins stay in one process, where they share their street."""
    outcomes = []
    for run in group:
        for outcome in score_run(run, sets, settings):
            if run.twin is None and (name := outcome["sensors"]) in obeying:
                outcome["obeying"] = score_obeying(run, sets[name], settings)
            outcomes.append(outcome)
    return outcomes
