"""Judges each LiDAR's height, tilt and heading."""

from collections.abc import Callable, Mapping

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import from_roll_pitch_yaw, make_pose, roll_pitch_yaw
from vru_perception.detection.lidar.mounting import MAX_TILT_RAD, MountingGauge
from vru_perception.settings import Settings
from vru_perception.tools.measuring.verdicts import Verdict, mounting_setting, turn_in_words

# Less than this is suspension travel, or a road's camber.
MAX_HEIGHT_ERROR_M = 0.15
# Two LiDARs that look different ways see different parts of a road.
MAX_HEIGHT_GAP_M = 0.25


def judge_lidars(
    gauges: Mapping[str, MountingGauge],
    mountings: Mapping[str, Array],
    settings: Settings,
    fits_if_raised: Callable[[float], bool],
    verdict: Verdict,
) -> None:
    """`mountings` are as stated, and a cloud that comes in the fixed frame has none.

    `fits_if_raised` says whether a camera fits the scans better once they are raised so far.
    """
    lifts_m = {
        name: gauge.ground.below_m - gauge.origin_m[2]
        for name, gauge in gauges.items()
        if gauge.ground
    }
    stated_m = settings.vehicle.base_height_m
    lift_m = min(lifts_m.values(), key=lambda each: abs(each - stated_m), default=stated_m)
    if abs(lift_m - stated_m) > MAX_HEIGHT_GAP_M and fits_if_raised(lift_m - stated_m):
        lift_m = stated_m
    if abs(lift_m - stated_m) > MAX_HEIGHT_ERROR_M:
        verdict.fixes["vehicle.base_height_m"] = float(np.clip(round(lift_m, 2), -1, 5))
        verdict.faults.append(
            f"The LiDAR puts {settings.ego.base_frame} {lift_m:.2f} m above the ground; if its "
            f"mounting is right, set vehicle.base_height_m to {lift_m:.2f}, which cameras need "
            "without it."
        )
    for name, gauge in gauges.items():
        _describe(name, gauge, stated_m, verdict)
        gap_m = lifts_m.get(name, lift_m) - lift_m
        rise_m = gap_m if abs(gap_m) > MAX_HEIGHT_GAP_M else 0.0
        if not (faults := _faults(gauge, rise_m)):
            continue
        # Levelled, it could still face any way.
        if name not in mountings or (gauge.is_turned and not gauge.heading):
            verdict.fail(name, f"{faults} Correct its tf, or check a drive of 10 m or more.", {})
            continue
        stated = mountings[name]
        true = make_pose(stated[:3, 3] + [0, 0, rise_m], gauge.correction @ stated[:3, :3])
        verdict.fail(name, faults, {"mounting": mounting_setting(true)})


def _describe(name: str, gauge: MountingGauge, base_height_m: float, verdict: Verdict) -> None:
    if not gauge.ground:
        verdict.note(name, ["height", "tilt", "heading"], "it shows no ground")
        return
    verdict.measured[name, "height"] = (
        f"{gauge.ground.below_m:.2f} m above the ground, and "
        f"{gauge.origin_m[2] + base_height_m:.2f} m by its mounting"
    )
    yaw_rad = gauge.heading.error_rad if gauge.heading else 0.0
    turn = from_roll_pitch_yaw([0, 0, yaw_rad]) @ gauge.ground.levelling
    roll, pitch, yaw = np.degrees(roll_pitch_yaw(turn)).round(1) + 0.0
    verdict.measured[name, "tilt"] = f"roll {roll:+.1f}, pitch {pitch:+.1f} deg from its mounting"
    if gauge.heading:
        scatter = f"scatter {np.degrees(gauge.heading.std_rad):.1f} deg"
        verdict.measured[name, "heading"] = f"yaw {yaw:+.1f} deg from its mounting; {scatter}"
    else:
        verdict.note(name, ["heading"], "the car does not drive past enough that stands still")


def _faults(gauge: MountingGauge, rise_m: float) -> str:
    faults = []
    if gauge.is_turned:
        faults.append("The ground is not under the car.")
    elif gauge.ground and gauge.ground.up[2] < np.cos(MAX_TILT_RAD):
        faults.append("The ground slopes throughout, which is a fault unless the road does so.")
    if gauge.heading and gauge.heading.is_wrong and not gauge.is_turned:
        faults.append("It does not face as it moves.")
    if faults:
        faults.append(f"Its mounting needs a turn of {turn_in_words(gauge.correction)}.")
    if rise_m:
        faults.append(f"It puts the ground {-rise_m:+.2f} m from where the other sensors do.")
    return " ".join(faults)
