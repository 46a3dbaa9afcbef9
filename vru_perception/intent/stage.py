"""The intent stage: paths, crossing, risk and warnings, from the tracked motion and the car's."""

from math import inf, nan

import numpy as np

from vru_perception.arrays import Array
from vru_perception.classes import RoadUserClass
from vru_perception.clock import to_ns
from vru_perception.geometry import transform
from vru_perception.intent import forecast
from vru_perception.intent.corridor import Corridor
from vru_perception.intent.posture import posture_fields
from vru_perception.intent.scene import MotionState, Path, RoadUser, Scene, State
from vru_perception.sensors.sets import SensorStatus
from vru_perception.settings import IntentSettings, VehicleSettings
from vru_perception.tracking.tracks import Tracks

# Slower than any walk, and above the jitter of a standing person's track.
MOVING_MPS = 0.6
CLEARLY_MOVING_STDS = 2.0
# Under this risk no conflict is foreseen, and it has no time.
CONFLICT_RISK = 0.05


class IntentStage:
    def __init__(self, settings: IntentSettings, vehicle: VehicleSettings) -> None:
        self._settings = settings
        self._vehicle = vehicle
        self._times_s = forecast.forecast_times_s(settings.horizon_s)
        self._warned_ids: Array = np.zeros(0, np.uint64)

    def process(self, tracks: Tracks) -> Scene:
        context = tracks.context
        corridor = Corridor(context.ego, self._vehicle, self._settings)
        outline_m = corridor.outline_m()
        ground_z_m = np.full(len(outline_m), -self._vehicle.base_height_m)
        return Scene(
            context,
            context.stamp_ns + to_ns(self._settings.valid_for_s),
            *_state(tracks),
            transform(context.ego.pose, np.column_stack([outline_m, ground_z_m])),
            self._road_users(tracks, corridor),
        )

    def _road_users(self, tracks: Tracks, corridor: Corridor) -> list[RoadUser]:
        ego, times_s = tracks.context.ego, self._times_s
        samples = forecast.sample_states(tracks.states, tracks.covariances)
        paths_m = (forecast.sample_paths(samples, times_s) - ego.pose[:2, 3]) @ ego.pose[:2, :2]
        inside = corridor.contains(paths_m)
        meets = corridor.meets_car(paths_m, times_s) & inside
        crossing, risk = inside.any(axis=2).mean(axis=1), meets.any(axis=2).mean(axis=1)
        first_meeting_s = times_s[meets.argmax(axis=2)]

        threshold = self._settings.warning_risk
        held = (inside[:, :, 0].mean(axis=1) > 0.25) | (risk >= threshold / 2)
        warning = (risk >= threshold) | (held & np.isin(tracks.ids, self._warned_ids))
        self._warned_ids = tracks.ids[warning]

        moving = (np.hypot(samples[..., 2], samples[..., 3]) > MOVING_MPS).mean(axis=1)
        means_m, spreads_m2 = forecast.forecast(tracks.states, tracks.covariances, times_s[1:])
        road_users = []
        for row, cyclist in enumerate(tracks.cyclist_probability):
            conflicts_s = first_meeting_s[row, meets[row].any(axis=1)]
            motion = _motion_state(moving[row], tracks.states[row], tracks.covariances[row])
            road_users.append(
                RoadUser(
                    int(tracks.ids[row]),
                    RoadUserClass.CYCLIST if cyclist > 0.5 else RoadUserClass.PEDESTRIAN,
                    max(cyclist, 1 - cyclist),
                    tracks.existence[row],
                    np.append(tracks.states[row, :2], tracks.z_m[row]),
                    tracks.states[row, 2:],
                    tracks.covariances[row],
                    tracks.sizes_m[row],
                    tracks.context.sensor_names(int(tracks.sensor_masks[row])),
                    int(tracks.last_seen_ns[row]),
                    *(motion if ego.known else (MotionState.UNKNOWN, nan)),
                    [Path(1.0, forecast.STEP_S, means_m[row], spreads_m2[row])],
                    crossing[row],
                    risk[row],
                    float(np.median(conflicts_s)) if risk[row] >= CONFLICT_RISK else inf,
                    bool(warning[row]),
                    **posture_fields(tracks, row),
                )
            )
        return road_users


def _motion_state(moving: float, state: Array, covariance: Array) -> tuple[MotionState, float]:
    if moving <= 0.5:
        return MotionState.WAITING, 1 - moving
    # Most samples of a vague velocity are fast, which says nothing about the person.
    clear = state[2:] @ np.linalg.solve(covariance[2:, 2:], state[2:]) > CLEARLY_MOVING_STDS**2
    return (MotionState.MOVING, moving) if clear else (MotionState.UNKNOWN, nan)


def _state(tracks: Tracks) -> tuple[State, str]:
    context = tracks.context
    reasons = [f"{s.name}: {s.detail}" for s in context.sensors if s.status != SensorStatus.OK]
    if len(reasons) == len(context.sensors):
        return State.BLIND, " ".join(reasons)
    if not context.ego.known:
        reasons.append(f"The car's motion is unknown. {context.ego.detail}")
    if context.objects_cut:
        reasons.append(f"The {context.objects_cut} farthest objects were cut.")
    if not tracks.settled:
        return State.INITIALISING, " ".join(["Tracks are not yet settled.", *reasons])
    return (State.DEGRADED if reasons else State.OK), " ".join(reasons)
