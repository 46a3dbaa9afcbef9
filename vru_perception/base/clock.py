"""Time as integer nanoseconds, and the beat that keeps output going when input stops."""

from dataclasses import dataclass

SECOND_NS = 10**9
HEARTBEAT_NS = SECOND_NS // 10


def to_ns(seconds: float) -> int:
    return round(seconds * SECOND_NS)


@dataclass(frozen=True)
class Now:
    """A moment on two clocks. In replay both are the bag's log time."""

    steady_ns: int  # never jumps; measures deadlines
    host_ns: int  # ROS time, which stamps should agree with; stands still in a paused bag


class Heartbeat:
    """Gives stamps for messages that report a silence, continuing from the last real one."""

    def __init__(self) -> None:
        self.silent_ns = 0
        self._beaten_ns = 0
        self._last_stamp_ns: int | None = None
        self._host_ns = 0

    def heard(self, stamp_ns: int, host_ns: int) -> None:
        self._last_stamp_ns, self._host_ns = stamp_ns, host_ns
        self.silent_ns = self._beaten_ns = 0

    def beat(self, host_ns: int, after_ns: float) -> int | None:
        """A stamp if the silence is longer than `after_ns` and a beat is due."""
        # Simulated time reads zero until /clock is heard, and runs backwards when a bag loops.
        if self._host_ns:
            self.silent_ns += max(0, host_ns - self._host_ns)
        self._host_ns = host_ns
        if self.silent_ns < after_ns or self.silent_ns - self._beaten_ns < HEARTBEAT_NS:
            return None
        # Each beat comes a little late. That must not add up, nor a long wait cause a burst.
        due_ns = self._beaten_ns + HEARTBEAT_NS
        self._beaten_ns = due_ns if self.silent_ns - due_ns < HEARTBEAT_NS // 3 else self.silent_ns
        return host_ns if self._last_stamp_ns is None else self._last_stamp_ns + self.silent_ns
