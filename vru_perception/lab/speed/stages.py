"""Time and memory of each stage, on the first sets of a bag."""

import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import psutil

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagMessage, BagReader
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.errors import UserError
from vru_perception.pipeline import Pipeline, Result
from vru_perception.settings import Settings
from vru_perception.tools.replay.stage_clock import StageClock, Watcher, unwatched

# The first runs of a model allocate its buffers and choose its kernels.
WARM_UP_SETS = 3
# Tracing slows every allocation, so it has a short pass of its own.
TRACED_SETS = 10
MB = 1e6


class TimedBag(BagReader):
    """Counts the time spent on the file, which a car does not spend."""

    reading_ms = 0.0

    def messages(self, topics: Collection[str]) -> Iterator[BagMessage]:
        start_s = perf_counter()
        for message in super().messages(topics):
            self.reading_ms += 1000 * (perf_counter() - start_s)
            yield message
            start_s = perf_counter()


@dataclass(frozen=True)
class TimedSet:
    result: Result
    stage_ms: dict[str, float]


def timed_sets(
    path: Path,
    settings: Settings,
    pipeline: Pipeline,
    watch: Watcher = unwatched,
) -> Iterator[TimedSet]:
    """Leaves out sets in which no sensor had data, as they cost next to nothing."""
    clock, bag = StageClock(pipeline, watch), TimedBag(path)
    with bag:
        for result in map(
            pipeline.process, clock.synced(BagFeed(bag, settings, pipeline.sync).sets())
        ):
            stage_ms = clock.take_ms()
            stage_ms["sync"] -= bag.reading_ms
            bag.reading_ms = 0.0
            if result.detections.context.has_data:
                yield TimedSet(result, stage_ms)


def measure_stages(path: Path, settings: Settings, set_count: int) -> dict[str, Any]:
    resident, start_s = _ResidentGrowth(), perf_counter()
    # All but a trifle of this is the detector's and the pose model's.
    pipeline = resident.watch("detection", Pipeline, settings)
    load_s, provider = perf_counter() - start_s, pipeline.detection.detector.provider
    times_ms, loads, stamps_ns = defaultdict(list), [], []
    unused = set(settings.sensors)
    sets = timed_sets(path, settings, pipeline, resident.watch)
    for each in islice(sets, WARM_UP_SETS, WARM_UP_SETS + set_count):
        for name, time_ms in (each.stage_ms | {"whole": sum(each.stage_ms.values())}).items():
            times_ms[name].append(time_ms)
        sensor_set, people = each.result.sensor_set, each.result.scene.road_users
        points = sum(len(scan.points_m) for scan in sensor_set.scans)
        loads.append([len(sensor_set.frames), points, len(people)])
        unused -= {s.name for s in each.result.scene.context.sensors if s.contributed}
        stamps_ns.append(sensor_set.context.stamp_ns)
    if not loads:
        raise UserError(
            f"{path} has too few usable frames to time, as the first {WARM_UP_SETS} sets only "
            "warm up; `vru-perception check` says what is wrong with a longer one."
        )
    growth_mb = resident.growth_mb | {"whole": resident.peak_mb}
    working_mb = _working_memory_mb(path, settings)
    period_ns = float(np.median(np.diff(stamps_ns))) if len(stamps_ns) > 1 else 0.0
    return {
        "sets": len(loads),
        "per_set": dict(
            zip(["images", "points", "road_users"], np.median(loads, 0).tolist(), strict=True)
        ),
        "unused_sensors": sorted(unused),
        "sensor_rate_hz": SECOND_NS / period_ns if period_ns > 0 else None,
        "max_rate_hz": 1000 / float(np.mean(times_ms["whole"])),
        "provider": provider,
        "model_load_s": load_s,
        "stages": {
            name: {
                "median_ms": float(np.median(values)),
                "p99_ms": float(np.percentile(values, 99)),
                "max_ms": max(values),
                "resident_mb": growth_mb[name],
                "working_mb": working_mb[name],
            }
            for name, values in times_ms.items()
        },
    }


class _ResidentGrowth:
    """How far each stage has raised the process's resident memory."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self.peak_mb: float = self._process.memory_info().rss / MB
        self.growth_mb: dict[str, float] = defaultdict(float)

    def watch(self, name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        result = work(*arguments)
        peak_mb = max(self._process.memory_info().rss / MB, self.peak_mb)
        self.growth_mb[name] += peak_mb - self.peak_mb
        self.peak_mb = peak_mb
        return result


def _working_memory_mb(path: Path, settings: Settings) -> dict[str, float]:
    """The most that one call takes in arrays and objects. ONNX Runtime's buffers are not seen."""
    most_mb: dict[str, float] = defaultdict(float)

    def watch(name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        tracemalloc.reset_peak()
        before_bytes = tracemalloc.get_traced_memory()[0]
        result = work(*arguments)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        most_mb[name] = max(most_mb[name], (peak_bytes - before_bytes) / MB)
        most_mb["whole"] = max(most_mb["whole"], peak_bytes / MB)
        return result

    sets = timed_sets(path, settings, Pipeline(settings), watch)
    tracemalloc.start()
    try:
        for _ in islice(sets, TRACED_SETS):
            pass
    finally:
        tracemalloc.stop()
    return most_mb
