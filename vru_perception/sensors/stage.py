"""The sync stage: raw sensor frames in, sets with poses and health out."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, Heartbeat, Now, to_ns
from vru_perception.base.errors import BadDataError, CalibrationError, UserError
from vru_perception.sensors.boxes_reader import BoxesReader
from vru_perception.sensors.ego import EgoMotion
from vru_perception.sensors.grouping import START_GRACE_NS, Group, Grouper
from vru_perception.sensors.lidar_reader import LidarReader
from vru_perception.sensors.radar_reader import RadarReader
from vru_perception.sensors.readers import (
    CameraReader,
    SensorFaultError,
)
from vru_perception.sensors.sets import (
    Boxes3d,
    CameraFrame,
    LidarScan,
    RadarReturns,
    SensorHealth,
    SensorKind,
    SensorSet,
    SensorStatus,
    SetContext,
)
from vru_perception.sensors.streams import RawFrame, Stream
from vru_perception.sensors.timeline import Timeline
from vru_perception.sensors.turns import TurnJoiner
from vru_perception.settings import Settings

Verdict = tuple[SensorStatus, str]
# A stream off the clock keeps only enough to open a set, should time turn out to have jumped.
FRAMES_KEPT_OFF_CLOCK = 8
# More would only queue for the GIL between OpenCV's calls.
DECODING_THREADS = 3
_READERS: dict[str, type[CameraReader | LidarReader | RadarReader | BoxesReader]] = {
    "visible": CameraReader,
    "thermal": CameraReader,
    "lidar": LidarReader,
    "radar": RadarReader,
    "boxes3d": BoxesReader,
}


class SyncStage:
    def __init__(self, settings: Settings) -> None:
        self._sensors = settings.sensors_by_rank
        self._turns = {n: TurnJoiner() for n, each in self._sensors.items() if each.kind == "lidar"}
        self.ego = EgoMotion(settings.ego, has_lidar=bool(self._turns))
        self.streams = {name: Stream() for name in self._sensors}
        self.readers = {
            name: _READERS[sensor.kind](name, settings, self.ego)
            for name, sensor in self._sensors.items()
        }
        self._links: dict[str, Verdict] = {}
        self.timeline = Timeline([*self.streams.values(), self.ego.stream])
        self._grouper = Grouper(settings.sync, self.streams, self.timeline)
        self._heartbeat = Heartbeat()
        self._threads = ThreadPoolExecutor(DECODING_THREADS, "decoding")
        self._faults: dict[str, Verdict | None] = {}
        self._refused: Counter[str] = Counter()
        self._sequence = self._epoch = 0
        self.held: Group | None = None

    @property
    def is_backed_up(self) -> bool:
        """Whether `poll` should be called before the next frame is added."""
        return any(len(s.waiting) >= FRAMES_KEPT_OFF_CLOCK for s in self.streams.values())

    def add_frame(
        self, name: str, stamp_ns: int, frame_id: str, decode: Callable[[], Any], now: Now
    ) -> None:
        sensor, stream = self._sensors[name], self.streams[name]
        if sensor.stamp_source == "arrival":
            stamp_ns = now.host_ns
        self._grouper.note_arrival(now)
        stamp_ns += to_ns(sensor.clock_offset_s)
        frame = RawFrame(stamp_ns, now.steady_ns, frame_id, decode)
        for each in self._turns[name].add(frame) if name in self._turns else [frame]:
            stream.add(each)
        if not stream.on_clock and len(stream.waiting) > FRAMES_KEPT_OFF_CLOCK:
            stream.drop_before(stream.waiting[1].stamp_ns)

    def note_link(self, name: str, verdict: Verdict) -> None:
        """What a sensor's silence would mean. The ROS graph can say more than "silent"."""
        self._links[name] = verdict
        self.streams[name].has_publisher = verdict[0] == SensorStatus.SILENT

    def refuse(self, name: str, error: UserError) -> None:
        """Counts a frame that cannot be used, and keeps the reason for the health report."""
        status = SensorStatus.BAD_DATA
        if isinstance(error, SensorFaultError):
            status = error.status
        elif isinstance(error, CalibrationError):
            status = SensorStatus.UNCALIBRATED
        self._faults[name] = status, str(error)
        self._refused[name] += 1

    def poll(
        self, now: Now, newest_only: bool = False, flush: bool = False, hold: bool = False
    ) -> Iterator[SensorSet]:
        """The sets that are due; an empty one at a steady rate while every sensor is out.

        With `hold`, the newest group is kept undecoded for a later call, and older ones are lost.
        """
        if self.timeline.vote(now):
            self._epoch += 1
            self._grouper.restart(now)
            self.ego.forget_other_times(self.timeline.newest_ns)
            self.held = None
        groups = []
        while group := self._grouper.next_group(
            now, lambda group, starting: self._is_ready(group, starting, now), flush
        ):
            groups.append(group)
        if self.held:
            if groups:
                # Motion that is worked out from scans cannot bridge long gaps.
                self.ego.update(_stamp_ns(self.held), partial(self._first_scan, self.held))
            groups, self.held = [self.held, *groups], None
        if (newest_only or hold) and len(groups) > 1:
            self._sequence += len(groups) - 1
            del groups[:-1]
        if hold and groups:
            (self.held,) = groups
            return
        for group in groups:
            self._heartbeat.heard(_stamp_ns(group), now.host_ns)
            yield self._make_set(_stamp_ns(group), group, now)
        patience_ns = 0 if self._sequence else START_GRACE_NS
        beat_ns = self._heartbeat.beat(
            now.host_ns, patience_ns if self._grouper.all_overdue(now) else inf
        )
        if beat_ns is not None:
            yield self._make_set(beat_ns, {}, now)

    def set_of(self, stamp_ns: int, group: Group) -> SensorSet:
        """In place of `add_frame` and `poll`, for a caller who has grouped the frames already."""
        return self._make_set(stamp_ns, group, Now(stamp_ns, stamp_ns))

    def _is_ready(self, group: Group, starting: bool, now: Now) -> bool:
        if starting and not all(self.readers[n].is_calibrated(raw) for n, raw in group.items()):
            return False
        poses = self.ego.stream
        if poses.on_clock and (poses.newest_ns or 0) >= max(f.stamp_ns for f in group.values()):
            return True
        return not starting and self._grouper.is_overdue(poses, poses.heard_on_clock_ns, now)

    def _make_set(self, stamp_ns: int, group: Group, now: Now) -> SensorSet:
        # OpenCV holds no GIL, so the pictures are decoded side by side, and beside the scans.
        pictures = {
            name: self._threads.submit(reader.develop, raw)
            for name, raw in group.items()
            if isinstance(reader := self.readers[name], CameraReader)
        }
        frame_id = self.ego.update(stamp_ns, lambda: self._first_scan(group))
        ego = self.ego.state(frame_id, stamp_ns)
        readings: dict[str, CameraFrame | LidarScan | RadarReturns | Boxes3d] = {}
        for name, raw in group.items():
            try:
                if isinstance(reader := self.readers[name], CameraReader):
                    readings[name] = reader.place(pictures[name].result(), raw, frame_id, ego.pose)
                else:
                    readings[name] = reader.read(raw, frame_id, ego.pose)
                self._faults[name] = None
            except (BadDataError, CalibrationError, SensorFaultError) as error:
                self.refuse(name, error)
        self._sequence += 1
        health = [
            self._health(name, self._verdict(name, stamp_ns, group, now), name in readings)
            for name in self._sensors
        ]
        return SensorSet(
            SetContext(stamp_ns, self._sequence, self._epoch, frame_id, ego, health),
            [reading for reading in readings.values() if isinstance(reading, CameraFrame)],
            [reading for reading in readings.values() if isinstance(reading, LidarScan)],
            [reading for reading in readings.values() if isinstance(reading, RadarReturns)],
            [reading for reading in readings.values() if isinstance(reading, Boxes3d)],
        )

    def _first_scan(self, group: Group) -> tuple[int, Array] | None:
        for name, raw in group.items():
            # Whatever is wrong with it is reported when it is read.
            with suppress(UserError):
                if isinstance(reader := self.readers[name], LidarReader):
                    return raw.stamp_ns, reader.returns(raw).on_car_m
        return None

    def _verdict(self, name: str, stamp_ns: int, group: Group, now: Now) -> Verdict:
        stream, fault = self.streams[name], self._faults.get(name)
        # A slower sensor has nothing for some sets; it is missed only once its frame is due.
        jitter_ns = min(self.streams[each].period_ns for each in [name, *group]) // 4
        due_ns = (stream.last_used_ns or 0) + stream.period_ns - jitter_ns
        if name in group or (group and stream.on_clock and stamp_ns < due_ns):
            return fault or (SensorStatus.OK, self.readers[name].remark)
        silent = SensorStatus.SILENT, f"Nothing arrives on {self._sensors[name].topic}."
        if stream.newest_ns is None:
            return fault or self._links.get(name, silent)
        if self._grouper.is_overdue(stream, stream.heard_ns, now) or (
            stream.on_clock and stream.newest_ns == stream.last_used_ns
        ):
            return self._links.get(name, silent)
        if stream.stamps_are_stuck:
            return SensorStatus.CLOCK_OFF, (
                f"Its stamps stay at {stream.newest_ns / SECOND_NS:.3f} s; "
                f"set sensors.{name}.stamp_source to arrival."
            )
        offset_s = self.timeline.offset_ns(stream) / SECOND_NS
        if not stream.on_clock:
            return SensorStatus.CLOCK_OFF, (
                f"Its stamps are {offset_s:+.2f} s from the car's clock; set sensors.{name}."
                f"clock_offset_s to {self._sensors[name].clock_offset_s - offset_s:.2f}, "
                "or its stamp_source to arrival if the offset drifts."
            )
        return SensorStatus.LATE, (
            f"No frame came in time for this set (its stamps run {offset_s:+.2f} s); "
            f"raise sync.deadline_s or set sensors.{name}.clock_offset_s."
        )

    def _health(self, name: str, verdict: Verdict, contributed: bool) -> SensorHealth:
        return SensorHealth(
            name,
            SensorKind[self._sensors[name].kind.upper()],
            *verdict,
            contributed,
            refused_count=self._refused[name],
            dropped_count=self.streams[name].dropped_count,
        )


def _stamp_ns(group: Group) -> int:
    return next(iter(group.values())).stamp_ns
