"""What a labelled COCO skeleton says of the way that its body and head face.

A skeleton is (17, 2) pixels, NaN where unlabelled. Angles are those of detection/pose_model.py.
"""

from math import nan

import numpy as np

from vru_perception.base.arrays import Array

# Left before right.
NOSE, EYES, EARS, SHOULDERS, HIPS = 0, [1, 2], [3, 4], [5, 6], [11, 12]
ELBOWS, WRISTS, KNEES, ANKLES = [7, 8], [9, 10], [13, 14], [15, 16]
MIRRORED = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
# COCO's own measure of how far annotators disagree on each joint.
OKS_SIGMAS = np.array([26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89]) / 1000

# Shoulders plus hips, seen square on, in lengths of the torso.
FULL_BREADTH = 1.0
# The nose is this many half-widths of the head before the ears.
NOSE_REACH = 1.45
# A torso that leans further than 40 degrees has no yaw to speak of.
MIN_UPRIGHT = 0.77
# By the eyes and ears that show: the angle of a head whose right side shows more.
HEAD_DEGREES = {(2, 0): 0, (2, 1): 38, (1, 0): 80, (1, 1): 85, (1, 2): 60, (0, 1): 130, (0, 2): 180}


def head_rad(joints_px: Array) -> float:
    shown = ~np.isnan(joints_px[:, 0])
    eyes, ears = int(shown[EYES].sum()), int(shown[EARS].sum())
    if shown[NOSE] and ears == 2:
        left_px, right_px = joints_px[EARS, 0]
        ahead_px = joints_px[NOSE, 0] - (left_px + right_px) / 2
        return float(np.arctan2(ahead_px / NOSE_REACH, (left_px - right_px) / 2))
    if not shown[:5].any():
        left_px, right_px = joints_px[SHOULDERS, 0]
        return np.pi if left_px < right_px else nan
    side = 1 if shown[[2, 4]].sum() >= shown[[1, 3]].sum() else -1
    return float(side * np.radians(HEAD_DEGREES.get((eyes, ears), nan)))


def facing_rad(joints_px: Array) -> tuple[float, float]:
    """The angle, and from 0 to 1 how well the skeleton fixes it.

    The body's breadth gives its cosine. The head, knees and elbows give the side.
    """
    neck_px = joints_px[SHOULDERS].mean(axis=0)
    spine_px = joints_px[HIPS].mean(axis=0) - neck_px
    torso_px = np.hypot(*spine_px)
    if not spine_px[1] > MIN_UPRIGHT * torso_px:
        return nan, 0.0
    x = joints_px[:, 0] / torso_px
    towards = np.clip((x[SHOULDERS] + x[HIPS]) @ [1, -1] / FULL_BREADTH, -0.95, 0.95)
    hints = [
        np.sin(head_rad(joints_px)),
        2.5 * (x[NOSE] - x[SHOULDERS].mean()),
        # Knees bend forwards and elbows backwards. Seen square on, left and right cancel.
        5.0 * (x[KNEES] - (x[HIPS] + x[ANKLES]) / 2).mean(),
        -3.0 * (x[ELBOWS] - (x[SHOULDERS] + x[WRISTS]) / 2).mean(),
    ]
    rightwards = np.tanh(np.nansum(hints)) * np.sqrt(1 - towards**2)
    return float(np.arctan2(rightwards, towards)), float(towards**2 + rightwards**2)


def similarity(found_px: Array, joints_px: Array, areas_px2: Array) -> Array:
    """COCO's keypoint similarity of each joint (N, 17); its mean over a person is their OKS."""
    squares_px2 = ((found_px - joints_px) ** 2).sum(axis=-1)
    return np.exp(-squares_px2 / (8 * areas_px2[:, None] * OKS_SIGMAS**2))
