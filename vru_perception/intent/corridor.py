"""The ground that the car will sweep if it holds its speed and steering. In the base frame."""

import cv2
import numpy as np

from vru_perception.arrays import Array
from vru_perception.geometry import rotation_2d
from vru_perception.sensors.sets import EgoState
from vru_perception.settings import IntentSettings, VehicleSettings

# Under this the sign of the speed and the curvature are odometry noise.
CREEP_MPS = 0.3
# A turning circle of 10 m.
MAX_CURVATURE_PER_M = 0.2
# Steering is held for at most a quarter turn: junctions end there.
MAX_TURN_RAD = np.pi / 2
# Faster than any car in traffic: a jump in the odometry.
MAX_SPEED_MPS = 70.0
MIN_CELL_M = 0.04
MAX_CELLS_ACROSS = 1500


class Corridor:
    def __init__(self, ego: EgoState, vehicle: VehicleSettings, settings: IntentSettings) -> None:
        speed_mps = float(np.clip(np.nan_to_num(ego.speed_mps), -MAX_SPEED_MPS, MAX_SPEED_MPS))
        self.speed_mps = speed_mps if abs(speed_mps) > CREEP_MPS else 0.0
        curvature = ego.yaw_rate_radps / self.speed_mps if self.speed_mps else 0.0
        self._curvature_per_m = np.clip(curvature, -MAX_CURVATURE_PER_M, MAX_CURVATURE_PER_M)
        margin_m = settings.corridor_margin_m
        self._front_m = vehicle.front_m + margin_m
        self._rear_m = -vehicle.rear_overhang_m - margin_m
        self._side_m = vehicle.width_m / 2 + margin_m

        length_m = max(abs(self.speed_mps) * settings.horizon_s, settings.corridor_min_length_m)
        # Footprints overlap by most of their length, so their union has a smooth edge.
        travels_m = np.linspace(0, np.copysign(length_m, self.speed_mps), int(2 * length_m) + 2)
        positions_m, yaws_rad = self._poses(travels_m)
        footprint_m = np.column_stack(
            [np.repeat([self._front_m, self._rear_m], 2), self._side_m * np.array([1, -1, -1, 1])]
        )
        corners_m = positions_m[:, None] + footprint_m @ rotation_2d(yaws_rad).transpose(0, 2, 1)
        low_m, high_m = corners_m.min(axis=(0, 1)), corners_m.max(axis=(0, 1))
        self._cell_m = max(MIN_CELL_M, (high_m - low_m).max() / MAX_CELLS_ACROSS)
        # An empty border, so that points off the map can be clipped onto it.
        self._corner_m = low_m - 2 * self._cell_m
        columns, rows = self._cells(high_m) + 3
        self._mask = np.zeros((rows, columns), np.uint8)
        for corners in self._cells(corners_m):
            cv2.fillConvexPoly(self._mask, corners, 1)

    def contains(self, points_m: Array) -> Array:
        """For points of shape (..., 2)."""
        cells = self._cells(points_m)
        rows, columns = self._mask.shape
        return self._mask[cells[..., 1].clip(0, rows - 1), cells[..., 0].clip(0, columns - 1)] > 0

    def meets_car(self, paths_m: Array, times_s: Array) -> Array:
        """For paths of shape (..., time, 2): whether each point is where the car is then."""
        positions_m, yaws_rad = self._poses(self.speed_mps * times_s)
        x_m, y_m = np.moveaxis(paths_m - positions_m, -1, 0)
        cos, sin = np.cos(yaws_rad), np.sin(yaws_rad)
        ahead_m, left_m = cos * x_m + sin * y_m, cos * y_m - sin * x_m
        # Covers the ground between two steps, which a fast car would otherwise leap.
        stride_m = abs(self.speed_mps) * (times_s[1] - times_s[0]) / 2
        lengthwise = (ahead_m > self._rear_m - stride_m) & (ahead_m < self._front_m + stride_m)
        return lengthwise & (np.abs(left_m) < self._side_m)

    def outline_m(self) -> Array:
        contour = cv2.findContours(self._mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
        return cv2.approxPolyDP(contour, 2.0, True)[:, 0] * self._cell_m + self._corner_m

    def _cells(self, points_m: Array) -> Array:
        return np.rint((points_m - self._corner_m) / self._cell_m).astype(np.int32)

    def _poses(self, travels_m: Array) -> tuple[Array, Array]:
        """An arc, and from its end a straight line."""
        arc_limit_m = MAX_TURN_RAD / max(abs(self._curvature_per_m), 1e-9)
        arcs_m = travels_m.clip(-arc_limit_m, arc_limit_m)
        yaws_rad = self._curvature_per_m * arcs_m
        chords_m = arcs_m * np.sinc(yaws_rad / (2 * np.pi))
        ends = chords_m * np.exp(0.5j * yaws_rad) + (travels_m - arcs_m) * np.exp(1j * yaws_rad)
        return np.column_stack([ends.real, ends.imag]), yaws_rad
