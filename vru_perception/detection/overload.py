"""Tells when a set should be made cheaper, so that the next one is not dropped."""

from math import inf

# A set that follows the last one by less than this share of its work was already waiting.
WAITING_SHARE = 0.15
# A computer that has once been too slow is taken to be so until it has kept up for this long.
WARY_S = 30.0


class OverloadWatch:
    """Times are the computer's. Until a set is dropped, results stay the same as in replay."""

    def __init__(self) -> None:
        self._sequence = 0
        self._started_s = self._finished_s = self._wary_until_s = -inf

    def is_behind(self, sequence: int, now_s: float) -> bool:
        """Call it as work on a set starts."""
        has_dropped = 0 < self._sequence < sequence - 1
        was_waiting = now_s - self._finished_s < WAITING_SHARE * (
            self._finished_s - self._started_s
        )
        is_behind = was_waiting and (has_dropped or now_s < self._wary_until_s)
        if has_dropped or is_behind:
            self._wary_until_s = now_s + WARY_S
        self._sequence, self._started_s = sequence, now_s
        return is_behind

    def finish(self, now_s: float) -> None:
        self._finished_s = now_s
