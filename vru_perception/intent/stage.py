"""The intent stage: paths, crossing, risk and warnings, from the tracked motion and the car's."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice, repeat
from math import isnan, nan
from typing import Any

import numpy as np
from scipy.special import expit

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import invert, transform
from vru_perception.base.paths import user_path
from vru_perception.intent import road_crossing
from vru_perception.intent.conflicts import find_conflicts
from vru_perception.intent.crosswalks import Crosswalks
from vru_perception.intent.forecast import (
    STEP_S,
    Forecast,
    Forecaster,
    forecast_times_s,
    steady_forecast,
)
from vru_perception.intent.history import History
from vru_perception.intent.motion_map import MotionMap
from vru_perception.intent.places import find_places, weights_at_the_kerb
from vru_perception.intent.posture import posture_fields
from vru_perception.intent.road_map import RoadMap
from vru_perception.intent.safe_speed import SafeSpeeds
from vru_perception.intent.scene import MotionState, Path, Place, RoadUser, Scene
from vru_perception.intent.state import StateJudge
from vru_perception.intent.warning import Warnings
from vru_perception.sensors.corridor import Corridor
from vru_perception.settings import IntentSettings, VehicleSettings
from vru_perception.tracking.tracks import Tracks


class IntentStage:
    def __init__(self, settings: IntentSettings, vehicle: VehicleSettings) -> None:
        self._settings = settings
        self._vehicle = vehicle
        self._times_s = forecast_times_s(settings.horizon_s)
        self._history = History()
        self._forecaster = Forecaster()
        self._road_crossing = road_crossing.RoadCrossingModel.load()
        file = settings.crosswalks_file
        self._crosswalks = Crosswalks(user_path(file)) if file else None
        file = settings.motion_map_file
        self._motion_map = MotionMap.load(user_path(file)) if file else None
        self._warnings = Warnings(settings.warning_risk, vehicle.braking)
        self._judge = StateJudge(vehicle.braking, settings.horizon_s)
        self._safe_speeds = SafeSpeeds(settings, vehicle)
        self._road_map = RoadMap(vehicle)
        self.is_on_plan = False

    def process(self, tracks: Tracks) -> Scene:
        context = tracks.context
        corridor = Corridor(context.ego, self._vehicle, self._settings)
        self.is_on_plan, outline_m = corridor.is_planned, corridor.outline_m()
        ground_z_m = np.full(len(outline_m), -self._vehicle.base_height_m)
        state, reason = self._judge.judge(tracks, corridor)
        road = self._road_map.update(context)
        safe_speed, safe_reverse_speed_mps = self._safe_speeds.find(tracks, corridor)
        return Scene(
            context=context,
            valid_until_ns=context.stamp_ns + to_ns(self._settings.valid_for_s),
            state=state,
            state_reason=reason,
            corridor_m=transform(context.ego.pose, np.column_stack([outline_m, ground_z_m])),
            road_users=self._road_users(tracks, corridor, road),
            safe_speed=safe_speed,
            safe_reverse_speed_mps=safe_reverse_speed_mps,
            road=road,
        )

    def _road_users(self, tracks: Tracks, corridor: Corridor, road: Array) -> list[RoadUser]:
        places, pose = find_places(road, tracks), tracks.context.ego.pose
        forecast, road_crossing_intent = self._intentions(tracks)
        # Someone who is already on their way across has shown their intent, boxed or not.
        is_shown = (places.under_way > 0.5) & (tracks.cyclist_probability <= 0.5)
        road_crossing_intent[is_shown] = np.fmax(road_crossing_intent, places.under_way)[is_shown]
        weights = weights_at_the_kerb(forecast, road, pose, places, road_crossing_intent)
        conflicts = find_conflicts(forecast, self._times_s, corridor, pose, weights)
        warnings = self._warnings.update(
            tracks.ids, tracks.existence, places.places, conflicts, corridor.speed_mps
        )
        # Only now, since what people usually do here must not take a warning away.
        forecast = self._as_is_usual_here(replace(forecast, weights=weights), tracks)
        classes = map(
            _class_of, tracks.cyclist_probability.tolist(), tracks.obstacle_share.tolist()
        )
        motions = [_motion_state(each) for each in forecast.motion_probabilities.tolist()]
        paths = _paths(forecast)
        # Whole columns, since picking single numbers out of arrays would take most of the time.
        columns: dict[str, Iterable[Any]] = {
            "id": tracks.ids.tolist(),
            "existence": tracks.existence.tolist(),
            "position_m": np.column_stack([tracks.states[:, :2], tracks.z_m]),
            "velocity_mps": tracks.states[:, 2:],
            "covariance": tracks.covariances,
            "size_m": tracks.sizes_m,
            "heading_rad": tracks.headings_rad.tolist(),
            "seen_by": map(tracks.context.sensor_names, tracks.sensor_masks.tolist()),
            "last_seen_ns": tracks.last_seen_ns.tolist(),
            "crossing": conflicts.crossing.tolist(),
            "risk": conflicts.risk.tolist(),
            "time_to_conflict_s": conflicts.time_to_conflict_s.tolist(),
            "warning": map(bool, warnings),
            "road_crossing_intent": road_crossing_intent.tolist(),
            "place": map(Place, places.places.tolist()),
            "kerb_distance_m": places.kerb_distances_m.tolist(),
        }
        rows = zip(classes, zip(*columns.values(), strict=True), strict=True)
        return [
            RoadUser(
                kind=kind,
                class_probability=probability,
                motion_state=motions[row][0],
                motion_state_probability=motions[row][1],
                paths=paths[row],
                **dict(zip(columns, values, strict=True)),
                **posture_fields(tracks, row),
            )
            for row, ((kind, probability), values) in enumerate(rows)
        ]

    def _as_is_usual_here(self, forecast: Forecast, tracks: Tracks) -> Forecast:
        ego = tracks.context.ego
        if not (self._motion_map and ego.known and np.isfinite(ego.map_pose).all()):
            return forecast
        people = tracks.states, tracks.cyclist_probability
        return self._motion_map.corrected(forecast, *people, self._times_s, invert(ego.map_pose))

    def _intentions(self, tracks: Tracks) -> tuple[Forecast, Array]:
        """Each person's paths, and the probability that they mean to cross the road."""
        ego, model = tracks.context.ego, self._road_crossing
        log_odds = np.full(len(tracks.ids), nan)
        self._history.add(tracks)
        # The models know how people move over the ground, and not how they seem to from a car.
        if ego.known:
            forecast = self._forecaster.forecast(self._history.motion(tracks), self._times_s)
        else:
            forecast = steady_forecast(tracks.states, tracks.covariances, self._times_s)
        outlines, times_s = self._history.outlines(road_crossing.WINDOW_S)
        if not np.isnan(outlines).all():
            log_odds = model.log_odds(road_crossing.scene_features(outlines, times_s))
            log_odds[tracks.cyclist_probability > 0.5] = nan
        if self._crosswalks and np.isfinite(ego.map_pose).all():
            to_map = invert(ego.map_pose)
            paths_m = forecast.means_m @ to_map[:2, :2].T + to_map[:2, 3]
            is_at, leads_on = self._crosswalks.cues(paths_m)
            log_odds += is_at * model.crosswalk_log_odds
            weights = forecast.weights * np.exp(leads_on * model.crosswalk_log_odds)
            forecast = replace(forecast, weights=weights / weights.sum(axis=1, keepdims=True))
        return forecast, expit(log_odds)


