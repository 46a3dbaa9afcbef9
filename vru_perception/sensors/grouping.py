"""Groups frames by stamp, with a deadline, so that a dead sensor never stalls the rest.

The first sensor that is alive sets the pace: each of its frames anchors one set, and every other
sensor adds its nearest frame. A faster sensor that stands in for the first keeps near its rate.
"""

from collections.abc import Callable, Mapping
from math import inf

from vru_perception.base.clock import Now, to_ns
from vru_perception.sensors.streams import ASSUMED_PERIOD_NS, RawFrame, Stream
from vru_perception.sensors.timeline import Timeline
from vru_perception.settings import SyncSettings

# After a start or a jump, how long the first set waits for calibration and for slower starters.
START_GRACE_NS = to_ns(0.5)

# By sensor name, the anchor first.
Group = dict[str, RawFrame]


class Grouper:
    def __init__(
        self, settings: SyncSettings, streams: Mapping[str, Stream], timeline: Timeline
    ) -> None:
        self._streams = streams
        self._timeline = timeline
        self._deadline_ns = to_ns(settings.deadline_s)
        self._max_skew_ns = to_ns(settings.max_skew_s)
        self._last_anchor_ns: int | None = None
        self._started_ns = 0
        self._awake_ns = 0

    def restart(self, now: Now) -> None:
        self._last_anchor_ns = None
        self._started_ns = self._awake_ns = now.steady_ns
        for stream in self._streams.values():
            stream.last_used_ns = None

    def note_arrival(self, now: Now) -> None:
        """When a pause ends, the first sensor to speak must not write off the others."""
        if self.all_overdue(now):
            self._awake_ns = now.steady_ns

    def all_overdue(self, now: Now) -> bool:
        return all(self.is_overdue(s, s.heard_on_clock_ns, now) for s in self._streams.values())

    def is_overdue(self, stream: Stream, heard_ns: int | None, now: Now) -> bool:
        allowed_ns = (stream.period_ns + self._deadline_ns) * self._timeline.slowdown
        return heard_ns is None or now.steady_ns - heard_ns > allowed_ns

    def next_group(
        self, now: Now, is_ready: Callable[[Group, bool], bool], flush: bool = False
    ) -> Group | None:
        """`is_ready(group, starting)` says whether its poses and calibration have come."""
        # In slow playback the grace must end before the next frame, or the two would leave
        # together and the first be dropped.
        grace_ns = max(START_GRACE_NS, self._deadline_ns * self._timeline.slowdown)
        starting = self._last_anchor_ns is None and now.steady_ns - self._started_ns < grace_ns
        flush = flush or any(s.on_clock and s.is_full for s in self._streams.values())
        awaited = {
            name
            for name, stream in self._streams.items()
            if not flush and (self._is_alive(stream, now) or (starting and stream.is_yet_to_start))
        }
        for pacer_name, pacer in self._streams.items():
            if pacer.on_clock and (anchor := self._anchor(pacer)):
                break
            if pacer_name in awaited:
                return None
        else:
            return None

        group, complete, lag_ns = {pacer_name: anchor}, True, 0
        for name, stream in self._streams.items():
            if stream is pacer:
                continue
            reach_ns = self._reach_ns(stream, pacer)
            nearest = self._nearest(stream, anchor.stamp_ns, reach_ns)
            if nearest:
                group[name] = nearest
            if name in awaited and self._better_may_come(stream, anchor, nearest, reach_ns):
                complete = False
                lag_ns = max(lag_ns, self._lag_ns(stream, anchor, reach_ns))
        allowed_ns = (lag_ns + self._deadline_ns) * self._timeline.slowdown
        due = flush or (not starting and now.steady_ns - anchor.arrival_ns >= allowed_ns)
        if not (due or (complete and is_ready(group, starting))):
            return None
        self._last_anchor_ns = anchor.stamp_ns
        for name, stream in self._streams.items():
            if name in group:
                stream.take(group[name])
            elif stream.on_clock:
                stream.drop_before(anchor.stamp_ns - self._max_skew_ns)
        return group

    def _is_alive(self, stream: Stream, now: Now) -> bool:
        heard_ns = stream.heard_on_clock_ns
        return heard_ns is not None and not self.is_overdue(
            stream, max(heard_ns, self._awake_ns), now
        )

    def _anchor(self, pacer: Stream) -> RawFrame | None:
        earliest_ns = -inf
        if self._last_anchor_ns is not None:
            pacer.drop_before(self._last_anchor_ns + 1)
            if pacer is not (first := next(iter(self._streams.values()))):
                # Else a lost LiDAR would treble the load. A frame is passed over only if the next
                # is in time, give or take a quarter of a period.
                pace_ns = min(first.period_ns, ASSUMED_PERIOD_NS)
                earliest_ns = self._last_anchor_ns + pace_ns - pacer.period_ns * 3 // 4
        return next((frame for frame in pacer.waiting if frame.stamp_ns >= earliest_ns), None)

    def _reach_ns(self, stream: Stream, pacer: Stream) -> int:
        """A frame more than half the pacer's period ahead is nearer to the next set.

        A camera that fires in step, half-way between two scans, gets a margin, or it would fall
        now to one set and now to the other.
        """
        is_in_step = abs(stream.period_ns - pacer.period_ns) < pacer.period_ns // 20
        return min(self._max_skew_ns, pacer.period_ns * (6 if is_in_step else 5) // 10)

    def _nearest(self, stream: Stream, stamp_ns: int, reach_ns: int) -> RawFrame | None:
        near = [
            frame
            for frame in stream.waiting
            if stream.on_clock and -self._max_skew_ns <= frame.stamp_ns - stamp_ns <= reach_ns
        ]
        return min(near, key=lambda frame: abs(frame.stamp_ns - stamp_ns), default=None)

    @staticmethod
    def _lag_ns(stream: Stream, anchor: RawFrame, reach_ns: int) -> int:
        """How long after the anchor a sensor fires next. Its deadline runs from then."""
        if stream.newest_ns is None:
            return 0
        lag_ns = stream.newest_ns + stream.period_ns - anchor.stamp_ns
        return lag_ns if lag_ns <= reach_ns else 0

    @staticmethod
    def _better_may_come(
        stream: Stream, anchor: RawFrame, nearest: RawFrame | None, reach_ns: int
    ) -> bool:
        if stream.newest_ns is None or not stream.on_clock:
            return True
        if nearest is None:
            # A frame that is missing from the middle of its stream may be out of order.
            next_ns = (stream.last_used_ns or stream.newest_ns) + stream.period_ns
            return next_ns <= anchor.stamp_ns + reach_ns
        # Frames are a period apart, so none can beat one within half a period.
        return abs(nearest.stamp_ns - anchor.stamp_ns) > stream.period_ns // 2
