"""Poses from tf or a topic, sorted into runs that a car could have driven.

A jump starts a new run. Two publishers that disagree make two runs, of which one is followed.
"""

from bisect import bisect_right
from math import atan2, dist, remainder, tau

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.sensors.motion.source import DEAD_STOP_MPS, MAX_SPEED_MPS, Source
from vru_perception.sensors.streams import CLOCK_TOLERANCE_NS
from vru_perception.sensors.transforms import MAX_GAP_NS, PoseHistory

# A pose may miss the line of the last ones by an estimator's noise, by what the car covers in the
# jitter of a stamp, and by what the hardest braking or steering adds.
NOISE_M, JITTER_S, ACCELERATION_MPS2 = 0.4, 0.03, 10.0
NOISE_RAD, MAX_YAW_RADPS = 0.1, 1.5
BASELINE_NS = to_ns(0.1)
# A run is over once another has gone on without it for so long, and for three poses.
ABANDONED_NS = to_ns(0.12)
MAX_RUNS = 4


class PoseSource(Source):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.frame_id = ""
        self._others: list[PoseHistory] = []
        self._fault = ""

    def add(self, frame_id: str, stamp_ns: int, pose: Array) -> None:
        newest_ns = max((r.stamps_ns[-1] for r in self._runs), default=stamp_ns)
        if (
            frame_id != self.frame_id
            or not -CLOCK_TOLERANCE_NS <= stamp_ns - newest_ns <= MAX_GAP_NS
        ):
            if not (frame_id == self.frame_id and self._is_frozen(self.run, pose)):
                self.forget()
            self.frame_id = frame_id
        if not self.run.stamps_ns:
            self.run.add(stamp_ns, pose)
            return
        if self._is_frozen(self.run, pose):
            # A slow estimate that is sent again and again is no fault until the next is overdue.
            if self.run.at(stamp_ns) is None:
                self.note_fault("froze while the car was moving")
            return
        misfit, run = min(((_misfit(r, stamp_ns, pose), r) for r in self._runs), key=lambda m: m[0])
        if misfit > 1:
            run = PoseHistory()
            self._others = [*self._others[2 - MAX_RUNS :], run]
        run.add(stamp_ns, pose)
        if run is not self.run:
            self._weigh_other(run, stamp_ns, pose)

    def note_fault(self, fault: str) -> None:
        self._fault = fault

    def take_fault(self) -> str:
        """What the poses themselves have shown since the last call."""
        fault, self._fault = self._fault, ""
        return fault

    def forget(self) -> None:
        self.run, self._others = PoseHistory(), []

    @property
    def _runs(self) -> list[PoseHistory]:
        return [run for run in (self.run, *self._others) if run.stamps_ns]

    def _weigh_other(self, other: PoseHistory, stamp_ns: int, pose: Array) -> None:
        last_ns, expected = self.run.stamps_ns[-1], self.run.at(stamp_ns)
        expected = self.run.poses[-1] if expected is None else expected
        apart_m, turn_deg = (
            dist(expected[:2, 3], pose[:2, 3]),
            np.degrees(_turn_rad(expected, pose)),
        )
        size = f"{apart_m:.1f} m" + (f" and {turn_deg:.0f} degrees" if turn_deg >= 1 else "")
        if other.stamps_ns[0] <= last_ns:
            self.note_fault(f"switches between places {size} apart, as if it had two publishers")
        else:
            self.note_fault(f"jumped by {size}")
        alone = len(other.stamps_ns) - bisect_right(other.stamps_ns, last_ns)
        if alone >= 3 and stamp_ns - last_ns > ABANDONED_NS:
            self._others.remove(other)
            self.run = other

    @staticmethod
    def _is_frozen(run: PoseHistory, pose: Array) -> bool:
        if len(run.poses) < 2 or not np.array_equal(run.poses[-1], pose):
            return False
        step_s = (run.stamps_ns[-1] - run.stamps_ns[-2]) / SECOND_NS
        speed_mps = dist(run.poses[-2][:2, 3], pose[:2, 3]) / step_s
        # The last step alone could be the noise of a standing car's fast estimator.
        return min(speed_mps, float(np.hypot(*_velocity_mps(run)))) > DEAD_STOP_MPS


def _velocity_mps(run: PoseHistory) -> Array:
    first = max(0, bisect_right(run.stamps_ns, run.stamps_ns[-1] - BASELINE_NS) - 1)
    span_ns = max(1, run.stamps_ns[-1] - run.stamps_ns[first])
    return (run.poses[-1][:2, 3] - run.poses[first][:2, 3]) * (SECOND_NS / span_ns)


def _turn_rad(first: Array, second: Array) -> float:
    return abs(remainder(atan2(second[1, 0], second[0, 0]) - atan2(first[1, 0], first[0, 0]), tau))


def _misfit(run: PoseHistory, stamp_ns: int, pose: Array) -> float:
    """Over 1 if no car could go on from the run to the pose."""
    last, velocity_mps = run.poses[-1], _velocity_mps(run)
    ahead_s = (stamp_ns - run.stamps_ns[-1]) / SECOND_NS
    span_s = min(BASELINE_NS, run.stamps_ns[-1] - run.stamps_ns[0]) / SECOND_NS
    # The speed of a short run is not yet known well, and that of one pose not at all.
    doubt_mps = NOISE_M / 2 / span_s if span_s * MAX_SPEED_MPS > NOISE_M / 2 else MAX_SPEED_MPS
    doubt_mps = doubt_mps * (span_s * SECOND_NS < BASELINE_NS)
    allowed_m = NOISE_M + JITTER_S * min(float(np.hypot(*velocity_mps)), MAX_SPEED_MPS)
    allowed_m += abs(ahead_s) * (doubt_mps + ACCELERATION_MPS2 * (abs(ahead_s) + span_s) / 2)
    missed_m = dist(last[:2, 3] + velocity_mps * ahead_s, pose[:2, 3])
    return max(
        missed_m / allowed_m, _turn_rad(last, pose) / (NOISE_RAD + MAX_YAW_RADPS * abs(ahead_s))
    )
