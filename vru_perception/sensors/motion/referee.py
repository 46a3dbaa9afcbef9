"""Holds the sources of the car's motion against what a car can do, and against each other."""

from collections.abc import Mapping

from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.sensors.motion.source import (
    DEAD_STOP_MPS,
    MAX_SPEED_MPS,
    SPEED_WINDOW_NS,
    Rates,
    Source,
)

# A wrong pose is right for a moment now and then, as when the car stands. A doubt outlasts that.
DOUBT_NS = to_ns(2.0)
MIN_WINDOW_NS = to_ns(0.08)
# A car slips sideways by under 6 degrees, and its base frame may lie 2 m from the rear axle.
SLIP_SHARE, SLIP_MPS, SLIP_LEVER_M = 0.1, 0.25, 2.0
# Two estimates differ by their lag under braking, a tyre's wear, and the jitter of their stamps.
LAG_MPS, SCALE_SHARE, JITTER_S = 1.0, 0.06, 0.02
# No noise moves a pose this far, so a standing car's is never taken to slip.
NOISE_M = 0.15
MAX_YAW_RADPS = 2.0
# Nobody reverses faster.
MAX_REVERSE_MPS = 12.0
# One m/s in mph, km/h and cm/s. A radar that is off by just such a factor has the wrong unit.
UNITS, UNIT_SHARE = (2.237, 3.6, 100.0), 0.05
STANDING_MPS, CREEP_MPS = 0.5, 0.1


