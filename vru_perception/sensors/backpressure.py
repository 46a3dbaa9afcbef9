"""Times sync's sets for a detection node that is too slow, so that none is decoded in vain."""

from collections import deque
from math import inf
from typing import NamedTuple

# A computer that has once been too slow is taken to be so until it has kept up for this long.
WARY_S = 30.0
# A node that takes twice its usual time and this much more may have died, and is not waited for.
PATIENCE_S = 0.5
MAX_UNFINISHED = 64


class _Sent(NamedTuple):
    sequence: int
    sent_s: float
    is_behind: bool


class Backpressure:
    """Times are the computer's. Until a set is dropped, results stay the same as in replay."""

    def __init__(self) -> None:
        self._unfinished: deque[_Sent] = deque(maxlen=MAX_UNFINISHED)
        self._last = _Sent(0, -inf, False)
        # Detection's last time for a set, by whether that set was marked as behind.
        self._work_s: dict[bool, float] = {}
        self._making_s, self._finished_s, self._wary_until_s = 0.0, -inf, -inf

    def wait_s(self, now_s: float) -> float:
        """Until the next set should be begun, if it is to be ready just as detection is."""
        if not (self._unfinished and self._work_s):
            return 0.0
        oldest = self._unfinished[0]
        started_s = max(oldest.sent_s, self._finished_s)
        if len(self._unfinished) > 1:
            return max(0.0, started_s + 2 * max(self._work_s.values()) + PATIENCE_S - now_s)
        work_s = self._work_s.get(oldest.is_behind, 0.0)
        return max(0.0, started_s + work_s - self._making_s - now_s)

    def is_behind(self, sequence: int, has_waited: bool, now_s: float) -> bool:
        """Whether detection should make this set cheap. That is never so for two in a row."""
        has_dropped = 0 < self._last.sequence < sequence - 1
        if has_dropped or (has_waited and now_s < self._wary_until_s):
            self._wary_until_s = now_s + WARY_S
            return not self._last.is_behind
        return False

    def note_sent(self, sequence: int, is_behind: bool, begun_s: float, now_s: float) -> None:
        self._last, self._making_s = _Sent(sequence, now_s, is_behind), now_s - begun_s
        self._unfinished.append(self._last)

    def note_finished(self, sequence: int, now_s: float) -> None:
        """Detection has skipped any earlier sets."""
        while self._unfinished and self._unfinished[0].sequence <= sequence:
            if (sent := self._unfinished.popleft()).sequence == sequence:
                self._work_s[sent.is_behind] = now_s - max(sent.sent_s, self._finished_s)
        self._finished_s = now_s
