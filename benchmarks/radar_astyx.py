"""Scores the radar's targets in the single scans of Astyx HiRes2019, which has no odometry.

python benchmarks/radar_astyx.py dataset_astyx_hires2019
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from vru_perception.base.errors import CalibrationError
from vru_perception.detection.radar.targets import find_targets
from vru_perception.sensors.doppler import DopplerCorrector
from vru_perception.sensors.sets import RadarReturns

# The set does not state it.
RADAR_HEIGHT_M = 0.7
# Its speeds come in 128 steps of 0.0812 m/s, wrap round, and are positive on approach.
MAX_SPEED_MPS = 64 * 0.0812
FOUND_WITHIN_M, ON_A_LABEL_M = 1.0, 3.0


def score_scan(path: Path) -> dict[str, int]:
    rows = np.loadtxt(path, skiprows=2)
    try:
        radial_mps, still_mps = DopplerCorrector(True, MAX_SPEED_MPS).over_ground(
            rows[:, :3], rows[:, 3], None
        )
    except CalibrationError:
        return {"scans refused": 1}
    unknown = np.full(len(rows), np.nan)
    scan = RadarReturns("radar", 0, np.eye(4), rows[:, :3], radial_mps, unknown, still_mps)
    targets = find_targets(scan, RADAR_HEIGHT_M)
    labels = json.loads((path.parents[1] / "groundtruth_obj3d" / f"{path.stem}.json").read_text())
    places_m = np.reshape([each["center3d"][:2] for each in labels["objects"]], (-1, 2))
    is_person = np.isin([each["classname"] for each in labels["objects"]], ["Person", "Cyclist"])
    gaps_m, moves = cdist(places_m, targets.centres_m), targets.are_moving > 0
    found, others_m = gaps_m[is_person] < FOUND_WITHIN_M, gaps_m[:, moves]
    others_m = others_m[:, ~found[:, moves].any(axis=0)]
    return {
        "scans used": 1,
        "people": is_person.sum(),
        "people with a target": found.any(axis=1).sum(),
        "people with a moving target": found[:, moves].any(axis=1).sum(),
        "other moving targets": others_m.shape[1],
        "of those, at a vehicle": (others_m[~is_person] < ON_A_LABEL_M).any(axis=0).sum(),
    }


if __name__ == "__main__":
    totals: Counter[str] = Counter()
    for scan_path in sorted(Path(sys.argv[1], "radar_6455").glob("*.txt")):
        totals.update(score_scan(scan_path))
    for name, total in totals.items():
        print(f"{name}: {total}")
