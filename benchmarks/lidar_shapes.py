"""Counts the simulated bodies and street objects that the LiDAR alone takes for people.

PYTHONPATH=test python benchmarks/lidar_shapes.py
"""

import numpy as np
from scipy.spatial.distance import cdist
from street_scans import put, scan_of

from vru_perception.base.scores import reweighed
from vru_perception.cli.table import format_table
from vru_perception.detection.lidar.classifier import shipped_classifier
from vru_perception.detection.lidar.clusters import find_clusters
from vru_perception.detection.lidar.shapes import find_shapes
from vru_perception.fusion.cluster_sightings import SHAPE_ONLY_SCORE
from vru_perception.lab.simulation.bodies import BODIES
from vru_perception.lab.simulation.clutter import CLUTTER
from vru_perception.settings import TrackingSettings

PLACES_M = np.array([(8, -5), (11, -3), (14, -0.5), (10, 2), (12, 5.5), (7, 5.5)])
SCANS, BEAMS = 5, (16, 32, 64)
# What a shape that stands still needs to be published.
MIN_LIKENESS = reweighed(
    TrackingSettings().min_existence / SHAPE_ONLY_SCORE, 1 / shipped_classifier().street_odds
)


def taken_for_people(make, beams):
    count = 0
    for scan in range(SCANS):
        places_m = PLACES_M * (1 + scan / SCANS)
        meshes = [
            put(make, *place_m, yaw=1.1 * index + scan, seed=500 + 10 * scan + index)
            for index, place_m in enumerate(places_m)
        ]
        shapes = find_shapes(find_clusters(scan_of(*meshes, beams=beams)))
        gaps_m = cdist(places_m, shapes.centres_m[shapes.likeness > MIN_LIKENESS, :2])
        count += (gaps_m < 1).any(axis=1).sum()
    return str(count)


if __name__ == "__main__":
    rows = [[f"of {SCANS * len(PLACES_M)}", *(f"{beams} beams" for beams in BEAMS)]]
    for make in [*BODIES, *CLUTTER]:
        rows.append([make.__name__, *(taken_for_people(make, beams) for beams in BEAMS)])
    print(format_table(rows))
