"""How right `/vru/road` and the places are in simulated streets. The default is the LiDAR alone.

python benchmarks/road.py [SEED [lidar] [camera]]
"""

import sys
from collections import Counter

import numpy as np

from vru_perception.base import road_grid
from vru_perception.base.geometry import invert
from vru_perception.intent.scene import Place
from vru_perception.lab.evaluation.scenario_rigs import Rigs
from vru_perception.lab.simulation import street
from vru_perception.lab.simulation.scenario import Run, load_scenario
from vru_perception.lab.simulation.staging import stage
from vru_perception.lab.simulation.world import ODOM_FROM_STREET, frame_stamps_ns
from vru_perception.settings import Settings

RUNS = [
    ("adult_near_side", 30, "day"),
    ("adult_far_side", 40, "fog"),
    ("turn_across_adult", 30, "day"),
]
CELLS_M = np.stack(np.meshgrid(road_grid.X_M, road_grid.Y_M), axis=-1)
WITHIN_M = 30.0


def past_kerb_m(places_m, frame, at_junction):
    """Negative on the road. `frame` takes the places into the odometry frame."""
    pose = invert(ODOM_FROM_STREET) @ frame
    x_m, y_m = np.moveaxis(places_m @ pose[:2, :2].T + pose[:2, 3], -1, 0)
    across_m = [y_m, street.SIDE_LANE_X_M - x_m][: 1 + at_junction]
    return np.min(
        [np.maximum(street.RIGHT_KERB_Y_M - m, m - street.LEFT_KERB_Y_M) for m in across_m], axis=0
    )


def main():
    cells, people, errors_m = Counter(), Counter(), []
    for name, speed_kmh, light in RUNS:
        encounter, world = stage(Run(load_scenario(name), speed_kmh, light, int([*sys.argv, 0][1])))
        rigs = Rigs(world, Settings(), [frozenset(sys.argv[2:] or ["lidar"])])
        for stamp_ns in frame_stamps_ns(encounter.end_s):
            for scene in (result.scene for _, result in rigs.step(stamp_ns)):
                pose = scene.context.ego.pose
                is_road = past_kerb_m(CELLS_M, pose, encounter.at_junction) < 0
                for place, is_so in ((Place.ROAD, is_road), (Place.PAVEMENT, ~is_road)):
                    said = scene.road == place
                    cells.update({(place, "said"): said.sum(), (place, "right"): is_so[said].sum()})
                for user in scene.road_users:
                    if np.hypot(*(user.position_m - pose[:3, 3])[:2]) < WITHIN_M:
                        past_m = past_kerb_m(user.position_m[:2], np.eye(4), encounter.at_junction)
                        truth = Place.ROAD if past_m < 0 else Place.PAVEMENT
                        people.update(all=1, said=bool(user.place), right=user.place == truth)
                        errors_m.append(abs(user.kerb_distance_m - abs(past_m)))
    for place in (Place.ROAD, Place.PAVEMENT):
        print(
            f"{place.name}: {cells[place, 'right'] / cells[place, 'said']:.1%} of cells are right"
        )
    print(
        "People within 30 m: {all} sightings, {said} with a place, {right} right".format_map(people)
    )
    known_m = np.array(errors_m)[np.isfinite(errors_m)]
    print(
        f"Kerb distance: {len(known_m)} known; error {np.percentile(known_m, [50, 90]).round(2)} m"
    )


if __name__ == "__main__":
    main()
