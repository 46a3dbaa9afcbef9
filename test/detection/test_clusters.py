"""Clustering, and people found by the LiDAR alone. No mesh here is one of the training set's."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from street_scans import block, put, scan_of

from vru_perception.detection.lidar.classifier import ClusterClassifier, shipped_classifier
from vru_perception.detection.lidar.clusters import find_clusters, one_per_voxel
from vru_perception.detection.lidar.features import _neighbours, describe_peaks
from vru_perception.detection.lidar.peaks import find_peaks
from vru_perception.detection.lidar.shapes import find_shapes
from vru_perception.lab.simulation import bodies, clutter
from vru_perception.sensors.sets import LidarScan

PLACES_M = np.array([(8, -5), (11, -3), (14, -0.5), (10, 2), (12, 5.5), (7, 5.5)])


def shapes_of(*meshes, **options):
    return find_shapes(find_clusters(scan_of(*meshes, **options)))


def people_in(*meshes, **options):
    shapes = shapes_of(*meshes, **options)
    return shapes.centres_m[shapes.likeness > 0.5, :2]


def several(make):
    return [put(make, *place, yaw=1.1 * n, seed=100 + n) for n, place in enumerate(PLACES_M)]


def test_one_point_is_kept_of_each_voxel():
    points_m = np.random.default_rng(0).uniform(-1, 1, (3000, 3)).astype(np.float32)
    voxels = np.floor(points_m / np.float32(0.25))
    kept = voxels[one_per_voxel(points_m, 0.25)]
    assert len(kept) == len(np.unique(kept, axis=0)) == len(np.unique(voxels, axis=0))


def test_neighbours_are_those_that_brute_force_finds():
    xy_m = np.random.default_rng(0).uniform(-6, 6, (2000, 2)).astype(np.float32)
    owners, points, gaps_m = _neighbours(xy_m[:50].T, xy_m.T, 1.1)
    expected_m = cdist(xy_m[:50], xy_m)
    assert (
        sorted(np.column_stack([owners, points]).tolist())
        == np.argwhere(expected_m <= 1.1).tolist()
    )
    assert gaps_m == pytest.approx(expected_m[owners, points], abs=1e-5)


def test_an_awning_does_not_join_or_hide_the_people_under_it():
    people = put(bodies.adult, 14, -1), put(bodies.adult, 14, 1, seed=1)
    awning = block((13, 15), (-2, 2), (2.5, 2.8))
    assert find_clusters(scan_of(*people, awning)).labels.max() == 1
    assert len(people_in(*people, awning)) == 2


@pytest.mark.parametrize("beams", [16, 32, 64, 128])
@pytest.mark.parametrize("make", [bodies.adult, bodies.rider])
def test_adults_and_riders_are_found_with_any_number_of_beams(make, beams):
    errors_m = cdist(PLACES_M, people_in(*several(make), beams=beams))
    found, slips = (errors_m.min(axis=1) < 0.3).sum(), int(beams == 16)
    assert found >= len(PLACES_M) - slips and errors_m.shape[1] <= found + slips


@pytest.mark.parametrize("make", [bodies.child, bodies.in_wheelchair, bodies.pushing_bicycle])
def test_no_build_is_ruled_out(make):
    assert (cdist(PLACES_M, people_in(*several(make))).min(axis=1) < 0.3).sum() >= 5


def test_a_person_who_lies_on_the_road_is_a_shape_if_only_a_doubtful_one():
    shapes = shapes_of(*several(bodies.lying))
    assert (cdist(PLACES_M, shapes.centres_m[:, :2]).min(axis=1) < 0.9).sum() >= 5


def test_riders_are_told_from_walkers():
    for make, riding in ((bodies.rider, True), (bodies.adult, False)):
        shapes = shapes_of(*several(make))
        assert ((shapes.riding[shapes.likeness > 0.5] > 0.5) == riding).sum() == len(PLACES_M)


@pytest.mark.parametrize("seed", range(4))
def test_two_who_walk_shoulder_to_shoulder_are_two(seed):
    places_m = np.array([(9 + 2 * seed, 1.0), (9 + 2 * seed, 1.6)])
    pair = [put(bodies.adult, *place, seed=10 * seed + n) for n, place in enumerate(places_m)]
    assert find_clusters(scan_of(*pair)).labels.max() == 0
    errors_m = cdist(places_m, people_in(*pair))
    assert errors_m.shape == (2, 2) and errors_m.min(axis=1).max() < 0.2


def test_a_person_who_touches_a_car_is_found():
    found_m = people_in(put(bodies.adult, 12, 2.75), put(clutter.car, 12, 4))
    assert found_m == pytest.approx(np.array([[12, 2.75]]), abs=0.2)


@pytest.mark.parametrize("beams", [32, 64])
def test_street_furniture_and_plants_seldom_pass_for_people(beams):
    false = [len(people_in(*several(make), beams=beams)) for make in clutter.CLUTTER]
    assert sum(false) < 0.05 * len(false) * len(PLACES_M)


@pytest.mark.parametrize("points_m", [scan_of().points_m, np.ones((1, 3)), np.ones((50, 3))])
def test_a_scan_with_nothing_in_it_has_no_shapes(points_m):
    scan = LidarScan("lidar", 0, points_m.astype(np.float32), np.zeros(3))
    assert find_shapes(find_clusters(scan)).centres_m.shape == (0, 3)


def test_the_classifier_survives_saving(tmp_path):
    lidar = find_clusters(scan_of(*several(bodies.adult)))
    features, shipped = describe_peaks(lidar, find_peaks(lidar)).features, shipped_classifier()
    replace(shipped, street_odds=0.7).save(tmp_path / "copy.npz")
    copy = ClusterClassifier.load(tmp_path / "copy.npz")
    assert np.array_equal(copy.probabilities(features), shipped.probabilities(features))
    assert (shipped.street_odds, copy.street_odds) == (0.2, 0.7)
