"""The scans that the cluster classifier learns from."""

import json

import numpy as np
import pytest
from street_scans import ROAD, block

from vru_perception.base.errors import UserError
from vru_perception.lab.datasets import astyx
from vru_perception.lab.simulation.meshes import join
from vru_perception.lab.simulation.raycast import IndexedMesh
from vru_perception.lab.simulation.scans import beam_directions, ranges_to
from vru_perception.lab.training.clusters import scanners, scenes
from vru_perception.sensors.sets import LidarScan

ORIGIN_M = np.array([0.0, 0.0, 1.65])


def write_frame(folder, name, kind, rows="10 0 -1 5 0 0\n1 0 0 5 0 0\n"):
    for part in ("groundtruth_obj3d", "lidar_vlp16"):
        (folder / part).mkdir(exist_ok=True)
    labels = json.dumps({"objects": [{"classname": kind}]})
    (folder / "groundtruth_obj3d" / f"{name}.json").write_text(labels)
    (folder / "lidar_vlp16" / f"{name}.txt").write_text(f"X Y Z R ID T\n{rows}")


def test_a_street_with_someone_in_it_is_no_clutter_and_nor_is_the_car_itself(tmp_path):
    for name, kind in enumerate(["Person", "Car", "Cyclist"]):
        write_frame(tmp_path, name, kind)
    (scan,) = astyx.read_empty_streets(tmp_path)
    assert scan.points_m == pytest.approx(np.array([[10, 0, 0.65]]))


def test_a_wrong_folder_or_a_damaged_scan_is_named(tmp_path):
    with pytest.raises(UserError, match="has no groundtruth_obj3d"):
        list(astyx.read_empty_streets(tmp_path))
    write_frame(tmp_path, "000007", "Car", rows="10 zero\n")
    with pytest.raises(UserError, match="Frame 000007"):
        list(astyx.read_empty_streets(tmp_path))


def test_a_sector_is_turned_to_lie_ahead_and_the_rest_is_dropped():
    points_m = np.array([[10, 0, 1], [-1, 20, 1], [0, 90, 1], [0, -20, 1]], np.float32)
    scene = scenes.unlabelled_scene(LidarScan("lidar", 0, points_m, ORIGIN_M), np.pi / 2)
    assert scene.scan.points_m == pytest.approx(np.array([[20, 1, 1]]), abs=1e-4)


def test_the_beams_without_a_return_are_those_that_went_to_the_sky():
    azimuths_rad = np.arange(astyx.STEP_RAD / 2 - scanners.SECTOR_RAD, 0.83, astyx.STEP_RAD)
    directions = beam_directions(azimuths_rad, astyx.BEAMS_RAD[astyx.BEAMS_RAD < 0])
    points_m = ORIGIN_M - directions * ORIGIN_M[2] / directions[:, 2:]
    scan = LidarScan("lidar", 0, points_m, ORIGIN_M)
    beams = scenes.unanswered_beams(scan, astyx.BEAMS_RAD, astyx.STEP_RAD)
    beams = beams[np.abs(beams[:, 1]) < beams[:, 0]]
    assert (beams[:, 2] > 0).all() and len(beams) == pytest.approx(8 * 450, abs=8)


def test_wide_beams_widen_a_post_by_no_more_than_their_width():
    world = IndexedMesh(block((30, 30.1), (-0.1, 0.1), (0, 3)))
    directions = beam_directions(np.arange(-0.02, 0.02, 1e-4), np.zeros(1))
    ranges_m, _ = scanners.measured_ranges_m(world, ORIGIN_M, directions, np.random.default_rng(0))
    true, seen = (
        30 * np.ptp(directions[np.isfinite(each_m), 1])
        for each_m in (ranges_to(world, ORIGIN_M, directions), ranges_m)
    )
    assert true + 0.02 < seen < true + 2 * 30 * scanners.MAX_HALF_WIDTH_RAD


def test_random_lidars_run_from_sparse_to_dense_and_from_bumper_to_roof():
    world, rng = (
        IndexedMesh(join([ROAD, block((20, 21), (-1, 1), (0, 2))])),
        np.random.default_rng(0),
    )
    scans = [scanners.random_scan(world, rng) for _ in range(20)]
    returns = [(scan.points_m[:, 2] > 0.2).sum() for scan in scans]
    assert min(returns) > 0 and max(returns) > 10 * min(returns)
    assert np.ptp([scan.origin_m[2] for scan in scans]) > 1
