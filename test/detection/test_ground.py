import numpy as np
import pytest
from street_scans import ROAD, block, put, scan_of

from vru_perception.base.ground_plane import fit_plane
from vru_perception.detection.lidar.clusters import find_clusters
from vru_perception.detection.lidar.ground import estimate_ground
from vru_perception.lab.simulation import bodies
from vru_perception.lab.simulation.meshes import join, placement


@pytest.mark.parametrize("seed", range(5))
def test_a_plane_is_fitted_under_whatever_stands_on_it(seed):
    rng = np.random.default_rng(seed)
    plane = rng.uniform((-0.05, -0.05, -2), (0.05, 0.05, 2))
    xy_m = rng.uniform(-20, 20, (600, 2))
    lift_m = rng.uniform(0.5, 3, 600) * (rng.random(600) < 0.35) + rng.normal(0, 0.02, 600)
    fitted = fit_plane(np.column_stack([xy_m, xy_m @ plane[:2] + plane[2] + lift_m]))
    assert (np.abs(fitted - plane) < [0.002, 0.002, 0.02]).all()


@pytest.mark.parametrize("slope", [0.1, 0.05, -0.06])
def test_a_hill_ahead_is_ground_and_a_person_on_it_keeps_their_height(slope):
    hill = block((0, 60), (-99, 99), (-1, 0)).moved(placement((10, 0, 0), 0, -np.arctan(slope)))
    ground = join([block((-99, 10), (-99, 99), (-1, 0)), hill])
    person = put(bodies.adult, 20, 2)
    on_hill = person.moved(placement((0, 0, 10 * slope)))
    lidar = find_clusters(scan_of(on_hill, ground=ground))
    assert (np.hypot(*(lidar.points_m[:, :2] - (20, 2)).T) < 0.6).mean() > 0.9
    assert lidar.heights_m.max() == pytest.approx(person.corners_m[..., 2].max(), abs=0.17)


def test_a_kerb_is_ground_and_heights_count_from_the_pavement():
    pavement, post = block((0, 60), (3.3, 9), (0, 0.13)), block((12, 12.3), (5, 5.3), (0.13, 1.13))
    lidar = find_clusters(scan_of(post, ground=join([ROAD, pavement]), beams=128))
    assert lidar.labels.max() == 0
    assert lidar.heights_m.max() == pytest.approx(1.0, abs=0.08)


def test_mirrored_returns_under_a_wet_road_do_not_lower_it():
    points_m = scan_of().points_m.copy()
    puddle = np.hypot(points_m[:, 0] - 9, points_m[:, 1]) < 0.5
    points_m[puddle, 2] -= 1.5
    assert np.abs(estimate_ground(points_m)[0][~puddle]).max() < 0.08


def test_a_body_between_the_rings_of_a_sparse_scan_is_not_taken_for_ground():
    scan = scan_of(block((32, 32.3), (0, 0.5), (0, 1.8)), beams=32)
    heights_m, _ = estimate_ground(scan.points_m)
    assert np.abs(heights_m - scan.points_m[:, 2]).max() < 0.1
