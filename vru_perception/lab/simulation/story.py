"""Who is where, when. The car stops for a pedestrian once in every block, and drives on."""

from functools import partial

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.lab.simulation import figures
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.people import Activity, Person
from vru_perception.lab.simulation.raycast import IndexedMesh
from vru_perception.lab.simulation.street import (
    BLOCK_M,
    CROSSING_X_M,
    CYCLE_LANE_Y_M,
    build_street,
    ground_height_m,
)
from vru_perception.lab.simulation.world import Car, World

_BLOCK_S = 15.0
_CRUISE_MPS = 25 / 3.6
# Braking peaks at 3.9 m/s², which is firm but no emergency.
_BRAKE_AT_S, _BRAKING_S, _PULLING_AWAY_S = 2.0, 2.8, 3.2
# Set so that one block takes exactly _BLOCK_S.
_GO_AT_S = _BRAKE_AT_S + _BLOCK_S - BLOCK_M / _CRUISE_MPS + (_BRAKING_S - _PULLING_AWAY_S) / 2
# Had the car not braked, its bumper would be at the crossing then.
_CONFLICT_AT_S = 3.9
# People come and go at this range, where they are 16 pixels tall.
_PRESENT_WITHIN_M = 70.0
_CYCLIST_ID = 1


def story_world(seed: int, night: bool, fog: bool) -> World:
    street = IndexedMesh(build_street(np.random.default_rng(seed)))
    return World(street, car_at, partial(people_at, seed=seed), night, fog, seed, is_endless=True)


def car_at(time_s: float) -> Car:
    block, block_time_s = divmod(time_s, _BLOCK_S)
    braked, braked_s = _smooth_step(block_time_s - _BRAKE_AT_S, _BRAKING_S)
    resumed, resumed_s = _smooth_step(block_time_s - _GO_AT_S, _PULLING_AWAY_S)
    x_m = block * BLOCK_M + _CRUISE_MPS * (block_time_s - braked_s + resumed_s)
    return Car(placement((x_m, 0, 0)), _CRUISE_MPS * (1 - braked + resumed))


def people_at(time_s: float, seed: int) -> list[Person]:
    # The cyclist keeps the car's mean speed, and so stays with it.
    route_m = np.array([[13.0, CYCLE_LANE_Y_M], [14.0, CYCLE_LANE_Y_M]])
    ridden_m = time_s * BLOCK_M / _BLOCK_S
    people = [_person(_CYCLIST_ID, seed, Activity.CYCLING, route_m, ridden_m)]
    current = int(time_s // _BLOCK_S)
    for block in range(max(current - 2, 0), current + 3):
        people += _pedestrians(block, time_s - block * _BLOCK_S, seed)
    car_x_m = car_at(time_s).pose[0, 3]
    return [person for person in people if abs(person.pose[0, 3] - car_x_m) < _PRESENT_WITHIN_M]


def _pedestrians(block: int, block_time_s: float, seed: int) -> list[Person]:
    """One crosses from the right, one walks along the right pavement, one stands on the left."""
    crossing_m = [(1.0, -6.6), (0.0, -6.6), (0.0, 10.0), (1.0, 10.0)]
    to_lane_centre_m = 7.6
    cast: list[tuple[Activity, list[tuple[float, float]], float]] = [
        (Activity.WALKING, crossing_m, to_lane_centre_m + 1.4 * (block_time_s - _CONFLICT_AT_S)),
        (Activity.WALKING, [(13, -5.4), (12, -5.4)], 1.25 * block_time_s),
        (Activity.STANDING, [(7.5, 7.9), (6.5, 7.1)], 0.0),
    ]
    origin_m = np.array([block * BLOCK_M + CROSSING_X_M, 0.0])
    return [
        _person(person_id, seed, activity, origin_m + route_m, travelled_m)
        for person_id, (activity, route_m, travelled_m) in enumerate(
            cast, start=_CYCLIST_ID + 1 + block * len(cast)
        )
    ]


def _person(
    person_id: int, seed: int, activity: Activity, route_m: Array, travelled_m: float
) -> Person:
    rng = np.random.default_rng([person_id, seed])
    # Halfway between a point behind and a point ahead, which rounds the corners.
    behind_m, ahead_m = (_along(route_m, travelled_m + step_m) for step_m in (-0.5, 0.5))
    x_m, y_m = (behind_m + ahead_m) / 2
    yaw_rad = np.arctan2(ahead_m[1] - behind_m[1], ahead_m[0] - behind_m[0])
    pose = placement((x_m, y_m, ground_height_m(y_m)), yaw_rad)
    outfit = figures.random_outfit(rng)
    return Person(person_id, activity, outfit, rng.uniform(1.65, 1.85), pose, travelled_m)


def _along(route_m: Array, travelled_m: float) -> Array:
    """A point of a polyline whose first and last legs go on for ever."""
    knots_m = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(route_m, axis=0), axis=1)))
    leg = np.searchsorted(knots_m[1:-1], travelled_m)
    fraction = (travelled_m - knots_m[leg]) / (knots_m[leg + 1] - knots_m[leg])
    return route_m[leg] + fraction * (route_m[leg + 1] - route_m[leg])


def _smooth_step(elapsed_s: float, length_s: float) -> tuple[float, float]:
    """A half cosine from 0 to 1, and its integral over time."""
    within_s = min(max(elapsed_s, 0.0), length_s)
    angle_rad = np.pi * within_s / length_s
    integral_s = (within_s - length_s / np.pi * np.sin(angle_rad)) / 2
    return (1 - np.cos(angle_rad)) / 2, integral_s + max(elapsed_s - length_s, 0.0)
