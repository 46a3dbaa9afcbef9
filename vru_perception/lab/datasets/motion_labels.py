"""Motion states, labelled by a rule that sees each path's future as well as its past."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from vru_perception.base.arrays import Array
from vru_perception.intent.scene import MotionState
from vru_perception.lab.datasets.walks import Walks

# Swaying on the spot stays under this.
WAITING_MPS = 0.3
# A speed is taken over about two steps, which evens out the gait.
SPEED_SPAN_S = 0.8
# A steady walker's pace wanders by less.
CHANGING_MPS2 = 0.2
# Pedestrians reach their pace in two seconds and cyclists in about five.
CHANGE_S = 4.0


def velocities_mps(walks: Walks) -> Array:
    """Centred on each row. NaN near the ends of a path."""
    return _rate(walks.positions_m, walks.step_s)


def motion_states(walks: Walks) -> Array:
    speeds_mps = np.hypot(*velocities_mps(walks).T)
    changes_mps2, waits = _rate(speeds_mps, walks.step_s), speeds_mps < WAITING_MPS
    reach = round(CHANGE_S / walks.step_s / 2)
    has_waited, will_wait = (
        maximum_filter1d(waits, 2 * reach + 1, origin=origin) for origin in (reach, -reach)
    )
    cases = {
        MotionState.WAITING: waits,
        MotionState.STARTING: has_waited & (changes_mps2 > CHANGING_MPS2),
        MotionState.STOPPING: will_wait & (changes_mps2 < -CHANGING_MPS2),
        MotionState.MOVING: ~np.isnan(changes_mps2),
    }
    return np.select(list(cases.values()), list(cases), MotionState.UNKNOWN)


def _rate(values: Array, step_s: float) -> Array:
    steps = round(SPEED_SPAN_S / step_s / 2)
    return (np.roll(values, -steps, axis=0) - np.roll(values, steps, axis=0)) / (2 * steps * step_s)
