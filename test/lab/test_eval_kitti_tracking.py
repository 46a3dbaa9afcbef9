import json
import shutil

import numpy as np
import pytest

pytest.importorskip("trackeval", reason="trackeval is not installed; `make setup` does that")

from vru_perception.base.classes import RoadUserClass
from vru_perception.cli.evaluations import kitti_tracking as benchmark
from vru_perception.lab.evaluation.kitti_tracking import calibrated, observe, track
from vru_perception.lab.evaluation.kitti_tracking_data import read_detections, read_drive
from vru_perception.lab.evaluation.kitti_tracking_perturbed import perturbed_labels


@pytest.fixture
def data(dataset):
    return dataset("kitti_tracking")


@pytest.fixture
def evaluate(command, monkeypatch):
    """On the tuning sequence with the most people, and on one with none."""
    monkeypatch.setitem(benchmark.SPLITS, "tuning", (3, 17))
    return lambda *words: command("eval", "kitti-tracking", *words, "--split", "tuning")


@pytest.fixture
def copy(data, tmp_path):
    return shutil.copytree(data, tmp_path / "data")


@pytest.mark.parametrize(("detections", "hota"), [("lidar", 60), ("camera", 60), ("both", 60)])
def test_real_detections_are_tracked_well(evaluate, data, tmp_path, detections, hota):
    code, printed, _ = evaluate(data, "--detections", detections, "--out", tmp_path, "--json")
    figures = json.loads(printed)
    assert code == 0
    assert figures["hota"] > hota
    assert figures["velocity_median_mps"] < 0.5
    assert figures["position_in_95_ellipse"] > 75
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0003.txt", "0017.txt"]
    lines = [line.split() for line in (tmp_path / "0017.txt").read_text().splitlines()]
    assert {len(line) for line in lines} == {18}


def test_cyclists_are_tracked_as_well_as_pedestrians(evaluate, data):
    figures = json.loads(evaluate(data, "--perturbed-labels", "--json")[1])
    assert figures["cyclist"]["hota"] > max(70, figures["hota"] - 5)


def test_measured_sizes_and_headings_fit_cyclists_without_a_camera(evaluate, data):
    figures = json.loads(evaluate(data, "--perturbed-labels", "--detections", "lidar", "--json")[1])
    assert figures["cyclist"]["hota"] > 70


def test_later_detections_change_no_earlier_result(data):
    drive = read_drive(data, 17)
    given = {s: calibrated(read_detections(data, drive, s), s) for s in ("lidar", "camera")}
    early = {sensor: rows[rows.frames < 30] for sensor, rows in given.items()}
    whole, cut = (track(drive, observe(drive, each))[:30] for each in (given, early))
    assert [(r.ids.tolist(), r.boxes_px.tolist()) for r in whole] == [
        (r.ids.tolist(), r.boxes_px.tolist()) for r in cut
    ]


@pytest.mark.parametrize("kind", [RoadUserClass.PEDESTRIAN, RoadUserClass.CYCLIST])
def test_a_box_and_a_body_of_one_person_are_one_observation(data, kind):
    drive = read_drive(data, 4)
    labels = drive.labels(kind)
    frames = list(observe(drive, {"lidar": labels, "camera": labels}))
    masks = np.concatenate([seen.sensor_masks for seen in frames])
    assert np.count_nonzero(masks == 0b11) > 0.95 * len(labels.ids)


def test_a_cyclist_folder_is_read_and_scored(evaluate, copy):
    (folder := copy / "det_2d/Cyclist").mkdir()
    for number in (3, 17):
        rows = perturbed_labels(read_drive(copy, number), "camera")
        rows = rows[rows.classes == RoadUserClass.CYCLIST]
        table = np.column_stack([rows.frames, rows.boxes_px, np.full(len(rows.frames), 0.9)])
        np.savetxt(folder / f"{number:04d}.txt", table, delimiter=",")
    heading, hota = evaluate(copy, "--detections", "camera")[1].splitlines()[:2]
    assert heading.split()[-2:] == ["pedestrian", "cyclist"]
    assert float(hota.split()[-1]) > 50


def test_results_are_replaced_only_by_force(evaluate, data, tmp_path):
    (tmp_path / "0017.txt").write_text("mine")
    code, _, errors = evaluate(data, "--detections", "camera", "--out", tmp_path)
    assert (code, (tmp_path / "0017.txt").read_text()) == (2, "mine")
    assert "--force" in errors
    assert evaluate(data, "--detections", "camera", "--out", tmp_path, "--force")[0] == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("det_2d/Pedestrian/0017.txt", None),
        ("det_2d/Pedestrian/0017.txt", "0,1,2,3\n"),
        ("det_2d/Pedestrian/0017.txt", "0,1,2,3,4,nan\n"),
        ("training/calib/0017.txt", "P2: 1 2\n"),
        ("training/label_02/0017.txt", "0 1\n"),
        ("training/oxts/0017.txt", ""),
    ],
)
def test_a_missing_or_damaged_file_is_named(evaluate, copy, name, text):
    (copy / name).unlink()
    if text is not None:
        (copy / name).write_text(text)
    code, _, errors = evaluate(copy)
    assert code == 2
    assert name in errors
