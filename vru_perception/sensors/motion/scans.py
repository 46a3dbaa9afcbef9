"""The car's motion as a LiDAR shows it, from the outline of the street seen from above.

The road is left out: its rings of returns travel with the car, and so vote for standing still.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS, to_ns
from vru_perception.base.geometry import invert, yaw_of
from vru_perception.sensors.motion.source import DEAD_STOP_MPS, Source, arc
from vru_perception.sensors.transforms import MAX_GAP_NS, PoseHistory

CELL_M, MAP_CELLS = 0.2, 512
MAX_RETURNS, MAX_VOTERS = 30_000, 400
# A return this far above the lowest one near it is on something that stands.
GROUND_CELLS, STANDING_M, MAX_HEIGHT_M = 8, 0.5, 4.0
# Fewer cells could be a few people, who move by themselves.
MIN_CELLS = 100
# A scan is held against one this much older, over which a wrong speed has had time to show.
KEY_AGE_NS = to_ns(0.28)
TRIED_MPS, TRIED_RADPS, TRIED_STEP_RAD = (-15.0, 50.0), 0.8, 0.005
# One step beats another if this share of the outline fits it alone, and so many times as much as
# fits the other alone. A bus that fills half the view then decides nothing.
DECISIVE_SHARE, DECISIVE_RATIO = 0.15, 3.0
# Along a smooth wall or a tunnel every speed fits. The step must beat those this far from it.
SHIFT_M, SHIFT_SHARE, TELLING_SHARE, MIN_FIT = 0.8, 0.4, 0.08, 0.5
SLIP_RAD = np.radians(7)
ICP_VOXEL_M, ICP_KERNEL_M = 0.6, 0.15


@dataclass(frozen=True)
class Outline:
    """One return for each cell in which something stands, in the base frame at height zero."""

    stamp_ns: int
    points_m: Array

    @classmethod
    def of(cls, stamp_ns: int, points_m: Array) -> "Outline":
        points_m = points_m[:: len(points_m) // MAX_RETURNS | 1]
        points_m = points_m[np.maximum(*np.abs(points_m.T[:2])) < CELL_M * (MAP_CELLS / 2 - 2)]
        x_m, y_m, z_m = points_m.T
        patches, cells = _cells(x_m / GROUND_CELLS, y_m / GROUND_CELLS), _cells(x_m, y_m)
        lowest_m = np.full(MAP_CELLS**2, np.inf, np.float32)
        np.minimum.at(lowest_m, patches, z_m)
        heights_m = z_m - lowest_m[patches]
        standing = np.flatnonzero((heights_m > STANDING_M) & (heights_m < MAX_HEIGHT_M))
        firsts = standing[np.unique(cells[standing], return_index=True)[1]]
        return cls(stamp_ns, points_m[firsts].astype(float) * [1, 1, 0])

    def hits(self, later: "Outline", steps: Array) -> Array:
        """For each step (x, y, yaw), which of the later outline's voters it lays on this one."""
        x_m, y_m, _ = later.points_m[:: len(later.points_m) // MAX_VOTERS + 1].T
        cos, sin = np.cos(steps[:, 2:]), np.sin(steps[:, 2:])
        moved_m = cos * x_m - sin * y_m + steps[:, :1], sin * x_m + cos * y_m + steps[:, 1:2]
        return np.asarray(self._occupied[_cells(*moved_m)])

    @cached_property
    def _occupied(self) -> Array:
        occupied = np.zeros((MAP_CELLS, MAP_CELLS), np.uint8)
        occupied.ravel()[_cells(*self.points_m.T[:2])] = 1
        return np.asarray(cv2.dilate(occupied, np.ones((3, 3), np.uint8)).ravel().view(bool))


class ScanSource(Source):
    def __init__(self, has_lidar: bool) -> None:
        super().__init__("the LiDAR's scans")
        self._key: Outline | None = None
        self._key_pose: Array | None = None
        self._has_compared, self._speed_mps = False, 0.0
        self._icp = _Icp() if has_lidar and find_spec("kiss_icp") else None

    def forget(self) -> None:
        self.run, self._key, self._key_pose, self._speed_mps = PoseHistory(), None, None, 0.0

    def is_due(self, stamp_ns: int) -> bool:
        """While a sound pose is followed, the scans only check it, and need not all be read."""
        key = self._key
        return not (key and self._has_compared and 0 < stamp_ns - key.stamp_ns < KEY_AGE_NS)

    def add(
        self, stamp_ns: int, points_m: Array, others: Mapping[str, Source], is_needed: bool
    ) -> dict[str, bool]:
        """Says of each other source whether the scan bears it out, if the scan can tell."""
        key, outline = self._key, Outline.of(stamp_ns, points_m)
        age_ns = stamp_ns - key.stamp_ns if key else 0
        pose, verdicts = None, {}
        is_comparable = key is not None and 0 < age_ns <= MAX_GAP_NS
        if key and is_comparable and min(len(key.points_m), len(outline.points_m)) >= MIN_CELLS:
            claims = {name: each.step(key.stamp_ns, stamp_ns) for name, each in others.items()}
            steps = {name: _planar(step) for name, step in claims.items() if step is not None}
            best = self._search(key, outline, list(steps.values()))
            verdicts = _judge(key, outline, best, steps)
            if (is_needed or not all(verdicts.values())) and _is_telling(key, outline, best):
                pose = self._extend(key, outline, best)
        if any(verdicts.values()) and pose is None and not is_needed:
            self._speed_mps = 0.0
        self._has_compared = is_comparable
        if not is_comparable or age_ns >= KEY_AGE_NS:
            self._key, self._key_pose = outline, pose
        return verdicts

    def _search(self, key: Outline, outline: Outline, seeds: list[Array]) -> Array:
        """The best of the seeds, and of the arcs that differ from it in length or in turn."""

        def best_of(steps: Array) -> Array:
            # Of equally good ones the middle, since the cells are wider than a step.
            fits = key.hits(outline, steps).sum(axis=1)
            best = np.flatnonzero(fits == fits.max())
            return np.asarray(steps[best[len(best) // 2]])

        age_s = (outline.stamp_ns - key.stamp_ns) / SECOND_NS
        if (own := self.step(key.stamp_ns, outline.stamp_ns)) is not None:
            seeds = [*seeds, _planar(own)]
        seed = best_of(np.array([np.zeros(3), *seeds]))
        lengths_m = np.arange(TRIED_MPS[0] * age_s, TRIED_MPS[1] * age_s, CELL_M)
        turns_rad = np.arange(-TRIED_RADPS * age_s, TRIED_RADPS * age_s, TRIED_STEP_RAD)
        length_m = best_of(_arcs(lengths_m, seed[2]))[0]
        turn_rad = best_of(_arcs(length_m, turns_rad))[2]
        return best_of(np.array([best_of(_arcs(lengths_m, turn_rad)), seed]))

    def _extend(self, key: Outline, outline: Outline, found: Array) -> Array | None:
        if self._icp is None:
            return None
        guess = arc(0, 0, found[2])
        guess[:2, 3] = found[:2]
        moved = self._icp.align(key, outline, guess)
        # A frozen LiDAR shows a car that stops dead, and stands from then on.
        step, since_ns = moved, key.stamp_ns
        if self._key_pose is not None:
            step = invert(self.run.poses[-1]) @ self._key_pose @ moved
            since_ns = self.run.stamps_ns[-1]
        speed_mps = np.hypot(*step[:2, 3]) * SECOND_NS / max(1, outline.stamp_ns - since_ns)
        if self._speed_mps > DEAD_STOP_MPS and speed_mps < min(DEAD_STOP_MPS, self._speed_mps / 4):
            return None
        self._speed_mps = speed_mps
        if self._key_pose is None:
            known = self.run.at(key.stamp_ns)
            if known is None:
                self.run = PoseHistory()
            self._key_pose = np.eye(4) if known is None else known
            self.run.add(key.stamp_ns, self._key_pose)
        pose = self._key_pose @ moved
        self.run.add(outline.stamp_ns, pose)
        return pose


class _Icp:
    def __init__(self) -> None:
        from kiss_icp import mapping, registration

        self._map: Any = mapping.VoxelHashMap(ICP_VOXEL_M, CELL_M * MAP_CELLS, 20)
        self._registration: Any = registration.Registration(30, 1e-3, max_num_threads=1)
        self._key: Outline | None = None

    def align(self, key: Outline, outline: Outline, guess: Array) -> Array:
        if key is not self._key:
            self._key = key
            self._map.clear()
            self._map.add_points(key.points_m)
        points_m = np.ascontiguousarray(outline.points_m[:: len(outline.points_m) // 1000 + 1])
        found = self._registration.align_points_to_map(
            points_m, self._map, guess, ICP_VOXEL_M, ICP_KERNEL_M
        )
        is_near = np.abs((invert(guess) @ found)[:3, 3]).max() < SHIFT_M
        return np.asarray(found) if is_near else guess


def _judge(key: Outline, outline: Outline, best: Array, steps: dict[str, Array]) -> dict[str, bool]:
    verdicts = {}
    for name, step in steps.items():
        ours, theirs = key.hits(outline, np.array([best, step]))
        gained, lost = (ours & ~theirs).mean(), (theirs & ~ours).mean()
        if gained >= max(DECISIVE_SHARE, DECISIVE_RATIO * lost) and ours.mean() >= MIN_FIT:
            # A frozen LiDAR, and traffic that keeps pace, show a standing car too.
            is_moving = np.hypot(*best[:2]) > SHIFT_M / 2
            if is_moving and _fit_if_turned(key, outline, step) < ours.mean() - TELLING_SHARE:
                verdicts[name] = False
        elif gained < TELLING_SHARE and _is_telling(key, outline, step):
            verdicts[name] = True
    return verdicts


def _fit_if_turned(key: Outline, outline: Outline, step: Array) -> float:
    """A LiDAR whose tf is turned or upside down shows a sound step in another direction."""
    if step[0] <= 0 or abs(np.arctan2(step[1], step[0]) - step[2] / 2) > SLIP_RAD:
        return 0.0
    bearings_rad, turns_rad = np.meshgrid(np.radians(np.arange(0, 360, 3)), [step[2], -step[2]])
    places_m = np.hypot(*step[:2]) * np.array([np.cos(bearings_rad), np.sin(bearings_rad)])
    steps = np.column_stack([*places_m.reshape(2, -1), turns_rad.ravel()])
    return float(key.hits(outline, steps).mean(axis=1).max())


def _is_telling(key: Outline, outline: Outline, step: Array) -> bool:
    shift_m = max(SHIFT_M, SHIFT_SHARE * abs(step[0]))
    fit, *others = key.hits(outline, step + np.outer([0, -1, 1], [shift_m, 0, 0])).mean(axis=1)
    return bool(fit >= max(MIN_FIT, max(others) + TELLING_SHARE))


def _arcs(lengths_m: Any, turns_rad: Any) -> Array:
    lengths_m, turns_rad = np.broadcast_arrays(lengths_m, turns_rad)
    return np.column_stack([lengths_m, lengths_m * np.tan(turns_rad / 2), turns_rad])


def _planar(step: Array) -> Array:
    return np.array([*step[:2, 3], yaw_of(step)])


def _cells(x_m: Array, y_m: Array) -> Array:
    x, y = ((each / CELL_M + MAP_CELLS / 2).clip(0, MAP_CELLS - 1) for each in (x_m, y_m))
    return np.asarray(x.astype(np.intp) * MAP_CELLS + y.astype(np.intp))
