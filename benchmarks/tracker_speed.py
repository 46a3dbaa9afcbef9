"""A tracker update against ByteTrack's from `trackers`, on the same crowd in the same run.

python benchmarks/tracker_speed.py
"""

import time

import numpy as np
import supervision
from trackers import ByteTrackTracker

from vru_perception.classes import RoadUserClass
from vru_perception.cli.table import format_table
from vru_perception.clock import to_ns
from vru_perception.detection import appearance
from vru_perception.fusion.observations import Observations, Sighting
from vru_perception.sensors.sets import EgoState, SensorHealth, SensorKind, SetContext
from vru_perception.settings import TrackingSettings
from vru_perception.tracking.stage import TrackingStage

FRAMES, WARM_UP_FRAMES, REPEATS = 60, 10, 5
PERIOD_S = 0.1
AREA_PER_PERSON_M2 = 6.0
MISS_RATE = 0.05
# ByteTrack sees the crowd from above, so that boxes seldom overlap.
PX_PER_M, BOX_PX = 50, np.array([-20, -20, 20, 20])


def crowd(count):
    """Each frame as we take it, and as ByteTrack does."""
    random = np.random.default_rng(count)
    starts_m = random.uniform(0, np.sqrt(count * AREA_PER_PERSON_M2), (count, 2))
    velocities_mps = random.normal(0, 0.8, (count, 2))
    looks = np.sqrt(random.dirichlet([0.2] * appearance.SIZE, count))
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
        yield (
            Observations.of(context, sightings),
            supervision.Detections(boxes_px, confidence=scores),
        )


def median_ms(update, frames):
    times_s = []
    for frame in frames:
        began = time.thread_time()
        update(frame)
        times_s.append(time.thread_time() - began)
    return 1e3 * np.median(times_s[WARM_UP_FRAMES:])


def main():
    rows = [["people", "ours (ms)", "ByteTrack (ms)", "ratio"]]
    for count in (50, 200, 500):
        ours, theirs = zip(*crowd(count), strict=True)
        runs = [
            (
                median_ms(TrackingStage(TrackingSettings()).process, ours),
                median_ms(ByteTrackTracker(frame_rate=1 / PERIOD_S).update, theirs),
            )
            for _ in range(REPEATS)
        ]
        our_ms, their_ms = np.min(runs, axis=0)
        rows.append([str(count), f"{our_ms:.2f}", f"{their_ms:.2f}", f"{our_ms / their_ms:.2f}"])
    print(format_table(rows))


if __name__ == "__main__":
    main()