class Referee:
    def __init__(self) -> None:
        self._doubts: dict[str, tuple[int, str]] = {}
        self._confirmed_ns: dict[str, int] = {}
        self._rates: dict[str, Rates] = {}
        self._agreeing: set[str] = set()
        self._radar = "", 0, 0.0

    def doubt(self, name: str, stamp_ns: int) -> str:
        """The rest of a sentence that starts with the source's name, or nothing if it is sound."""
        since_ns, reason = self._doubts.get(name, (0, ""))
        return reason if abs(stamp_ns - since_ns) < DOUBT_NS else ""

    def accuse(self, name: str, stamp_ns: int, reason: str) -> None:
        self._doubts[name] = stamp_ns, reason

    def judge(
        self,
        stamp_ns: int,
        sources: Mapping[str, Source],
        twist: Source,
        by_scan: Mapping[str, bool],
    ) -> None:
        self._rates = {}
        for name, source in sources.items():
            window_ns, rates = source.window_ns(stamp_ns), source.rates(stamp_ns)
            if rates is not None and window_ns >= MIN_WINDOW_NS:
                self._rates[name] = rates
            self._hear_sensors(name, stamp_ns, by_scan.get(name))
            if name in self._rates and (reason := _impossible(self._rates[name], window_ns)):
                self.accuse(name, stamp_ns, reason)
        self._agreeing = set()
        if twist.name in self._rates and not self.doubt(twist.name, stamp_ns):
            for name in [each for each in self._rates if each != twist.name]:
                window_ns = min(each.window_ns(stamp_ns) for each in (sources[name], twist))
                self._compare(name, twist.name, stamp_ns, window_ns / SECOND_NS)
        else:
            self._find_frozen(stamp_ns)

    def needs_pictures(self, stamp_ns: int) -> bool:
        return bool(self._without_progress(stamp_ns))

    def note_forwards(self, sensor: str, stamp_ns: int) -> None:
        for name in self._without_progress(stamp_ns):
            speed_mps = self._rates[name].speed_mps
            reason = f"gives {speed_mps:.1f} m/s, but {sensor} sees the car drive forwards"
            self.accuse(name, stamp_ns, reason)

    def note_speed(self, sensor: str, stamp_ns: int, speed_mps: float) -> None:
        """A radar's, which has no sign."""
        self._radar = sensor, stamp_ns, speed_mps

    def _hear_sensors(self, name: str, stamp_ns: int, scan_agrees: bool | None) -> None:
        """A sensor cannot overrule a source that another sensor bears out."""
        (radar, heard_ns, radar_mps), rates = self._radar, self._rates.get(name)
        radar_agrees = None
        if radar and rates and abs(stamp_ns - heard_ns) <= SPEED_WINDOW_NS:
            radar_agrees = not _differ(abs(rates.speed_mps), radar_mps, SPEED_WINDOW_NS / SECOND_NS)
        if scan_agrees:
            self._confirmed_ns[name] = stamp_ns
        elif scan_agrees is False and not (radar_agrees and rates and rates.forward_mps > 0):
            self._confirmed_ns.pop(name, None)
            self.accuse(name, stamp_ns, "does not move as the LiDAR's scans do")
        elif rates and radar_agrees is False:
            # A radar's speeds are more often in a wrong unit than a pose and a twist both are.
            is_backed = name in self._agreeing and abs(rates.speed_mps) > STANDING_MPS
            is_backed |= any(
                abs(radar_mps - unit * abs(rates.speed_mps)) < UNIT_SHARE * radar_mps
                for unit in UNITS
            )
            if not (is_backed or self._is_confirmed(name, stamp_ns)):
                reason = (
                    f"gives {rates.speed_mps:.1f} m/s, but {radar} measures {radar_mps:.1f} m/s"
                )
                self.accuse(name, stamp_ns, reason)

    def _without_progress(self, stamp_ns: int) -> list[str]:
        """The sources that have the car stand or reverse, which a picture could disprove."""
        return [
            name
            for name, rates in self._rates.items()
            if rates.forward_mps < CREEP_MPS and not self._is_confirmed(name, stamp_ns)
        ]

    def _is_confirmed(self, name: str, stamp_ns: int) -> bool:
        return name in self._confirmed_ns and abs(stamp_ns - self._confirmed_ns[name]) < SECOND_NS

    def _find_frozen(self, stamp_ns: int) -> None:
        """With no twist to decide between two poses, the wrong one is that which gets nowhere."""
        for other, rates in self._rates.items():
            if rates.speed_mps > DEAD_STOP_MPS and not self.doubt(other, stamp_ns):
                for name in self._without_progress(stamp_ns):
                    own_mps, other_mps = self._rates[name].speed_mps, rates.speed_mps
                    reason = f"gives {own_mps:.1f} m/s, but {other} gives {other_mps:.1f} m/s"
                    self.accuse(name, stamp_ns, reason)

    def _compare(self, pose: str, twist: str, stamp_ns: int, window_s: float) -> None:
        pose_mps, twist_mps = self._rates[pose].speed_mps, self._rates[twist].speed_mps
        if not _differ(pose_mps, twist_mps, window_s):
            self._agreeing |= {pose, twist}
            return
        # Wheel speeds often have no sign, and a dead sensor's is zero.
        is_unsigned = -4 < pose_mps < 0 and not _differ(-pose_mps, twist_mps, window_s)
        is_flipped = twist_mps < 0 < pose_mps
        is_outvoted = self._is_confirmed(pose, stamp_ns) and not self._is_confirmed(twist, stamp_ns)
        if is_unsigned or is_flipped or is_outvoted or abs(twist_mps) < STANDING_MPS:
            self.accuse(twist, stamp_ns, f"gives {twist_mps:.1f} m/s, against {pose_mps:.1f} m/s")
        else:
            reason = f"gives {pose_mps:.1f} m/s, but {twist} gives {twist_mps:.1f} m/s"
            self.accuse(pose, stamp_ns, reason)


def _differ(first_mps: float, second_mps: float, window_s: float) -> bool:
    larger_mps = max(abs(first_mps), abs(second_mps))
    return abs(first_mps - second_mps) > LAG_MPS + larger_mps * (SCALE_SHARE + JITTER_S / window_s)


def _impossible(rates: Rates, window_ns: int) -> str:
    forward_mps, left_mps, yaw_radps = rates
    if not -MAX_REVERSE_MPS < rates.speed_mps < MAX_SPEED_MPS and abs(left_mps) < abs(forward_mps):
        return f"gives a speed of {rates.speed_mps:.0f} m/s"
    if abs(yaw_radps) > MAX_YAW_RADPS:
        return f"turns at {yaw_radps:.1f} rad/s"
    slip_mps = SLIP_MPS + SLIP_SHARE * abs(forward_mps) + SLIP_LEVER_M * abs(yaw_radps)
    if abs(left_mps) > max(slip_mps, NOISE_M * SECOND_NS / window_ns):
        return f"moves sideways at {abs(left_mps):.1f} m/s, so its heading is wrong or missing"
    return ""
