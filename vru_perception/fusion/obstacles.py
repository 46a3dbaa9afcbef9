"""Whatever is of a body's size and in or entering the car's way, even if no classifier knows it."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array
from vru_perception.base.braking import Braking
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import invert, transform
from vru_perception.base.quick import rows_in_box
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.base.trunks import LYING_HEIGHT_M, MIN_RETURNS, body_centres
from vru_perception.detection.detections import LidarClusters
from vru_perception.fusion.approaching import ApproachFinder
from vru_perception.fusion.observations import Sighting
from vru_perception.sensors.corridor import Corridor
from vru_perception.sensors.sets import SetContext
from vru_perception.settings import IntentSettings, VehicleSettings

# Farther on, the corridor sweeps over bollards that the driver will steer round. This leaves time
# to confirm a track and warn before the car must brake.
SPARE_S, SPARE_M = 0.7, 1.5
# What the car has stopped for must not vanish.
MIN_REACH_M = 5.0
STEP_M, OWN_PARTS_M = 0.5, 1.0
# From the chest of someone lying down to a tall adult.
HEIGHTS_M = (0.24, 2.1)
# Across, as seen from above. What is tall and wider is a vehicle; what is low and shorter, litter.
MAX_STANDING_WIDTH_M, LYING_LENGTHS_M = 1.1, (0.5, 2.2)
# Returns this near each other are of one thing: the limbs of a lying body, or parts of a dark car.
SAME_THING_M = 0.6
# It stands on the road, unless it is so near that the lowest beam passes over its legs.
MAX_BOTTOM_M, LOWEST_BEAM_SLOPE = 0.6, 0.25
# Enough to be published and warned of, and less than a classifier's word.
OBSTACLE_SCORE = 0.7
SAME_SIGHTING_M = 0.8


class ObstacleFinder:
    def __init__(self, vehicle: VehicleSettings) -> None:
        self._vehicle = vehicle
        self._last_m = np.empty((0, 3))
        self._approaching = ApproachFinder()

    def add_to(
        self, sightings: list[Sighting], context: SetContext, lidar: LidarClusters
    ) -> list[Sighting]:
        """All are in the base frame. One that is already a surer sighting stays as that."""
        # Only its course is used, which no setting changes.
        corridor = Corridor(context.ego, self._vehicle, IntentSettings())
        edges_m = _stopping_edges_m(corridor, self._vehicle.braking)
        coming = self._approaching.labels(lidar, context.ego, edges_m[:, 1])
        things = _things(np.union1d(_in_the_way(lidar, edges_m), coming), lidar)
        bodies = (_as_body(members, context, lidar) for members in things)
        last_m = transform(invert(context.ego.pose), self._last_m)
        obstacles = [each for each in bodies if each and not self._is_own(each.position_m, last_m)]
        places_m = np.reshape([each.position_m for each in obstacles], (-1, 3))
        self._last_m = transform(context.ego.pose, places_m)

        sightings = list(sightings)
        for obstacle in obstacles:
            gaps_m = [np.hypot(*(each.position_m - obstacle.position_m)[:2]) for each in sightings]
            if min(gaps_m, default=np.inf) > SAME_SIGHTING_M:
                sightings.append(obstacle)
            elif (known := sightings[row := int(np.argmin(gaps_m))]).score < OBSTACLE_SCORE:
                # A box that would have started a track still says what it is.
                is_boxed = known.box_px is not None or known.footprint_m is not None
                is_named = is_boxed and known.score >= STRONG_SCORE
                sightings[row] = replace(known, score=OBSTACLE_SCORE, is_obstacle=not is_named)
        return sightings

    def _is_own(self, place_m: Array, last_m: Array) -> bool:
        """What is at the bumper, and was not seen coming, is part of a car longer than was set."""
        car = self._vehicle
        is_at_car = -car.rear_overhang_m - OWN_PARTS_M < place_m[0] < car.front_m + OWN_PARTS_M
        return is_at_car and not (np.hypot(*(last_m - place_m)[:, :2].T) < SAME_SIGHTING_M).any()


def _stopping_edges_m(corridor: Corridor, braking: Braking) -> Array:
    """The car's leading edge, step by step, until it could have stopped."""
    speed_mps = abs(corridor.speed_mps)
    reach_m = braking.stopping_distance_m(speed_mps) + speed_mps * SPARE_S + SPARE_M
    return corridor.leading_edge_m(np.arange(0, max(reach_m, MIN_REACH_M), STEP_M))


