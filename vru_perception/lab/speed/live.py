"""Drops, latency and memory of the launched graph, fed with a bag's start again and again."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import psutil

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagMessage, BagReader
from vru_perception.base.clock import to_ns
from vru_perception.base.errors import UserError
from vru_perception.config import with_parameters, write_config
from vru_perception.intent.scene import State
from vru_perception.lab.speed.stages import MB
from vru_perception.messages.fields import read_time
from vru_perception.messages.outputs import OBJECTS_TYPE
from vru_perception.messages.typestore import deserialize, typestore
from vru_perception.nodes.launching.dds_profile import driver_profile
from vru_perception.nodes.launching.isolation import isolate_dds
from vru_perception.nodes.shells.stand_in_drivers import StandInDrivers
from vru_perception.sensors.stage import SyncStage
from vru_perception.settings import Settings

# So much of the bag is held in memory.
LAP_NS, LAP_BYTES = to_ns(15), 1.5e9
START_PATIENCE_S = 900
SETTLE_S, OUTAGE_S, MEMORY_STEP_S = 3.0, 5.0, 10.0


class Output(NamedTuple):
    heard_ns: int
    stamp_ns: int
    state: int
    sensors: list[str]


def measure_live(path: Path, settings: Settings, duration_s: float) -> dict[str, Any]:
    # Every message is stamped as it is sent.
    changes: dict[str, Any] = {f"sensors.{name}.clock_offset_s": 0.0 for name in settings.sensors}
    changes |= {f"sensors.{name}.stamp_source": "header" for name in settings.sensors}
    settings = with_parameters(settings, changes | {"use_sim_time": False}, "the settings")
    with BagReader(path) as bag:
        inputs = BagFeed(bag, settings, SyncStage(settings)).inputs
        lap = _first_lap(bag.messages(inputs))
    isolate_dds()
    with _launched(settings) as launch:
        os.environ.update(driver_profile())
        with StandInDrivers(lap, inputs) as drivers:
            drive = _Drive(drivers, lap, settings)
            figures: dict[str, Any] = {"start_s": drive.until_working(launch)}
            drive.run(SETTLE_S)
            try:
                figures |= _steady(drive, duration_s, psutil.Process(launch.pid))
            except psutil.NoSuchProcess as error:
                raise UserError(f"{error.name} ended or hung during the run.") from None
            # One of each kind, and only if another is left.
            kinds = {sensor.kind: name for name, sensor in settings.sensors_by_rank.items()}
            names = kinds.values() if len(settings.sensors) > 1 else []
            return figures | {"age_ms_without": {name: _outage(drive, name) for name in names}}


class _Drive:
    def __init__(self, drivers: StandInDrivers, lap: list[BagMessage], settings: Settings) -> None:
        self._drivers = drivers
        self._topics = {name: sensor.topic for name, sensor in settings.sensors_by_rank.items()}
        self.pacer = next(iter(self._topics))
        self._script = _endless(lap, self._topics[self.pacer])
        # By topic: each message's stamp, and when it was sent.
        self._sent_ns: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._heard: list[tuple[int, bytes]] = []

    def run(self, duration_s: float, without: str = "") -> None:
        end_ns = time.time_ns() + to_ns(duration_s)
        for message, stamp_ns in self._script:
            if message.topic != self._topics.get(without):
                self._sent_ns[message.topic].append(
                    (stamp_ns, self._drivers.send(message, stamp_ns))
                )
                self._heard += self._drivers.outputs()
            if stamp_ns >= end_ns:
                return

    def until_working(self, launch: subprocess.Popen) -> float:
        """Seconds from the launch's start to the first output that has a sensor's data."""
        started_s = time.monotonic()
        while launch.poll() is None and time.monotonic() < started_s + START_PATIENCE_S:
            self._heard.clear()
            self.run(0.1)
            if any(output.sensors for output in self.outputs(0, time.time_ns())):
                return time.monotonic() - started_s
        raise UserError("The graph gave no output; `vru-perception launch bag:=BAG` says why.")

    def outputs(self, from_ns: int, to_ns: int) -> list[Output]:
        """Those stamped in this time, read only now so as not to disturb the run."""
        found = []
        for heard_ns, cdr in self._heard:
            if heard_ns >= from_ns:
                objects = deserialize(typestore(), cdr, OBJECTS_TYPE)
                sensors = [each.name for each in objects.sensors if each.contributed]
                found.append(
                    Output(heard_ns, read_time(objects.header.stamp), objects.state, sensors)
                )
        return [each for each in found if from_ns <= each.stamp_ns < to_ns]

    def sent_ns(self, sensor: str) -> np.ndarray:
        return np.reshape(self._sent_ns[self._topics[sensor]], (-1, 2))

    def skip_to_now(self) -> None:
        """After a pause, lest the missed messages leave in a burst."""
        now_ns = time.time_ns()
        next(stamp_ns for _, stamp_ns in self._script if stamp_ns > now_ns)


def _steady(drive: _Drive, duration_s: float, launch: psutil.Process) -> dict[str, Any]:
    children = launch.children(recursive=True)
    nodes = {"launch": launch} | {p.name().removeprefix("vru_"): p for p in children}
    family = nodes.values()
    before_s = [sum(process.cpu_times()[:2]) for process in family]
    from_ns, rss_mb = time.time_ns(), []
    for part_s in np.diff([*np.arange(0, duration_s, MEMORY_STEP_S), duration_s]):
        drive.run(part_s)
        rss_mb.append(sum(process.memory_info().rss for process in family) / MB)
    end_ns = time.time_ns()
    uses = {
        name: {
            "cpu_percent": 100 * (sum(process.cpu_times()[:2]) - spent_s) / duration_s,
            "rss_mb": process.memory_info().rss / MB,
        }
        for (name, process), spent_s in zip(nodes.items(), before_s, strict=True)
    }
    drive.run(1.0)
    pss_mb = sum(process.memory_full_info().pss for process in family) / MB
    outputs = [each for each in drive.outputs(from_ns, end_ns) if each.sensors]
    due_ns = drive.sent_ns(drive.pacer)[:, 0]
    due_ns = due_ns[(due_ns >= from_ns) & (due_ns < end_ns)]
    sent_ns = {name: drive.sent_ns(name) for name in {n for each in outputs for n in each.sensors}}

    def last_sent_ns(output: Output) -> int:
        """Of the frames nearest to the set's stamp, which are those that sync takes."""
        tables = (sent_ns[name] for name in output.sensors)
        return max(t[np.abs(t[:, 0] - output.stamp_ns).argmin(), 1] for t in tables)

    return {
        "duration_s": duration_s,
        "sets_due": len(due_ns),
        "sets_dropped": len(np.setdiff1d(due_ns, [each.stamp_ns for each in outputs])),
        "sets_not_ok": sum(each.state != State.OK for each in outputs),
        "latency_ms": _spread_ms([each.heard_ns - last_sent_ns(each) for each in outputs]),
        "age_ms": _spread_ms([each.heard_ns - each.stamp_ns for each in outputs]),
        "rss_mb": max(rss_mb),
        "pss_mb": pss_mb,
        "nodes": uses,
    }


