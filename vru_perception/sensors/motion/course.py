"""Makes use of a pose whose heading is wrong: at speed, a car faces the way that it travels."""

from math import atan2, remainder, tau

from vru_perception.base.clock import SECOND_NS
from vru_perception.sensors.motion.referee import DOUBT_NS, SLIP_SHARE
from vru_perception.sensors.motion.source import MAX_SPEED_MPS, SPEED_WINDOW_NS, Rates, Source
from vru_perception.sensors.motion.twists import TwistSource

# Slower, the car may be reversing, and noise hides its course.
MIN_SPEED_MPS = 4.0


class CourseSource(TwistSource):
    def __init__(self) -> None:
        super().__init__("the course of its positions")
        self._astray_ns = -DOUBT_NS

    def follow(self, doubted: Source | None, stamp_ns: int) -> None:
        rates = doubted.rates(stamp_ns) if doubted else None
        if rates and abs(rates.left_mps) > SLIP_SHARE * rates.forward_mps:
            self._astray_ns = stamp_ns
        is_astray = abs(stamp_ns - self._astray_ns) < DOUBT_NS
        if not (
            doubted and rates and is_astray and MIN_SPEED_MPS < abs(rates.speed_mps) < MAX_SPEED_MPS
        ):
            self.forget()
            return
        yaw_radps = rates.yaw_radps
        if not yaw_radps and (earlier := doubted.rates(stamp_ns - SPEED_WINDOW_NS)):
            now_rad, then_rad = (atan2(r.left_mps, r.forward_mps) for r in (rates, earlier))
            yaw_radps = remainder(now_rad - then_rad, tau) * SECOND_NS / SPEED_WINDOW_NS
        mended = Rates(abs(rates.speed_mps), 0, yaw_radps)
        if not self.run.stamps_ns:
            self.add(stamp_ns - SPEED_WINDOW_NS, mended)
        self.add(stamp_ns, mended)
