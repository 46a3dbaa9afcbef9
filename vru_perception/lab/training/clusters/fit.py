"""Turns labelled scenes into examples, and fits and validates the cluster classifier."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from tqdm import tqdm

from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_in_table
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.trunks import LYING_HEIGHT_M
from vru_perception.detection.lidar.classifier import KITTI_STREET_ODDS, ClusterClassifier
from vru_perception.detection.lidar.clusters import find_clusters
from vru_perception.detection.lidar.features import (
    BOTTOM_FEATURE,
    HEIGHT_FEATURE,
    LOG_RANGE_FEATURE,
    LOG_RETURNS_FEATURE,
    UNIT_RANGE_M,
    describe_peaks,
)
from vru_perception.detection.lidar.peaks import find_peaks
from vru_perception.detection.lidar.shapes import find_shapes
from vru_perception.lab.datasets import astyx
from vru_perception.lab.evaluation.kitti_object import LabelledScan
from vru_perception.lab.training.clusters import scenes
from vru_perception.lab.training.clusters.props import Props
from vru_perception.lab.training.clusters.scenes import Scene
from vru_perception.sensors.sets import LidarScan

FOLDS = 4
# In place of a fold: simulated scenes, and real ones in which people may have no label.
SIMULATED, UNLABELLED = -1, -2
SIMULATED_SQUARES = 400
COPIES_OF_A_FRAME, SECTORS_OF_A_FRAME, SECTORS_OF_A_STREET = 30, 20, 2
# The middles of the sectors that lie wholly outside the camera's view.
OUT_OF_VIEW_RAD = np.radians(95), np.radians(265)
# With fewer, a sector was cut from the scan or shows no ground to put people on.
MIN_SECTOR_RETURNS = 1000
# Pairs of every n-th ring and every n-th step in azimuth.
THINNINGS = [(1, 1), (1, 1), (1, 1), (1, 1.5), (1.5, 1.5), (2, 1), (2, 2), (3, 2), (4, 1)]
MEMBERS, HIDDEN_UNITS = 3, (64, 24)
# Pairs of epochs and learning rate.
SCHEDULE = [(6, 3e-3), (3, 5e-4), (1, 5e-5)]
WEIGHT_DECAY = 0.07
# The scenes hold more people than a street does: most of all far ones, half-hidden ones and ones
# with few returns, which scraps of foliage resemble.
PERSON_WEIGHT_AT_M = {15: 0.7, 25: 0.35, 35: 0.18, 50: 0.06}
PERSON_WEIGHT_AT_HIDDEN_SHARE = {0.3: 1.0, 0.55: 0.25}
PERSON_WEIGHT_AT_RETURNS = {4: 0.2, 16: 1.0}
# Those weights and the decay leave the networks timid. This is the least factor on the odds with
# which release 0.1.0's recall is kept on the development rigs.
PERSON_ODDS = 2.25
FOUND_WITHIN_M = 0.5
# What is taller than this and has a person's shape is likely to be one, with or without a label.
ADULT_M, SURELY_A_PERSON = 1.45, 0.9
# Where nobody was asked to label, less is enough for doubt.
LIKELY_A_PERSON = 0.7


@dataclass(frozen=True)
class Examples:
    features: Array
    classes: Array
    folds: Array

    def __getitem__(self, rows: Array) -> "Examples":
        return Examples(self.features[rows], self.classes[rows], self.folds[rows])


def make_examples(
    frames: list[LabelledScan], streets: list[LidarScan], rng: np.random.Generator
) -> Examples:
    """`streets` are Astyx's."""
    total = scenes.VIEWS_OF_A_SQUARE * SIMULATED_SQUARES + SECTORS_OF_A_STREET * len(streets)
    total += (COPIES_OF_A_FRAME + SECTORS_OF_A_FRAME) * len(frames)
    parts = []
    for scene, frame, fold in tqdm(_scenes(frames, streets, rng), "Scanning", total, disable=None):
        scan = scenes.cropped(scene.scan, *rng.uniform(0.5, 0.85, 2) * [-1, 1])
        features, classes = _examples_of(replace(scene, scan=scan), frame)
        parts.append((features, classes, np.full(len(classes), fold)))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def without_unlabelled_people(examples: Examples) -> Examples:
    """Real scans hold unlabelled people. Simulated scans alone teach enough to find them."""
    simulated = examples.folds == SIMULATED
    judge = ClusterClassifier(_fit_layers(examples[simulated], 0), KITTI_STREET_ODDS)
    likeness = 1 - judge.probabilities(examples.features)[:, RoadUserClass.UNKNOWN]
    limits = np.where(examples.folds == UNLABELLED, LIKELY_A_PERSON, SURELY_A_PERSON)
    doubtful = (likeness > limits) & (examples.features[:, HEIGHT_FEATURE] > ADULT_M)
    return examples[simulated | (examples.classes != RoadUserClass.UNKNOWN) | ~doubtful]


def fit(examples: Examples, street_odds: float = KITTI_STREET_ODDS) -> ClusterClassifier:
    """Networks from different seeds disagree on shapes unlike any they learnt from.

    So several are laid side by side as one network, which takes the mean of their log odds.
    """
    first, *middle, last = zip(*(_fit_layers(examples, s) for s in range(MEMBERS)), strict=True)
    layers = [np.hstack(first)]
    for each in middle:
        biases = np.hstack([layer[-1] for layer in each])
        layers.append(np.vstack([block_diag(*(layer[:-1] for layer in each)), biases]))
    biases = np.sum([layer[-1] for layer in last], axis=0)
    layers.append(np.vstack([*(layer[:-1] for layer in last), biases]) / MEMBERS)
    layers[-1][-1, RoadUserClass.UNKNOWN] -= np.log(PERSON_ODDS)
    return ClusterClassifier(layers, street_odds)


