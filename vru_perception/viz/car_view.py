"""A `/vru/objects` message's geometry in the base frame, where a view follows the car."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, rotation_2d, transform, yaw_of
from vru_perception.messages.fields import read_pose

# Paths bend gently, so this many pieces look smooth.
PATH_STEPS = 8
# Where along a path its uncertainty is drawn: half way, and at the end.
ELLIPSE_STEPS = [PATH_STEPS // 2, PATH_STEPS]
# Fainter paths could not be seen.
MIN_PATH_WEIGHT = 0.02
# In a crowd, the paths of the rest would hide those that matter. Warned people always have theirs.
NEAREST_WITH_PATHS = 16
_CIRCLE = np.exp(2j * np.pi * np.arange(17) / 16)


@dataclass(frozen=True)
class Paths:
    """A row for each path of the set."""

    owners: Array  # the road user's place in the message
    weights: Array
    points_m: Array  # (path, PATH_STEPS + 1, 3): on the ground, from the person's feet
    ellipses: Array  # (path, ELLIPSE_STEPS, 3), as `CarView.ellipses` is


class CarView:
    """Arrays have a row for each road user. Angles are yaws, and NaN when they are not known."""

    def __init__(self, objects: Any) -> None:
        self.objects, self.users = objects, objects.objects
        self.car_pose = read_pose(objects.ego_pose.position, objects.ego_pose.orientation)
        self.car_yaw_rad = yaw_of(self.car_pose)
        self._base_from_frame = invert(self.car_pose)
        self.corridor_m = transform(self._base_from_frame, _vectors(objects.corridor.points))
        self.sizes_m = _vectors([user.size for user in self.users])
        self._feet_in_frame_m = _vectors([user.pose.pose.position for user in self.users])
        self._feet_in_frame_m[:, 2] -= self.sizes_m[:, 2] / 2
        self.feet_m = transform(self._base_from_frame, self._feet_in_frame_m)
        angles_rad = np.reshape([_angles_rad(user) for user in self.users], (-1, 3))
        heading_rad, self.facing_rad, self.gaze_rad = angles_rad.T - self.car_yaw_rad
        # Of the body's box: along the travel, or else the chest, or else the car.
        self.yaws_rad = np.nan_to_num(np.where(np.isnan(heading_rad), self.facing_rad, heading_rad))

    def in_base_m(self, point: Any) -> Array:
        """For a geometry_msgs/Point in the message's frame."""
        return transform(self._base_from_frame, _vectors([point]))[0]

    @cached_property
    def ellipses(self) -> Array:
        """One standard deviation of each position: both half axes in metres, and the yaw."""
        covariances_m2 = np.reshape([user.pose.covariance for user in self.users], (-1, 36))
        return self._ellipses(*covariances_m2[:, [0, 1, 7]].T)

    @cached_property
    def corners_m(self) -> Array:
        """Four on the ground, then the four above them."""
        unit = [[x / 2, y / 2, z] for z in (0, 1) for x, y in ((1, 1), (1, -1), (-1, -1), (-1, 1))]
        corners_m = self.sizes_m[:, None] * unit
        corners_m[..., :2] = corners_m[..., :2] @ rotation_2d(-self.yaws_rad)
        return corners_m + self.feet_m[:, None]

    @cached_property
    def paths(self) -> Paths:
        drawn = [
            (row, path)
            for row, user in enumerate(self.users)
            if row < NEAREST_WITH_PATHS or user.warning
            for path in user.paths
            if path.weight >= MIN_PATH_WEIGHT and len(path.x_m)
        ]
        owners = np.array([row for row, _ in drawn], int)
        lengths = np.array([len(path.x_m) for _, path in drawn], int)[:, None]
        steps = -(-lengths * np.arange(1, PATH_STEPS + 1) // PATH_STEPS) - 1
        picks = steps + lengths.cumsum(axis=0) - lengths

        def column(name: str) -> Array:
            return np.concatenate([[], *(getattr(path, name) for _, path in drawn)])[picks]

        points_m = np.repeat(self._feet_in_frame_m[owners, None], PATH_STEPS + 1, axis=1)
        points_m[:, 1:, 0], points_m[:, 1:, 1] = column("x_m"), column("y_m")
        ellipses = self._ellipses(column("var_x_m2"), column("cov_xy_m2"), column("var_y_m2"))
        return Paths(
            owners,
            np.array([path.weight for _, path in drawn]),
            transform(self._base_from_frame, points_m),
            ellipses[:, np.subtract(ELLIPSE_STEPS, 1)],
        )

    def _ellipses(self, xx_m2: Array, xy_m2: Array, yy_m2: Array) -> Array:
        mean_m2, half_gap_m2 = (xx_m2 + yy_m2) / 2, np.hypot((xx_m2 - yy_m2) / 2, xy_m2)
        axes_m = np.sqrt(np.maximum([mean_m2 + half_gap_m2, mean_m2 - half_gap_m2], 0))
        yaws_rad = np.arctan2(2 * xy_m2, xx_m2 - yy_m2) / 2 - self.car_yaw_rad
        return np.stack([*axes_m, yaws_rad], axis=-1)


def ellipse_outlines_m(centres_m: Array, ellipses: Array) -> Array:
    """Closed lines (ellipse, point, 3)."""
    long_m, short_m, yaws_rad = ellipses.T[..., None]
    flat_m = (long_m * _CIRCLE.real + 1j * short_m * _CIRCLE.imag) * np.exp(1j * yaws_rad)
    return centres_m[:, None] + np.stack([flat_m.real, flat_m.imag, np.zeros(flat_m.shape)], -1)


def arrows_m(starts_m: Array, yaws_rad: Array, length_m: float) -> Array:
    """Level arrows (arrow, point, 3), each one line that runs to the tip, a barb, and the other."""
    outline = np.array([0, 1, 0.7 + 0.2j, 1, 0.7 - 0.2j])
    flat_m = length_m * outline * np.exp(1j * yaws_rad[:, None])
    return starts_m[:, None] + np.stack([flat_m.real, flat_m.imag, np.zeros(flat_m.shape)], -1)


def _vectors(messages: Any) -> Array:
    return np.array([(each.x, each.y, each.z) for each in messages], float).reshape(-1, 3)


def _angles_rad(user: Any) -> tuple[float, float, float]:
    turn = user.pose.pose.orientation
    heading_rad = 2 * np.arctan2(turn.z, turn.w) if user.heading_known else np.nan
    return heading_rad, user.facing_rad, user.head_yaw_rad
