"""Finds the turn, the lens and the delay with which a camera agrees best with the LiDAR."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.tools.measuring.overlay import (
    AXES,
    BEND,
    DELAY,
    FOCAL,
    SHIFT,
    SWELLING,
    TURN,
    Guess,
    Overlay,
    Shot,
    grid,
)

MIN_SHOTS, MIN_OUTLINE_POINTS = 4, 1000
# In standard deviations of the scores round about. Mirrored pictures reach 4 to 7.
MIN_PEAK, SURE_PEAK = 7.5, 11.0
# Parts of the drive must agree on the turn this well.
MAX_SCATTER_DEG = 0.7
# What the rig states is doubted only for something that scores this many times as much.
MIN_GAIN = 1.25
# Or whose peak stands so many times as high.
MIN_SHARPENING = 1.5
# A delay shows if it would move the outlines by this much in a second.
MIN_FLOW_RADPS = np.radians(2.0)

_POSE_AXES = (*TURN, *SHIFT, SWELLING)


def _turns(reach_deg: float, roll_deg: float) -> Array:
    """A roll moves most of a picture by a third as much as the other two do."""
    across = np.radians(np.arange(-reach_deg, reach_deg + 0.1, 0.5))
    return grid({0: across, 1: across, 2: np.radians(np.arange(-roll_deg, roll_deg + 0.1, 2))})


_WIDE, _NEAR, _HARMLESS = _turns(6, 6), _turns(2, 0), _turns(0.5, 0)
# Where else to search, if nothing fits within 6 degrees.
_FAR_TURNS = [
    *grid({0: np.radians([0, -12, 12]), 1: np.radians([0, -12, 12])})[1:],
    *grid({2: [np.pi, np.radians(-12), np.radians(12)]}),
]
_DELAYS = grid({DELAY: np.linspace(-0.32, 0.32, 9)})
_LENSES = np.vstack(
    [grid({FOCAL: np.linspace(-0.7, 0.7, 29)}), grid({BEND: np.linspace(-0.4, 0.4, 9)})]
)


@dataclass(frozen=True)
class CameraFit:
    start: int  # which of the starts it came from
    guess: Guess
    scatter_deg: float
    # Whether it fits clearly better than the start does without that change.
    needs_turn: bool
    needs_delay: bool
    needs_lens: bool
    # What fits best even if it is no clear gain. The delay is None if the drive cannot show it.
    delay_s: float | None
    focal_ratio: float


def fit_camera(
    shots: Sequence[Shot], starts: Sequence[Guess], may_be_far: bool = True
) -> CameraFit | None:
    """The first start is what the rig states. None if nothing fits better than by chance."""
    if len(shots) < MIN_SHOTS or sum(len(shot.points_m) for shot in shots) < MIN_OUTLINE_POINTS:
        return None
    searches = [_Search(shots, start) for start in starts]
    found = [search.round_about(start) for search, start in zip(searches, starts, strict=True)]
    peaks = [search.peak(guess) for search, guess in zip(searches, found, strict=True)]
    number = int(np.argmax([MIN_GAIN * peaks[0], *peaks[1:]]))
    search, start, best = searches[number], starts[number], found[number]

    # A wrong delay or lens leads the search for the turn astray, so each may set out afresh.
    axes: tuple[int, ...] = _POSE_AXES
    afresh = [start] if peaks[number] < SURE_PEAK else []
    focused = search.along([best, *afresh], _LENSES, (*axes, FOCAL, BEND))
    if needs_lens := search.is_surely_better(focused, best):
        best, axes, afresh = focused, (*axes, FOCAL, BEND), []
    needs_delay = False
    if flows := _flows(shots):
        timed = search.along([best, *afresh], _DELAYS, (*axes, DELAY))
        if needs_delay := search.is_surely_better(timed, best):
            best, axes = timed, (*axes, DELAY)
    if needs_lens and needs_delay:
        # As the car drives straight on, a delay and a focal length move outlines much alike.
        others = (*_POSE_AXES, DELAY)
        plain = search.along([start], _DELAYS, others)
        if not (needs_lens := search.is_better(best, plain)):
            best, axes = plain, others
    if search.peak(best) < MIN_PEAK:
        if not may_be_far:
            return None
        far = [search.round_about(start.moved(turn), tries=1) for turn in _FAR_TURNS]
        best = max(far, key=search.fine.score)
        is_peak = search.peak(best) > MIN_GAIN * MIN_PEAK
        fit = fit_camera(shots, [best], may_be_far=False) if is_peak else None
        return fit and replace(fit, start=number, needs_turn=True)

    best, scatter_deg = search.by_parts(best, axes, len(shots))
    if scatter_deg > MAX_SCATTER_DEG:
        return None
    unturned = replace(best, true_from_stated=start.true_from_stated, shift_m=start.shift_m)
    unturned = unturned.moved(_HARMLESS[search.fine.scores(unturned, _HARMLESS).argmax()])
    unturned = search.polished(unturned, axes[len(TURN) :])
    # What is no fault is still reported, as it comes out if it is left free.
    freed = search.fine.climb(best, sorted({*axes, FOCAL, *[DELAY] * flows}))
    return CameraFit(
        number,
        best,
        scatter_deg,
        search.is_better(best, unturned),
        needs_delay,
        needs_lens,
        freed.delay_s if flows else None,
        float(freed.model.matrix[0, 0] / start.model.matrix[0, 0]),
    )


def _flows(shots: Sequence[Shot]) -> bool:
    points_m = np.vstack([shot.points_m for shot in shots])
    swept = np.cross(points_m, np.vstack([shot.velocities_mps for shot in shots]))
    flows_radps = np.linalg.norm(swept, axis=1) / (points_m**2).sum(axis=1)
    return bool(np.quantile(flows_radps, 0.75) > MIN_FLOW_RADPS)


class _Search:
    """Blurred pictures lead to a peak from afar, and sharp ones place it."""

    def __init__(self, shots: Sequence[Shot], start: Guess) -> None:
        self.coarse = Overlay(shots, start.model, np.radians(0.3), 5000)
        self.fine = Overlay(shots, start.model, np.radians(0.12), 12000)

    def round_about(self, start: Guess, tries: int = 3) -> Guess:
        scores, found = self.coarse.scores(start, _WIDE), []
        for _ in range(tries):
            step = _WIDE[scores.argmax()]
            found.append(self.coarse.climb(start.moved(step), _POSE_AXES))
            offsets_rad = np.linalg.norm((_WIDE - step)[:, TURN] * [1, 1, 0.3], axis=1)
            scores[offsets_rad < np.radians(1.2)] = -np.inf
        return self.polished(max(found, key=self.coarse.score), _POSE_AXES)

    def along(self, guesses: Sequence[Guess], steps: Array, axes: Sequence[int]) -> Guess:
        """Each of these steps is tried with small turns, since it may have been taken for one."""
        found = []
        for guess in guesses:
            moved = [guess.moved(step) for step in steps]
            scores = np.array([self.coarse.scores(each, _NEAR) for each in moved])
            scores -= np.median(scores, axis=1, keepdims=True)
            row, column = np.unravel_index(scores.argmax(), scores.shape)
            near = self.coarse.climb(moved[row].moved(_NEAR[column]), axes)
            found.append(self.polished(near, axes))
        # A wide lens takes in more outlines, so its score is higher by chance.
        return max(found, key=self.peak)

    def polished(self, guess: Guess, axes: Sequence[int]) -> Guess:
        return self.fine.climb(self.coarse.climb(guess, axes), axes)

    def is_better(self, rival: Guess, held: Guess) -> bool:
        return self.fine.score(rival) > MIN_GAIN * max(self.fine.score(held), 0)

    def is_surely_better(self, rival: Guess, held: Guess) -> bool:
        """One side of a street can fit a wrong lens well, but on a blunt peak."""
        peak, held_peak = self.peak(rival), self.peak(held)
        if self.is_better(rival, held):
            return peak > max(MIN_PEAK, held_peak)
        return peak > max(MIN_GAIN * MIN_PEAK, MIN_SHARPENING * held_peak)

    def peak(self, guess: Guess) -> float:
        around = self.fine.scores(guess, _WIDE[::13])
        return float((self.fine.score(guess) - around.mean()) / max(around.std(), 1e-9))

    def by_parts(self, guess: Guess, axes: Sequence[int], count: int) -> tuple[Guess, float]:
        """With the mean turn of the whole and of four halves of the drive, and their scatter."""
        turns_rad = [np.zeros(3)]
        for quarter in range(4):
            half = np.roll(np.arange(count), quarter * count // 4)[: count // 2]
            part = self.fine.of_shots(half).climb(
                self.coarse.of_shots(half).climb(guess, axes), axes
            )
            turn = part.true_from_stated @ guess.true_from_stated.T
            turns_rad.append(cv2.Rodrigues(turn)[0].ravel())
        mean = guess.moved(np.pad(np.mean(turns_rad, axis=0), (0, AXES - len(TURN))))
        scatter_deg = np.degrees(np.linalg.norm(np.std(turns_rad, axis=0)))
        return self.fine.climb(mean, axes[len(TURN) :]), float(scatter_deg)