def _outage(drive: _Drive, sensor: str) -> dict[str, float] | None:
    """From the moment at which the sensor stops."""
    drive.skip_to_now()
    drive.run(SETTLE_S)
    from_ns = time.time_ns()
    drive.run(OUTAGE_S, without=sensor)
    outputs = drive.outputs(from_ns, time.time_ns())
    return _spread_ms([each.heard_ns - each.stamp_ns for each in outputs if each.sensors])


def _spread_ms(times_ns: list[int]) -> dict[str, float] | None:
    if not times_ns:
        return None
    times_ms = (np.percentile(times_ns, [50, 99, 100]) / 1e6).tolist()
    return dict(zip(["median", "p99", "max"], times_ms, strict=True))


def _first_lap(messages: Iterator[BagMessage]) -> list[BagMessage]:
    lap, size_bytes = [next(messages)], 0
    for message in takewhile(lambda m: m.log_time_ns < lap[0].log_time_ns + LAP_NS, messages):
        if (size_bytes := size_bytes + len(message.cdr())) > LAP_BYTES:
            break
        lap.append(message)
    return lap


def _endless(lap: list[BagMessage], pacer_topic: str) -> Iterator[tuple[BagMessage, int]]:
    """A lap runs from the pacer's first frame up to its last, so that the rhythm never breaks."""
    paced_ns = [each.log_time_ns for each in lap if each.topic == pacer_topic]
    if len(set(paced_ns)) < 2:
        raise UserError(f"The start of the bag has too few frames on {pacer_topic} to repeat.")
    first_ns, span_ns = paced_ns[0], paced_ns[-1] - paced_ns[0]
    # Calibration that came only before the first frame is sent with it.
    early = {each.topic: each for each in lap if each.log_time_ns < first_ns}
    body = [each for each in lap if first_ns <= each.log_time_ns < paced_ns[-1]]
    repeated = {each.topic for each in body}
    script = [(each, 0) for topic, each in early.items() if topic not in repeated]
    script += [(each, each.log_time_ns - first_ns) for each in body]
    for start_ns in count(time.time_ns(), span_ns):
        yield from ((message, start_ns + after_ns) for message, after_ns in script)


@contextmanager
def _launched(settings: Settings) -> Iterator[subprocess.Popen]:
    """With the recorder, which subscribes to every view and so has them drawn."""
    with TemporaryDirectory() as folder:
        write_config(config := Path(folder, "rig.yaml"), settings)
        words = ["launch", f"config:={config}", f"record:={folder}/recording"]
        with subprocess.Popen(
            [sys.executable, "-m", "vru_perception.cli", *words],
            stdout=subprocess.DEVNULL,
            env=os.environ | {"ROS_LOG_DIR": folder},
        ) as launch:
            try:
                yield launch
            finally:
                launch.send_signal(signal.SIGTERM)
