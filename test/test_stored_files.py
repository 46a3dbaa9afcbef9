"""What release 0.1.0 wrote opens whole."""

import csv
import json
import shutil
from collections import Counter

import numpy as np
import pytest
from conftest import ROOT

from vru_perception.bags.drive_writer import DriveWriter
from vru_perception.bags.reader import BagReader
from vru_perception.bags.writer import BagWriter
from vru_perception.base.errors import UserError
from vru_perception.base.yaml_text import load_yaml
from vru_perception.config import load_settings, read_yaml, to_parameters
from vru_perception.detection.lidar.classifier import ClusterClassifier
from vru_perception.tools.fleet.job import read_record

STORED = ROOT / "test/release_0_1_0"


def decoded(name):
    with BagReader(STORED / name) as bag:
        return [(each.topic, each.decode()) for each in bag.messages(bag.topics)], bag.problems


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("name", ["drive", "recording"])
def test_a_bag_gives_every_message_that_it_lists(name):
    listed = load_yaml(STORED / name / "metadata.yaml")["rosbag2_bagfile_information"]
    messages, problems = decoded(name)
    assert problems == []
    assert Counter(topic for topic, _ in messages) == {
        each["topic_metadata"]["name"]: each["message_count"]
        for each in listed["topics_with_message_count"]
    }


@pytest.mark.parametrize("name", ["recording", "results/output.mcap"])
def test_recorded_objects_are_those_of_the_stored_table(name):
    arrays = [message for topic, message in decoded(name)[0] if topic == "/vru/objects"]
    recorded = [user.risk for array in arrays for user in array.objects]
    risks = [float(row["risk"]) for row in rows_of(STORED / "results/objects.csv")]
    assert len(risks) == 5
    assert recorded[:5] == pytest.approx(risks, abs=1e-3)


def test_an_interrupted_bag_is_whole_and_still_marked():
    messages, (problem,) = decoded("interrupted.mcap")
    assert "marked incomplete" in problem
    poses = [topic for topic, _ in decoded("drive")[0] if topic in ("/tf", "/odom")]
    assert [topic for topic, _ in messages] == poses


def test_a_config_keeps_every_value():
    given = to_parameters(load_settings(STORED / "rig.yaml"), only_given=True)
    assert given == read_yaml(STORED / "rig.yaml")
    assert (len(given), given["vehicle.width_m"]) == (7, 2.1)


def test_drive_json_keeps_every_value():
    stored = json.loads((STORED / "results/drive.json").read_text())
    read = read_record(STORED / "results").model_dump(mode="json", exclude_unset=True)
    assert {key: read[key] for key in stored} == stored


def test_a_classifier_without_street_odds_has_those_of_its_release():
    classifier = ClusterClassifier.load(STORED / "cluster_classifier.npz")
    assert [layer.shape for layer in classifier.layers] == [(81, 4), (5, 3)]
    assert classifier.street_odds == 0.2


def test_the_drive_replays_with_its_config_and_detector(command, tmp_path):
    rig = "--config", STORED / "rig.yaml", "--model", STORED / "detector.onnx"
    assert command("replay", STORED / "drive", *rig, "--out", tmp_path)[0] == 0
    now, then = (rows_of(folder / "objects.csv")[-1] for folder in (tmp_path, STORED / "results"))
    assert now.keys() >= then.keys()
    assert (now["class"], now["warning"]) == ("pedestrian", "1")
    assert np.hypot(*(float(now[axis]) - float(then[axis]) for axis in "xy")) < 0.3
    assert "camera" in rows_of(tmp_path / "sets.csv")[-1]["sensors"]


def test_a_bag_with_an_unnumbered_file_is_replaced_only_when_forced(tmp_path):
    drive = shutil.copytree(STORED / "drive", tmp_path / "drive")
    with pytest.raises(UserError, match="--force"):
        DriveWriter(drive)
    # As a killed recorder leaves it.
    (drive / "metadata.yaml").unlink()
    with pytest.raises(UserError, match="already exists"):
        BagWriter(drive)
    with DriveWriter(drive, force=True):
        pass
    assert {file.name for file in drive.iterdir()} == {"drive_0.mcap", "metadata.yaml"}
