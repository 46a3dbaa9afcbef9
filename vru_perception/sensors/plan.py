"""The planner's path for the car, if one is published."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, transform
from vru_perception.sensors.sets import PLAN_STEP_M
from vru_perception.sensors.transforms import TransformBuffer

NO_PLAN_M = np.zeros((0, 2))
# Beyond every sensor's reach.
LENGTH_M = 200.0
# Farther off it than this, or turned more against it, the car is not following the plan.
MAX_OFFSET_M = 2.0
MAX_ANGLE_RAD = np.radians(35)


class Plan:
    def __init__(self, frame_id: str, stamp_ns: int, points_m: Array) -> None:
        self.frame_id, self.stamp_ns = frame_id, stamp_ns
        # A planner repeats a point where the car is to wait.
        moved = np.append(True, np.diff(points_m[:, :2], axis=0).any(axis=1))
        self._points_m = points_m[moved[: len(points_m)]]

    def fix_to_ground(self, frame: str, frame_from_own: Array) -> None:
        """A plan in a frame of the car must not travel on with the car."""
        self.frame_id, self._points_m = frame, transform(frame_from_own, self._points_m)

    def ahead_m(self, transforms: TransformBuffer, frame: str, stamp_ns: int, car: Array) -> Array:
        """From beside the car on, at even steps, in the base frame. Empty if it is not on it."""
        frame_from_own = transforms.lookup(frame, self.frame_id, stamp_ns, hold=True)
        if frame_from_own is None or len(self._points_m) < 2:
            return NO_PLAN_M
        points_m = transform(invert(car) @ frame_from_own, self._points_m)[:, :2]
        legs_m = np.diff(points_m, axis=0)
        lengths_m = np.hypot(*legs_m.T).clip(min=1e-9)
        along_m = (-(points_m[:-1] * legs_m).sum(axis=1) / lengths_m).clip(0, lengths_m)
        offsets_m = np.hypot(*(points_m[:-1] + legs_m * (along_m / lengths_m)[:, None]).T)
        offsets_m[np.abs(legs_m[:, 0]) < np.cos(MAX_ANGLE_RAD) * lengths_m] = np.inf
        leg, travels_m = offsets_m.argmin(), np.append(0, np.cumsum(lengths_m))
        start_m = travels_m[leg] + along_m[leg]
        steps_m = np.arange(start_m, min(start_m + LENGTH_M, travels_m[-1]), PLAN_STEP_M)
        if offsets_m[leg] > MAX_OFFSET_M or len(steps_m) < 2:
            return NO_PLAN_M
        return np.column_stack([np.interp(steps_m, travels_m, axis) for axis in points_m.T])
