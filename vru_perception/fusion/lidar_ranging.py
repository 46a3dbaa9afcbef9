"""Places a box on the LiDAR returns that are its person's, and not an occluder's or a wall's."""

from dataclasses import dataclass, replace

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, transform
from vru_perception.base.quick import rows_in_box
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.base.trunks import (
    LYING_HEIGHT_M,
    TRUNK_FROM_HEIGHT,
    TRUNK_REACH_M,
    body_centres,
)
from vru_perception.detection.detections import CameraBoxes, LidarClusters
from vru_perception.fusion import body_sizes
from vru_perception.fusion.camera_ranging import BoxRays

# How far along the line of sight the returns of one person, bicycle included, may lie.
BODY_REACH_M = 0.9
# The upper part of a rider's box also holds the handlebar and the saddle.
RIDER_STD_M = 0.13
MIN_FIT = 0.03


@dataclass(frozen=True)
class Ranged:
    centre_m: Array
    covariance_m2: Array
    height_m: float
    point_indices: Array
    share_of_cluster: float
    is_strong: bool = False


def range_by_lidar(camera: CameraBoxes, rays: BoxRays, lidar: LidarClusters) -> list[Ranged | None]:
    """For each box: its place, if it has one.

    Strong boxes choose first, and of those the nearer, which hide the rest.
    """
    boxes_px = camera.boxes.xyxy_px
    found: list[Ranged | None] = [None] * len(boxes_px)
    if not len(boxes_px):
        return found
    uv_px, visible = camera.view.model.project(
        transform(invert(rays.base_from_camera), lidar.points_m)
    )
    by_column = rows_in_box(uv_px, boxes_px[:, :2].min(axis=0), boxes_px[:, 2:].max(axis=0))
    by_column = by_column[visible[by_column]]
    by_column = by_column[np.argsort(uv_px[by_column, 0])]
    columns_px = uv_px[by_column, 0]
    cluster_sizes, lying = np.bincount(lidar.labels), rays.lying
    taken = np.zeros(len(lidar.points_m), bool)
    strong = camera.boxes.scores >= STRONG_SCORE
    for index in np.lexsort((-boxes_px[:, 3], ~strong)):
        left, top, right, bottom = boxes_px[index]
        strip = by_column[slice(*np.searchsorted(columns_px, [left, right]))]
        inside = strip[(uv_px[strip, 1] >= top) & (uv_px[strip, 1] <= bottom)]
        inside = inside[~taken[inside]]
        # From -1 to 1 across the box, and from 0 at the feet to 1 at the head.
        across = (2 * uv_px[inside, 0] - left - right) / max(right - left, 1e-3)
        up = (bottom - uv_px[inside, 1]) / max(bottom - top, 1e-3)
        ranged = _best_fit(lidar, cluster_sizes, inside, across, up, rays, index, lying[index])
        if ranged:
            taken[ranged.point_indices] = True
            found[index] = replace(ranged, is_strong=bool(strong[index]))
    return found


def _best_fit(
    lidar: LidarClusters,
    cluster_sizes: Array,
    inside: Array,
    across: Array,
    up: Array,
    rays: BoxRays,
    index: int,
    lying: float,
) -> Ranged | None:
    trunk = up > TRUNK_FROM_HEIGHT
    if not trunk.any():
        return None
    ranges_m = np.hypot(*(lidar.points_m[inside, :2] - rays.origin_m[:2]).T)
    labels = lidar.labels[inside]
    # Candidates: each cluster at each range where it has returns at trunk height.
    _, firsts = np.unique(
        labels[trunk] * np.int64(4096) + (ranges_m[trunk] / 0.25).astype(int), return_index=True
    )
    seeds = np.flatnonzero(trunk)[firsts]
    # At the right range the box is as tall as a person, and its lower edge is on the ground.
    heights_m = rays.heights_per_m[index] * ranges_m[seeds]
    ground_z_m = lidar.points_m[inside[seeds], 2] - lidar.heights_m[inside[seeds]]
    feet_above_m = rays.origin_m[2] + rays.foot_slopes[index] * ranges_m[seeds] - ground_z_m
    statures_m = heights_m + feet_above_m
    # Legs may be hidden or out of view, and children are short; feet under the road are not so.
    upright = _bell(np.log(statures_m.clip(0.01) / body_sizes.ADULT_M), below=0.4, above=0.17)
    lengths_m = rays.widths_per_m[index] * ranges_m[seeds]
    stretched_out = body_sizes.LYING_SPREAD * body_sizes.lying_density(lengths_m)
    fit = np.maximum(upright, lying * stretched_out * (statures_m < LYING_HEIGHT_M))
    fit *= _bell(feet_above_m, below=0.3, above=0.6 if rays.feet_in_view[index] else 1.5)
    # The rest only lowers a fit, and takes time for each pair of a candidate and a return.
    if not (is_left := fit >= MIN_FIT).any():
        return None
    seeds, fit, statures_m, ground_z_m = (v[is_left] for v in (seeds, fit, statures_m, ground_z_m))

    gaps_m = np.where(
        labels == labels[seeds, None], np.abs(ranges_m - ranges_m[seeds, None]), np.inf
    )
    on_trunk, on_body = (gaps_m < TRUNK_REACH_M) & trunk, gaps_m < BODY_REACH_M

    # A person fills the middle of the box; what is behind shows at its sides.
    weights = np.exp(-2 * across**2) * trunk
    fit *= np.sqrt(on_trunk @ weights / weights.sum())
    # A wall or a parked car goes on outside the box.
    shares = on_body.sum(axis=1) / cluster_sizes[labels[seeds]]
    fit *= 0.35 + 0.65 * shares

    best = fit.argmax()
    if fit[best] < MIN_FIT:
        return None
    used = on_trunk[best]
    # A companion's shoulder reaches into the side of the box.
    trunk_m = np.average(lidar.points_m[inside[used], :2], axis=0, weights=weights[used])
    (centre_m,), (covariance_m2,) = body_centres(
        trunk_m[None],
        used.sum(keepdims=True),
        statures_m[[best]],
        lidar.origins_of(inside[seeds[[best]]]),
    )
    covariance_m2 += rays.riding[index] * RIDER_STD_M**2 * np.eye(2)
    centre_m = np.append(centre_m, ground_z_m[best] + statures_m[best] / 2)
    height_m, share = float(statures_m[best]), float(shares[best])
    return Ranged(centre_m, covariance_m2, height_m, inside[on_body[best]], share)


def _bell(deviation: Array, below: float, above: float) -> Array:
    return np.exp(-0.5 * (deviation / np.where(deviation < 0, below, above)) ** 2)
