"""A simulated crowd of any size, as our tracker takes it and as ByteTrack does."""

from collections.abc import Iterator

import numpy as np

from vru_perception.base.arrays import APPEARANCE_SIZE, Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.clock import to_ns
from vru_perception.fusion.observations import Observations, Sighting
from vru_perception.sensors.sets import EgoState, SensorHealth, SensorKind, SetContext

FRAMES = 60
PERIOD_S = 0.1
AREA_PER_PERSON_M2 = 6.0
MISS_RATE = 0.05
# ByteTrack sees the crowd from above, so that boxes seldom overlap.
PX_PER_M, BOX_PX = 50, np.array([-20, -20, 20, 20])


def crowd(count: int) -> Iterator[tuple[Observations, Array]]:
    """ByteTrack's frame has a row for each box: its corners, then its score."""
    random = np.random.default_rng(count)
    starts_m = random.uniform(0, np.sqrt(count * AREA_PER_PERSON_M2), (count, 2))
    velocities_mps = random.normal(0, 0.8, (count, 2))
    looks = np.sqrt(random.dirichlet([0.2] * APPEARANCE_SIZE, count))
    sensors = [SensorHealth("lidar", SensorKind.LIDAR, contributed=True)]
    for frame in range(FRAMES):
        stamp_ns, seen = to_ns(frame * PERIOD_S), random.random(count) > MISS_RATE
        places_m = starts_m + velocities_mps * frame * PERIOD_S + random.normal(0, 0.05, (count, 2))
        places_m, scores = places_m[seen], random.uniform(0.4, 0.95, seen.sum())
        boxes_px = np.tile(places_m * PX_PER_M, 2) + BOX_PX
        rest = 0.1**2 * np.eye(2), 1.7
        sightings = [
            Sighting(
                stamp_ns,
                np.append(place_m, 0.85),
                *rest,
                score,
                RoadUserClass.PEDESTRIAN,
                1,
                box_px=box_px,
                appearance=look,
            )
            for place_m, score, box_px, look in zip(
                places_m, scores, boxes_px, looks[seen], strict=True
            )
        ]
        context = SetContext(stamp_ns, frame, 0, "odom", EgoState(known=True), sensors)
        yield Observations.of(context, sightings), np.column_stack([boxes_px, scores])
