"""Finds who crosses a radar's line of sight, and so has the radial speed of a post.

They are told by their trail: targets in a straight line behind them, up to a place that was empty.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.geometry import transform
from vru_perception.detection.detections import RadarTargets
from vru_perception.detection.radar.targets import BEARING_STD_RAD, MOVING_LIKENESS, RANGE_STD_M
from vru_perception.sensors.sets import RadarReturns, SetContext

# In this time a walker goes well past the error of a position. A shorter trail is often chance.
TRAIL_NS, MIN_SCANS = to_ns(1.05), 7
# An echo flickers, so a trail may have gaps.
MIN_TRAIL_SHARE = 0.75
# From a stroll to a cyclist's pace, either way.
_SPEEDS_MPS = np.outer([-1, 1], np.arange(0.8, 6, 0.3)).ravel()


@dataclass(frozen=True)
class _Past:
    """In the odometry frame."""

    stamp_ns: int
    targets: KDTree
    returns: KDTree


class CrossingFinder:
    """For one radar."""

    def __init__(self) -> None:
        self._past: deque[_Past] = deque()

    def mark(self, targets: RadarTargets, scan: RadarReturns, context: SetContext) -> RadarTargets:
        """Gives the targets anew, with those that have a trail counted as moving."""
        if not context.ego.known:
            self._past.clear()
            return targets
        while self._past and not 0 < scan.stamp_ns - self._past[0].stamp_ns < TRAIL_NS:
            self._past.popleft()
        pose = context.ego.pose
        places_m = targets.centres_m @ pose[:2, :2].T + pose[:2, 3]
        across_mps = np.zeros(len(places_m))
        if len(self._past) >= MIN_SCANS:
            (rows,) = (targets.are_moving == 0).nonzero()
            sights_m = (targets.centres_m[rows] - targets.origin_m[:2]) @ pose[:2, :2].T
            across_mps[rows] = self._speeds_across_mps(
                places_m[rows], sights_m, targets.radial_mps[rows], scan.stamp_ns
            )
        returns = KDTree(transform(pose, scan.points_m)[:, :2])
        self._past.append(_Past(scan.stamp_ns, KDTree(places_m), returns))
        crosses = across_mps != 0
        return replace(
            targets,
            across_mps=across_mps,
            are_moving=targets.are_moving | crosses,
            likeness=np.where(crosses, MOVING_LIKENESS[-1], targets.likeness),
        )

    def _speeds_across_mps(
        self, places_m: Array, sights_m: Array, radial_mps: Array, stamp_ns: int
    ) -> Array:
        """Zero for those that have no trail."""
        ranges_m = np.hypot(*sights_m.T).clip(min=0.1)
        errors_m = np.hypot(1.5 * RANGE_STD_M, BEARING_STD_RAD * ranges_m)
        was_empty = np.ones(len(places_m), bool)
        for past in list(self._past)[: len(self._past) // 2]:
            was_empty &= past.returns.query(places_m)[0] > errors_m
        along = (sights_m / ranges_m[:, None])[was_empty, None]
        across = along[..., ::-1] * [-1, 1]
        velocities_mps = radial_mps[was_empty, None, None] * along + _SPEEDS_MPS[:, None] * across
        found = np.zeros(velocities_mps.shape[:2])
        for past in self._past:
            age_s = (stamp_ns - past.stamp_ns) / SECOND_NS
            gaps_m = past.targets.query(places_m[was_empty, None] - age_s * velocities_mps)[0]
            found += gaps_m < errors_m[was_empty, None]
        most = found.max(axis=1, keepdims=True)
        best_mps = np.average(np.broadcast_to(_SPEEDS_MPS, found.shape), 1, found == most)
        speeds_mps = np.zeros(len(places_m))
        speeds_mps[was_empty] = best_mps * (most[:, 0] >= MIN_TRAIL_SHARE * len(self._past))
        return speeds_mps
