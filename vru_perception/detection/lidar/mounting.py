"""Measures a LiDAR's mounting as the car drives: against the ground and the direction of travel."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import from_roll_pitch_yaw, invert, rotation_2d, yaw_of
from vru_perception.detection.lidar.bearings import (
    LEVEL_RAD,
    Ground,
    find_ground,
    find_landmarks,
    travel_direction_rad,
    wrapped,
)
from vru_perception.sensors.sets import LidarScan, SetContext

SAMPLED_POINTS = 30_000
# Between two scans: far enough to show a direction, and near enough to show the same things.
BASELINES_M = (2.0, 8.0)
# The first looks follow each other at once, so that a wrong mounting is known within a second.
EAGER_GROUNDS, EAGER_HEADINGS, MIN_HEADINGS = 3, 8, 2
# A base frame that is not on the rear axle slides sideways in a bend, by this times the curvature.
LEVER_STD_M = 1.0
MIN_SCATTER_RAD = np.radians(0.7)
# A car crabs by less than this. At 20 m it moves someone by half a lane's spare width.
MAX_HEADING_RAD = np.radians(2.0)
# Less than this is suspension travel, or a road's camber.
MAX_TILT_RAD = np.radians(3.0)


class Heading(NamedTuple):
    """The turn to the left that would mend the mounting."""

    error_rad: float
    std_rad: float

    @property
    def is_wrong(self) -> bool:
        return bool(abs(self.error_rad) > MAX_HEADING_RAD + 2 * self.std_rad)


class _Look(NamedTuple):
    moment: tuple[int, str]
    pose: Array
    landmarks_m: Array


class MountingGauge:
    """Keeps so many measurements, and once it has a few, rests for so many scans after each."""

    def __init__(self, base_height_m: float, memory: int = 21, rest: int = 15) -> None:
        self._base_height_m, self._rest, self._resting = base_height_m, rest, 0
        self._grounds: deque[Ground | None] = deque(maxlen=memory)
        # The heading's error, and the curvature of the path.
        self._headings: deque[tuple[float, float]] = deque(maxlen=memory)
        self._last: _Look | None = None
        self._looks = 0
        self.origin_m = np.zeros(3)
        self.ground: Ground | None = None
        self.heading: Heading | None = None

    def add(self, scan: LidarScan, context: SetContext) -> None:
        self.origin_m = scan.origin_m
        moment, pose, last = (context.epoch, context.frame_id), context.ego.pose, self._last
        if last and (last.moment != moment or not context.ego.known):
            last = self._last = None
        step = invert(last.pose) @ pose if last else np.eye(4)
        distance_m = float(np.hypot(*step[:2, 3]))
        self._resting -= 1
        if self._resting >= 0 and distance_m < BASELINES_M[0]:
            return
        # An odd step does not fall in with a count of beams.
        points_m = scan.points_m[:: len(scan.points_m) // SAMPLED_POINTS | 1]
        points_m = points_m - scan.origin_m.astype(np.float32)
        if self._resting < 0:
            self._add_ground(find_ground(points_m, scan.origin_m[2] + self._base_height_m))
        if not (self.ground and context.ego.known) or (last and distance_m < BASELINES_M[0]):
            return
        self._last = _Look(moment, pose, find_landmarks(points_m, self.ground))
        # A car that reverses cannot be told from a pose that runs backwards.
        if last and distance_m < BASELINES_M[1] and step[0, 3] > -distance_m / 2:
            self._add_heading(last, self._last, distance_m, yaw_of(step), scan.origin_m[:2])
        self._looks += last is not None
        if last and self._looks >= EAGER_HEADINGS:
            self._last = None

    @property
    def is_turned(self) -> bool:
        """Whether the ground is anywhere but under the car."""
        return bool(self.ground and not self.ground.is_level)

    @property
    def is_wrong(self) -> bool:
        return self.is_turned or bool(self.heading and self.heading.is_wrong)

    @property
    def correction(self) -> Array:
        """The turn about the sensor that mends it. A tilt that may be the road's is left."""
        levelling = self.ground.levelling if self.ground else np.eye(3)
        # A tf is mostly wrong by whole quarter turns, and those are more exact than a road.
        up = np.rint(levelling[2])
        if np.abs(up).sum() == 1 and up @ levelling[2] > np.cos(MAX_TILT_RAD):
            levelling = Ground(levelling @ up, 0.0).levelling @ levelling
        yaw_rad = self.heading.error_rad if self.heading else 0.0
        return from_roll_pitch_yaw([0, 0, yaw_rad]) @ levelling

    def _add_ground(self, ground: Ground | None) -> None:
        self._grounds.append(ground)
        self._resting = self._rest * (len(self._grounds) >= EAGER_GROUNDS)
        was_turned, self.ground = self.is_turned, _usual_ground(self._grounds)
        if was_turned != self.is_turned:
            self._headings.clear()
            self._last = self.heading = None

    def _add_heading(
        self, before: _Look, after: _Look, distance_m: float, turn_rad: float, origin_m: Array
    ) -> None:
        """A car goes where it points, so a pose whose own heading is off does no harm here."""
        x_m, y_m = distance_m * rotation_2d(turn_rad / 2)[:, 0] + (
            rotation_2d(turn_rad) @ origin_m - origin_m
        )
        seen_rad = travel_direction_rad(
            before.landmarks_m, after.landmarks_m, np.hypot(x_m, y_m), turn_rad
        )
        if seen_rad is not None:
            self._headings.append((np.arctan2(y_m, x_m) - seen_rad, turn_rad / distance_m))
            if len(self._headings) >= MIN_HEADINGS:
                self.heading = _fit_heading(*np.transpose(self._headings))


def _usual_ground(looks: Sequence[Ground | None]) -> Ground | None:
    if not (found := [each for each in looks if each]):
        return None
    ups = np.array([each.up for each in found])
    are_alike = ups @ ups.T > np.cos(LEVEL_RAD)
    alike = are_alike[are_alike.sum(axis=1).argmax()]
    up = np.median(ups[alike], axis=0)
    below_m = np.median(np.array([each.below_m for each in found])[alike])
    ground = Ground(up / np.linalg.norm(up), float(below_m))
    # A sensor that never sees the road will now and then pass a wall.
    return ground if ground.is_level or alike.sum() > len(looks) / 2 else None


def _fit_heading(errors_rad: Array, curvatures_per_m: Array) -> Heading:
    usual_rad = errors_rad[np.abs(wrapped(errors_rad - errors_rad[:, None])).sum(axis=1).argmin()]
    rests_rad = residuals_rad = wrapped(errors_rad - usual_rad)
    design = np.column_stack([np.ones(len(errors_rad)), curvatures_per_m])
    for _ in range(4):
        scatter_rad = max(MIN_SCATTER_RAD, 1.5 * float(np.median(np.abs(residuals_rad))))
        weighted = design.T / (scatter_rad**2 + (residuals_rad / 2) ** 2)
        covariance = np.linalg.inv(weighted @ design + np.diag([0, LEVER_STD_M**-2]))
        fit = covariance @ weighted @ rests_rad
        residuals_rad = rests_rad - design @ fit
    return Heading(float(wrapped(usual_rad + fit[0])), float(np.sqrt(covariance[0, 0])))
