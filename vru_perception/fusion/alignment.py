"""Watches whether a camera and the LiDAR still agree on where people are."""

from collections import defaultdict, deque

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.detections import ClusterShapes
from vru_perception.fusion.camera_ranging import BoxRays

# At 20 m this is half a metre: a box then misses its person's returns.
MAX_OFFSET_DEG = 1.5
SEARCH_RAD = np.radians(10)
MIN_SAMPLES, MAX_SAMPLES = 15, 60
# Nearer than this, the side of a body that each sensor sees is worth more than the limit.
MIN_RANGE_M = 5.0


class AlignmentMonitor:
    def __init__(self) -> None:
        self._offsets_rad: dict[str, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=MAX_SAMPLES)
        )

    def add(self, camera_name: str, rays: BoxRays, shapes: ClusterShapes) -> None:
        """Pairs by apparent size and not by overlap, which a bad alignment has lost."""
        sights_m = shapes.centres_m - rays.origin_m
        ranges_m = np.hypot(sights_m[:, 0], sights_m[:, 1])
        people = (shapes.likeness > 0.3) & (ranges_m > MIN_RANGE_M)
        if not people.any():
            return
        sights_m, ranges_m = sights_m[people], ranges_m[people]
        for index in np.flatnonzero(rays.feet_in_view)[:MIN_SAMPLES]:
            (x, y), (sight_x, sight_y) = rays.headings[index], sights_m[:, :2].T
            yaw_rad = np.arctan2(x * sight_y - y * sight_x, x * sight_x + y * sight_y)
            pitch_rad = np.arctan(sights_m[:, 2] / ranges_m) - np.arctan(rays.foot_slopes[index])
            size_ratios = rays.heights_per_m[index] * ranges_m / shapes.heights_m[people]
            alike = (np.hypot(yaw_rad, pitch_rad) < SEARCH_RAD) & (np.abs(size_ratios - 1.05) < 0.2)
            if alike.sum() == 1:
                self._offsets_rad[camera_name].append((yaw_rad[alike][0], pitch_rad[alike][0]))

    def offsets_deg(self) -> dict[str, Array]:
        """By camera, once known: how far the LiDAR sees people to the left of it, and above."""
        return {
            name: np.degrees(np.median(samples, axis=0))
            for name, samples in self._offsets_rad.items()
            if len(samples) >= MIN_SAMPLES
        }

    def faults(self) -> list[str]:
        found = []
        for name, offset_deg in self.offsets_deg().items():
            scatter_deg = np.median(
                np.abs(np.degrees(self._offsets_rad[name]) - offset_deg), axis=0
            )
            # Chance pairs scatter; a camera that has moved is off by the same angle every time.
            if (np.abs(offset_deg) > np.maximum(MAX_OFFSET_DEG, 2 * scatter_deg)).any():
                found.append(
                    f"{name} and the LiDAR disagree by {offset_deg[0]:+.1f} deg in yaw and "
                    f"{offset_deg[1]:+.1f} deg in pitch; calibrate the pair again."
                )
        return found
