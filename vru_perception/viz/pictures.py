"""Camera overlays and the view from above, as bgr8 pictures."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from vru_perception.arrays import Array
from vru_perception.geometry import invert, transform
from vru_perception.sensors.sets import CameraFrame, LidarScan
from vru_perception.settings import VehicleSettings
from vru_perception.viz import style
from vru_perception.viz.style import CarView, Rgb

BACKGROUND = (34, 30, 28)
_FONT, _FONT_SCALE, _LINE_PX = cv2.FONT_HERSHEY_SIMPLEX, 0.45, 18
_LABEL_PX = 100
MAX_LABELS = 12
ABOVE_AHEAD_M, ABOVE_BEHIND_M = 42.0, 8.0
SHEET_WIDTH_PX = 960


def draw_overlay(frame: CameraFrame, objects: Any) -> Array:
    picture, view = _as_bgr(frame.pixels), CarView(objects)
    _draw_ground_line(picture, frame, view, view.corridor_m, style.CORRIDOR, closed=True)
    labels = []
    for user in objects.objects[::-1]:
        colour = style.colour_of(user)
        for path in user.paths:
            _draw_ground_line(picture, frame, view, view.path_m(user, path), colour)
        corners_px, visible = _project(frame, view.car_pose, view.corners_m(user))
        if visible.any():
            low, high = corners_px[visible].min(axis=0), corners_px[visible].max(axis=0)
            cv2.rectangle(picture, low.tolist(), high.tolist(), colour[::-1], 2)
            labels.append((style.name_of(user), low[0], low[1] - 3, colour))
    # The nearest keep their places; the labels of those behind move up out of the way.
    taken_px: list[tuple[int, int]] = []
    for text, x_px, y_px, colour in labels[::-1][:MAX_LABELS]:
        while any(abs(x_px - x) < _LABEL_PX and abs(y_px - y) < _LINE_PX for x, y in taken_px):
            y_px -= 3
        taken_px.append((x_px, y_px))
        _write(picture, text, x_px, y_px, colour)
    return _with_notices(picture, objects)


def draw_missing_camera(name: str, objects: Any) -> Array:
    """Stands in for a camera that gives nothing, so that its last frame does not stay up."""
    picture = np.full((240, 640, 3), BACKGROUND, np.uint8)
    _write(picture, f"no picture from {name}", 240, 130, style.PLAIN)
    return _with_notices(picture, objects)


def draw_lidar_over_camera(frame: CameraFrame, scan: LidarScan, car_pose: Array) -> Array:
    """Red is near and blue far. With a good calibration, colours change at objects' edges."""
    picture = _as_bgr(frame.pixels)
    points_px, visible = _project(frame, car_pose, scan.points_m)
    ranges_m = np.linalg.norm(scan.points_m[visible] - scan.origin_m, axis=1)
    nearness = np.interp(np.log(ranges_m + 0.1), np.log([4, 50]), [255, 0]).astype(np.uint8)
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_TURBO).reshape(-1, 3)
    for step_px in ((0, 0), (1, 0)):
        _dot(picture, points_px[visible] + step_px, palette[nearness])
    return picture


def draw_from_above(
    objects: Any, points_m: Array, vehicle: VehicleSettings, width_px: int, height_px: int
) -> Array:
    picture, view = np.full((height_px, width_px, 3), BACKGROUND, np.uint8), CarView(objects)
    px_per_m = height_px / (ABOVE_AHEAD_M + ABOVE_BEHIND_M)

    def to_px(places_m: Array) -> Array:
        origin_px = width_px / 2, ABOVE_AHEAD_M * px_per_m
        return (origin_px - np.asarray(places_m)[..., 1::-1] * px_per_m).astype(np.int32)

    def outline(places_m: Array, colour: Rgb, closed: bool) -> None:
        cv2.polylines(picture, [to_px(places_m)], closed, colour[::-1], 2, cv2.LINE_AA)

    for range_m in range(10, int(ABOVE_AHEAD_M) + 1, 10):
        centre_px = to_px(np.zeros(2)).tolist()
        cv2.circle(picture, centre_px, int(range_m * px_per_m), (64, 58, 54), 1, cv2.LINE_AA)
        _write(picture, f"{range_m} m", 2, to_px(np.array([range_m, 0]))[1], (120, 120, 120))
    shades = np.interp(points_m[:, 2] + vehicle.base_height_m, [0.1, 0.6], [80, 200])
    _dot(picture, to_px(points_m), np.repeat(shades[:, None], 3, axis=1))
    if len(view.corridor_m):
        outline(view.corridor_m, style.CORRIDOR, closed=True)
    car_m = [
        [vehicle.front_m, vehicle.width_m / 2],
        [-vehicle.rear_overhang_m, -vehicle.width_m / 2],
    ]
    cv2.rectangle(picture, *to_px(np.array(car_m)).tolist(), style.PLAIN, cv2.FILLED)
    for user in objects.objects:
        colour, corners_m = style.colour_of(user), view.corners_m(user)[:4]
        for path in user.paths:
            outline(view.path_m(user, path), colour, closed=False)
        cv2.fillConvexPoly(picture, to_px(corners_m), colour[::-1], cv2.LINE_AA)
        x_px, y_px = to_px(corners_m).max(axis=0)
        if 0 <= x_px < width_px and 0 <= y_px < height_px:
            _write(picture, str(user.id), x_px + 5, y_px + 5, colour)
    return picture


