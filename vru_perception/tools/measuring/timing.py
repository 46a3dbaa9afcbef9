"""Judges the sensors' stamps: their rates, their clocks, and when each fires."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vru_perception.base.clock import SECOND_NS
from vru_perception.settings import Settings
from vru_perception.tools.measuring.verdicts import Verdict

# More than a frame's jitter: at least one frame is missing.
GAP_PERIODS = 1.8
MAX_DRIFT_S = 0.1
# The length of the mean of its phases, taken as unit vectors, if a sensor is triggered.
MIN_LOCK = 0.9


@dataclass(frozen=True)
class Timing:
    frame_count: int = 0
    rate_hz: float = np.nan
    gap_count: int = 0
    longest_gap_s: float = np.nan
    offset_s: float = np.nan  # stamp minus log time
    drift_s: float = 0.0  # of that offset, from the start to the end

    @classmethod
    def of(cls, stamps_and_arrivals_ns: list[tuple[int, int]]) -> "Timing":
        if not stamps_and_arrivals_ns:
            return cls()
        stamps_ns, arrivals_ns = np.transpose(stamps_and_arrivals_ns)
        offsets_s, steps_s = (stamps_ns - arrivals_ns) / SECOND_NS, np.diff(stamps_ns) / SECOND_NS
        steps_s = steps_s[steps_s > 0]
        if not len(steps_s):
            return cls(len(stamps_ns), offset_s=np.median(offsets_s))
        period_s, quarter = np.median(steps_s), max(1, len(offsets_s) // 4)
        return cls(
            len(stamps_ns),
            1 / period_s,
            int((steps_s > GAP_PERIODS * period_s).sum()),
            steps_s.max(),
            np.median(offsets_s),
            (np.median(offsets_s[-quarter:]) - np.median(offsets_s[:quarter])) / 0.75,
        )


def judge_clocks(
    timings: Mapping[str, Timing], off: Collection[str], settings: Settings, verdict: Verdict
) -> None:
    """`off` are those that the sync stage found to be off the car's clock."""
    good = [t for name, t in timings.items() if name not in off and t.frame_count]
    usual_offset_s = np.median([timing.offset_s for timing in good] or [0])
    usual_drift_s = min((timing.drift_s for timing in good), key=abs, default=0)
    for name, timing in timings.items():
        if np.isnan(timing.rate_hz) and name in off:
            verdict.fixes[f"sensors.{name}.stamp_source"] = "arrival"
        elif timing.frame_count > 8 and abs(timing.drift_s - usual_drift_s) > MAX_DRIFT_S:
            verdict.fixes[f"sensors.{name}.stamp_source"] = "arrival"
            verdict.faults.append(
                f"{name}: Its clock moves by {timing.drift_s - usual_drift_s:+.2f} s during the "
                f"bag; set sensors.{name}.stamp_source to arrival."
            )
            verdict.loses_people = True
        elif name in off:
            offset_s = settings.sensors[name].clock_offset_s + usual_offset_s - timing.offset_s
            verdict.fixes[f"sensors.{name}.clock_offset_s"] = round(float(offset_s), 3)


def phase_in_words(own_ns: ArrayLike, pacer: str, pacers_ns: ArrayLike) -> str:
    """When a sensor fires, from the frames of the one that sets the pace."""
    stamps_ns, pacer_stamps_ns = np.unique(own_ns), np.unique(pacers_ns)
    if min(len(stamps_ns), len(pacer_stamps_ns)) < 2:
        return "not measured: too few frames"
    period_ns = min(np.median(np.diff(each)) for each in (stamps_ns, pacer_stamps_ns))
    after = np.searchsorted(stamps_ns, pacer_stamps_ns).clip(1, len(stamps_ns) - 1)
    leads_ns = stamps_ns[[after - 1, after]] - pacer_stamps_ns
    leads_ns = np.where(np.abs(leads_ns[0]) < np.abs(leads_ns[1]), *leads_ns)
    leads_ns = leads_ns[np.abs(leads_ns) < period_ns]
    if not len(leads_ns):
        return f"not measured: its stamps are far from those of {pacer}"
    mean = np.exp(2j * np.pi * leads_ns / period_ns).mean()
    if abs(mean) < MIN_LOCK:
        return f"runs free of {pacer}"
    return f"{np.angle(mean) / (2 * np.pi) * period_ns / 1e6:+.0f} ms from the stamps of {pacer}"
