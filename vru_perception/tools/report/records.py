"""A set as the page's scripts read it. Lists of lengths are in decimetres, to keep them short."""

from math import atan2, degrees, isfinite
from typing import Any

import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.intent.scene import MotionState, State
from vru_perception.messages.fields import Fields, read_time
from vru_perception.sensors.sets import CameraView, Coverage, SensorStatus
from vru_perception.settings import Settings, VehicleSettings
from vru_perception.tools.report.outcome import gap_m
from vru_perception.viz import style
from vru_perception.viz.camera_shapes import boxes_in, lines_in
from vru_perception.viz.car_view import CarView
from vru_perception.viz.style import Rgb


def header_record(settings: Settings) -> Fields:
    vehicle, sensors = settings.vehicle, settings.sensors_by_rank
    return {
        "sensors": [{"name": name, "isCamera": each.is_camera} for name, each in sensors.items()],
        "states": {state: style.word_for(state) for state in State},
        "statuses": {status: style.word_for(status) for status in SensorStatus},
        "car": [vehicle.front_m, vehicle.rear_overhang_m, vehicle.width_m],
        "ringsM": polar.RANGE_EDGES_M.round(1).tolist(),
        "validForS": settings.intent.valid_for_s,
        "cautionRisk": style.CAUTION_RISK,
        "pathFadePower": style.PATH_FADE_POWER,
        "colours": {
            **{style.word_for(RoadUserClass(k)): _css(c) for k, c in style.CLASS_COLOURS.items()},
            **{style.word_for(State(k)): _css(c) for k, c in style.STATE_COLOURS.items()},
            "warning": _css(style.WARNING),
            "caution": _css(style.CAUTION),
            "corridor": _css(style.CORRIDOR),
            "facing": _css(style.FACING),
            "gaze": _css(style.GAZE),
        },
    }


def timeline_record(
    objects: Any, time_s: float, stage_ms: list[float], safe_mps: float
) -> list[Any]:
    return [
        round(time_s, 3),
        objects.state,
        len(objects.objects),
        sum(user.warning for user in objects.objects),
        [sensor.status for sensor in objects.sensors],
        [round(each, 1) for each in stage_ms],
        _number(abs(objects.ego_speed_mps), 1),
        _number(safe_mps, 1),
    ]


def scene_record(view: CarView, coverage: list[Coverage], vehicle: VehicleSettings) -> Fields:
    objects, paths = view.objects, view.paths
    offsets_m = paths.points_m[:, 2::2, :2] - view.feet_m[paths.owners, None, :2]
    path_rows = np.column_stack(
        [
            paths.owners,
            100 * paths.weights,
            10 * offsets_m.reshape(-1, 8),
            (paths.ellipses * [10, 10, 180 / np.pi]).reshape(-1, 6),
        ]
    )
    return {
        "stampNs": str(read_time(objects.header.stamp)),
        "reason": objects.state_reason,
        "pose": pose_record(view),
        "speed": _number(objects.ego_speed_mps, 1),
        "corridor": _whole(10 * view.corridor_m[:, :2].ravel()),
        "corridorColour": _css(style.corridor_colour(objects)),
        "sensors": [{"detail": sensor.detail} for sensor in objects.sensors],
        "cover": next(map(_cover_record, coverage), None),
        "users": [_user_record(view, row, vehicle) for row in range(len(view.users))],
        # Owner, weight in percent, four points from the feet, two ellipses with yaws in degrees.
        "paths": _whole(path_rows),
    }


def _cover_record(coverage: Coverage) -> list[str]:
    """By bearing, as letters: the rings where a child is first seen, hidden, and out of range."""
    rings = np.arange(polar.RANGES + 1)
    able, seen = (
        np.pad(table[polar.CHILD] >= 100 * Coverage.USABLE, [(0, 0), (0, 1)])
        for table in (coverage.able_percent, coverage.seen_percent)
    )
    near = able.argmax(axis=1)
    ends = [(~each & (rings >= near[:, None])).argmax(axis=1) for each in (seen, able)]
    return [(each + ord("0")).astype(np.uint8).tobytes().decode() for each in (near, *ends)]


def pose_record(view: CarView) -> list[float | None] | None:
    if not view.objects.ego_motion_known:
        return None
    return [*map(_number, view.car_pose[:2, 3]), _number(view.car_yaw_rad, 4)]


def warning_record(view: CarView, row: int, set_number: int, vehicle: VehicleSettings) -> Fields:
    user, (x_m, y_m, _) = view.users[row], view.feet_m[row]
    away = f"{gap_m(x_m, y_m, vehicle):.1f} m away"
    return {
        "set": set_number,
        "id": user.id,
        "name": style.name_of(user),
        "text": f"{style.conflict_of(user)}, risk {user.risk:.0%}, {away}",
    }


def overlay_record(camera: CameraView, view: CarView) -> Fields:
    ahead, left, _ = view.car_pose[:3, :3].T @ camera.pose[:3, 2]
    return {
        "bearingDeg": round(degrees(atan2(left, ahead))),
        "size": [camera.model.width_px, camera.model.height_px],
        "lines": [
            [_css(line.colour), round(line.opacity, 2), line.width, line.points_px]
            for line in lines_in(camera, view)
        ],
        "boxes": [
            [_css(box.colour), box.label, _whole(box.xyxy_px)] for box in boxes_in(camera, view)
        ],
    }


def _user_record(view: CarView, row: int, vehicle: VehicleSettings) -> Fields:
    user, (x_m, y_m, _) = view.users[row], view.feet_m[row].tolist()
    return {
        "id": user.id,
        "kind": style.word_for(RoadUserClass(user.classification)),
        "colour": _css(style.colour_of(user)),
        "at": [_number(x_m), _number(y_m)],
        "gapM": _number(gap_m(x_m, y_m, vehicle), 1),
        "ellipse": [_number(each) for each in view.ellipses[row].tolist()],
        "yaw": _number(view.yaws_rad[row], 1),
        "facing": _number(view.facing_rad[row], 1),
        "facingStd": _number(user.facing_std_rad, 1),
        "gaze": _number(view.gaze_rad[row], 1),
        "head": style.HEAD_WORDS.get(user.head_direction),
        "speed": _number(style.speed_of(user), 1),
        "motion": style.word_for(MotionState(user.motion_state)),
        "crossing": _number(user.crossing),
        "intent": _number(user.road_crossing_intent),
        "risk": _number(user.risk),
        "conflictS": _number(user.time_to_conflict_s, 1),
        "warning": user.warning,
        "seenBy": user.seen_by,
    }


def _number(value: float, digits: int = 2) -> float | None:
    return round(float(value), digits) if isfinite(value) else None


def _whole(values: Array) -> Any:
    return np.rint(np.where(np.isfinite(values), values, 0)).astype(int).tolist()


def _css(colour: Rgb) -> str:
    return "#" + bytes(colour).hex()