def draw_sheet(
    overlays: Sequence[Array], objects: Any, points_m: Array, vehicle: VehicleSettings
) -> Array:
    """The overlays in a column, and beside them the view from above."""
    height_px = 360 * min(max(len(overlays), 1), 2) + 80
    sheet = np.full((height_px, SHEET_WIDTH_PX, 3), BACKGROUND, np.uint8)
    columns = 1 if len(overlays) <= 2 else 2
    rows = -(-len(overlays) // columns)
    for index, overlay in enumerate(overlays):
        cell_px = np.array([SHEET_WIDTH_PX // columns, height_px // rows])
        size_px = np.array(overlay.shape[1::-1])
        size_px = np.maximum(size_px * (cell_px / size_px).min(), 1).astype(int)
        left, top = cell_px * (index % columns, index // columns) + (cell_px - size_px) // 2
        scaled = cv2.resize(overlay, size_px.tolist(), interpolation=cv2.INTER_AREA)
        sheet[top : top + size_px[1], left : left + size_px[0]] = scaled
    if overlays:
        return np.hstack([sheet, draw_from_above(objects, points_m, vehicle, 400, height_px)])
    return _with_notices(draw_from_above(objects, points_m, vehicle, 800, 800), objects)


def _as_bgr(pixels: Array) -> Array:
    return pixels.copy() if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)


def _project(frame: CameraFrame, car_pose: Array, points_m: Array) -> tuple[Array, Array]:
    camera_from_base = invert(frame.view.pose) @ car_pose
    uv_px, visible = frame.view.model.project(transform(camera_from_base, points_m))
    uv_px = np.where(visible[:, None], uv_px, 0) / frame.source_px_per_px
    return uv_px.astype(np.int32), visible


def _draw_ground_line(
    picture: Array,
    frame: CameraFrame,
    view: CarView,
    points_m: Array,
    colour: Rgb,
    closed: bool = False,
) -> None:
    """In short pieces, so that it bends with the lens and ends where the view does."""
    if len(points_m) < 2:
        return
    points_m = np.vstack([points_m, points_m[:1]]) if closed else points_m
    along_m = np.append(0, np.linalg.norm(np.diff(points_m, axis=0), axis=1).cumsum())
    steps_m = np.linspace(0, along_m[-1], min(int(along_m[-1] / 0.25) + 2, 1000))
    dense_m = np.column_stack([np.interp(steps_m, along_m, axis) for axis in points_m.T])
    points_px, visible = _project(frame, view.car_pose, dense_m)
    pieces = np.stack([points_px[:-1], points_px[1:]], axis=1)[visible[:-1] & visible[1:]]
    cv2.polylines(picture, list(pieces), False, colour[::-1], 2, cv2.LINE_AA)


def _dot(picture: Array, points_px: Array, colours: Array) -> None:
    inside = ((points_px >= 0) & (points_px < picture.shape[1::-1])).all(axis=1)
    picture[points_px[inside, 1], points_px[inside, 0]] = colours[inside]


def _with_notices(picture: Array, objects: Any) -> Array:
    for row, (text, colour) in enumerate(style.notices(objects), 1):
        _write(picture, text, 4, row * _LINE_PX, colour)
    return picture


def _write(picture: Array, text: str, x_px: int, y_px: int, colour: Rgb) -> None:
    (width_px, height_px), below_px = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
    x_px = int(max(0, min(x_px, picture.shape[1] - width_px - 4)))
    y_px = int(max(y_px, height_px + below_px + 2)) - below_px
    corners = (x_px, y_px - height_px - 2), (x_px + width_px + 4, y_px + below_px)
    cv2.rectangle(picture, *corners, BACKGROUND, cv2.FILLED)
    cv2.putText(picture, text, (x_px + 2, y_px), _FONT, _FONT_SCALE, colour[::-1], 1, cv2.LINE_AA)
