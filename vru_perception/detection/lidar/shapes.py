"""Finds the shapes in a scan that may be people, and scores each on its returns alone."""

import numpy as np
from scipy.spatial import KDTree

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.trunks import LYING_HEIGHT_M, SAME_BODY_M, body_centres
from vru_perception.detection.detections import ClusterShapes, LidarClusters
from vru_perception.detection.lidar.classifier import ClusterClassifier, shipped_classifier
from vru_perception.detection.lidar.features import BOTTOM_FEATURE, describe_peaks
from vru_perception.detection.lidar.peaks import find_peaks

MIN_LIKENESS = 0.02
# A rider's head and back, or the hip and shoulder of someone lying down, may each be a peak.
SAME_LONG_BODY_M = 0.8


def find_shapes(lidar: LidarClusters, classifier: ClusterClassifier | None = None) -> ClusterShapes:
    classifier = classifier or shipped_classifier()
    shapes = describe_peaks(lidar, find_peaks(lidar))
    probabilities = classifier.probabilities(shapes.features).astype(np.float64)
    likeness = 1 - probabilities[:, RoadUserClass.UNKNOWN]
    riding = probabilities[:, RoadUserClass.CYCLIST] / likeness.clip(MIN_LIKENESS)
    heights_m = lidar.heights_m[shapes.peaks].astype(np.float64)
    lying = heights_m < LYING_HEIGHT_M
    rows = np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness > MIN_LIKENESS)]
    rows = rows[_one_per_body(shapes.trunks_m[rows], ((riding > 0.5) | lying)[rows])]

    peaks = shapes.peaks[rows]
    centres_m, covariances_m2 = body_centres(
        shapes.trunks_m[rows], shapes.trunk_counts[rows], heights_m[rows], lidar.origins_of(peaks)
    )
    centres_m = np.column_stack([centres_m, lidar.points_m[peaks, 2] - heights_m[rows]])
    return ClusterShapes(
        peaks=peaks.astype(np.int32),
        centres_m=centres_m,
        covariances_m2=covariances_m2,
        heights_m=heights_m[rows],
        bottoms_m=shapes.features[rows, BOTTOM_FEATURE].astype(np.float64),
        likeness=likeness[rows],
        riding=riding[rows],
        street_odds=classifier.street_odds,
    )


def _one_per_body(positions_m: Array, is_long: Array) -> Array:
    """Of two peaks on one body, the later goes."""
    first, later = KDTree(positions_m).query_pairs(SAME_LONG_BODY_M, output_type="ndarray").T
    gaps_m = np.hypot(*(positions_m[first] - positions_m[later]).T)
    reaches_m = np.where(is_long, SAME_LONG_BODY_M, SAME_BODY_M)
    doubled = later[gaps_m < (reaches_m[first] + reaches_m[later]) / 2]
    return np.setdiff1d(np.arange(len(positions_m)), doubled)
