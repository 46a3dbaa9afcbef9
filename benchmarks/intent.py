"""Times the intent stage for crowds of several sizes, beside the detector in the same run."""

import time
from dataclasses import replace
from statistics import median

import numpy as np

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.clock import to_ns
from vru_perception.cli.table import format_table
from vru_perception.detection.camera.finder import PeopleFinder, ScaledImage
from vru_perception.fusion.observations import Observations, Sighting
from vru_perception.intent.stage import IntentStage
from vru_perception.sensors.sets import EgoState, SensorHealth, SensorKind, SensorStatus, SetContext
from vru_perception.settings import Settings
from vru_perception.tracking.stage import TrackingStage

CROWDS = (5, 50, 200, 500)
SETS, WARM_SETS = 50, 15
FRAME = ScaledImage.unscaled(np.random.default_rng(0).integers(0, 256, (375, 1242, 3), np.uint8))


def crowd(count: int) -> list[Observations]:
    """People who walk every way on the road ahead and beside it, all in the camera's view."""
    random = np.random.default_rng(count)
    starts_m = random.uniform([10, -10], [60, 10], (count, 2))
    velocities_mps = random.normal(0, 0.9, (count, 2))
    sensors = [SensorHealth("lidar", SensorKind.LIDAR, SensorStatus.OK, contributed=True)]
    sets = []
    for step in range(SETS):
        ego = EgoState(True, "", np.eye(4), 10.0, 0.0)
        context = SetContext(to_ns(step / 10), step, 0, "odom", ego, sensors)
        places_m = starts_m + velocities_mps * step / 10 + random.normal(0, 0.03, (count, 2))
        sightings = [
            Sighting(context.stamp_ns, [x, y, 0.9], np.eye(2) / 100, 1.8, 0.9, RoadUserClass(1), 1)
            for x, y in places_m
        ]
        outlines = (places_m[:, 1:] * [-1, 0, -1, 0] + [-0.3, -0.3, 0.3, 1.5]) / places_m[:, :1]
        sets.append(replace(Observations.of(context, sightings), outlines=outlines))
    return sets


def main() -> None:
    settings = Settings()
    finder, rows = PeopleFinder(settings.detection), []
    for count in CROWDS:
        tracker, stage = (
            TrackingStage(settings.tracking),
            IntentStage(settings.intent, settings.vehicle),
        )
        intent_s, detector_s = [], []
        for tracks in [tracker.process(seen) for seen in crowd(count)]:
            start_s = time.perf_counter()
            finder.find([[FRAME]], 0.5)
            middle_s = time.perf_counter()
            stage.process(tracks)
            intent_s.append(time.perf_counter() - middle_s)
            detector_s.append(middle_s - start_s)
        ours_s, theirs_s = median(intent_s[WARM_SETS:]), median(detector_s[WARM_SETS:])
        rows.append([str(count), f"{1000 * ours_s:.1f}", f"{ours_s / theirs_s:.2f}"])
    print(format_table([["people", "intent, ms", "of the detector's time"], *rows]))


if __name__ == "__main__":
    main()
