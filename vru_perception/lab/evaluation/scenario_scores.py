"""Judges the pipeline's output in one run, and sums the runs up."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite, isnan, nan
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import transform
from vru_perception.intent.scene import Scene, SpeedLimit, State
from vru_perception.lab.evaluation.distance_bands import percentile, ratio
from vru_perception.lab.simulation.encounter import TIMES_S, Encounter
from vru_perception.lab.simulation.world import ODOM_FROM_STREET, START_NS, World, time_of

# The delay in s, and the deceleration in m/s².
BRAKINGS = {"emergency": (0.3, 8.0), "gentle": (0.5, 4.0)}
MIN_IN_SIGHT_S = 0.5
IN_SIGHT_SHARE = 0.5
# A road user this near is the person. Along the line of sight a camera may be off by more.
SAME_PERSON_M, RANGE_ERROR_SHARE = 1.5, 0.15
_SIGHT_STEP_S = 0.02


@dataclass(frozen=True)
class Truth:
    """Times count from the run's start. A twin has those of the collision that it avoids."""

    harmless: bool
    contact_s: float
    in_sight_s: float
    last_warning_s: dict[str, float]  # by braking
    person_m: Array  # in the odometry frame, at TIMES_S

    @classmethod
    def of(cls, encounter: Encounter, world: World, harmless: bool) -> "Truth":
        def is_in_sight(time_s: float) -> bool:
            _, share = next(world.people_in_sight(START_NS + to_ns(time_s)))
            return share >= IN_SIGHT_SHARE

        times_s = np.arange(0, encounter.contact_s, _SIGHT_STEP_S)
        return cls(
            harmless,
            encounter.contact_s,
            float(next(filter(is_in_sight, times_s), inf)),
            {name: encounter.last_warning_s(*braking) for name, braking in BRAKINGS.items()},
            transform(ODOM_FROM_STREET, np.insert(encounter.person_m, 2, 0, axis=1))[:, :2],
        )


class Referee:
    """Watches one sensor set's output in one run."""

    def __init__(self, truth: Truth) -> None:
        self._truth = truth
        self._detected_s = self._detected_m = self._warned_s = nan
        self._false_ids: set[int] = set()
        self._was_ok = False
        self._free_speeds_mps: list[float] = []

    @property
    def has_verdict(self) -> bool:
        """Once warned, a real car would brake, so the rest of the run would not take place."""
        return not isnan(self._warned_s)

    def watch(self, scene: Scene) -> None:
        truth, time_s = self._truth, time_of(scene.context.stamp_ns)
        if self.has_verdict:
            return
        if time_s <= truth.last_warning_s["emergency"]:
            self._was_ok = scene.state == State.OK
        if scene.safe_speed.limit != SpeedLimit.NOT_READY and not scene.safe_speed.user_id:
            self._free_speeds_mps.append(scene.safe_speed.speed_mps)
        person_m = np.array([np.interp(time_s, TIMES_S, axis) for axis in truth.person_m.T])
        sight_m = complex(*(person_m - scene.context.ego.pose[:2, 3]))
        for user in scene.road_users:
            error_m = complex(*(user.position_m[:2] - person_m)) * abs(sight_m) / sight_m
            along = error_m.real / (SAME_PERSON_M + RANGE_ERROR_SHARE * abs(sight_m))
            is_person = np.hypot(along, error_m.imag / SAME_PERSON_M) < 1
            if is_person and isnan(self._detected_s):
                self._detected_s, self._detected_m = time_s, abs(sight_m)
            if user.warning and is_person and not truth.harmless:
                self._warned_s = time_s
            elif user.warning:
                self._false_ids.add(user.id)

    def outcome(self) -> dict[str, Any]:
        """Times count back from the contact, and are NaN for what never happened."""
        truth = self._truth
        outcome: dict[str, Any] = {
            "in_sight_s": truth.contact_s - truth.in_sight_s,
            "first_detection_s": truth.contact_s - self._detected_s,
            "first_detection_m": self._detected_m,
            "free_speed_kmh": 3.6 * percentile(np.array(self._free_speeds_mps), 50),
        }
        if truth.harmless:
            return outcome | {"false_warnings": len(self._false_ids)}
        for name, last_s in truth.last_warning_s.items():
            counts = truth.in_sight_s <= last_s - MIN_IN_SIGHT_S
            verdict = "in time" if self._warned_s <= last_s else "late"
            outcome[name] = verdict if counts else "left out"
        return outcome | {
            "lead_s": truth.contact_s - self._warned_s,
            "needed_lead_s": truth.contact_s - truth.last_warning_s["emergency"],
            "stray_warnings": len(self._false_ids),
            "state_was_ok": self._was_ok,
        }


def summarise(outcomes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    runs = [outcome for outcome in outcomes if "lead_s" in outcome]
    twins = [outcome for outcome in outcomes if "lead_s" not in outcome]

    obeyed = [run["obeying"] for run in runs if "obeying" in run]
    free_speeds_kmh = np.array([each["free_speed_kmh"] for each in outcomes])

    def share_in_time(braking: str) -> dict[str, Any]:
        verdicts = [run[braking] for run in runs]
        counted = len(runs) - verdicts.count("left out")
        return {
            "warned_in_time": ratio(verdicts.count("in time"), counted),
            "runs_counted": counted,
            "runs_left_out": len(runs) - counted,
        }

    def median(key: str) -> float:
        """A run in which it never happened counts as zero."""
        return percentile(np.nan_to_num([run[key] for run in runs]), 50)

    return {
        **share_in_time("emergency"),
        "late_while_ok": sum(run["emergency"] == "late" and run["state_was_ok"] for run in runs),
        "false_warnings": sum(twin["false_warnings"] for twin in twins),
        "twins": len(twins),
        "twins_warned": sum(twin["false_warnings"] > 0 for twin in twins),
        "stray_warnings": sum(run["stray_warnings"] for run in runs),
        "never_detected": sum(not isfinite(run["first_detection_s"]) for run in runs),
        "first_detection_s": median("first_detection_s"),
        "first_detection_m": median("first_detection_m"),
        "lead_s": median("lead_s"),
        "gentle_braking": share_in_time("gentle"),
        "runs_at_safe_speed": len(obeyed),
        "collisions_at_safe_speed": sum(run["collided"] for run in obeyed) if obeyed else nan,
        "free_speed_kmh": percentile(free_speeds_kmh[np.isfinite(free_speeds_kmh)], 50),
    }
