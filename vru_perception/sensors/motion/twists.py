"""Adds up the car's velocities into poses."""

import numpy as np

from vru_perception.base.clock import SECOND_NS
from vru_perception.sensors.motion.source import DEAD_STOP_MPS, Rates, Source, arc
from vru_perception.sensors.streams import CLOCK_TOLERANCE_NS
from vru_perception.sensors.transforms import MAX_GAP_NS, PoseHistory


class TwistSource(Source):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        # Many publishers of a pose leave the twist at zero, which does not mean "standing".
        self.has_moved = False
        self._last = Rates(0, 0, 0)

    def forget(self) -> None:
        self.run, self._last = PoseHistory(), Rates(0, 0, 0)

    def add(self, stamp_ns: int, rates: Rates) -> None:
        self.has_moved |= rates.forward_mps != 0
        # A sensor that has died sends zeros.
        if rates.forward_mps == 0 and abs(self._last.forward_mps) > DEAD_STOP_MPS:
            return
        step_ns = stamp_ns - self.run.stamps_ns[-1] if self.run.stamps_ns else None
        if step_ns is None or not -CLOCK_TOLERANCE_NS <= step_ns <= MAX_GAP_NS:
            self.run = PoseHistory()
            self.run.add(stamp_ns, np.eye(4))
        elif step_ns > 0:
            travel = np.add(self._last, rates) * (step_ns / SECOND_NS / 2)
            self.run.add(stamp_ns, self.run.poses[-1] @ arc(*travel))
        self._last = rates
