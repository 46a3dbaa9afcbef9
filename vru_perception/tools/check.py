"""Examines a bag's rig with the sync stage itself, and words what is wrong and how to mend it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from vru_perception.bags.reader import BagReader
from vru_perception.base.arrays import Array
from vru_perception.config import from_parameters, to_parameters
from vru_perception.sensors.sets import SensorStatus
from vru_perception.settings import Settings
from vru_perception.tools.health_tally import HealthTally
from vru_perception.tools.measuring.cameras import CameraJudge, fits_if_raised
from vru_perception.tools.measuring.lidars import judge_lidars
from vru_perception.tools.measuring.reading import Reading
from vru_perception.tools.measuring.timing import Timing, judge_clocks, phase_in_words
from vru_perception.tools.measuring.verdicts import Verdict

# Of the sets, in which each sensor must be usable and the car's motion known.
MIN_USABLE_SHARE = 0.75
# More would only queue for the GIL, and each takes 100 MB.
FITTING_THREADS = 2


@dataclass(frozen=True)
class Findings:
    timings: dict[str, Timing]
    health: HealthTally
    ego: str
    verdict: Verdict
    pictures: dict[str, Array]


def check_bag(bag: BagReader, settings: Settings) -> Findings:
    """Clocks, then LiDARs, then cameras: each is measured with those before it mended."""
    whole = reading = Reading(bag, settings)
    timings = {name: Timing.of(whole.times_ns[name]) for name in settings.sensors_by_rank}
    verdict = Verdict(faults=whole.health.fault_lines())
    off = [name for name, status in whole.health.counts if status == SensorStatus.CLOCK_OFF]
    judge_clocks(timings, off, settings, verdict)
    ego = _judge_use(whole, verdict)
    if verdict.fixes:
        reading = Reading(bag, mended(settings, verdict), in_part=True)
    _note_phases(reading, verdict)

    clock_fixes = set(verdict.fixes)
    ask_cameras = partial(fits_if_raised, reading.moments)
    judge_lidars(reading.gauges, reading.lidar_mountings(), settings, ask_cameras, verdict)
    if any(key.startswith("sensors.") for key in verdict.fixes.keys() - clock_fixes):
        reading = Reading(bag, mended(settings, verdict), in_part=True)
    _judge_cameras(reading, verdict)

    verdict.faults += whole.problems
    return Findings(timings, whole.health, ego, verdict, reading.pictures)


def mended(settings: Settings, verdict: Verdict) -> Settings:
    # Measured intrinsics take the place of a calibration file.
    sections = {key.rpartition(".")[0] for key in verdict.fixes}
    given = to_parameters(settings, only_given=True)
    kept = {key: value for key, value in given.items() if key not in sections}
    return from_parameters(kept | verdict.fixes, "the fixes")


def _judge_use(reading: Reading, verdict: Verdict) -> str:
    """Gives in how many sets the car's motion is known, in words."""
    health, total = reading.health, reading.ego_details.total()
    usable = min(health.counts[name, SensorStatus.OK] for name in reading.settings.sensors)
    verdict.loses_people |= usable <= MIN_USABLE_SHARE * health.set_count
    verdict.loses_people |= reading.ego_known_count < MIN_USABLE_SHARE * total
    for detail, count in [each for each in reading.ego_details.most_common() if each[0]][:1]:
        verdict.faults.append(f"The car's motion, in {count} of {total} sets: {detail}")
    return f"known in {reading.ego_known_count} of {total} sets"


def _note_phases(reading: Reading, verdict: Verdict) -> None:
    stamps_ns = {n: [stamp for stamp, _ in times] for n, times in reading.times_ns.items()}
    pacer, *others = reading.settings.sensors_by_rank
    for name in others:
        verdict.measured[name, "phase"] = phase_in_words(stamps_ns[name], pacer, stamps_ns[pacer])


def _judge_cameras(reading: Reading, verdict: Verdict) -> None:
    shots, sensors = reading.moments.shots(), reading.settings.sensors
    judges = {
        name: CameraJudge(view, sensors[name], *reading.calibration(name))
        for name, view in reading.moments.views.items()
    }
    with ThreadPoolExecutor(FITTING_THREADS) as threads:
        fits = threads.map(CameraJudge.fit, judges.values(), [shots[name] for name in judges])
        for (name, judge), fit in zip(judges.items(), fits, strict=True):
            why = "" if shots[name] else "no usable LiDAR scan has a picture of it beside it"
            why = why if reading.gauges else "there is no LiDAR to hold it against"
            judge.judge(fit, why, verdict)
