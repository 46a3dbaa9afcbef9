"""The point in the picture towards which the car drives. On a level road it is on the horizon."""

import cv2
import numpy as np

from vru_perception.base.arrays import Array

WIDTH_PX = 640
# What moves less is the bonnet, the windscreen, the caption or the far distance.
MIN_FLOW_PX = 1.5
MAX_CORNERS, TRIALS = 300, 200
# A corner agrees with a point if it moves within 6 degrees of straight away from it.
MIN_COSINE = 0.995
# On each side of the point: a passing lorry or a turn fills only one.
MIN_AGREEING, MIN_AGREEING_SHARE = 8, 0.5


def focus_of_expansion_px(before: Array, after: Array) -> Array | None:
    """From two colour pictures. None unless they show the car to drive straight ahead."""
    scale = WIDTH_PX / max(before.shape[:2])
    old, new = (
        cv2.resize(cv2.cvtColor(each, cv2.COLOR_BGR2GRAY), None, None, scale, scale, cv2.INTER_AREA)
        for each in (before, after)
    )
    corners_px = cv2.goodFeaturesToTrack(old, MAX_CORNERS, 0.01, 8)
    if corners_px is None:
        return None
    ends_px, found, _ = cv2.calcOpticalFlowPyrLK(old, new, corners_px, None, winSize=(15, 15))
    starts_px, flows_px = corners_px.reshape(-1, 2), (ends_px - corners_px).reshape(-1, 2)
    lengths_px = np.hypot(*flows_px.T)
    moves = found.ravel().astype(bool) & (lengths_px > MIN_FLOW_PX)
    if moves.sum() < 2 * MIN_AGREEING:
        return None
    starts_px, directions = starts_px[moves], flows_px[moves] / lengths_px[moves, None]

    # Each corner moves along a line, and any two lines propose the point where they cross.
    normals = directions[:, ::-1] * [1, -1]
    offsets_px = (normals * starts_px).sum(axis=1)
    pairs = np.random.default_rng(0).integers(len(normals), size=(TRIALS, 2))
    proposals_px = (np.linalg.pinv(normals[pairs]) @ offsets_px[pairs, None])[..., 0]
    away_px = starts_px - proposals_px[:, None]
    agrees = (away_px * directions).sum(axis=2) > MIN_COSINE * np.linalg.norm(away_px, axis=2)
    best = agrees[agrees.sum(axis=1).argmax()]
    focus_px = np.linalg.lstsq(normals[best], offsets_px[best], rcond=None)[0]
    on_left = starts_px[best, 0] < focus_px[0]
    is_clear = min(on_left.sum(), (~on_left).sum()) >= MIN_AGREEING
    return focus_px / scale if is_clear and best.mean() >= MIN_AGREEING_SHARE else None
