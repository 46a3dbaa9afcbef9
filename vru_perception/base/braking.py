"""How a vehicle stops: it holds its speed for a delay, and then slows at a steady rate."""

from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array

# From someone's first showing, or first step, until their track says so: two more frames.
NOTICE_S = 0.2


class Braking(NamedTuple):
    delay_s: float
    rate_mps2: float

    def lead_s(self, speed_mps: float) -> float:
        """How long before it would reach a place it must be told to stop there."""
        return self.delay_s + abs(speed_mps) / (2 * self.rate_mps2)

    def after_noticing(self) -> "Braking":
        """Counted from the frame in which someone first shows."""
        return self._replace(delay_s=self.delay_s + NOTICE_S)

    def stopping_distance_m(self, speed_mps: float) -> float:
        return abs(speed_mps) * self.lead_s(speed_mps)

    def top_speeds_mps(self, rooms_m: Array, oncoming_mps: Array | float = 0.0) -> Array:
        """The highest from which it stands before it meets someone who is so far ahead."""
        lost_mps = self.rate_mps2 * self.delay_s + oncoming_mps
        left_m = np.maximum(rooms_m - oncoming_mps * self.delay_s, 0)
        return np.asarray(np.sqrt(lost_mps**2 + 2 * self.rate_mps2 * left_m) - lost_mps)
