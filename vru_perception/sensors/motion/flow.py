"""Whether a camera's picture shows the car to drive forwards.

Driving forwards turns every ray away from the car's x axis.
"""

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import to_ns
from vru_perception.sensors.camera_model import CameraModel

WIDTH_PX, GRID = 320, (16, 8)
MAX_AGE_NS = to_ns(0.3)
# The camera must look along the road, forwards or back, within 25 degrees.
MIN_AXIS_COSINE = 0.9
MIN_FLOW_PX, MIN_TEXTURE, FLOW_NOISE_RAD = 0.4, 1e-3, 1e-3
# On each side: people and cars that move by themselves never fill so much of both.
MIN_POINTS, MIN_OUTWARD_SHARE, MAX_INWARD_SHARE = 12, 0.5, 0.15
FRAMES_TO_BE_SURE = 3


class FlowWatch:
    def __init__(self) -> None:
        self._last: tuple[int, Array] | None = None
        self._forward_frames = 0

    def drives_forwards(
        self, stamp_ns: int, pixels: Array, model: CameraModel, mounting: Array
    ) -> bool:
        if abs(mounting[0, 2]) < MIN_AXIS_COSINE:
            return False
        size_px = WIDTH_PX, max(1, round(WIDTH_PX * len(pixels) / pixels.shape[1]))
        small = cv2.resize(pixels, [2 * side for side in size_px], interpolation=cv2.INTER_NEAREST)
        small = cv2.resize(small, size_px, interpolation=cv2.INTER_AREA)
        grey = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        last, self._last = self._last, (stamp_ns, grey)
        is_fresh = last and 0 < stamp_ns - last[0] <= MAX_AGE_NS and last[1].shape == grey.shape
        spreads = last is not None and is_fresh and _spreads(last[1], grey, model, mounting)
        self._forward_frames = self._forward_frames + 1 if spreads else 0
        return self._forward_frames >= FRAMES_TO_BE_SURE


def _spreads(old: Array, new: Array, model: CameraModel, mounting: Array) -> bool:
    axes = [(np.arange(n) + 0.5) * side / n for n, side in zip(GRID, old.shape[::-1], strict=True)]
    starts_px = np.dstack(np.meshgrid(*axes)).reshape(-1, 2).astype(np.float32)
    ends_px, found, _ = cv2.calcOpticalFlowPyrLK(
        old, new, starts_px, None, winSize=(11, 11), minEigThreshold=MIN_TEXTURE
    )
    if found.sum() < 2 * MIN_POINTS:
        return False
    found, scale = found.ravel().astype(bool), model.width_px / WIDTH_PX
    before, after = (
        model.rays(px[found] * scale) @ mounting[:3, :3].T for px in (starts_px, ends_px)
    )
    outward_px = _outward_rad(before, after) * model.matrix[0, 0] / scale
    sides = [outward_px[side * before[:, 1] > 0.1] for side in (1, -1)]
    return all(
        len(side) >= MIN_POINTS
        and (side > MIN_FLOW_PX).mean() >= MIN_OUTWARD_SHARE
        and (side < -MIN_FLOW_PX).mean() <= MAX_INWARD_SHARE
        for side in sides
    )


def _outward_rad(before: Array, after: Array) -> Array:
    """Driving moves no ray round the x axis, so what does is a turn, and is taken out."""
    around = np.cross([1.0, 0, 0], before)
    around /= np.linalg.norm(around, axis=1, keepdims=True).clip(min=1e-6)
    outward = np.cross(around, before)
    effects, seen_rad = np.cross(before, around), ((after - before) * around).sum(axis=1)
    weights, turn_rad = np.ones(len(before)), np.zeros(3)
    for _ in range(6):
        normal = effects.T * weights
        turn_rad = np.linalg.solve(normal @ effects + 1e-6 * np.eye(3), normal @ seen_rad)
        weights = 1 / (1 + ((seen_rad - effects @ turn_rad) / FLOW_NOISE_RAD) ** 2)
    return np.asarray(((after - before - np.cross(turn_rad, before)) * outward).sum(axis=1))
