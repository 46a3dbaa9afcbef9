"""What is drawn over a camera's picture, in pixels of the source image."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, transform
from vru_perception.sensors.sets import CameraView
from vru_perception.viz import style
from vru_perception.viz.car_view import CarView, arrows_m
from vru_perception.viz.style import Rgb

# Runs of joints in COCO's order: ear to ear, hand to hand, foot to foot, and the body's sides.
LIMBS = ([3, 1, 0, 2, 4], [9, 7, 5, 6, 8, 10], [15, 13, 11, 12, 14, 16], [5, 11], [6, 12])
MIN_JOINT_CONFIDENCE = 0.3
FACING_ARROW_M, GAZE_ARROW_M = 0.9, 0.5
# Short enough that the corridor bends with the lens and ends where the view does.
_CORRIDOR_PIECE_M = 0.5
_MAX_CORRIDOR_POINTS = 600
# Points just in front of the lens project absurdly far out.
_MAX_PX = 30_000


class Line(NamedTuple):
    points_px: list[int]  # x, y, x, y...
    colour: Rgb
    opacity: float = 1.0
    width: int = 2  # in pixels of the screen


class Box(NamedTuple):
    xyxy_px: Array
    colour: Rgb
    label: str


def lines_in(camera: CameraView, view: CarView) -> list[Line]:
    def runs_of(lines_m: Array) -> Iterator[tuple[int, list[int]]]:
        return _known_runs(project(camera, view.car_pose, lines_m)[0])

    colour = style.corridor_colour(view.objects)
    lines = [Line(run, colour) for _, run in runs_of(_densely(view.corridor_m)[None])]
    colours, paths = [style.colour_of(user) for user in view.users], view.paths
    lines += [
        Line(run, colours[paths.owners[row]], style.opacity_of(paths.weights[row]))
        for row, run in runs_of(paths.points_m)
    ]
    eyes_m = view.feet_m + view.sizes_m * [0, 0, 0.93]
    for starts_m, yaws_rad, length_m, colour in (
        (view.feet_m, view.facing_rad, FACING_ARROW_M, style.FACING),
        (eyes_m, view.gaze_rad, GAZE_ARROW_M, style.GAZE),
    ):
        if (known := np.isfinite(yaws_rad)).any():
            arrows = arrows_m(starts_m[known], yaws_rad[known], length_m)
            lines += [Line(run, colour) for _, run in runs_of(arrows)]
    posed = [u for u in view.users if u.keypoints_camera == camera.name and len(u.keypoints)]
    if posed:
        joints_px = camera.from_source_px(np.array([_joints_px(user) for user in posed]))
        for limb in LIMBS:
            lines += [
                Line(run, style.FACING, width=1) for _, run in _known_runs(joints_px[:, limb])
            ]
    return lines


def boxes_in(camera: CameraView, view: CarView) -> list[Box]:
    """Nearest first."""
    corners_px, visible = project(camera, view.car_pose, view.corners_m)
    size_px = camera.model.width_px - 1, camera.model.height_px - 1
    corners_px = corners_px.clip(0, size_px)
    xyxy_px = np.hstack([np.fmin.reduce(corners_px, axis=1), np.fmax.reduce(corners_px, axis=1)])
    return [
        Box(box_px, style.colour_of(user), _label(user))
        for user, box_px, seen in zip(view.users, xyxy_px, visible.any(axis=1), strict=True)
        if seen
    ]


def project(camera: CameraView, car_pose: Array, points_m: Array) -> tuple[Array, Array]:
    """For points (..., 3) in the base frame: pixels, NaN behind the lens, and which are in view."""
    optical_m = transform(invert(camera.pose) @ car_pose, points_m.reshape(-1, 3))
    uv_px, visible = camera.model.project(optical_m)
    shape = points_m.shape[:-1]
    return uv_px.clip(-_MAX_PX, _MAX_PX).reshape(*shape, 2), visible.reshape(shape)


def _label(user: Any) -> str:
    head = style.HEAD_WORDS.get(user.head_direction)
    return f"{style.name_of(user)}, {head}" if head else style.name_of(user)


def _joints_px(user: Any) -> Array:
    joints = np.array([(joint.x_px, joint.y_px, joint.confidence) for joint in user.keypoints])
    return np.where(joints[:, 2:] >= MIN_JOINT_CONFIDENCE, joints[:, :2], np.nan)


def _densely(corners_m: Array) -> Array:
    if not len(corners_m):
        return corners_m
    ring_m = np.vstack([corners_m, corners_m[:1]])
    along_m = np.append(0, np.linalg.norm(np.diff(ring_m, axis=0), axis=1).cumsum())
    piece_m = max(_CORRIDOR_PIECE_M, along_m[-1] / _MAX_CORRIDOR_POINTS)
    steps_m = np.union1d(np.arange(0, along_m[-1], piece_m), along_m)
    return np.column_stack([np.interp(steps_m, along_m, axis) for axis in ring_m.T])


def _known_runs(lines_px: Array) -> Iterator[tuple[int, list[int]]]:
    """Breaks lines (line, point, 2) at each NaN. Gives the pieces, each with its line's row."""
    known = ~np.isnan(lines_px[..., 0])
    whole_px = np.rint(np.where(known[..., None], lines_px, 0)).astype(int)
    flat_px = whole_px.reshape(len(known), 2 * known.shape[1]).tolist()
    for row, flags in enumerate(known.tolist()):
        start = 0
        for is_known, run in groupby(flags):
            end = start + len(list(run))
            if is_known and end - start > 1:
                yield row, flat_px[row][2 * start : 2 * end]
            start = end
