"""Which way is down and which is ahead, as scans show them. Points are from the sensor's place."""

from typing import NamedTuple

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import rotation_2d
from vru_perception.detection.lidar.clusters import one_per_voxel

# Steeper than the foot of a garage's ramp.
LEVEL_RAD = np.radians(12)
GROUND_REACH_M, GROUND_POINTS, PLANES_TRIED = 25.0, 800, 300
ON_PLANE_M, UNDER_PLANE_M = 0.1, 0.5
# Of the returns: those on a level ground, those on one that is not level, and those under either.
MIN_LEVEL_SHARE, MIN_TURNED_SHARE, MAX_UNDER_SHARE = 0.08, 0.12, 0.1
# A wall or a ceiling is seldom as far from the sensor as the road is. The base frame may be a
# metre above the road without the settings saying so.
HEIGHT_ERRORS_M = (-0.4, 1.0)
# The level beams lie in a plane through the sensor, whatever they meet.
MIN_MOUNTED_M = 0.15

LANDMARK_HEIGHTS_M, LANDMARK_REACH_M, LANDMARKS = (0.4, 3.0), 35.0, 500
CELL_M = 0.2
DIRECTIONS_RAD = np.radians(np.arange(-180, 180, 1.0))
# Of the best direction over any other, in standard deviations.
MIN_LEAD = 2.5
OTHER_DIRECTION_RAD = np.radians(30)


class Ground(NamedTuple):
    up: Array
    below_m: float

    @property
    def is_level(self) -> bool:
        return bool(self.up[2] > np.cos(LEVEL_RAD))

    @property
    def levelling(self) -> Array:
        """The turn that makes it level. What is upside down is first rolled over."""
        rolled = np.diag([1.0, -1, -1]) if self.up[2] < -np.cos(LEVEL_RAD) else np.eye(3)
        up = rolled @ self.up
        axis = np.cross(up, [0, 0, 1])
        turn_rad = axis / np.sinc(np.arccos(up[2].clip(-1, 1)) / np.pi)
        return np.asarray(cv2.Rodrigues(turn_rad)[0] @ rolled)


def find_ground(points_m: Array, mounted_m: float) -> Ground | None:
    """A plane with many returns on it and few beyond: a level one, if there is any."""
    rng = np.random.default_rng(0)
    points_m = points_m[np.einsum("ij,ij->i", points_m, points_m) < GROUND_REACH_M**2]
    if len(points_m) < GROUND_POINTS // 8:
        return None
    points_m = points_m[rng.integers(len(points_m), size=GROUND_POINTS)]
    first, second, third = points_m[rng.integers(GROUND_POINTS, size=(3, PLANES_TRIED))]
    ups = np.cross(second - first, third - first)
    ups /= np.linalg.norm(ups, axis=1, keepdims=True).clip(min=1e-9)
    ups *= -np.sign((ups * first).sum(axis=1, keepdims=True))
    belows_m = -(ups * first).sum(axis=1)
    heights_m = ups @ points_m.T + belows_m[:, None]
    is_on = np.abs(heights_m) < ON_PLANE_M
    shares = is_on.mean(axis=1) * ((heights_m < -UNDER_PLANE_M).mean(axis=1) < MAX_UNDER_SHARE)
    shares *= belows_m > MIN_MOUNTED_M
    errors_m = belows_m - mounted_m
    is_level = (ups[:, 2] > np.cos(LEVEL_RAD)) & (shares > MIN_LEVEL_SHARE)
    is_expected = (errors_m > HEIGHT_ERRORS_M[0]) & (errors_m < HEIGHT_ERRORS_M[1])
    candidates = is_level & is_expected
    if not candidates.any():
        candidates = is_level | (is_expected & (shares > MIN_TURNED_SHARE))
    if not candidates.any():
        return None
    best = (shares * candidates).argmax()
    on_m = points_m[is_on[best]].astype(float)
    up = np.linalg.eigh(np.cov(on_m.T))[1][:, 0]
    up *= np.copysign(1, up @ ups[best])
    return Ground(up, float(-up @ on_m.mean(axis=0)))


def find_landmarks(points_m: Array, ground: Ground) -> Array:
    """What stands on the ground, seen from above once that is level."""
    points_m = points_m @ ground.levelling.T.astype(np.float32)
    heights_m = points_m[:, 2] + ground.below_m
    kept = (heights_m > LANDMARK_HEIGHTS_M[0]) & (heights_m < LANDMARK_HEIGHTS_M[1])
    kept &= np.abs(points_m[:, :2]).max(axis=1) < LANDMARK_REACH_M
    flat_m = points_m[kept] * np.array([1, 1, 0], np.float32)
    return flat_m[one_per_voxel(flat_m, CELL_M), :2]


def travel_direction_rad(
    before_m: Array, after_m: Array, distance_m: float, turn_rad: float
) -> float | None:
    """In which direction the sensor went so far, between two sets of landmarks.

    None where they cannot tell, as between bare walls or in an open field.
    """
    if min(len(before_m), len(after_m)) < LANDMARKS // 10:
        return None
    half = round((1.5 * LANDMARK_REACH_M + distance_m) / CELL_M)
    is_free = np.ones((2 * half + 1, 2 * half + 1), np.uint8)
    is_free[tuple(np.rint(before_m.T / CELL_M).astype(int) + half)] = 0
    gaps = cv2.distanceTransform(is_free, cv2.DIST_L2, 3).ravel()
    places = after_m[:: len(after_m) // LANDMARKS + 1] @ rotation_2d(turn_rad).T / CELL_M + half
    moves = distance_m / CELL_M * np.exp(1j * DIRECTIONS_RAD)
    rows, columns = (
        (along.astype(np.float32)[:, None] + place.astype(np.float32) + 0.5).astype(np.int32)
        for along, place in zip((moves.real, moves.imag), places.T, strict=True)
    )
    matches = (1 - gaps.take(rows * len(is_free) + columns) / 2).clip(min=0)
    fits = matches.sum(axis=1)
    best = fits.argmax()
    offsets_rad = wrapped(DIRECTIONS_RAD - DIRECTIONS_RAD[best])
    rival = (fits * (np.abs(offsets_rad) > OTHER_DIRECTION_RAD)).argmax()
    # Only the landmarks on which the two differ count, so long walls do not drown a few posts.
    if fits[best] - fits[rival] <= MIN_LEAD * np.linalg.norm(matches[best] - matches[rival]):
        return None
    weights = (fits - max(fits[rival], 0.8 * fits[best])).clip(min=0)
    return float(DIRECTIONS_RAD[best] + np.average(offsets_rad, weights=weights))


def wrapped(angles_rad: Array) -> Array:
    return (angles_rad + np.pi) % (2 * np.pi) - np.pi
