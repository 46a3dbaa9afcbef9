"""The main job on a real drive, with the default model: replayed, and through the live graph."""

import csv
from collections import defaultdict

import numpy as np
import pytest
from live_graph import World, assert_clean_end, needs_ros
from test_launch import assert_same_objects

from vru_perception.bags.reader import BagReader
from vru_perception.bags.writer import BagWriter


@pytest.fixture
def real_drive(dataset):
    return dataset("kitti_drive_0005")


def by_stamp(path):
    rows = defaultdict(list)
    for row in csv.DictReader(path.open()):
        rows[row["stamp_ns"]].append(row)
    return rows


def gap_m(first, second):
    return np.hypot(*(float(first[axis]) - float(second[axis]) for axis in "xy"))


def test_replay_follows_the_cyclist(real_drive, command, tmp_path):
    assert command("replay", real_drive, "--out", tmp_path)[0] == 0
    truth, objects = by_stamp(real_drive / "truth.csv"), by_stamp(tmp_path / "objects.csv")
    found, unlabelled = [], 0
    for stamp, labels in truth.items():
        (cyclist,) = (label for label in labels if label["class"] == "cyclist")
        near = [(gap_m(row, cyclist), row["id"], row["class"]) for row in objects[stamp]]
        found += [min(near)] if near and min(near)[0] < 1 else []
        unlabelled += sum(all(gap_m(row, label) >= 1 for label in labels) for row in objects[stamp])
    errors_m, ids, classes = zip(*found, strict=True)
    assert len(truth) == 154
    assert len(found) >= 0.95 * len(truth)
    assert len(set(ids)) == 1
    assert classes.count("cyclist") >= 0.9 * len(truth)
    assert np.median(errors_m) <= 0.2
    # About half are real people whom KITTI leaves out. Processors differ in the rest.
    assert unlabelled / len(truth) <= 1.2


@needs_ros
def test_the_live_graph_gives_the_objects_that_replay_does(real_drive, command, tmp_path):
    start = tmp_path / "start.mcap"
    with BagReader(real_drive) as whole, BagWriter(start) as writer:
        for each in whole.messages(whole.topics):
            if each.log_time_ns < whole.start_ns + 0.8e9:
                writer.write(each.topic, each.type_name, each.log_time_ns, each.cdr())
    assert command("replay", start, "--out", tmp_path / "replayed")[0] == 0
    with World(tmp_path) as world:
        planner = world.outsider("planner")
        assert_clean_end(world.launch(bag=start, rate=0.2))
    assert_same_objects(planner.on("/vru/objects"), tmp_path / "replayed/objects.csv")
