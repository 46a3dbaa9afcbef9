"""Keeps a few moments, spread over a drive of any length, and makes each camera's shots of them."""

from collections import defaultdict
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.geometry import invert, transform
from vru_perception.sensors import pixels as pixel_tools
from vru_perception.sensors.ego import EgoMotion
from vru_perception.sensors.sets import CameraView, LidarScan, SensorSet
from vru_perception.tools.measuring.outlines import scan_outlines
from vru_perception.tools.measuring.overlay import Shot

MAX_MOMENTS = 28
MAX_SIDE_PX = 960
# Moments are spaced by the way driven. Traffic also changes the view of a car that stands.
STANDING_MPS = 0.5
FIRST_SPACING_M = 0.1
# Outlines within this angle of a camera's axis are kept, as its stated lens may be far too narrow.
WIDEST_RAD = np.radians(75)


@dataclass(frozen=True)
class _Picture:
    grey: Array
    view: CameraView  # with its pose on the car
    optical_from_base: Array  # the base frame at the stamp of the set


@dataclass(frozen=True)
class _Moment:
    scans: list[LidarScan]
    pictures: list[_Picture]
    speed_mps: float
    yaw_rate_radps: float


class Moments:
    def __init__(self, ego: EgoMotion) -> None:
        self._ego = ego
        self._kept: list[_Moment] = []
        self._spacing_m, self._due_m = FIRST_SPACING_M, 0.0
        self._last_ns: int | None = None
        self.driven_m = 0.0
        # The newest of each camera, with its pose on the car.
        self.views: dict[str, CameraView] = {}

    def add(self, sensor_set: SensorSet) -> None:
        context, ego = sensor_set.context, sensor_set.context.ego
        speed_mps, yaw_rate_radps = np.nan_to_num([ego.speed_mps, ego.yaw_rate_radps])
        step_s = np.clip((context.stamp_ns - (self._last_ns or context.stamp_ns)) / SECOND_NS, 0, 1)
        self._last_ns = context.stamp_ns
        self.driven_m += abs(speed_mps) * step_s
        self._due_m -= (abs(speed_mps) + STANDING_MPS) * step_s
        for view in (frame.view for frame in sensor_set.frames):
            car = self._ego.pose(context.frame_id, view.stamp_ns)
            mounting = invert(ego.pose if car is None else car) @ view.pose
            self.views[view.name] = replace(view, pose=mounting)
        if self._due_m > 0 or not (sensor_set.scans and sensor_set.frames):
            return
        pictures = [
            _Picture(_grey(f.pixels), self.views[f.view.name], invert(f.view.pose) @ ego.pose)
            for f in sensor_set.frames
        ]
        self._kept.append(_Moment(sensor_set.scans, pictures, speed_mps, yaw_rate_radps))
        if len(self._kept) > MAX_MOMENTS:
            # A third goes, so that there are never far fewer than there may be.
            del self._kept[1::3]
            self._spacing_m = max(1.5 * self._spacing_m, self.driven_m / len(self._kept))
        self._due_m = self._spacing_m

    def shots(self) -> dict[str, list[Shot]]:
        """By camera."""
        shots = defaultdict(list)
        for moment in self._kept:
            points_m, across = map(np.vstack, zip(*map(scan_outlines, moment.scans), strict=True))
            velocities_mps = -np.cross([0, 0, moment.yaw_rate_radps], points_m)
            velocities_mps[:, 0] -= moment.speed_mps
            for picture in moment.pictures:
                model, newest = picture.view.model, self.views[picture.view.name].model
                if (model.width_px, model.height_px) != (newest.width_px, newest.height_px):
                    continue
                seen_m = transform(picture.optical_from_base, points_m)
                ahead = seen_m[:, 2] > np.cos(WIDEST_RAD) * np.linalg.norm(seen_m, axis=1)
                turn = picture.optical_from_base[:3, :3].T
                shots[picture.view.name].append(
                    Shot(
                        picture.grey,
                        seen_m[ahead],
                        across[ahead] @ turn,
                        velocities_mps[ahead] @ turn,
                    )
                )
        return shots


def _grey(pixels: Array) -> Array:
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return pixel_tools.scale_down(grey, MAX_SIDE_PX)
