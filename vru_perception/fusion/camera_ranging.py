"""Places a box without LiDAR: by ground contact first, and by body height second."""

from dataclasses import dataclass

import numpy as np

from vru_perception.arrays import Array
from vru_perception.detection.detections import CameraBoxes
from vru_perception.fusion.observations import ray_covariance
from vru_perception.geometry import invert

ADULT_HEIGHT_M = 1.7
# Wide enough that ground contact, where it is any good, can show a child to be one.
HEIGHT_RELATIVE_STD = 0.2
# From a toddler to a tall rider, with room for a loose box.
PLAUSIBLE_HEIGHT_M = (0.75, 2.3)
# The car pitches, and the road is not a plane.
GROUND_TILT_STD_RAD = 0.008
GROUND_HEIGHT_STD_M = 0.08
EDGE_PX = 2.0
MAX_RANGE_M = 200.0


@dataclass(frozen=True)
class BoxRays:
    """The lines of sight of one camera's boxes, in the base frame at the stamp of the set."""

    base_from_camera: Array
    headings: Array  # horizontal unit vectors to the middle of each box
    foot_slopes: Array  # rise per metre of range, to the bottom edge
    head_slopes: Array
    feet_in_view: Array

    @classmethod
    def of(cls, camera: CameraBoxes, car_pose: Array) -> "BoxRays":
        left, top, right, bottom = camera.boxes.xyxy_px.T.astype(np.float64)
        pose, model = invert(car_pose) @ camera.view.pose, camera.view.model
        edges_px = np.column_stack([np.tile((left + right) / 2, 2), np.concatenate([bottom, top])])
        rays = model.rays(edges_px) @ pose[:3, :3].T
        rays /= np.maximum(np.hypot(rays[:, 0], rays[:, 1]), 1e-6)[:, None]
        feet, heads = np.split(rays, 2)
        headings = feet[:, :2] + heads[:, :2]
        headings /= np.maximum(np.linalg.norm(headings, axis=1, keepdims=True), 1e-6)
        return cls(pose, headings, feet[:, 2], heads[:, 2], bottom < model.height_px - EDGE_PX)

    @property
    def origin_m(self) -> Array:
        return self.base_from_camera[:3, 3]

    @property
    def heights_per_m(self) -> Array:
        """The height that each box would have at a range of one metre."""
        return np.maximum(np.abs(self.head_slopes - self.foot_slopes), 1e-4)


def range_by_camera(rays: BoxRays, index: int, ground_plane: Array) -> tuple[Array, Array, float]:
    """Body centre and its covariance in the base frame, and body height."""
    heading, origin_m = rays.headings[index], rays.origin_m
    height_per_m = rays.heights_per_m[index]
    above_ground_m = origin_m[2] - ground_plane[:2] @ origin_m[:2] - ground_plane[2]
    ground_slope = ground_plane[:2] @ heading
    descent = ground_slope - rays.foot_slopes[index]
    by_ground_m = above_ground_m / descent if descent > 1e-4 and above_ground_m > 0 else np.inf
    range_m = min(ADULT_HEIGHT_M / height_per_m, MAX_RANGE_M)
    relative_std = HEIGHT_RELATIVE_STD

    if not rays.feet_in_view[index]:
        # The feet are nearer than the image's lower edge, and a cut box overstates the range.
        range_m, relative_std = 0.8 * min(range_m, by_ground_m), 0.3
        top_m = above_ground_m + (rays.head_slopes[index] - ground_slope) * range_m
        height_m = float(np.clip(top_m, *PLAUSIBLE_HEIGHT_M))
    else:
        if PLAUSIBLE_HEIGHT_M[0] < by_ground_m * height_per_m < PLAUSIBLE_HEIGHT_M[1]:
            ground_error_m = np.hypot(GROUND_HEIGHT_STD_M, GROUND_TILT_STD_RAD * by_ground_m)
            weights = np.array([ground_error_m / above_ground_m, HEIGHT_RELATIVE_STD]) ** -2
            range_m = np.exp(np.average(np.log([by_ground_m, range_m]), weights=weights))
            relative_std = weights.sum() ** -0.5
        height_m = range_m * height_per_m

    top_z_m = origin_m[2] + rays.head_slopes[index] * range_m
    centre_m = np.append(origin_m[:2] + heading * range_m, top_z_m - height_m / 2)
    # The nearest foot or wheel is not under the body's centre, whatever the range.
    along_m, across_m = np.hypot(0.3, relative_std * range_m), np.hypot(0.12, 0.004 * range_m)
    return centre_m, ray_covariance(heading, along_m, across_m), float(height_m)
