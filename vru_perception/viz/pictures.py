"""Camera overlays and the view from above, as bgr8 pictures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from vru_perception.base import road_grid
from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.intent.scene import Place, State
from vru_perception.messages import coverage
from vru_perception.sensors.sets import CameraFrame, LidarScan
from vru_perception.settings import VehicleSettings
from vru_perception.viz import style
from vru_perception.viz.camera_shapes import boxes_in, lines_in, project
from vru_perception.viz.car_view import CarView, arrows_m, ellipse_outlines_m
from vru_perception.viz.style import Rgb

BACKGROUND, COVERED = (34, 30, 28), (82, 58, 44)
PAVEMENT, ROAD_EDGE = (60, 110, 130), (190, 170, 150)
_FONT, _FONT_SCALE, _LINE_PX = cv2.FONT_HERSHEY_SIMPLEX, 0.45, 18
MAX_LABELS = 12
ABOVE_AHEAD_M, ABOVE_BEHIND_M = 42.0, 8.0
SHEET_WIDTH_PX = 960


class Ground(NamedTuple):
    """What lies under the people in the view from above."""

    points_m: Array
    missed_percent: Array
    # The Places of `/vru/road`, and the `/vru/scene` message. Older recordings have neither.
    road: Array | None = None
    street: Any = None


def draw_overlay(frame: CameraFrame, objects: Any) -> Array:
    picture, view, scale = _as_bgr(frame.pixels), CarView(objects), frame.source_px_per_px
    for line in lines_in(frame.view, view):
        points_px = np.reshape(line.points_px, (-1, 2)) / scale
        _draw_line(picture, points_px, line.colour, line.opacity, line.width)
    boxes = [
        ((box.xyxy_px.reshape(2, 2) / scale).astype(int).tolist(), box)
        for box in boxes_in(frame.view, view)
    ]
    for corners_px, box in boxes[::-1]:
        cv2.rectangle(picture, *corners_px, box.colour[::-1], 2)
    # The nearest keep their places; the labels of those behind move up out of the way.
    taken_px: list[tuple[int, int, int]] = []
    for ((left, top), _), box in boxes[:MAX_LABELS]:
        right, y_px = left + cv2.getTextSize(box.label, _FONT, _FONT_SCALE, 1)[0][0] + 4, top - 3
        while any(left < r and x < right and abs(y_px - y) < _LINE_PX for x, r, y in taken_px):
            y_px -= 3
        taken_px.append((left, right, y_px))
        _write(picture, box.label, left, y_px, box.colour)
    return _with_notices(picture, objects)


def draw_missing_camera(name: str, objects: Any) -> Array:
    """Stands in for a camera that gives nothing, so that its last frame does not stay up."""
    picture = np.full((240, 640, 3), BACKGROUND, np.uint8)
    _write(picture, f"no picture from {name}", 240, 130, style.PLAIN)
    return _with_notices(picture, objects)


def draw_lidar_over_camera(frame: CameraFrame, scan: LidarScan, car_pose: Array) -> Array:
    """Red is near and blue far. With a good calibration, colours change at objects' edges."""
    picture = _as_bgr(frame.pixels)
    uv_px, visible = project(frame.view, car_pose, scan.points_m)
    points_px = (uv_px[visible] / frame.source_px_per_px).astype(np.int32)
    ranges_m = np.linalg.norm(scan.points_m[visible] - scan.origin_m, axis=1)
    nearness = np.interp(np.log(ranges_m + 0.1), np.log([4, 50]), [255, 0]).astype(np.uint8)
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_TURBO).reshape(-1, 3)
    for step_px in ((0, 0), (1, 0)):
        _dot(picture, points_px + step_px, palette[nearness])
    return picture


