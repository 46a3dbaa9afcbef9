"""Tracks of one person, given in the car's frame, for tests of the intent stage."""

from dataclasses import replace

import numpy as np
from synthetic_rig import pose

from vru_perception.base.clock import to_ns
from vru_perception.intent.stage import IntentStage
from vru_perception.sensors.sets import (
    EgoState,
    SensorHealth,
    SensorKind,
    SensorStatus,
    SetContext,
)
from vru_perception.settings import IntentSettings, VehicleSettings
from vru_perception.tracking.tracks import Tracks

CAR = pose(100, -40, yaw=2.0)
LIDAR = SensorHealth("lidar", SensorKind.LIDAR, SensorStatus.OK, contributed=True)


def tracks(x, y, vx=0.0, vy=0.0, speed=10.0, yaw_rate=0.0, ego=(), **context):
    ego, turn = EgoState(True, "", CAR, speed, yaw_rate, **dict(ego)), CAR[:2, :2]
    states = np.array([[*(turn @ [x, y] + CAR[:2, 3]), *(turn @ [vx, vy])]])
    return Tracks(
        context=replace(SetContext(0, 1, 1, "odom", ego, [LIDAR]), **context),
        settled=True,
        ids=np.array([7], np.uint64),
        states=states,
        covariances=np.diag([0.001, 0.001, 0.01, 0.01])[None],
        measured_m=states[:, :2],
        stretches=np.zeros((1, 2)),
        outlines=np.array([[-y - 0.35, -0.3, 0.35 - y, 1.45]]) / max(x, 1),
        z_m=np.array([0.9]),
        sizes_m=np.array([[0.7, 0.6, 1.8]]),
        headings_rad=np.array([np.nan]),
        existence=np.array([0.9]),
        cyclist_probability=np.array([0.0]),
        obstacle_share=np.array([0.0]),
        last_seen_ns=np.array([0]),
        sensor_masks=np.array([1], np.uint64),
        observation_rows=np.array([0]),
        facing_rad=np.array([np.nan]),
        facing_std_rad=np.array([np.nan]),
    )


def new_stage(vehicle=(), **settings):
    return IntentStage(IntentSettings(**settings), VehicleSettings(**dict(vehicle)))


def watched(stage, x, y, vx=0.0, vy=0.0, rate=10, **named):
    """The last second of someone who has come steadily to this place."""
    moments = [
        tracks(x + vx * t, y + vy * t, vx, vy, stamp_ns=to_ns(5 + t), **named)
        for t in np.arange(-rate, 1) / rate
    ]
    return [stage.process(each).road_users[0] for each in moments]


def judged(*words, **named):
    return watched(new_stage(), *words, **named)[-1]
