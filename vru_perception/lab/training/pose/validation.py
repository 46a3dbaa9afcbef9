"""Calibrates and scores a pose model on the people who were held out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from vru_perception.base.arrays import Array
from vru_perception.base.facing import GRID_WAVES, waves, wrapped
from vru_perception.detection.boxes import sizes
from vru_perception.detection.camera.pose_model import PoseModel, Poses
from vru_perception.lab.evaluation.distance_bands import percentile, ratio
from vru_perception.lab.evaluation.facing import MIN_HEIGHT_PX, facing_errors_deg, summary
from vru_perception.lab.training.pose import skeletons
from vru_perception.lab.training.pose.people import People, Person

# OKS asks for the area of a person's mask, which these labels lack. It fills this much of a box.
MASK_SHARE = 0.53
ERROR_EDGES_DEG = (0, 10, 20, 30, 45, 90, 135, 180)
CONFIDENCE_EDGES = (0, 0.25, 0.5, 0.75, 1.001)


def calibrate(model: PoseModel, sets: Mapping[str, People]) -> Array:
    """The factors on facing's and the head's harmonics that make the labels likeliest.

    Each set counts the same, or COCO's number would drown the street's people.
    """
    facings, heads = [], []
    for people in map(_scored, sets.values()):
        poses = _estimate(model, people)
        facings.append((poses.facing_harmonics, _column(people, "facing_rad")))
        heads.append((poses.head_harmonics, _column(people, "head_rad")))
    return np.concatenate([_gains(facings), _gains(heads)])


def score(model: PoseModel, held_out: People) -> dict[str, Any]:
    people = _scored(held_out)
    poses, true_rad = _estimate(model, people), _column(people, "facing_rad")
    known = np.isfinite(true_rad)
    errors_deg, stds_deg = facing_errors_deg(poses.facing_harmonics[known], true_rad[known])
    shares = np.histogram(errors_deg, ERROR_EDGES_DEG)[0] / len(errors_deg)
    by_edge = dict(zip(ERROR_EDGES_DEG[1:], shares.tolist(), strict=True))
    figures = {"facing": {**summary(errors_deg, stds_deg), "shares_up_to_deg": by_edge}}
    if np.isfinite(_column(people, "joints_px")).any():
        figures |= {"keypoints": _joint_scores(poses, people), "head": _head_scores(poses, people)}
    return figures


def _joint_scores(poses: Poses, people: Sequence[Person]) -> dict[str, Any]:
    joints_px = _column(people, "joints_px")
    areas_px2 = MASK_SHARE * sizes(_column(people, "xyxy_px")).prod(axis=1)
    similarities = skeletons.similarity(poses.keypoints[..., :2], joints_px, areas_px2)
    oks = np.nanmean(similarities, axis=1)
    whole = np.isfinite(joints_px[:, skeletons.ANKLES]).all(axis=(1, 2))
    bands = np.digitize(poses.keypoints[..., 2], CONFIDENCE_EDGES[1:])
    return {
        "people": len(oks),
        "mean_oks": oks.mean(),
        "mean_oks_of_whole_bodies": oks[whole].mean(),
        "share_over_oks_50": (oks > 0.5).mean(),
        "share_over_oks_75": (oks > 0.75).mean(),
        # Labelled, and found with a similarity over a half.
        "joints_right_by_confidence_from": {
            edge: ratio(int((similarities[bands == band] > 0.5).sum()), int((bands == band).sum()))
            for band, edge in enumerate(CONFIDENCE_EDGES[:-1])
        },
    }


def _head_scores(poses: Poses, people: Sequence[Person]) -> dict[str, float]:
    true_rad = _column(people, "head_rad")
    errors_rad = abs(wrapped(poses.heads_rad(_column(people, "source_height_px")) - true_rad))
    errors_deg = np.degrees(errors_rad[np.isfinite(errors_rad)])
    return {
        "answered_share": ratio(len(errors_deg), int(np.isfinite(true_rad).sum())),
        "median_error_deg": percentile(errors_deg, 50),
        "share_over_90_deg": ratio(int((errors_deg > 90).sum()), len(errors_deg)),
    }


def _gains(by_set: list[tuple[Array, Array]]) -> Array:
    """One for each pair of harmonics, repeated for both of the pair."""
    count = by_set[0][0].shape[1]

    def surprise(log_gains: Array) -> float:
        total = 0.0
        for harmonics, true_rad in by_set:
            if (known := np.isfinite(true_rad)).any():
                scaled = harmonics[known] * np.exp(log_gains).repeat(2)
                at_label = (scaled * waves(true_rad[known])[:, :count]).sum(axis=1)
                total += (logsumexp(scaled @ GRID_WAVES[:, :count].T, axis=1) - at_label).mean()
        return total

    return np.exp(minimize(surprise, np.zeros(count // 2)).x).repeat(2)


def _scored(people: People) -> list[Person]:
    return [person for person in people.validation if person.source_height_px >= MIN_HEIGHT_PX]


def _estimate(model: PoseModel, people: Sequence[Person]) -> Poses:
    return model.estimate([person.pixels for person in people], _column(people, "xyxy_px"))


def _column(people: Sequence[Person], name: str) -> Array:
    return np.array([getattr(person, name) for person in people])
