"""What the fusion stage makes of the LiDAR's shapes, with cameras that agree and that do not."""

import numpy as np
import pytest
from street_scans import CONTEXT, block, camera_seeing, detections_of, put, scan_of

from vru_perception.fusion.stage import FusionStage
from vru_perception.lab.simulation import bodies
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.street import build_street
from vru_perception.settings import TrackingSettings, VehicleSettings

REPORTED = TrackingSettings().min_existence


def observed(scan, *cameras):
    return FusionStage(VehicleSettings()).process(detections_of(scan, *cameras))


def test_a_camera_that_sees_nothing_lowers_a_clear_shape_and_does_not_veto_it():
    scan = scan_of(put(bodies.adult, 14, 2))
    (alone,), (unconfirmed,) = observed(scan).scores, observed(scan, camera_seeing()).scores
    assert REPORTED < unconfirmed < alone


def test_a_camera_says_nothing_of_someone_who_is_hidden_up_to_the_waist():
    scan = scan_of(put(bodies.adult, 14, 2), block((12, 12.3), (0, 4), (0, 1.1)))
    assert observed(scan, camera_seeing()).scores.tolist() == observed(scan).scores.tolist() != []


def test_a_box_on_ground_that_the_lidar_sees_to_be_empty_is_doubted():
    camera = camera_seeing(put(bodies.adult, 10, 1), scores=0.8)
    wall = block((50, 51), (-30, 30), (0, 0.3))
    assert observed(None, camera).scores[0] > 0.75
    assert observed(scan_of(wall), camera).scores[0] == pytest.approx(0.45, abs=0.05)


def test_a_camera_says_nothing_of_what_is_outside_its_view():
    scan = scan_of(put(bodies.adult, 9, 8.3))
    assert observed(scan, camera_seeing()).scores.tolist() == observed(scan).scores.tolist() != []


def test_a_weak_box_does_not_make_less_of_a_shape_than_no_box():
    person = put(bodies.adult, 14, 2)
    scan = scan_of(person)
    (weak,) = observed(scan, camera_seeing(person, scores=0.1)).scores
    assert weak >= observed(scan, camera_seeing()).scores[0]


@pytest.mark.parametrize("make", [bodies.adult, bodies.rider, bodies.pushing_bicycle])
@pytest.mark.parametrize("with_lidar", [True, False])
def test_one_person_seen_by_every_sensor_is_one_observation(make, with_lidar):
    person, kind = put(make, 14, 2, yaw=0.7), 2 if make is bodies.rider else 1
    cameras = camera_seeing(person, kind=kind), camera_seeing(person, name="second", y=0.5)
    seen = observed(scan_of(person) if with_lidar else None, *cameras)
    (mask,) = seen.sensor_masks.tolist()
    assert CONTEXT.sensor_names(mask) == ["lidar"] * with_lidar + ["camera", "second"]
    assert seen.classes.tolist() == [kind]
    assert (np.sqrt(np.trace(seen.covariances_m2[0])) < 0.2) == with_lidar


def test_a_street_of_parked_cars_poles_and_trees_is_empty():
    street = build_street(np.random.default_rng(3))
    near = np.abs(street.corners_m[:, 0, 0] - 60) < 70
    street = type(street)(street.corners_m[near], street.normals[near], street.surfaces[near])
    scans = [scan_of(street.moved(placement((-x, 0, 0)))) for x in range(0, 75, 8)]
    assert sum((observed(scan, camera_seeing()).scores > REPORTED).sum() for scan in scans) <= 1