def _fit_layers(examples: Examples, seed: int) -> list[Array]:
    features, classes = examples.features, examples.classes
    mean, scale = features.mean(axis=0), features.std(axis=0) + 0.05
    network = MLPClassifier(
        HIDDEN_UNITS, alpha=WEIGHT_DECAY, batch_size=256, warm_start=True, random_state=seed
    )
    weights = np.where(classes == RoadUserClass.UNKNOWN, 1, _person_weights(features))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for epochs, rate in SCHEDULE:
            network.set_params(max_iter=epochs, learning_rate_init=rate)
            network.fit((features - mean) / scale, classes, weights.astype(np.float32))
    layers = [np.vstack(pair) for pair in zip(network.coefs_, network.intercepts_, strict=True)]
    layers[0][:-1] /= scale[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return layers


def held_out_scores(
    frames: list[LabelledScan], classifiers: list[ClusterClassifier], every_ring: int
) -> tuple[Array, Array]:
    """The likeness of each labelled person, and of each false shape. One classifier to a fold."""
    people, false = [], []
    for index, frame in enumerate(frames):
        lidar = find_clusters(scenes.thinned(frame.scan, every_ring, 1))
        shapes = find_shapes(lidar, classifiers[index % FOLDS])
        near = cdist(frame.centres_m[:, :2], shapes.centres_m[:, :2]) < FOUND_WITHIN_M
        # One to one, so that a single shape cannot find two people who walk together.
        rows, columns = best_in_table(near * shapes.likeness)
        people.append(np.bincount(rows, shapes.likeness[columns], len(near)))
        middles_m = shapes.centres_m + np.outer(shapes.heights_m, [0, 0, 0.5])
        false.append(np.delete(shapes.likeness * frame.is_labelled(middles_m), columns))
    return np.concatenate(people), np.concatenate(false)


def _person_weights(features: Array) -> Array:
    curves = (
        (UNIT_RANGE_M * np.exp(features[:, LOG_RANGE_FEATURE]), PERSON_WEIGHT_AT_M),
        (features[:, BOTTOM_FEATURE] / features[:, HEIGHT_FEATURE], PERSON_WEIGHT_AT_HIDDEN_SHARE),
        (np.exp(features[:, LOG_RETURNS_FEATURE]), PERSON_WEIGHT_AT_RETURNS),
    )
    return np.prod([np.interp(at, [*curve], [*curve.values()]) for at, curve in curves], axis=0)


def _scenes(
    frames: list[LabelledScan], streets: list[LidarScan], rng: np.random.Generator
) -> Iterator[tuple[Scene, LabelledScan | None, int]]:
    props = Props(rng)
    for _ in range(SIMULATED_SQUARES):
        yield from ((scene, None, SIMULATED) for scene in scenes.simulated_scenes(props, rng))
    people = [
        [(frame, row) for frame in frames[fold::FOLDS] for row in range(len(frame.classes))]
        for fold in range(FOLDS)
    ]
    for index, frame in enumerate(frames):
        fold, original = index % FOLDS, scenes.real_scene(frame)
        for copy in range(COPIES_OF_A_FRAME):
            if copy % 2:
                scene = scenes.with_real_people(original, people[fold], rng)
            else:
                scene = scenes.with_simulated_things(original, props, rng)
            yield _as_by_another_lidar(scene, rng), frame, fold
        for azimuth_rad in rng.uniform(*OUT_OF_VIEW_RAD, size=SECTORS_OF_A_FRAME):
            scene = scenes.unlabelled_scene(frame.scan, azimuth_rad)
            if len(scene.scan.points_m) > MIN_SECTOR_RETURNS:
                scene = scenes.with_simulated_things(scene, props, rng)
                yield _as_by_another_lidar(scene, rng), None, UNLABELLED
    for scan in streets:
        for azimuth_rad in rng.uniform(0, 2 * np.pi, SECTORS_OF_A_STREET):
            scene = scenes.unlabelled_scene(scan, azimuth_rad)
            if len(scene.scan.points_m) > MIN_SECTOR_RETURNS:
                beams = scenes.unanswered_beams(scene.scan, astyx.BEAMS_RAD, astyx.STEP_RAD)
                yield scenes.with_simulated_things(scene, props, rng, beams), None, UNLABELLED


def _as_by_another_lidar(scene: Scene, rng: np.random.Generator) -> Scene:
    every_ring, every_step = rng.choice(THINNINGS)
    scan = scenes.thinned(scene.scan, every_ring, every_step, rng.random())
    return scenes.resized(replace(scene, scan=scan), rng.uniform(0.88, 1.12))


def _examples_of(scene: Scene, frame: LabelledScan | None) -> tuple[Array, Array]:
    """A person's highest peak is that person. Their others teach nothing, unless they lie down."""
    lidar = find_clusters(scene.scan)
    shapes = describe_peaks(lidar, find_peaks(lidar))
    peaks_m, heights_m = lidar.points_m[shapes.peaks], lidar.heights_m[shapes.peaks]
    gaps_m = cdist(scene.centres_m, peaks_m[:, :2])
    used = ~(gaps_m < scene.reaches_m[:, None] + 0.15).any(axis=0)
    if frame:
        used &= frame.is_labelled(peaks_m - np.outer(heights_m, [0, 0, 0.5]))
    classes = np.zeros(len(used), np.uint8)
    bodies = zip(scene.classes, scene.lying, gaps_m < scene.reaches_m[:, None], strict=True)
    for kind, lying, on_body in bodies:
        if on_body.any():
            top = (
                on_body & (heights_m < LYING_HEIGHT_M) if lying else (on_body * heights_m).argmax()
            )
            classes[top], used[top] = kind, True
    return shapes.features[used], classes[used]
