"""Scores motion states against labels by rule, and how early a start or a stop is recognised."""

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.intent.forecast import Forecaster
from vru_perception.intent.motion import HISTORY_STEPS
from vru_perception.intent.scene import MotionState
from vru_perception.lab.datasets.motion_labels import motion_states
from vru_perception.lab.datasets.walks import Walks

# A start or a stop parts a wait of this long from a walk of this long.
EVENT_SPAN_S = 1.0
SEARCH_S = 3.0


def score_motion_states(forecaster: Forecaster, walks: Walks) -> dict[str, float]:
    labels, rows = motion_states(walks), walks.windows(HISTORY_STEPS, future_steps=0)
    forecast = forecaster.forecast(walks.motion(rows, HISTORY_STEPS), np.zeros(1))
    said = np.zeros_like(labels)
    said[rows] = MotionState.WAITING + forecast.motion_probabilities.argmax(axis=1)
    is_scored, is_right = (labels > 0) & (said > 0), labels == said
    figures: dict[str, float] = {"accuracy_percent": 100 * is_right[is_scored].mean()}
    for state in list(MotionState)[1:]:
        share = is_right[is_scored & (labels == state)].mean()
        figures[f"{state.name.lower()}_recall_percent"] = 100 * share

    waits, goes = labels == MotionState.WAITING, labels > MotionState.WAITING
    says_going = np.isin(said, (MotionState.STARTING, MotionState.MOVING))
    says_halting = np.isin(said, (MotionState.STOPPING, MotionState.WAITING))
    for name, delays_s in {
        "start": _delays_s(waits, goes, says_going, walks.step_s),
        "stop": _delays_s(goes, waits, says_halting, walks.step_s),
    }.items():
        figures |= {f"{name}s": len(delays_s), f"{name}_median_delay_s": float(np.median(delays_s))}
    return figures


def _delays_s(before: Array, after: Array, says_after: Array, step_s: float) -> list[float]:
    """From each event to when the answer changed for good; negative if that was earlier."""
    span, reach = round(EVENT_SPAN_S / step_s), round(SEARCH_S / step_s)
    delays_s = []
    for row in np.flatnonzero(before[:-1] & after[1:]) + 1:
        if before[row - span : row].all() and after[row : row + span].all():
            (wrong,) = np.nonzero(~says_after[row - reach : row + span])
            delays_s.append((wrong.max(initial=-1) + 1 - reach) * step_s)
    return delays_s
