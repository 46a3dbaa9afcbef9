"""Where a radar would have shown someone who moves, from where its returns have lately lain."""

from collections import defaultdict, deque

import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import invert, transform
from vru_perception.detection.radar.targets import REACH_M
from vru_perception.sensors.sets import Coverage, RadarReturns

# One scan has too few returns to outline the view.
MEMORY_NS = to_ns(2.0)
# A child, and an adult.
CHANCES = np.array([0.5, 0.7])
# Ice or a bag on the cover gives returns too, but none from as far as this.
MIN_REACH_M = 2.0


class RadarCoverages:
    def __init__(self) -> None:
        # Of each scan: its stamp, its outermost bearings to the right and left, and its reach.
        self._spans: dict[str, deque[tuple[int, float, float, float]]] = defaultdict(deque)

    def measure(self, scan: RadarReturns) -> Coverage:
        spans, radar_from_base = self._spans[scan.name], invert(scan.pose)
        while spans and not 0 <= scan.stamp_ns - spans[0][0] < MEMORY_NS:
            spans.popleft()
        bearings_rad, ranges_m = _polar(radar_from_base, scan.points_m)
        if len(bearings_rad := bearings_rad[ranges_m > MIN_REACH_M]):
            spans.append((scan.stamp_ns, bearings_rad.min(), bearings_rad.max(), ranges_m.max()))
        origin_m, in_view = scan.pose[:3, 3], np.zeros(polar.SHAPE[1:], bool)
        if spans:
            _, rights_rad, lefts_rad, reaches_m = zip(*spans, strict=True)
            places_m = np.insert(polar.PLACES_M.reshape(-1, 2), 2, origin_m[2], axis=1)
            bearings_rad, ranges_m = _polar(radar_from_base, places_m)
            inside = (bearings_rad >= min(rights_rad)) & (bearings_rad <= max(lefts_rad))
            in_view = (inside & (ranges_m < min(max(reaches_m), REACH_M))).reshape(in_view.shape)
        table = polar.in_percent(CHANCES[:, None, None] * in_view)
        return Coverage(scan.name, origin_m, table, table, float(bool(spans)), needs_motion=True)


def _polar(radar_from_base: Array, points_m: Array) -> tuple[Array, Array]:
    x_m, y_m, _ = transform(radar_from_base, points_m).T
    return np.arctan2(y_m, x_m), np.hypot(x_m, y_m)
