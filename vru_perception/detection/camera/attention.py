"""Chooses the cameras that the detector looks at in a set. The others take turns."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, inf

import numpy as np
from scipy.spatial.distance import cdist

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.geometry import invert, transform
from vru_perception.detection.camera.carrying import MAX_CARRY_NS, NEAR_M
from vru_perception.detection.detections import ClusterShapes
from vru_perception.sensors.corridor import Corridor
from vru_perception.sensors.sets import CameraFrame, Coverage, SensorStatus, SetContext
from vru_perception.settings import IntentSettings, VehicleSettings

# From the corridor's middle. Whoever is farther needs over a second to run into it.
APPROACHES_M = np.array([-6.0, -3.0, 3.0, 6.0])
PLACES_ALONG = 12
# One dark cell in a LiDAR's coverage is not a gap in it.
MIN_GAP_PLACES = 2
# Someone who is still half hidden is no more like a person than this.
MIN_LIKENESS = 0.1
# A post is not new each time that its shape flickers, nor a cyclist with each scan.
REMEMBERED_LOOKS, SAME_SHAPE_M = 5, 1.0
# In this time a walker moves by about their own width, so the last look says half as much.
HALF_LIFE_S = 0.5

_NO_PLACES = np.empty((0, 3))


@dataclass(frozen=True)
class Choice:
    names: set[str]
    # The computer is behind, so a camera with nobody near may wait for longer than usual.
    is_shedding: bool = False


class Attention:
    def __init__(
        self, vehicle: VehicleSettings, intent: IntentSettings, everywhere: bool = False
    ) -> None:
        self._everywhere = everywhere
        self._shapes_m: dict[str, deque[Array]] = defaultdict(
            lambda: deque(maxlen=REMEMBERED_LOOKS)
        )
        self._vehicle, self._intent = vehicle, intent
        self._looked_ns: dict[str, int] = {}
        self._last: SetContext | None = None

    def choose(
        self, context: SetContext, frames: Sequence[CameraFrame], coverages: Sequence[Coverage]
    ) -> Choice:
        """`coverages` holds that of each frame, and the LiDARs' newest."""
        last, self._last = self._last, context
        names = {frame.view.name for frame in frames}
        if last is None or last.epoch != context.epoch:
            self._looked_ns.clear()
            self._shapes_m.clear()
            return Choice(names)
        if self._everywhere or len(names) < 2:
            return Choice(names)
        urgent = self._urgent(context, frames, coverages)
        steps = max(context.sequence - last.sequence, 1)
        period_ns = max((context.stamp_ns - last.stamp_ns) / steps, 1)
        ages_ns = {f.view.name: self._age_ns(f) for f in frames if f.view.name not in urgent}
        return Choice(urgent | _in_turn(ages_ns, period_ns), is_shedding=steps > 1)

    def for_newcomers(
        self,
        context: SetContext,
        frames: Sequence[CameraFrame],
        shapes: Sequence[ClusterShapes],
        wanted: set[str],
    ) -> set[str]:
        """`wanted`, and a camera for each shape that may be a person and has not been looked at.

        A look counts only while that camera still faces the shape.
        """
        likely = [each.centres_m[each.likeness > MIN_LIKENESS] for each in shapes]
        centres_m = np.vstack([_NO_PLACES, *likely])
        centres_m = centres_m[np.hypot(*centres_m.T[:2]) < NEAR_M]
        if not len(centres_m):
            return wanted
        places_m, is_new = transform(context.ego.pose, centres_m), np.ones(len(centres_m), bool)
        shown = {each.view.name: self._shows(each, context, centres_m[:, :2]) for each in frames}
        for name, is_shown in shown.items():
            gaps_m = cdist(places_m, np.vstack([_NO_PLACES, *self._shapes_m[name]]))
            is_new &= ~(is_shown & ((gaps_m < SAME_SHAPE_M).any(axis=1) | (name in wanted)))
        for name, is_shown in shown.items():
            if name in wanted or (is_shown & is_new).any():
                wanted, is_new = wanted | {name}, is_new & ~is_shown
                self._shapes_m[name].append(places_m[is_shown])
        return wanted

    def note_looks(self, frames: Sequence[CameraFrame]) -> None:
        self._looked_ns |= {frame.view.name: frame.view.stamp_ns for frame in frames}

    def aged(self, coverage: Coverage, frame: CameraFrame) -> Coverage:
        """What the frame would have shown, less what may have changed since the last look."""
        age_ns = self._age_ns(frame)
        if not age_ns:
            return coverage
        share = 0.5 ** (age_ns / SECOND_NS / HALF_LIFE_S) if 0 < age_ns <= MAX_CARRY_NS else 0.0
        able = (share * coverage.able_percent).astype(np.uint8)
        return replace(coverage, able_percent=able, seen_percent=able)

    def _age_ns(self, frame: CameraFrame) -> float:
        return frame.view.stamp_ns - self._looked_ns.get(frame.view.name, -inf)

    def _urgent(
        self, context: SetContext, frames: Sequence[CameraFrame], coverages: Sequence[Coverage]
    ) -> set[str]:
        """Those that see across the corridor, or ground beside it that nothing else watches."""
        corridor = Corridor(context.ego, self._vehicle, self._intent)
        edges_m = corridor.leading_edge_m(np.linspace(0, corridor.length_m, PLACES_ALONG))
        lefts = (edges_m[:, 2:] - edges_m[:, :1]) / self._vehicle.width_m
        beside_m = edges_m[:, 1:2] + APPROACHES_M[:, None] * lefts
        urgent = {
            frame.view.name
            for frame in frames
            if self._shows(frame, context, edges_m).all(axis=1).any()
        }
        cells = polar.cells_of(np.concatenate([edges_m, beside_m], axis=1)).ravel()
        covers = {
            each.name: each.able_percent[polar.CHILD].take(cells) >= 100 * Coverage.USABLE
            for each in coverages
        }
        others = {frame.view.name for frame in frames} - urgent
        failed = {each.name for each in context.sensors if each.status != SensorStatus.OK}
        is_watched = np.zeros(len(cells), bool)
        for name in covers.keys() - others - failed:
            is_watched |= covers[name]
        return urgent | {
            name for name in others if (covers[name] & ~is_watched).sum() >= MIN_GAP_PLACES
        }

    def _shows(self, frame: CameraFrame, context: SetContext, places_m: Array) -> Array:
        """Whether the head of a child at each place (..., 2) is in the picture."""
        z_m = polar.BODY_HEIGHTS_M[polar.CHILD] - self._vehicle.base_height_m
        heads_m = np.insert(places_m.reshape(-1, 2), 2, z_m, axis=1)
        in_camera_m = transform(invert(frame.view.pose) @ context.ego.pose, heads_m)
        return frame.view.model.project(in_camera_m)[1].reshape(places_m.shape[:-1])


def _in_turn(ages_ns: dict[str, float], period_ns: float) -> set[str]:
    """As few of the longest rested as lets the rest have their turn in time, at an even load."""
    waiting = sorted(ages_ns, key=lambda name: -ages_ns[name])
    per_set = ceil(len(waiting) / (1 + MAX_CARRY_NS // period_ns))
    sets_left = [1 + max(MAX_CARRY_NS - ages_ns[name], -1) // period_ns for name in waiting]
    needed = max([0, *(place - per_set * left for place, left in enumerate(sets_left, 1))])
    return set(waiting[: int(min(needed, per_set))])
