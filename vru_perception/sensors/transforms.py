"""The transform tree, looked up by stamp and without blocking."""

from bisect import bisect_left

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import blend, invert
from vru_perception.sensors.streams import CLOCK_TOLERANCE_NS

HISTORY_NS = to_ns(3.0)
# Poses trail the sensors. Hard braking puts a pose extrapolated this far 0.25 m off.
MAX_EXTRAPOLATION_NS = to_ns(0.25)
# A rate taken from two poses closer than this is mostly noise.
MIN_BASELINE_NS = to_ns(0.05)
MAX_GAP_NS = to_ns(1.0)
# Some nodes broadcast a new frame for each object that they see, for as long as the car runs.
MAX_MOVING_FRAMES = 2000
REMEMBERED_STAMPS = 32


class PoseHistory:
    """The recent poses of one moving frame."""

    def __init__(self) -> None:
        self.stamps_ns: list[int] = []
        self.poses: list[Array] = []
        self.has_moved = False
        # Within a set, the same few stamps are asked for again and again.
        self._found: dict[int, Array | None] = {}

    def add(self, stamp_ns: int, pose: Array) -> None:
        self._found = {}
        if self.poses and not self.has_moved:
            self.has_moved = not np.array_equal(pose[:2, 3], self.poses[-1][:2, 3])
        if self.stamps_ns and stamp_ns < self.stamps_ns[-1] - CLOCK_TOLERANCE_NS:
            self.stamps_ns, self.poses = [], []
        index = bisect_left(self.stamps_ns, stamp_ns)
        if self.stamps_ns[index : index + 1] != [stamp_ns]:
            self.stamps_ns.insert(index, stamp_ns)
            self.poses.insert(index, pose)
        expired = bisect_left(self.stamps_ns, self.stamps_ns[-1] - HISTORY_NS)
        del self.stamps_ns[:expired], self.poses[:expired]

    def at(self, stamp_ns: int) -> Array | None:
        found = self._found
        if stamp_ns not in found:
            if len(found) >= REMEMBERED_STAMPS:
                found = self._found = {}
            found[stamp_ns] = self._blended(stamp_ns)
        return found[stamp_ns]

    def _blended(self, stamp_ns: int) -> Array | None:
        stamps = self.stamps_ns
        after = bisect_left(stamps, stamp_ns)
        before = after - 1
        if stamps[after : after + 1] == [stamp_ns]:
            return self.poses[after]
        if after < len(stamps) and (after == 0 or stamps[after] - stamps[before] > MAX_GAP_NS):
            if stamps[after] - stamp_ns <= MAX_EXTRAPOLATION_NS:
                return self.poses[after]
            after = before
        elif after == len(stamps):
            after = before
        if after == before:
            if after < 0 or stamp_ns - stamps[after] > MAX_EXTRAPOLATION_NS:
                return None
            before = bisect_left(stamps, stamps[after] - MIN_BASELINE_NS + 1) - 1
            if before < 0 or stamps[after] - stamps[before] > MAX_GAP_NS:
                return self.poses[after]
        fraction = (stamp_ns - stamps[before]) / (stamps[after] - stamps[before])
        return blend(self.poses[before], self.poses[after], fraction)


class TransformBuffer:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._static: dict[str, Array] = {}
        self._moving: dict[str, PoseHistory] = {}

    @property
    def static_frames(self) -> list[str]:
        return sorted(self._static)

    def add_static(self, parent: str, child: str, parent_from_child: Array) -> None:
        self._parents[child] = parent
        self._static[child] = parent_from_child

    def add(self, parent: str, child: str, stamp_ns: int, parent_from_child: Array) -> None:
        if self._parents.get(child) != parent or child not in self._moving:
            if len(self._moving) >= MAX_MOVING_FRAMES:
                self._forget_stalest()
            self._parents[child] = parent
            self._moving[child] = PoseHistory()
        self._moving[child].add(stamp_ns, parent_from_child)

    def forget_other_times(self, stamp_ns: int) -> None:
        """After a jump in time to `stamp_ns`. Static transforms stay."""
        self._moving = {
            child: history
            for child, history in self._moving.items()
            if abs(history.stamps_ns[-1] - stamp_ns) <= CLOCK_TOLERANCE_NS
        }

    def lookup(self, target: str, source: str, stamp_ns: int, hold: bool = False) -> Array | None:
        """target_from_source, or None if the frames are not connected at that time.

        With `hold` a link keeps its last value, as suits a mounting that is seldom sent on /tf.
        """
        route = self._route(target, source)
        if route is None:
            return None
        ends = []
        for links in route:
            pose = np.eye(4)
            for child in links:
                link = self._static.get(child)
                if link is None and child in self._moving:
                    history = self._moving[child]
                    link = history.at(stamp_ns)
                    link = history.poses[-1] if link is None and hold else link
                if link is None:
                    return None
                pose = link @ pose
            ends.append(pose)
        return invert(ends[0]) @ ends[1]

    def span_ns(self, target: str, source: str) -> tuple[int, int] | None:
        """The times between which every moving link of the route is known; None if none moves."""
        route = self._route(target, source) or ([], [])
        moving = [self._moving[c].stamps_ns for c in route[0] + route[1] if c in self._moving]
        return (max(s[0] for s in moving), min(s[-1] for s in moving)) if moving else None

    def moving_links(self, target: str, source: str) -> list[tuple[str, str]]:
        """Parent and child of each link of the route that is sent on /tf, from the source on."""
        from_target, from_source = self._route(target, source) or ([], [])
        route = from_source + from_target[::-1]
        return [(self._parents[child], child) for child in route if child in self._moving]

    def has_moved(self, child: str) -> bool:
        return self._moving[child].has_moved

    def _forget_stalest(self) -> None:
        by_age = sorted(self._moving, key=lambda child: self._moving[child].stamps_ns[-1])
        for child in by_age[: MAX_MOVING_FRAMES // 2]:
            del self._moving[child]
            if child not in self._static:
                del self._parents[child]

    def _route(self, target: str, source: str) -> tuple[list[str], list[str]] | None:
        """The frames from each end up to, but without, their common ancestor."""
        above_target, above_source = self.ancestry(target), self.ancestry(source)
        for steps, frame in enumerate(above_target):
            if frame in above_source:
                return above_target[:steps], above_source[: above_source.index(frame)]
        return None

    def ancestry(self, frame: str) -> list[str]:
        """The frame and those above it, up to the root."""
        chain = [frame]
        while (parent := self._parents.get(chain[-1])) is not None and parent not in chain:
            chain.append(parent)
        return chain
