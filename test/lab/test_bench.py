"""`vru-perception bench`. The peers are stand-ins that note what they are given."""

import json
import sys
from dataclasses import replace

import pytest
from live_graph import STAGES, World, needs_ros
from synthetic_rig import Rig, in_order, without, write_bag

from vru_perception.cli.bench import _live_text
from vru_perception.lab.speed import comparison, stages

RIG = Rig(beams=8, rates={"lidar": 10, "camera": 10, "thermal": 10})
NOTE = "import os\ndef note(*words): print(*words, file=open(os.environ['NOTES'], 'a'))\n"
STAND_INS = {
    "torch": "def set_num_threads(count): pass",
    "ultralytics": """
class YOLO:
    def __init__(self, name): print("chatter")
    def predict(self, image, imgsz, **_): note("yolo", image.shape[2], image.dtype)
""",
    "open3d": """
from unittest.mock import MagicMock
geometry, utility = MagicMock(), MagicMock()
geometry.PointCloud().voxel_down_sample().segment_plane.return_value = None, []
utility.Vector3dVector = lambda points: note("open3d", points.shape[1])
""",
    "supervision": "def Detections(boxes, confidence): return boxes",
    "trackers": """
class ByteTrackTracker:
    def __init__(self, frame_rate): pass
    def update(self, boxes): note("bytetrack", boxes.shape[1])
""",
}


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("bags") / "bag", RIG.messages(0.6))


@pytest.fixture
def bench(command, blob_model, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "TRACED_SETS", 2)
    (tmp_path / "rig.yaml").write_text("detection: {pose_people: 0, threads: 1}")
    options = "--model", blob_model, "--config", tmp_path / "rig.yaml"
    return lambda *words: command("bench", *words, *options)


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    for name, source in STAND_INS.items():
        (tmp_path / f"{name}.py").write_text(NOTE + source)
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        (tmp_path / f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("NOTES", str(tmp_path / "notes"))
    monkeypatch.setattr(comparison, "CROWD_SIZES", (3, 9))
    monkeypatch.setattr(comparison, "CROWD_REPEATS", 1)
    return tmp_path


def test_the_peers_get_every_set_and_the_speedups_are_the_ratios(bench, bag, stand_ins):
    code, printed, errors = bench(bag, "--peers", "--json", "--sets", 2)
    assert code == 0, errors
    figures = json.loads(printed)
    assert list(figures["stages"]) == ["sync", "detection", "fusion", "tracking", "intent", "whole"]
    assert all(stage["working_mb"] > 0 for stage in figures["stages"].values())
    assert (figures["sets"], figures["per_set"]["images"]) == (2, 2)
    assert figures["sensor_rate_hz"] == pytest.approx(10)
    notes = (stand_ins / "notes").read_text().splitlines()
    # Five sets with the warm-up: two cameras, two voxel sizes; then two crowds of 60 frames.
    counts = {"yolo 3 uint8": 1 + 10, "open3d 3": 10, "bytetrack 4": 10 + 120}
    assert {note: notes.count(note) for note in notes} == counts
    ms, crowds = figures["peers"]["set_ms"], figures["peers"]["crowd_ms"].values()
    assert figures["detector_speedup"] == ms["yolo11n"] / ms["detector"]
    assert figures["lidar_speedup"] == min(ms["open3d_fine"], ms["open3d_coarse"]) / ms["lidar"]
    assert figures["tracker_speedup"] == min(c["bytetrack"] / c["tracker"] for c in crowds)
    assert figures["pipeline_speedup"] == ms["stock_chain"] / ms["pipeline"]


def test_several_lidars_are_timed_as_one(bench, stand_ins, tmp_path):
    rig = Rig(beams=8, rates={"lidar": 10})
    messages = rig.messages(0.6)
    others = [replace(each, topic="/other/points") for each in messages if "points" in each.topic]
    bag = write_bag(tmp_path / "two", in_order(messages + others))
    (tmp_path / "rig.yaml").write_text(
        "sensors: {a: {kind: lidar, topic: /lidar/points}, b: {kind: lidar, topic: /other/points}}"
    )
    code, printed, errors = bench(bag, "--peers", "--json", "--sets", 2)
    assert code == 0, errors
    assert json.loads(printed)["lidar_speedup"] > 0
    # Five sets, two scans, two voxel sizes.
    assert (stand_ins / "notes").read_text().count("open3d") == 20


def test_a_rig_without_cameras_needs_no_yolo_and_a_broken_peer_is_named(bench, bag, stand_ins):
    (stand_ins / "ultralytics.py").write_text("raise ImportError('no libGL')")
    code, printed, _ = bench(bag, "--peers", "--camera", "none", "--thermal", "none")
    assert (code, "Open3D" in printed, "YOLO" in printed) == (0, True, False)
    code, _, errors = bench(bag, "--peer-python", sys.executable)
    assert code == 2
    assert errors == "error: The peer ultralytics ended with code 1: ImportError: no libGL\n"


def test_alone_it_prints_a_table_and_names_a_sensor_that_did_no_work(bench, tmp_path):
    bag = write_bag(tmp_path / "bag", without(RIG.messages(1), "thermal", start=0.1, end=2))
    code, printed, errors = bench(bag)
    assert (code, "\nwhole " in printed, "Speed-up" in printed) == (0, True, False)
    assert "warning: thermal gave no data" in errors


def test_what_cannot_be_timed_gives_one_sentence(bench, bag, tmp_path):
    for words, cause in [
        ([write_bag(tmp_path / "short", RIG.messages(0.2))], "too few usable frames"),
        ([bag, "--sets", 0], "--sets takes"),
        ([bag, "--peer-python", tmp_path / "absent"], "absent"),
    ]:
        code, _, errors = bench(*words)
        assert (code, errors.count("\n"), cause in errors) == (2, 1, True), errors


@needs_ros
@pytest.mark.slow
def test_live_it_times_the_launched_graph_also_without_each_sensor(bag, blob_model, tmp_path):
    script = (
        "from vru_perception.lab.speed import live;"
        "from vru_perception.cli.main import main;"
        "live.SETTLE_S = live.OUTAGE_S = 1.0; raise SystemExit(main())"
    )
    words = "bench", bag, "--live", 2, "--json", "--model", blob_model, "--thermal", "none"
    with World(tmp_path) as world:
        bench = world.start(sys.executable, "-c", script, *words)
        assert (bench.finish(), bench.family()) == (0, []), bench.text
    live = json.loads(bench.lines[-1])["live"]
    assert live["sets_dropped"] < live["sets_due"]
    assert 0 < live["latency_ms"]["median"] <= live["age_ms"]["median"]
    assert list(live["age_ms_without"]) == ["lidar", "camera"]
    assert set(live["nodes"]) == {"launch", "graph", *STAGES, "recorder"}
    assert "From the stamp, without lidar" in _live_text(live)
