"""Ordinary sensor faults, put on a simulated world's readings."""

from dataclasses import dataclass

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation.scenario import Fault

# Late enough that the sensor has been seen to work, and well before a warning is due.
FAULTS_BEGIN_S = 0.5
_DEFOCUS_PX = 8.0
# The part of the picture's width, from its left edge, that mud leaves clear.
_UNCOVERED_SHARE, _MUD_GREY = 0.4, 30
_BLOCKED_HALF_ANGLE_RAD = np.radians(40)
_SHORT_RANGE_M = 8.0


@dataclass(frozen=True)
class Faults:
    names: tuple[Fault, ...] = ()

    def shown_s(self, sensor: str, time_s: float) -> float:
        """The moment that a reading shows. A frozen one still gets fresh noise."""
        return min(time_s, FAULTS_BEGIN_S) if f"frozen_{sensor}" in self.names else time_s

    def picture(self, image: Array, time_s: float) -> Array:
        if self._has("defocused_camera", time_s):
            image = cv2.GaussianBlur(image, (0, 0), _DEFOCUS_PX)
        if self._has("covered_camera", time_s):
            image = image.copy()
            image[:, round(_UNCOVERED_SHARE * image.shape[1]) :] = _MUD_GREY
        return image

    def scan(self, points: Array, time_s: float) -> Array:
        if self._has("blocked_lidar", time_s):
            bearings_rad = np.arctan2(points[:, 1], points[:, 0])
            points = points[np.abs(bearings_rad) > _BLOCKED_HALF_ANGLE_RAD]
        if self._has("short_lidar", time_s):
            points = points[np.hypot(points[:, 0], points[:, 1]) < _SHORT_RANGE_M]
        return points

    def _has(self, name: Fault, time_s: float) -> bool:
        return name in self.names and time_s >= FAULTS_BEGIN_S
