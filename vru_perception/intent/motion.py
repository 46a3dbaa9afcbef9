"""All that a forecast may know of each person: in the car, in a file of tracks, or in training."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from vru_perception.base.arrays import Array

HISTORY_STEP_S = 0.1
# One second. The filter's state sums up what came before.
HISTORY_STEPS = 11
NEIGHBOUR_COUNT = 6
# Two people who walk at each other from farther apart do not meet for three seconds.
NEIGHBOUR_REACH_M = 8.0


@dataclass(frozen=True)
class Motion:
    """A row for each person, in one fixed frame. A state is x, y, vx, vy. Unknown is NaN."""

    step_s: float
    history_m: Array  # (person, step, 2): positions as measured, ending now
    states: Array  # from the physical filter
    covariances: Array
    cyclist_probability: Array
    facing_rad: Array
    facing_std_rad: Array
    neighbour_states: Array  # (person, NEIGHBOUR_COUNT, 4)
    car_states: Array

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, rows: Array | slice) -> "Motion":
        step_s, *columns = vars(self).values()
        return Motion(step_s, *(column[rows] for column in columns))


def nearest_neighbours(states: Array, moments: Array | None = None) -> Array:
    """The states of those nearest to each person. Only people of one moment are neighbours."""
    apart_m = np.zeros(len(states)) if moments is None else 2 * NEIGHBOUR_REACH_M * moments
    places_m = np.column_stack([states[:, :2], apart_m])
    ranks = range(2, NEIGHBOUR_COUNT + 2)
    _, rows = KDTree(places_m).query(places_m, ranks, distance_upper_bound=NEIGHBOUR_REACH_M)
    return np.vstack([states, np.full(4, np.nan)])[rows]
