"""Remembers whoever was in the car's path when their track ended.

Someone small or lying drops below the sensors' view as the car comes up to them. That must not
set the car going again.
"""

from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import to_ns
from vru_perception.intent.state import BLIND_RING_M
from vru_perception.settings import VehicleSettings
from vru_perception.tracking.tracks import Tracks

# Long enough to find them again. Next to the car no sensor can, so there it is long enough for
# someone to look, and yet a ghost does not strand the vehicle.
HOLD_NS, HOLD_AT_CAR_NS = to_ns(1.5), to_ns(30.0)
# A track this near is the same person under a new id.
SAME_PERSON_M = 1.0


class Lost(NamedTuple):
    position_m: Array
    stamp_ns: int


class LostPeople:
    def __init__(self, vehicle: VehicleSettings) -> None:
        self._vehicle = vehicle
        self._known: dict[int, Lost] = {}
        self._frame = 0, ""

    def update(self, tracks: Tracks, are_in_path: Array) -> dict[int, Lost]:
        """By id, those who are lost now. `are_in_path` has a flag for each track."""
        context, ids = tracks.context, tracks.ids.tolist()
        if self._frame != (frame := (context.epoch, context.frame_id)):
            self._frame, self._known = frame, {}
        lost = {n: at for n, at in self._known.items() if n not in ids and self._holds(at, tracks)}
        self._known = lost | {
            ids[row]: Lost(tracks.states[row, :2], context.stamp_ns)
            for row in np.flatnonzero(are_in_path)
        }
        return lost

    def _holds(self, lost: Lost, tracks: Tracks) -> bool:
        car, pose = self._vehicle, tracks.context.ego.pose
        x_m, y_m = (lost.position_m - pose[:2, 3]) @ pose[:2, :2]
        outside_m = max(x_m - car.front_m, -car.rear_overhang_m - x_m, abs(y_m) - car.width_m / 2)
        hold_ns = HOLD_AT_CAR_NS if 0 < outside_m < BLIND_RING_M else HOLD_NS
        is_found = (np.hypot(*(tracks.states[:, :2] - lost.position_m).T) < SAME_PERSON_M).any()
        return not is_found and tracks.context.stamp_ns - lost.stamp_ns < hold_ns
