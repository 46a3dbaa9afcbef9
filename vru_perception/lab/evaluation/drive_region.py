"""The part of a drive in which everyone is labelled."""

from dataclasses import dataclass
from math import inf

import numpy as np

from vru_perception.base.arrays import Array


@dataclass(frozen=True)
class Region:
    """A sector about straight ahead, which travels with the car. By default it is everywhere."""

    within_m: float = inf
    sector_deg: float = 360.0
    # Someone with fewer LiDAR returns need not be found, and is no ghost if they are.
    min_returns: int = 0

    def contains(self, ahead_left_m: Array) -> Array:
        ahead_m, left_m = ahead_left_m.T
        is_in_sector = np.degrees(np.abs(np.arctan2(left_m, ahead_m))) <= self.sector_deg / 2
        return is_in_sector & (np.hypot(ahead_m, left_m) < self.within_m)


EVERYWHERE = Region()
