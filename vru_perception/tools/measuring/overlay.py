"""Lays the LiDAR's outlines over a camera's pictures, and searches for where they fit best."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.tools.measuring.outlines import edge_maps

# What a guess can vary: turns about the optical axes x, y and z in radians, the delay in seconds,
# the logarithm of the focal length, the first coefficient of distortion, shifts along x and y in
# metres, and the swelling in radians.
TURN, DELAY, FOCAL, BEND, SHIFT, SWELLING = (0, 1, 2), 3, 4, 5, (6, 7), 8
AXES = 9
# How far a step may go along an axis that the outlines say nothing of.
STRIDES = np.array([0.02, 0.02, 0.02, 0.05, 0.04, 0.08, 0.06, 0.06, 0.003])
# A climb moves to the mean of the best few of some random steps, which passes over small bumps.
ROUNDS, TRIED, KEPT = 7, 80, 10


class Shot(NamedTuple):
    """A picture, and the outlines of its moment in the optical frame that the rig states."""

    grey: Array
    points_m: Array
    across: Array
    velocities_mps: Array  # of those points, from the car's motion


@dataclass(frozen=True)
class Guess:
    model: CameraModel
    true_from_stated: Array = field(default_factory=lambda: np.eye(3))
    delay_s: float = 0.0  # from the picture's stamp to its exposure
    # Neither is reported. They keep near things from biasing the turn, as a camera's place is
    # seldom exact, and a beam's width makes things larger than they are.
    shift_m: Array = field(default_factory=lambda: np.zeros(3))
    swelling_rad: float = 0.0

    def with_lens(self, focal_ratio: float, bend: float) -> "Guess":
        matrix, distortion = self.model.matrix.copy(), self.model.distortion
        matrix[:2, :2] *= focal_ratio
        if bend:
            distortion = np.pad(distortion, (0, max(0, 4 - len(distortion))))
            distortion[0] += bend
        return replace(self, model=replace(self.model, matrix=matrix, distortion=distortion))

    def moved(self, step: Array) -> "Guess":
        return Guess(
            self.with_lens(np.exp(step[FOCAL]), step[BEND]).model,
            cv2.Rodrigues(step[:DELAY])[0] @ self.true_from_stated,
            self.delay_s + float(step[DELAY]),
            self.shift_m + np.pad(step[list(SHIFT)], (0, 1)),
            self.swelling_rad + float(step[SWELLING]),
        )


class Overlay:
    """Scores a guess by the sum of the pictures' edges under the outlines."""

    def __init__(
        self, shots: Sequence[Shot], model: CameraModel, blur_rad: float, most_points: int
    ) -> None:
        height_px, width_px = shots[0].grey.shape
        self._size_px, self._scale = np.array([width_px, height_px]), width_px / model.width_px
        focal_px = self._scale * model.matrix[0, 0]
        self._blur_px, self._most_points = focal_px * blur_rad, most_points
        maps = np.empty((len(shots), 2, height_px, width_px), np.int8)
        for each, shot in zip(maps, shots, strict=True):
            each[:] = np.rint(100 * edge_maps(shot.grey, focal_px, blur_rad)).clip(-127, 127)
        # What falls outside a picture lands on this rim, and scores nothing.
        maps[..., [0, -1], :] = maps[..., [0, -1]] = 0
        self._maps = maps.ravel()
        shot_of = np.repeat(np.arange(len(shots)), [len(shot.points_m) for shot in shots])
        order = np.random.default_rng(0).permutation(len(shot_of))[: 4 * most_points]
        across = np.vstack([shot.across for shot in shots])[order]
        self._points_m = np.vstack([shot.points_m for shot in shots])[order]
        self._velocities_mps = np.vstack([shot.velocities_mps for shot in shots])[order]
        self._outward_m = across * np.linalg.norm(self._points_m, axis=1, keepdims=True)
        self._is_level = np.abs(across[:, 1]) > np.hypot(across[:, 0], across[:, 2])
        self._shot_of = shot_of[order]
        self._is_used = np.ones(len(order), bool)

    def of_shots(self, numbers: Array) -> "Overlay":
        part = copy(self)
        part._is_used = np.isin(self._shot_of, numbers)
        return part

    def score(self, guess: Guess) -> float:
        return float(self.scores(guess, np.zeros((1, AXES)))[0])

    def scores(self, guess: Guess, steps: Array) -> Array:
        """For each row of `steps` from the guess, which are small enough to move pixels evenly."""
        (axes,) = steps.any(axis=0).nonzero()
        return self._sums(*self._linearised(guess, axes), steps[:, axes])

    def climb(self, guess: Guess, axes: Sequence[int]) -> Guess:
        """To the peak nearby, along these axes."""
        rng, varied = np.random.default_rng(0), np.array(axes)
        terms_px, chosen, weight = self._linearised(guess, varied)
        # Causes trade off, so steps are shaped to move the outlines equally far in any direction.
        crossing_px = np.where(self._is_level[chosen], terms_px[1, 1:], terms_px[0, 1:])
        stiffness = crossing_px @ crossing_px.T / max(len(chosen), 1) / self._blur_px**2
        shape = np.linalg.inv(np.linalg.cholesky(stiffness + np.diag(STRIDES[varied] ** -2)))
        step = np.zeros(AXES)
        for reach in np.geomspace(1, 0.25, ROUNDS):
            half = reach * rng.standard_normal((TRIED // 2, len(varied))) @ shape
            tried = step[varied] + np.vstack([half, -half])
            best = self._sums(terms_px, chosen, weight, tried).argsort()[-KEPT:]
            step[varied] = tried[best].mean(axis=0)
        return guess.moved(step)

    def _pixels(self, guess: Guess, chosen: Array) -> Array:
        points_m = self._points_m[chosen] + guess.delay_s * self._velocities_mps[chosen]
        points_m += guess.shift_m - guess.swelling_rad * self._outward_m[chosen]
        return (guess.model.project(points_m @ guess.true_from_stated.T)[0].T + 0.5) * self._scale

    def _linearised(self, guess: Guess, axes: Array) -> tuple[Array, Array, float]:
        """For u and v, the pixels and then their rate along each axis; of which points; and how
        many points each stands for.
        """
        (chosen,) = self._is_used.nonzero()
        uv_px = self._pixels(guess, chosen)
        (near,) = (np.abs(uv_px.T / self._size_px - 0.5) < 0.7).all(axis=1).nonzero()
        # In the order of the shots, for the processor's cache.
        some = near[: self._most_points]
        some = some[self._shot_of[chosen[some]].argsort()]
        chosen, uv_px = chosen[some], uv_px[:, some]
        nudged = [self._pixels(guess.moved(1e-3 * nudge), chosen) for nudge in np.eye(AXES)[axes]]
        terms_px = np.stack([uv_px, *((each - uv_px) * 1e3 for each in nudged)], axis=1)
        return np.nan_to_num(terms_px).astype(np.float32), chosen, len(near) / max(len(some), 1)

    def _sums(self, terms_px: Array, chosen: Array, weight: float, steps: Array) -> Array:
        width_px, height_px = self._size_px.tolist()
        starts = (2 * self._shot_of[chosen] + self._is_level[chosen]) * width_px * height_px
        factors, sums = np.column_stack([np.ones(len(steps)), steps]).astype(np.float32), []
        for some in np.array_split(factors, len(factors) // 16 + 1):
            cells = (some @ terms_px[1]).clip(0, height_px - 1).astype(np.int32) * width_px
            cells += (some @ terms_px[0]).clip(0, width_px - 1).astype(np.int32)
            sums.append(self._maps.take(cells + starts).sum(axis=1))
        return weight * np.concatenate(sums)


def grid(values: dict[int, Sequence[float] | Array]) -> Array:
    """Steps in every combination of these values for each axis."""
    combinations = np.array(list(product(*values.values())))
    steps = np.zeros((len(combinations), AXES))
    steps[:, list(values)] = combinations
    return steps