def _paths(forecast: Forecast) -> list[list[Path]]:
    """Each person's, likeliest first."""
    orders = forecast.likeliest_first()
    counts = [len(order) for order in orders]
    kept = np.repeat(np.arange(len(orders)), counts), np.fromiter(chain(*orders), np.intp)
    means_m, spreads_m2 = forecast.means_m[kept][:, 1:], forecast.covariances_m2[kept][:, 1:]
    spreads_m2 = spreads_m2.take([[0, 1], [1, 2]], axis=-1)
    paths = map(Path, forecast.weights[kept].tolist(), repeat(STEP_S), means_m, spreads_m2)
    return [list(islice(paths, count)) for count in counts]


def _class_of(cyclist: float, obstacle_share: float) -> tuple[RoadUserClass, float]:
    if obstacle_share > 0.5:
        return RoadUserClass.UNKNOWN, obstacle_share
    return RoadUserClass.CYCLIST if cyclist > 0.5 else RoadUserClass.PEDESTRIAN, max(
        cyclist, 1 - cyclist
    )


def _motion_state(probabilities: list[float]) -> tuple[MotionState, float]:
    best = max(probabilities)
    if isnan(best):
        return MotionState.UNKNOWN, nan
    return MotionState(MotionState.WAITING + probabilities.index(best)), best
