"""The time axis of a report or a video."""

from vru_perception.base.clock import SECOND_NS

# It always runs forwards, and one wild stamp must not squeeze the drive into a pixel.
STEP_BACK_S, MAX_STEP_S = 0.1, 60.0


class Playtime:
    def __init__(self) -> None:
        self._time_s = 0.0
        self._last_ns: int | None = None

    def advance(self, stamp_ns: int) -> float:
        """Seconds from the first stamp."""
        if self._last_ns is not None:
            step_s = (stamp_ns - self._last_ns) / SECOND_NS
            self._time_s += min(step_s, MAX_STEP_S) if step_s > 0 else STEP_BACK_S
        self._last_ns = stamp_ns
        return self._time_s