def _in_the_way(lidar: LidarClusters, edges_m: Array) -> Array:
    """The labels of the clusters that the car's own width would meet."""
    half_width_m = float(np.hypot(*(edges_m[0, 0] - edges_m[0, 1])))
    xy_m = lidar.points_m[:, :2]
    low_m, high_m = edges_m.min(axis=(0, 1)) - STEP_M, edges_m.max(axis=(0, 1)) + STEP_M
    near = rows_in_box(xy_m, low_m, high_m)
    gaps_m = cdist(xy_m[near], edges_m[:, 1]).min(axis=1)
    return np.unique(lidar.labels[near[gaps_m < half_width_m]])


def _things(labels: Array, lidar: LidarClusters) -> list[Array]:
    """The returns of each thing that those clusters belong to."""
    things = []
    while len(labels):
        things.append(members := _grown(np.flatnonzero(lidar.labels == labels[0]), lidar))
        labels = np.setdiff1d(labels, lidar.labels[members])
    return things


def _grown(members: Array, lidar: LidarClusters) -> Array:
    """With every cluster near it, until there is none or it is too large for a body."""
    xy_m = lidar.points_m[:, :2]
    while np.ptp(own_m := xy_m[members], axis=0).max() < LYING_LENGTHS_M[1]:
        low_m, high_m = own_m.min(axis=0) - SAME_THING_M, own_m.max(axis=0) + SAME_THING_M
        labels = lidar.labels[rows_in_box(xy_m, low_m, high_m)]
        (grown,) = np.isin(lidar.labels, labels).nonzero()
        if len(grown) == len(members):
            break
        members = grown
    return members


def _as_body(members: Array, context: SetContext, lidar: LidarClusters) -> Sighting | None:
    heights_m, xy_m = lidar.heights_m[members], lidar.points_m[members, :2]
    height_m, width_m = float(heights_m.max()), float(np.hypot(*np.ptp(xy_m, axis=0)))
    low_m, high_m = LYING_LENGTHS_M if height_m < LYING_HEIGHT_M else (0, MAX_STANDING_WIDTH_M)
    is_body = HEIGHTS_M[0] < height_m < HEIGHTS_M[1] and low_m <= width_m < high_m
    middle_m, (origin_m,) = xy_m.mean(axis=0), lidar.origins_of(members[:1])
    ground_m = lidar.points_m[members[0], 2] - heights_m[0]
    beam_m = origin_m[2] - ground_m - LOWEST_BEAM_SLOPE * np.hypot(*(middle_m - origin_m[:2]))
    if not is_body or len(members) < MIN_RETURNS or heights_m.min() > max(MAX_BOTTOM_M, beam_m):
        return None
    (centre_m,), (covariance_m2,) = body_centres(
        middle_m[None],
        np.array([len(members)]),
        np.array([height_m]),
        origin_m[None],
    )
    return Sighting(
        stamp_ns=lidar.stamp_ns,
        position_m=np.append(centre_m, ground_m + height_m / 2),
        covariance_m2=covariance_m2,
        height_m=height_m,
        score=OBSTACLE_SCORE,
        kind=RoadUserClass.UNKNOWN,
        sensor_mask=context.sensor_mask(lidar.names_of(members)),
        is_obstacle=True,
    )
