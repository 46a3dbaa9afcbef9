"""What the pipeline would give for a drive of any length, made without running it."""

from dataclasses import replace

import numpy as np
from synthetic_rig import START_NS, TOPICS, Rig, pose

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import rotation_2d, transform
from vru_perception.config import from_parameters
from vru_perception.intent.scene import HeadDirection, MotionState, Path, RoadUser, Scene, State
from vru_perception.messages.outputs import OBJECTS_TYPE, scene_fields
from vru_perception.messages.typestore import build
from vru_perception.sensors.sets import (
    CameraFrame,
    CameraView,
    EgoState,
    LidarScan,
    SensorHealth,
    SensorKind,
    SensorSet,
    SensorStatus,
    SetContext,
)
from vru_perception.viz.car_view import CarView

KINDS = {"lidar": "lidar", "camera": "visible", "thermal": "thermal"}
SETTINGS = from_parameters(
    {f"sensors.{name}.kind": kind for name, kind in KINDS.items()}
    | {f"sensors.{name}.topic": TOPICS[name] for name in KINDS}
)
STAGE_MS = {"sync": 4.0, "detection": 21.0, "fusion": 3.0, "tracking": 1.0, "intent": 2.0}
RIG = Rig(beams=8)
TIMES_S = 0.2 * np.arange(1, 21)
CORRIDOR_M = np.array([[-1.5, 1.45, 0], [28, 1.45, 0], [28, -1.45, 0], [-1.5, -1.45, 0]])
# A standing figure's joints in COCO order: to its left, and up, in metres.
JOINTS_M = np.array(
    [(0, 1.62)]
    + [
        (side * out, up)
        for out, up in [(0.03, 1.66), (0.07, 1.63), (0.18, 1.43), (0.25, 1.12)]
        for side in (1, -1)
    ]
    + [
        (side * out, up)
        for out, up in [(0.27, 0.85), (0.1, 0.92), (0.12, 0.5), (0.14, 0.08)]
        for side in (1, -1)
    ]
)


def road_user(number, at, velocity=(0.0, 1.3), weights=(0.5, 0.3, 0.2), **changes):
    """In the odometry frame. Its paths fan out round its velocity."""
    at, velocity = np.array(at, float), np.array(velocity, float)
    spread_m2 = (0.05 + 0.04 * TIMES_S**2)[:, None, None] * np.array([[1.0, 0.2], [0.2, 1.6]])
    paths = [
        Path(weight, 0.2, at + TIMES_S[:, None] * (rotation_2d(turn) @ velocity), spread_m2)
        for weight, turn in zip(weights, [0, 0.5, -0.5, 1, -1, 1.5], strict=False)
    ]
    cyclist = changes.get("kind") == RoadUserClass.CYCLIST
    fields = {
        "id": number,
        "kind": RoadUserClass.PEDESTRIAN,
        "class_probability": 0.9,
        "existence": 0.9,
        "position_m": np.append(at, 0.875),
        "velocity_mps": velocity,
        "covariance": np.diag([0.09, 0.04, 0.1, 0.1]),
        "size_m": np.array([1.8 if cyclist else 0.6, 0.6, 1.75]),
        "seen_by": ["lidar", "camera"],
        "last_seen_ns": START_NS,
        "motion_state": MotionState.MOVING,
        "motion_state_probability": 0.9,
        "paths": paths,
        "crossing": 0.0,
        "risk": 0.0,
        "time_to_conflict_s": np.inf,
        "warning": False,
    }
    return RoadUser(**fields | changes)


def warned(user):
    return replace(user, warning=True, risk=0.8, crossing=0.95, time_to_conflict_s=1.5)


def posed(user, camera, facing_rad=np.pi):
    """With the joints that `camera`, a CameraView, would see."""
    across = np.array([-np.sin(facing_rad), np.cos(facing_rad)])
    joints_m = np.column_stack([user.position_m[:2] + JOINTS_M[:, :1] * across, JOINTS_M[:, 1]])
    joints_px, _ = camera.model.project(transform(np.linalg.inv(camera.pose), joints_m))
    return replace(
        user,
        facing_rad=facing_rad,
        facing_std_rad=0.4,
        head_direction=HeadDirection.TOWARDS_CAR,
        head_yaw_rad=facing_rad + 0.6,
        keypoints_camera=camera.name,
        keypoints=np.column_stack([joints_px, np.full(17, 0.9)]).astype(np.float32),
    )


def sample_sensors():
    frames = [
        CameraFrame(CameraView(name, name, 0, RIG.model, RIG.mountings[name]), RIG.picture(name, 0))
        for name in ("camera", "thermal")
    ]
    points_m = transform(RIG.mountings["lidar"], RIG.scan(0)[0]).astype(np.float32)
    return frames, [LidarScan("lidar", 0, points_m, RIG.mountings["lidar"][:3, 3])]


def result(time_s, users=(), out=(), car=None, sensors=None, detail="Nothing arrives."):
    """A set's view and sensors. `out` names silent sensors; `sensors` are mounted on the car."""
    car, stamp_ns = pose() if car is None else car, START_NS + round(time_s * 1e9)
    frames, scans = sensors or sample_sensors()
    health = [
        SensorHealth(name, SensorKind[kind.upper()], SensorStatus.SILENT, detail)
        if name in out
        else SensorHealth(name, SensorKind[kind.upper()], SensorStatus.OK, "", True, 0, 1.2, 50)
        for name, kind in KINDS.items()
    ]
    context = SetContext(stamp_ns, 0, 0, "odom", EgoState(True, "", car, 7.0, 0.0), health)
    state = State.BLIND if len(out) == len(KINDS) else State.DEGRADED if out else State.OK
    reason = " ".join(f"{name}: {detail}" for name in out)
    scene = Scene(context, stamp_ns, state, reason, transform(car, CORRIDOR_M), list(users))
    frames = [replace(f, view=replace(f.view, pose=car @ f.view.pose)) for f in frames]
    sensor_set = SensorSet(
        context,
        [frame for frame in frames if frame.view.name not in out],
        [scan for scan in scans if scan.name not in out],
    )
    return CarView(build(OBJECTS_TYPE, scene_fields(scene))), sensor_set
