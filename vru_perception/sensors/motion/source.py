"""What every source of the car's motion gives: an unbroken run of poses of the base frame."""

from math import copysign, hypot
from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.geometry import invert, yaw_of
from vru_perception.sensors.transforms import PoseHistory

# Long enough that 10 ms of jitter in the poses' stamps is 5% of the speed.
SPEED_WINDOW_NS = to_ns(0.2)
MIN_SPEED_WINDOW_NS = to_ns(0.02)
# Faster than any car in traffic.
MAX_SPEED_MPS = 70.0
# No car stops from this speed between two poses.
DEAD_STOP_MPS = 3.0


class Rates(NamedTuple):
    """In the base frame."""

    forward_mps: float
    left_mps: float
    yaw_radps: float

    @property
    def speed_mps(self) -> float:
        return copysign(hypot(self.forward_mps, self.left_mps), self.forward_mps)


class Source:
    def __init__(self, name: str) -> None:
        self.name = name
        # Replaced whenever the poses do not continue from the earlier ones.
        self.run = PoseHistory()

    def forget(self) -> None:
        self.run = PoseHistory()

    def step(self, from_ns: int, until_ns: int) -> Array | None:
        """Where the car is at the second stamp, seen from where it was at the first."""
        stamps_ns = self.run.stamps_ns
        if len(stamps_ns) < 2 or from_ns < stamps_ns[0] - MIN_SPEED_WINDOW_NS:
            return None
        start, end = self.run.at(from_ns), self.run.at(until_ns)
        return None if start is None or end is None else invert(start) @ end

    def window_ns(self, stamp_ns: int) -> int:
        stamps_ns = self.run.stamps_ns
        return min(SPEED_WINDOW_NS, stamp_ns - stamps_ns[0]) if stamps_ns else 0

    def rates(self, stamp_ns: int) -> Rates | None:
        """The means over the window that ends at the stamp."""
        window_ns = self.window_ns(stamp_ns)
        if window_ns < MIN_SPEED_WINDOW_NS:
            return None
        step = self.step(stamp_ns - window_ns, stamp_ns)
        if step is None:
            return None
        yaw_rad, (x_m, y_m) = yaw_of(step), step[:2, 3]
        cos, sin = np.cos(yaw_rad / 2), np.sin(yaw_rad / 2)
        travel = cos * x_m + sin * y_m, cos * y_m - sin * x_m, yaw_rad
        return Rates(*(float(each) * SECOND_NS / window_ns for each in travel))


def arc(forward_m: float, left_m: float, yaw_rad: float) -> Array:
    """The step of a car that turns steadily on level ground."""
    cos, sin = np.cos([yaw_rad, yaw_rad / 2]), np.sin([yaw_rad, yaw_rad / 2])
    step = np.eye(4)
    step[:2, :2] = [[cos[0], -sin[0]], [sin[0], cos[0]]]
    step[:2, 3] = cos[1] * forward_m - sin[1] * left_m, sin[1] * forward_m + cos[1] * left_m
    return step
