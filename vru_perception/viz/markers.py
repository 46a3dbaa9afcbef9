"""What RViz and Foxglove show of a set, in the base frame."""

from collections.abc import Sequence
from math import cos, isfinite, sin, sqrt
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.intent.scene import State
from vru_perception.settings import VehicleSettings
from vru_perception.viz import style
from vru_perception.viz.car_view import CarView, arrows_m, ellipse_outlines_m
from vru_perception.viz.marker_messages import Marker, Shape
from vru_perception.viz.style import Rgb

CAR_HEIGHT_M = 1.4
WHEEL_M = 0.7
# Someone whom no sensor sees now is only a prediction.
UNSEEN_OPACITY = 0.45
# Spreads are drawn for the paths that carry a fair share of the forecast.
MIN_SPREAD_WEIGHT = 0.15


def markers_of(group: str, view: CarView, vehicle: VehicleSettings) -> list[Marker]:
    """`group` is a key of `topics.MARKERS`."""
    return {"people": _people, "paths": _paths, "warnings": _warnings}[group](view, vehicle)


def _people(view: CarView, _: VehicleSettings) -> list[Marker]:
    markers = []
    facing_m = arrows_m(view.feet_m + view.sizes_m * [0, 0, 0.6], view.facing_rad, 1.2)
    gaze_m = arrows_m(view.feet_m + view.sizes_m * [0, 0, 0.92], view.gaze_rad, 0.8)
    for row, user in enumerate(view.users):
        x_m, y_m, z_m = feet_m = view.feet_m[row].tolist()
        markers += _figure(user, feet_m, float(view.yaws_rad[row]))
        above_m = x_m, y_m, z_m + user.size.z + 1.0
        markers.append(text_marker("labels", _label(user), above_m, 0.45, style.colour_of(user)))
        if isfinite(user.facing_rad):
            markers.append(_line("facing", facing_m[row], style.FACING, 1.0, 0.06))
        if isfinite(user.head_yaw_rad):
            markers.append(_line("head", gaze_m[row], style.GAZE, 1.0, 0.05))
    return markers


def _figure(user: Any, feet_m: list[float], yaw_rad: float) -> list[Marker]:
    """A pedestrian is a pillar with a head; a cyclist is a leaning body over two wheels."""
    colour, opacity = style.colour_of(user), 1.0 if user.seen_by else UNSEEN_OPACITY
    height_m, head_m = user.size.z, user.size.z / 5
    turn_z, turn_w = sin(yaw_rad / 2), cos(yaw_rad / 2)

    def part(shape: Shape, scale_m: Any, ahead_m: float, up_m: float, turn: Any) -> Marker:
        x_m, y_m, z_m = feet_m
        place_m = x_m + ahead_m * cos(yaw_rad), y_m + ahead_m * sin(yaw_rad), z_m + up_m
        return Marker("bodies", shape, scale_m, colour, opacity, place_m, turn)

    upright = 0.0, 0.0, turn_z, turn_w
    head = part(Shape.SPHERE, [head_m] * 3, 0, height_m - head_m / 2, upright)
    if user.classification != RoadUserClass.CYCLIST:
        body_m = height_m - head_m
        return [head, part(Shape.CYLINDER, (0.45, 0.45, body_m), 0, body_m / 2, upright)]
    # The yaw after a quarter turn about x, which lays a cylinder's axis across the bicycle.
    on_edge = [sqrt(0.5) * each for each in (turn_w, turn_z, turn_z, turn_w)]
    # The yaw after a lean of 30 degrees.
    leaning = -0.2588 * turn_z, 0.2588 * turn_w, 0.9659 * turn_z, 0.9659 * turn_w
    body_m = max(height_m - head_m - WHEEL_M, head_m)
    return [
        head,
        part(Shape.CUBE, (0.25, 0.4, body_m), -0.25, height_m - head_m - body_m / 2, leaning),
        part(Shape.CUBE, (1.1, 0.08, 0.08), 0, WHEEL_M, upright),
        part(Shape.CUBE, (0.08, 0.8, 0.08), 0.5, 1.0, upright),
        *(
            part(Shape.CYLINDER, (WHEEL_M, WHEEL_M, 0.12), ahead_m, WHEEL_M / 2, on_edge)
            for ahead_m in (-0.55, 0.55)
        ),
    ]


def _label(user: Any) -> str:
    cues = [style.HEAD_WORDS.get(user.head_direction)]
    if isfinite(user.road_crossing_intent):
        cues.insert(0, f"intent {user.road_crossing_intent:.0%}")
    lines = style.name_of(user), style.figures_of(user), ", ".join(filter(None, cues))
    return "\n".join(filter(None, lines))


def _paths(view: CarView, vehicle: VehicleSettings) -> list[Marker]:
    size_m = vehicle.length_m, vehicle.width_m, CAR_HEIGHT_M
    centre_m = vehicle.front_m - vehicle.length_m / 2, 0, CAR_HEIGHT_M / 2 - vehicle.base_height_m
    markers = [Marker("car", Shape.CUBE, size_m, style.PLAIN, 0.4, centre_m)]
    if len(view.corridor_m):
        outline_m = np.vstack([view.corridor_m, view.corridor_m[:1]])
        markers.append(_line("corridor", outline_m, style.corridor_colour(view.objects), 1.0, 0.12))
    paths = view.paths
    spreads_m = ellipse_outlines_m(paths.points_m[:, -1], paths.ellipses[:, -1])
    for row, (owner, weight) in enumerate(zip(paths.owners, paths.weights.tolist(), strict=True)):
        colour, opacity = style.colour_of(view.users[owner]), style.opacity_of(weight)
        markers.append(_line("paths", paths.points_m[row], colour, opacity, 0.12))
        if weight >= MIN_SPREAD_WEIGHT:
            markers.append(_line("spread", spreads_m[row], colour, opacity / 2, 0.04))
    return markers


def _warnings(view: CarView, vehicle: VehicleSettings) -> list[Marker]:
    behind_m = -vehicle.rear_overhang_m - 1.5
    markers = [
        text_marker("notices", text, (behind_m - 0.9 * row, 0, 0), 0.6, colour)
        for row, (text, colour) in enumerate(style.notices(view.objects))
    ]
    if view.objects.state == State.BLIND:
        markers.append(
            text_marker("notices", "BLIND", (vehicle.front_m + 6, 0, 2), 3.0, style.WARNING)
        )
    return markers


def text_marker(
    group: str, text: str, position_m: Sequence[float], height_m: float, colour: Rgb
) -> Marker:
    # RViz 2 takes the width of a space from x, and with none leaves wide gaps between words.
    scale_m = 0.3 * height_m, 0.0, height_m
    return Marker(group, Shape.TEXT, scale_m, colour, position_m=position_m, text=text)


def _line(group: str, points_m: Array, colour: Rgb, opacity: float, width_m: float) -> Marker:
    return Marker(group, Shape.LINE_STRIP, (width_m, 0, 0), colour, opacity, points_m=points_m)
