"""Places boxes without LiDAR, by weighing ground contact against body size at every range."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import invert
from vru_perception.detection.detections import CameraBoxes
from vru_perception.fusion import body_sizes
from vru_perception.fusion.body_sizes import about, normal

EDGE_PX = 2.0
MAX_RANGE_M = 200.0
# 45°, which is about the edge of a forward camera.
MIN_AHEAD_COSINE = 0.7
# The heights tried for each box, 2.5% apart: from someone lying down to a tall rider.
BOX_HEIGHTS_M = np.geomspace(0.2, 2.6, 104)
# How far a box's lower edge lies above the ground plane. Rows: share of all boxes, then mean and
# standard deviation, each as metres and as metres per metre of range.
FOOTINGS = np.array(
    [
        (0.68, 0.03, 0.0, 0.07, 0.008),  # on the road, seen from a car that pitches
        (0.30, 0.15, 0.015, 0.15, 0.015),  # on a pavement or a rise, or with the feet hidden
        (0.02, 0.0, 0.0, 0.3, 0.05),  # the road is no plane
    ]
)
# A box fits the ground this well if its feet are about 4 degrees off it, as on a steep street or in
# a knocked camera. On JAAD's development clips every true box fits seven times as well, and one
# false box in ten fits worse: lamps, traffic lights and reflections in the bonnet.
GROUNDED_FIT = 0.15
# For a pedestrian and a cyclist: the width of a box, and from its nearest point to the centre.
WIDTHS_M, WIDTH_SPREAD = np.array([0.7, 1.0]), 0.35
HALF_DEPTHS_M = np.array([0.25, 0.5])


@dataclass(frozen=True)
class BoxRays:
    """The lines of sight of one camera's boxes, in the base frame at the stamp of the set."""

    base_from_camera: Array
    headings: Array  # horizontal unit vectors to the middle of each box
    foot_slopes: Array  # rise per metre of range, to the bottom edge
    head_slopes: Array
    widths_per_m: Array
    feet_in_view: Array
    riding: Array

    @cached_property
    def outlines(self) -> Array:
        """Left, top, right and bottom, as tangents in a level camera that looks straight ahead."""
        ahead, left = np.where(self.headings[:, :1] > MIN_AHEAD_COSINE, self.headings, np.nan).T
        half_widths = self.widths_per_m / ahead / 2
        edges = [-left - half_widths, -self.head_slopes, half_widths - left, -self.foot_slopes]
        return (edges / ahead).T

    @classmethod
    def of(cls, camera: CameraBoxes, car_pose: Array) -> "BoxRays":
        left, top, right, bottom = camera.boxes.xyxy_px.T.astype(np.float64)
        pose, model = invert(car_pose) @ camera.view.pose, camera.view.model
        column, row = (left + right) / 2, (top + bottom) / 2
        edges_px = np.hstack([(column, bottom), (column, top), (left, row), (right, row)]).T
        rays = model.rays(edges_px) @ pose[:3, :3].T
        rays /= np.maximum(np.hypot(rays[:, 0], rays[:, 1]), 1e-6)[:, None]
        feet, heads, lefts, rights = np.split(rays, 4)
        headings = feet[:, :2] + heads[:, :2]
        headings /= np.maximum(np.linalg.norm(headings, axis=1, keepdims=True), 1e-6)
        return cls(
            pose,
            headings,
            feet[:, 2],
            heads[:, 2],
            np.hypot(*(lefts - rights)[:, :2].T),
            bottom < model.height_px - EDGE_PX,
            camera.boxes.classes == RoadUserClass.CYCLIST,
        )

    @property
    def origin_m(self) -> Array:
        return self.base_from_camera[:3, 3]

    @property
    def heights_per_m(self) -> Array:
        """The height that each box would have at a range of one metre."""
        return np.maximum(np.abs(self.head_slopes - self.foot_slopes), 1e-4)

    @property
    def lying(self) -> Array:
        """The probability of each, from its box's shape alone."""
        return body_sizes.lying_share(self.widths_per_m / self.heights_per_m, self.riding)


class CameraPlaces(NamedTuple):
    """A row for each box, in the base frame."""

    centres_m: Array
    covariances_m2: Array
    heights_m: Array
    # What it does to the odds of a person that at no range are they on the ground. At most 1.
    grounded_odds: Array


def range_by_camera(rays: BoxRays, ground_plane: Array) -> CameraPlaces:
    origin_m, kinds = rays.origin_m, rays.riding.astype(int)
    ranges_m = np.minimum(BOX_HEIGHTS_M / rays.heights_per_m[:, None], MAX_RANGE_M)
    above_ground_m = origin_m[2] - ground_plane[:2] @ origin_m[:2] - ground_plane[2]
    rises = rays.foot_slopes - rays.headings @ ground_plane[:2]
    feet_m = above_ground_m + rises[:, None] * ranges_m
    widths_m, lying = rays.widths_per_m[:, None] * ranges_m, rays.lying[:, None]

    size = (1 - lying) * body_sizes.upright_density(BOX_HEIGHTS_M)
    size += lying * body_sizes.lying_density(widths_m)
    footing = sum(
        share * normal(feet_m - mean_m - rise * ranges_m, np.hypot(std_m, tilt * ranges_m))
        for share, mean_m, rise, std_m, tilt in FOOTINGS
    )
    # The image's lower edge cuts the legs of whoever is nearer than the ground that it shows.
    cut = body_sizes.upright_density(feet_m + BOX_HEIGHTS_M, blur=0.1) * (feet_m > -0.1)
    cut *= about(widths_m, WIDTHS_M[kinds, None], WIDTH_SPREAD)
    whole = rays.feet_in_view[:, None]
    # Where a box fits no range at all, its size is still the best guess.
    weights = np.where(whole, size * footing * ranges_m, cut) + 1e-9 * size
    grounded_odds = np.minimum(weights.sum(axis=1) / size.sum(axis=1) / GROUNDED_FIT, 1)
    weights /= weights.sum(axis=1, keepdims=True)

    nearest_m = (weights * ranges_m).sum(axis=1)
    along_m2 = (weights * (ranges_m - nearest_m[:, None]) ** 2).sum(axis=1)
    along_m2 += (0.6 * HALF_DEPTHS_M[kinds]) ** 2
    heights_m = (weights * (BOX_HEIGHTS_M + ~whole * feet_m.clip(0))).sum(axis=1)
    places_m = origin_m[:2] + rays.headings * (nearest_m + HALF_DEPTHS_M[kinds])[:, None]
    tops_m = origin_m[2] + rays.head_slopes * nearest_m
    # Arms and strides widen a box on one side, and no camera is aimed to better than 0.2 degrees.
    across_m2 = (0.12**2 + (0.004 * nearest_m) ** 2)[:, None, None]
    along = rays.headings[:, :, None] * rays.headings[:, None, :]
    covariances_m2 = along_m2[:, None, None] * along + across_m2 * (np.eye(2) - along)
    centres_m = np.column_stack([places_m, tops_m - heights_m / 2])
    return CameraPlaces(centres_m, covariances_m2, heights_m, grounded_odds)
