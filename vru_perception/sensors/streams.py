"""The timing of one topic, and the frames of it that wait for a set."""

from bisect import insort
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_low
from typing import Any

from vru_perception.base.clock import to_ns

# Stamps closer than this are on one clock: no driver's latency is that long.
CLOCK_TOLERANCE_NS = to_ns(0.5)
# Until measured: the slowest rate that is common on a car.
ASSUMED_PERIOD_NS = to_ns(0.1)
MAX_WAITING_FRAMES = 64


@dataclass(frozen=True)
class RawFrame:
    """A sensor message. Most frames of a fast camera join no set, so decoding is put off."""

    stamp_ns: int
    arrival_ns: int
    frame_id: str
    decode: Callable[[], Any]


class Stream:
    def __init__(self, is_sensor: bool = True) -> None:
        self.is_sensor = is_sensor
        self.has_publisher = True
        self.waiting: list[RawFrame] = []
        self.newest_ns: int | None = None
        self.heard_ns = 0
        self.last_used_ns: int | None = None
        self.dropped_count = 0
        self.period_ns = ASSUMED_PERIOD_NS
        self.arrival_period_ns = ASSUMED_PERIOD_NS
        self.repeated_stamps = 0
        # Kept by the timeline: whether it is on the car's clock, and when last heard on it.
        self.on_clock = False
        self.heard_on_clock_ns: int | None = None
        self._steps_ns: deque[tuple[int, int]] = deque(maxlen=9)

    @property
    def stamps_are_stuck(self) -> bool:
        """A frame sent twice is not that; a driver that stamps all with zero is."""
        return self.repeated_stamps >= 4 or (self.repeated_stamps > 0 and self.newest_ns == 0)

    @property
    def is_yet_to_start(self) -> bool:
        return self.newest_ns is None and self.has_publisher

    @property
    def is_full(self) -> bool:
        """As when a bag's log times are bunched up. Waiting any longer would lose frames."""
        return len(self.waiting) >= MAX_WAITING_FRAMES

    def note(self, stamp_ns: int, arrival_ns: int) -> None:
        if self.newest_ns is None:
            self.newest_ns = stamp_ns
        else:
            step_ns, waited_ns = stamp_ns - self.newest_ns, arrival_ns - self.heard_ns
            self.repeated_stamps = self.repeated_stamps + 1 if step_ns == 0 else 0
            if not -CLOCK_TOLERANCE_NS <= step_ns <= waited_ns + 2 * CLOCK_TOLERANCE_NS:
                self.newest_ns, self.on_clock = stamp_ns, False
                self.waiting.clear()
            elif step_ns > 0:
                self.newest_ns = stamp_ns
                self._steps_ns.append((step_ns, waited_ns))
                self.period_ns, self.arrival_period_ns = map(
                    median_low, zip(*self._steps_ns, strict=True)
                )
        self.heard_ns = arrival_ns

    def add(self, frame: RawFrame) -> None:
        self.note(frame.stamp_ns, frame.arrival_ns)
        if frame.stamp_ns == self.last_used_ns or any(
            frame.stamp_ns == other.stamp_ns for other in self.waiting
        ):
            self.dropped_count += 1
            return
        insort(self.waiting, frame, key=lambda each: each.stamp_ns)
        if len(self.waiting) > MAX_WAITING_FRAMES:
            self.drop_before(self.waiting[1].stamp_ns)

    def take(self, frame: RawFrame) -> RawFrame:
        """Earlier frames go too, uncounted: a fast camera is meant to have spare ones."""
        self.waiting = [other for other in self.waiting if other.stamp_ns > frame.stamp_ns]
        self.last_used_ns = frame.stamp_ns
        return frame

    def drop_before(self, stamp_ns: int) -> None:
        kept = [frame for frame in self.waiting if frame.stamp_ns >= stamp_ns]
        self.dropped_count += len(self.waiting) - len(kept)
        self.waiting = kept
