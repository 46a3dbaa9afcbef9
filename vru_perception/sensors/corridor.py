"""The ground that the car will sweep at its present speed, in the base frame.

It follows the plan if there is one, and otherwise holds its steering.
"""

from functools import cached_property

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import rotation_2d
from vru_perception.sensors.sets import PLAN_STEP_M, EgoState
from vru_perception.settings import IntentSettings, VehicleSettings

# Under this the sign of the speed and the curvature are odometry noise.
CREEP_MPS = 0.3
# A turning circle of 10 m.
MAX_CURVATURE_PER_M = 0.2
# A bend of 200 m radius.
STRAIGHT_PER_M = 0.005
# Steering is held for at most a quarter turn: junctions end there.
MAX_TURN_RAD = np.pi / 2
# Faster than any car in traffic: a jump in the odometry.
MAX_SPEED_MPS = 70.0
# A car that is beside its plan is back on it after this far.
REJOIN_M = 15.0
MIN_CELL_M = 0.04
MAX_CELLS_ACROSS = 1500
# OpenCV's limit.
MAX_REMAP_ROWS = 2**15 - 2


class Corridor:
    def __init__(self, ego: EgoState, vehicle: VehicleSettings, settings: IntentSettings) -> None:
        speed_mps = float(np.clip(np.nan_to_num(ego.speed_mps), -MAX_SPEED_MPS, MAX_SPEED_MPS))
        self.speed_mps = speed_mps if abs(speed_mps) > CREEP_MPS else 0.0
        curvature = np.nan_to_num(ego.yaw_rate_radps) / self.speed_mps if self.speed_mps else 0.0
        self._curvature_per_m = np.clip(curvature, -MAX_CURVATURE_PER_M, MAX_CURVATURE_PER_M)
        margin_m = self._margin_m = settings.corridor_margin_m
        self._front_m = vehicle.front_m + margin_m
        self._rear_m = -vehicle.rear_overhang_m - margin_m
        self._side_m = vehicle.width_m / 2 + margin_m

        self._plan_m = ego.plan_m
        direction = np.sign(ego.plan_m[1, 0] - ego.plan_m[0, 0]) if len(ego.plan_m) else 0
        # A car that rolls back is not following a plan that leads forwards.
        self.is_planned = bool(direction) and direction * self.speed_mps >= 0
        self._direction = direction if self.is_planned else np.sign(self.speed_mps) or 1

        length_m = max(abs(self.speed_mps) * settings.horizon_s, settings.corridor_min_length_m)
        self.length_m = length_m
        # In a bend, footprints overlap by most of their length, so that their union is smooth.
        is_straight = not self.is_planned and abs(self._curvature_per_m) < STRAIGHT_PER_M
        spacing_m = max(self._front_m - self._rear_m, 1) / (2 if is_straight else 10)
        travels_m = np.linspace(0, self._direction * length_m, int(length_m / spacing_m) + 2)
        positions_m, yaws_rad = self._poses(travels_m)
        footprint_m = np.column_stack(
            [np.repeat([self._front_m, self._rear_m], 2), self._side_m * np.array([1, -1, -1, 1])]
        )
        corners_m = positions_m[:, None] + footprint_m @ rotation_2d(yaws_rad).transpose(0, 2, 1)
        low_m, high_m = corners_m.min(axis=(0, 1)), corners_m.max(axis=(0, 1))
        self._middle_m, self._half_size_m = (low_m + high_m) / 2, (high_m - low_m) / 2
        self._cell_m = max(MIN_CELL_M, (high_m - low_m).max() / MAX_CELLS_ACROSS)
        # An empty border, so that the outline is closed.
        self._corner_m = low_m - 2 * self._cell_m
        self._footprints_m = corners_m

    @cached_property
    def _mask(self) -> Array:
        """Drawn only when asked for, since detection and fusion need the course alone."""
        footprints = self._cells(self._footprints_m)
        columns, rows = footprints.max(axis=(0, 1)) + 3
        mask = np.zeros((rows, columns), np.uint8)
        for corners in footprints:
            cv2.fillConvexPoly(mask, corners, 1)
        return mask

    @property
    def is_reversing(self) -> bool:
        return bool(self._direction < 0)

    def may_reach(self, points_m: Array, reach_m: Array) -> Array:
        """False for points (..., 2) that are surely outside, even if moved so far on each axis."""
        is_near = np.abs(points_m - self._middle_m) < self._half_size_m + reach_m
        return is_near[..., 0] & is_near[..., 1]

    def contains(self, x_m: Array, y_m: Array) -> Array:
        """For float32 points in rows."""
        columns, rows = (
            ((axis_m - corner_m) * float(1 / self._cell_m)).reshape(len(x_m), -1)
            for axis_m, corner_m in zip((x_m, y_m), self._corner_m.tolist(), strict=True)
        )
        parts = (slice(at, at + MAX_REMAP_ROWS) for at in range(0, len(x_m), MAX_REMAP_ROWS))
        found = [cv2.remap(self._mask, columns[p], rows[p], cv2.INTER_NEAREST) for p in parts]
        return np.concatenate(found).view(bool).reshape(x_m.shape)

    def meets_car(
        self, x_m: Array, y_m: Array, times_s: Array, steps: Array, slack_m: Array | float = 0.0
    ) -> Array:
        """Whether each point (row, draw) is within the slack of the car, at its row's step."""
        positions_m, yaws_rad = self._poses(self.speed_mps * times_s)
        cos, sin = np.cos(yaws_rad), np.sin(yaws_rad)
        ahead_m = (
            cos * positions_m[:, 0] + sin * positions_m[:, 1] + (self._front_m + self._rear_m) / 2
        )
        left_m = cos * positions_m[:, 1] - sin * positions_m[:, 0]
        by_step = np.array([cos, sin, ahead_m, left_m], np.float32)
        cos, sin, ahead_m, left_m = by_step.take(steps, axis=1)[..., None]
        # Covers the ground between two steps, which a fast car would otherwise leap.
        stride_m = abs(self.speed_mps) * (times_s[1] - times_s[0])
        half_length_m = float(self._front_m - self._rear_m + stride_m) / 2
        lengthwise = np.abs(cos * x_m + sin * y_m - ahead_m) < half_length_m + slack_m
        return lengthwise & (np.abs(cos * y_m - sin * x_m - left_m) < self._side_m + slack_m)

    def leading_edge_m(self, travels_m: Array) -> Array:
        """Three places across the car's leading end (travel, place, 2), after each travel."""
        positions_m, yaws_rad = self._poses(self._direction * travels_m)
        end_m = (
            self._front_m if self._direction > 0 else self._rear_m
        ) - self._direction * self._margin_m
        edge_m = np.column_stack(
            [np.full(3, end_m), (self._side_m - self._margin_m) * np.array([-1, 0, 1])]
        )
        return np.asarray(positions_m[:, None] + edge_m @ rotation_2d(yaws_rad).transpose(0, 2, 1))

    def outline_m(self) -> Array:
        contour = cv2.findContours(self._mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
        return cv2.approxPolyDP(contour, 2.0, True)[:, 0] * self._cell_m + self._corner_m

    def _cells(self, points_m: Array) -> Array:
        return np.rint((points_m - self._corner_m) / self._cell_m).astype(np.int32)

    def _poses(self, travels_m: Array) -> tuple[Array, Array]:
        return self._on_plan(np.abs(travels_m)) if self.is_planned else self._on_arc(travels_m)

    def _on_plan(self, travels_m: Array) -> tuple[Array, Array]:
        """From where the car is, easing onto the plan, and straight on from its end."""
        plan_m = self._plan_m @ [1, 1j]
        marks_m = PLAN_STEP_M * np.arange(len(plan_m))
        plan_m = plan_m - plan_m[0] * (1 - marks_m / REJOIN_M).clip(min=0)
        headings_rad = np.unwrap(np.angle(np.gradient(plan_m) * self._direction))
        yaws_rad = np.interp(travels_m, marks_m, headings_rad)
        overrun_m = self._direction * (travels_m - marks_m[-1]).clip(min=0)
        ends = np.interp(travels_m, marks_m, plan_m) + overrun_m * np.exp(1j * yaws_rad)
        return np.column_stack([ends.real, ends.imag]), yaws_rad

    def _on_arc(self, travels_m: Array) -> tuple[Array, Array]:
        """And from its end, a straight line."""
        arc_limit_m = MAX_TURN_RAD / max(abs(self._curvature_per_m), 1e-9)
        arcs_m = travels_m.clip(-arc_limit_m, arc_limit_m)
        yaws_rad = self._curvature_per_m * arcs_m
        chords_m = arcs_m * np.sinc(yaws_rad / (2 * np.pi))
        ends = chords_m * np.exp(0.5j * yaws_rad) + (travels_m - arcs_m) * np.exp(1j * yaws_rad)
        return np.column_stack([ends.real, ends.imag]), yaws_rad
