"""Turns person-like shapes into sightings in the base frame."""

import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.scores import reweighed
from vru_perception.base.trunks import SAME_BODY_M
from vru_perception.detection.detections import ClusterShapes, Detections, LidarClusters
from vru_perception.fusion.lidar_ranging import Ranged
from vru_perception.fusion.observations import Sighting

# Shape alone is never proof: some posts and bushes share it.
SHAPE_ONLY_SCORE = 0.9
# Coverage is the chance of a strong box. Far fewer people get no box at all, not even a weak one.
WEAK_BOX_POWER = 2.0
# The best camera still misses this share of people: in glare, or half hidden.
MIN_MISS_RATE = 0.15
# Under this a shape could not keep even a known track alive.
MIN_SCORE = 0.15
SURE_OF_CLASS = 0.9
# Of a body's height: a camera often misses someone from the waist up, and does not need the feet.
SHOWN_SHARES = (0.5, 0.8)


def odds_if_unboxed(
    places_m: Array, heights_m: Array, detections: Detections, shown: Array | float = 1.0
) -> Array:
    """What it does to the odds of a person at each place that no camera has a box there.

    Cameras miss the same people, so only the one that sees the place best counts. `shown` is the
    share of each body, from the head down, that nothing hides.
    """
    names = {camera.view.name for camera in detections.cameras}
    cameras = [each for each in detections.coverages if each.name in names]
    chances = [polar.chances_at(each.seen_percent, places_m, heights_m) for each in cameras]
    factors = np.interp(shown, SHOWN_SHARES, (0, 1))
    return odds_if_missed([factors * each for each in chances], len(places_m))


def odds_if_missed(chances: list[Array], count: int) -> Array:
    """From each sensor's chance of showing someone, at each of `count` places."""
    missed = 1 - np.max([np.zeros(count), *chances], axis=0)
    return np.asarray(np.maximum(missed**WEAK_BOX_POWER, MIN_MISS_RATE))


def place_clusters(
    detections: Detections, lidar: LidarClusters, shapes: ClusterShapes, claimed: list[Ranged]
) -> list[Sighting]:
    """The shape of a boxed body is kept, so that merging can count their agreement."""
    middles_m = shapes.centres_m + np.outer(shapes.heights_m, [0, 0, 0.5])
    # What hides a body's lower part from the LiDAR hides it from the cameras too.
    shown = 1 - shapes.bottoms_m / shapes.heights_m
    odds = odds_if_unboxed(middles_m, shapes.heights_m, detections, shown)
    scores = SHAPE_ONLY_SCORE * reweighed(shapes.likeness, shapes.street_odds * odds)

    taken = np.zeros(len(lidar.labels), bool)
    boxed, backed = np.zeros((2, len(middles_m)), bool)
    for ranged in claimed:
        taken[ranged.point_indices] = True
        same_body = np.hypot(*(middles_m - ranged.centre_m)[:, :2].T) < SAME_BODY_M
        boxed |= same_body
        backed |= same_body & ranged.is_strong
    kept = (np.where(backed, shapes.likeness, scores) > MIN_SCORE) & (boxed | ~taken[shapes.peaks])

    def mask_of(peak: int) -> int:
        cluster = np.flatnonzero(lidar.labels == lidar.labels[peak])
        return detections.context.sensor_mask(lidar.names_of(cluster))

    return [
        Sighting(
            lidar.stamp_ns,
            middles_m[row],
            shapes.covariances_m2[row],
            shapes.heights_m[row],
            scores[row],
            RoadUserClass.CYCLIST if shapes.riding[row] > SURE_OF_CLASS else RoadUserClass.UNKNOWN,
            mask_of(shapes.peaks[row]),
            unboxed_odds=odds[row],
        )
        for row in np.flatnonzero(kept)
    ]