def draw_from_above(
    objects: Any, ground: Ground, vehicle: VehicleSettings, width_px: int, height_px: int
) -> Array:
    view, points_m = CarView(objects), ground.points_m
    px_per_m = height_px / (ABOVE_AHEAD_M + ABOVE_BEHIND_M)
    picture = _draw_coverage(ground.missed_percent, px_per_m, width_px, height_px)
    if ground.road is not None:
        _draw_road(picture, ground.road, px_per_m)

    def to_px(places_m: Array) -> Array:
        origin_px = width_px / 2, ABOVE_AHEAD_M * px_per_m
        return (origin_px - np.asarray(places_m)[..., 1::-1] * px_per_m).astype(np.int32)

    for range_m in range(10, int(ABOVE_AHEAD_M) + 1, 10):
        centre_px = to_px(np.zeros(2)).tolist()
        cv2.circle(picture, centre_px, int(range_m * px_per_m), (64, 58, 54), 1, cv2.LINE_AA)
        _write(picture, f"{range_m} m", 2, to_px(np.array([range_m, 0]))[1], (120, 120, 120))
    shades = np.interp(points_m[:, 2] + vehicle.base_height_m, [0.1, 0.6], [80, 200])
    _dot(picture, to_px(points_m), np.repeat(shades[:, None], 3, axis=1))
    corridor_m = np.vstack([view.corridor_m, view.corridor_m[:1]])
    _draw_line(picture, to_px(corridor_m), style.corridor_colour(objects))
    car_m = [
        [vehicle.front_m, vehicle.width_m / 2],
        [-vehicle.rear_overhang_m, -vehicle.width_m / 2],
    ]
    cv2.rectangle(picture, *to_px(np.array(car_m)).tolist(), style.PLAIN, cv2.FILLED)
    paths = view.paths
    spreads_m = ellipse_outlines_m(paths.points_m[:, -1], paths.ellipses[:, -1])
    for row, (owner, weight) in enumerate(zip(paths.owners, paths.weights, strict=True)):
        colour = style.colour_of(view.users[owner])
        _draw_line(picture, to_px(paths.points_m[row]), colour, style.opacity_of(weight))
        _draw_line(picture, to_px(spreads_m[row]), colour, weight / 2, width=1)
    for arrow_m in arrows_m(view.feet_m, view.facing_rad, 1.5)[np.isfinite(view.facing_rad)]:
        _draw_line(picture, to_px(arrow_m), style.FACING, width=1)
    for user, corners_m in zip(view.users, view.corners_m[:, :4], strict=True):
        colour = style.colour_of(user)
        if user.classification == RoadUserClass.CYCLIST:
            cv2.fillConvexPoly(picture, to_px(corners_m), colour[::-1], cv2.LINE_AA)
        else:
            centre_px = to_px(corners_m.mean(axis=0)).tolist()
            cv2.circle(picture, centre_px, 6, colour[::-1], cv2.FILLED, cv2.LINE_AA)
        x_px, y_px = to_px(corners_m).max(axis=0)
        if 0 <= x_px < width_px and 0 <= y_px < height_px:
            _write(picture, str(user.id), x_px + 5, y_px + 5, colour)
    if ground.street is not None:
        text, colour = style.safe_speed_notice(objects, ground.street)
        if np.isfinite(limit_m := view.in_base_m(ground.street.limit_position)).all():
            cv2.circle(picture, to_px(limit_m).tolist(), 10, colour[::-1], 2, cv2.LINE_AA)
        _write(picture, text, 4, height_px - 10, colour)
    return picture


def draw_sheet(
    overlays: Sequence[Array], objects: Any, ground: Ground, vehicle: VehicleSettings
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
        above = draw_from_above(objects, ground, vehicle, 400, height_px)
        return np.hstack([sheet, _mark_if_blind(above, objects)])
    return _with_notices(draw_from_above(objects, ground, vehicle, 800, 800), objects)


def _draw_coverage(missed_percent: Array, px_per_m: float, width_px: int, height_px: int) -> Array:
    """The ground is lit where a child would be seen."""
    cell_from_px = _cell_from_px(np.full(2, -coverage.REACH_M), coverage.CELL_M, px_per_m, width_px)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    missed = cv2.warpAffine(
        missed_percent, cell_from_px, (width_px, height_px), flags=flags, borderValue=100
    )
    return np.linspace(COVERED, BACKGROUND, 101).astype(np.uint8).take(missed, axis=0)


def _draw_road(picture: Array, road: Array, px_per_m: float) -> None:
    """The pavement is tinted and the road outlined, so that the coverage shows through both."""
    size_px = picture.shape[1::-1]
    cell_from_px = _cell_from_px(road_grid.CORNER_M, road_grid.CELL_M, px_per_m, size_px[0])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    places = cv2.warpAffine(road, cell_from_px, size_px, flags=flags)
    is_pavement = places == int(Place.PAVEMENT)
    picture[is_pavement] = picture[is_pavement] // 2 + np.array(PAVEMENT, np.uint8) // 2
    is_road = (places == int(Place.ROAD)).view(np.uint8)
    outlines, _ = cv2.findContours(is_road, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(picture, outlines, -1, ROAD_EDGE)


def _cell_from_px(corner_m: Array, cell_m: float, px_per_m: float, width_px: int) -> Array:
    """From the view from above to a grid in the base frame."""
    step = 1 / (px_per_m * cell_m)
    first = ([ABOVE_AHEAD_M, width_px / 2 / px_per_m] - corner_m) / cell_m - 0.5
    return np.column_stack([[[0, -step], [-step, 0]], first])


def _as_bgr(pixels: Array) -> Array:
    return pixels.copy() if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)


def _draw_line(
    picture: Array, points_px: Array, colour: Rgb, opacity: float = 1.0, width: int = 2
) -> None:
    if not len(points_px):
        return
    points_px = points_px.astype(np.int32)
    # Only the part of the picture that the line spans is blended.
    x, y, across, down = cv2.boundingRect(points_px)
    left, top = max(x - width, 0), max(y - width, 0)
    part = picture[top : max(y + down + width, 0), left : max(x + across + width, 0)]
    under = part.copy() if opacity < 1 and part.size else None
    cv2.polylines(picture, [points_px], False, colour[::-1], width, cv2.LINE_AA)
    if under is not None:
        cv2.addWeighted(part, opacity, under, 1 - opacity, 0, dst=part)


def _dot(picture: Array, points_px: Array, colours: Array) -> None:
    inside = ((points_px >= 0) & (points_px < picture.shape[1::-1])).all(axis=1)
    picture[points_px[inside, 1], points_px[inside, 0]] = colours[inside]


def _mark_if_blind(picture: Array, objects: Any) -> Array:
    if objects.state == State.BLIND:
        cv2.rectangle(picture, (0, 0), picture.shape[1::-1], style.WARNING[::-1], 16)
    return picture


def _with_notices(picture: Array, objects: Any) -> Array:
    _mark_if_blind(picture, objects)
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
