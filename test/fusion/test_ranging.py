"""Boxes placed in 3D, with the LiDAR and without."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from street_scans import CONTEXT, block, camera_seeing, detections_of, put, scan_of

from vru_perception.detection.lidar.clusters import find_clusters
from vru_perception.fusion.box_sightings import place_boxes
from vru_perception.fusion.camera_ranging import BoxRays
from vru_perception.fusion.stage import FusionStage
from vru_perception.lab.simulation import bodies, clutter
from vru_perception.settings import VehicleSettings

LIDAR_BIT = CONTEXT.sensor_bit("lidar")
BUILDS = [bodies.adult, bodies.child, bodies.in_wheelchair, bodies.pushing_bicycle, bodies.lying]


def placed(camera, *scanned):
    lidar = find_clusters(scan_of(*scanned)) if scanned else None
    rays = BoxRays.of(camera, np.eye(4))
    return place_boxes(CONTEXT, camera, rays, lidar, np.zeros(3)).sightings


def error_m(sighting, x, y):
    return np.hypot(*(sighting.position_m[:2] - (x, y)))


def is_honest(sighting, x, y):
    offset_m = sighting.position_m[:2] - (x, y)
    return offset_m @ np.linalg.solve(sighting.covariance_m2, offset_m) < 9.2


@pytest.mark.parametrize("make", BUILDS)
@pytest.mark.parametrize("seed", range(3))
def test_every_build_is_placed_on_its_returns_and_not_on_the_wall_behind(make, seed):
    x, y = 9 + 3 * seed, seed - 1
    person = put(make, x, y, yaw=1.5 - 0.4 * seed, seed=seed)
    sighting = placed(camera_seeing(person), person, block((x + 3, x + 4), (-9, 9), (0, 3)))[0]
    assert sighting.sensor_mask & LIDAR_BIT and sighting.score > 0.8
    assert error_m(sighting, x, y) < (0.5 if make is bodies.lying else 0.25)
    assert is_honest(sighting, x, y)
    assert sighting.height_m == pytest.approx(person.corners_m[..., 2].max(), abs=0.15)


@pytest.mark.parametrize("make", BUILDS)
@pytest.mark.parametrize("x", [7, 12, 18])
def test_a_camera_alone_places_every_build_with_a_covariance_long_along_its_ray(make, x):
    sighting = placed(camera_seeing(put(make, x, 0, yaw=1.3, seed=x)))[0]
    assert error_m(sighting, x, 0) < (0.2 if make is bodies.lying else 0.13) * x
    assert is_honest(sighting, x, 0)
    assert sighting.covariance_m2[0, 0] > 5 * sighting.covariance_m2[1, 1]


def test_a_camera_alone_places_a_person_whose_legs_are_out_of_the_picture():
    camera = camera_seeing(put(bodies.adult, 2.6, 0.5))
    assert not BoxRays.of(camera, np.eye(4)).feet_in_view[0]
    assert error_m(placed(camera)[0], 2.6, 0.5) < 0.6


@pytest.mark.parametrize(
    "occluder",
    [
        block((8, 8.12), (-0.06, 0.06), (0, 4)),
        block((12, 12.5), (-2, 2), (0, 1.1)),
        block((10, 14), (0.03, 2), (0, 2.2)),
        put(clutter.car, 12.5, 0, yaw=np.pi / 2),
    ],
    ids=["pole", "low wall", "van", "car"],
)
def test_an_occluder_in_the_box_does_not_take_the_persons_place(occluder):
    person = put(bodies.adult, 16, 0)
    sighting = placed(camera_seeing(person), person, occluder)[0]
    assert error_m(sighting, 16, 0) < 0.3 and sighting.score > 0.8


@pytest.mark.parametrize("second_m", [(12, 0.6), (12.7, 0.35), (15, 0.3)])
def test_two_people_in_overlapping_boxes_each_get_their_own_returns(second_m):
    pair = put(bodies.adult, 12, 0), put(bodies.adult, *second_m, seed=1)
    sightings = placed(camera_seeing(*pair), *pair)
    assert error_m(sightings[0], 12, 0) < 0.2 and error_m(sightings[1], *second_m) < 0.2


def test_a_weak_box_does_not_take_the_returns_of_a_strong_one():
    person, nearer = put(bodies.adult, 12, 0), put(bodies.adult, 11.5, 0.1)
    sightings = placed(camera_seeing(person, nearer, scores=[0.9, 0.3]), person)
    assert [index for index, each in sightings.items() if each.sensor_mask & LIDAR_BIT] == [0]


def test_a_second_box_on_one_person_is_not_a_second_person():
    person, echo = put(bodies.adult, 30, 0), put(bodies.adult, 27, 0.05)
    sightings = placed(camera_seeing(person, echo, scores=[0.95, 0.6]), person)
    (kept,) = sightings.values()
    assert error_m(kept, 30, 0) < 0.2 and kept.score > 0.9


def test_a_box_on_a_parked_car_is_scored_down_and_one_on_a_person_beside_it_is_not():
    car, person = put(clutter.car, 22, 4, yaw=1.0), put(bodies.adult, 20.2, 2.9)
    camera = camera_seeing(person, scores=0.6)
    stage = FusionStage(VehicleSettings())
    (empty,) = stage.process(detections_of(scan_of(car), camera)).scores
    (occupied,) = stage.process(detections_of(scan_of(car, person), camera)).scores
    assert 0.1 < empty < 0.4 and occupied >= 0.6


def test_a_far_box_needs_a_high_score_or_a_shape_unless_there_is_no_lidar():
    person, stage = put(bodies.adult, 33, 0), FusionStage(VehicleSettings())

    def score(box_score, scan):
        (found,) = stage.process(
            detections_of(scan, camera_seeing(person, scores=box_score))
        ).scores
        return found

    assert score(0.55, scan_of()) < 0.4 < score(0.9, scan_of())
    assert score(0.55, scan_of(person)) > score(0.55, None) == pytest.approx(0.55)


def test_any_box_gives_a_finite_place_and_a_proper_covariance():
    rng = np.random.default_rng(0)
    camera = camera_seeing(*[block((9, 10), (0, 1), (0, 1))] * 200)
    corners_px = rng.uniform(0, (1280, 720), (200, 2))
    sizes_px = rng.choice([0, 0.01, 3, 50, 700], (200, 2))
    boxes = replace(camera.boxes, xyxy_px=np.hstack([corners_px, corners_px + sizes_px]))
    for scanned in ([], [put(clutter.car, 8, 0)]):
        for each in placed(replace(camera, boxes=boxes), *scanned).values():
            assert np.isfinite([*each.position_m, each.height_m]).all() and 0 < each.score < 1
            assert np.linalg.eigvalsh(each.covariance_m2).min() > 0


def test_real_boxes_are_placed_closely_and_honestly(dataset, command):
    code, out, _ = command("eval", "ranging", dataset("kitti_object"), "--json")
    figures = json.loads(out)["by_distance"]["all"]
    assert code == 0 and figures["ranged_by_lidar"] >= figures["people"] - 2 > 50
    for name, limit_m in (("with_lidar", 0.11), ("without_lidar", 0.9)):
        assert figures[name]["median_error_m"] < limit_m
        assert figures[name]["inside_95_ellipse"] > 0.9


def test_eval_ranging_prints_a_table_and_names_a_damaged_frame(dataset, command, tmp_path):
    assert "has no label_2" in command("eval", "ranging", tmp_path)[2]
    for path in dataset("kitti_object").glob("*/000000.*"):
        (tmp_path / path.parent.name).mkdir()
        shutil.copyfile(path, tmp_path / path.parent.name / path.name)
    assert "0-10 m" in command("eval", "ranging", tmp_path)[1]
    (tmp_path / "calib" / "000000.txt").write_text("P2: 1 2 3\n")
    code, _, errors = command("eval", "ranging", tmp_path)
    assert code == 2 and "Frame 000000" in errors
