"""The launched graph as a user runs it: real processes over real DDS."""

import csv
import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from encodings_and_layouts import encoded_cloud, encoded_image, with_telemetry
from live_graph import (
    STAGES,
    World,
    assert_clean_end,
    needs_ros,
    stamp_ns,
    statuses,
    wait_until,
    write_config,
)
from synthetic_rig import Person, Rig, changed, without, write_bag

from vru_perception.bags.reader import BagReader
from vru_perception.base.yaml_text import load_yaml
from vru_perception.intent.scene import State
from vru_perception.messages.images import image_fields
from vru_perception.sensors.sets import SensorStatus

pytestmark = needs_ros
PEOPLE = [Person(22, 3, vy=-0.4), Person(16, -4, vx=1.0)]
RIG = Rig(PEOPLE, speed=3, yaw_rate=0.02, rates={"lidar": 10, "camera": 10, "thermal": 10})
VIEW_TYPES = {
    "rviz_default_plugins/Map": "nav_msgs/msg/OccupancyGrid",
    "rviz_default_plugins/PointCloud2": "sensor_msgs/msg/PointCloud2",
    "rviz_default_plugins/MarkerArray": "visualization_msgs/msg/MarkerArray",
    "rviz_default_plugins/Image": "sensor_msgs/msg/CompressedImage",
}


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(
        tmp_path_factory.mktemp("bags") / "a drive", [m for m in RIG.messages(2) if m.t < 2]
    )


@pytest.fixture
def config(tmp_path, blob_model):
    return write_config(tmp_path, blob_model)


def rviz_views():
    displays = load_yaml(ROOT / "rviz/vru_perception.rviz")["Visualization Manager"]
    return [
        (d["Topic"]["Value"], VIEW_TYPES[d["Class"]]) for d in displays["Displays"] if "Topic" in d
    ]


def assert_same_objects(live, replayed_csv, tolerance=1e-4):
    rows = list(csv.DictReader(replayed_csv.open()))
    users = [(stamp_ns(message), user) for message in live for user in message["objects"]]
    classes = {1: "pedestrian", 2: "cyclist"}
    assert rows
    assert [(ns, u["id"], classes[u["classification"]], u["warning"]) for ns, u in users] == [
        (int(row["stamp_ns"]), int(row["id"]), row["class"], row["warning"] == "1") for row in rows
    ]
    numbers = [
        [
            *u["pose"]["pose"]["position"].values(),
            *(u["velocity"][axis] for axis in "xy"),
            *(u[name] for name in ("existence_probability", "crossing", "risk")),
        ]
        for _, u in users
    ]
    columns = ["x", "y", "z", "vx", "vy", "existence", "crossing", "risk"]
    expected = [[float(row[column]) for column in columns] for row in rows]
    np.testing.assert_allclose(numbers, expected, atol=tolerance)


@pytest.mark.parametrize(
    "rmw", ["rmw_fastrtps_cpp", pytest.param("rmw_cyclonedds_cpp", marks=pytest.mark.slow)]
)
def test_a_planner_gets_the_objects_that_replay_gives(tmp_path, bag, config, command, rmw):
    assert command("replay", bag, "--config", config, "--out", tmp_path / "replayed")[0] == 0
    with World(tmp_path, rmw) as world:
        planner = world.outsider("planner", views=rviz_views())
        graph = world.launch(bag=bag, config=config, rate=0.2, record=tmp_path / "recorded")
        assert_clean_end(graph)
    live = planner.on("/vru/objects")
    assert [m["state"] for m in live] == [State.INITIALISING] * 2 + [State.OK] * 18
    assert {m["header"]["frame_id"] for m in live} == {"odom"}
    assert_same_objects(live, tmp_path / "replayed/objects.csv")
    assert all(planner.on(topic) for topic, _ in rviz_views())

    with (
        BagReader(tmp_path / "recorded") as recorded,
        BagReader(tmp_path / "replayed/output.mcap") as replayed,
    ):
        assert recorded.problems == []
        # Live, tf is the car's own, and a view may skip a set.
        for topic in set(replayed.topics) - {"/tf"}:
            assert recorded.topics[topic].type_name == replayed.topics[topic].type_name
            assert "/viz/" in topic or recorded.topics[topic] == replayed.topics[topic]
        live_mps, replayed_mps = (
            [each.decode().safe_speed_mps for each in source.messages(["/vru/scene"])]
            for source in (recorded, replayed)
        )
        assert live_mps == pytest.approx(replayed_mps, abs=0.01)
        assert max(live_mps) > 0
        assert "/diagnostics" in recorded.topics
        assert all(recorded.topics[topic].type_name == kind for topic, kind in rviz_views())


@pytest.mark.slow
def test_a_looped_bag_gives_the_same_people_again_under_new_ids(tmp_path, bag, config):
    with World(tmp_path) as world:
        planner = world.outsider("planner")
        graph = world.launch(bag=bag, config=config, rate=0.3, loop="true")
        first, second = planner.next_objects(lambda m: stamp_ns(m) == RIG.stamp(1.52), count=2)
        graph.process.send_signal(signal.SIGTERM)
        assert_clean_end(graph)
    assert (first["state"], second["state"]) == (State.OK, State.OK)
    for before, after in zip(first["objects"], second["objects"], strict=True):
        assert after["id"] > max(user["id"] for user in first["objects"])
        position = before["pose"]["pose"]["position"]
        assert after["pose"]["pose"]["position"] == pytest.approx(position, abs=0.05)


@pytest.mark.parametrize("moment", ["starting", "running"])
def test_ctrl_c_leaves_no_traceback_and_no_process(tmp_path, bag, config, moment):
    with World(tmp_path) as world:
        planner = world.outsider("planner") if moment == "running" else None
        graph = world.launch(bag=bag, config=config, loop="true", record=tmp_path / "out.mcap")
        planner.next_objects(count=5) if planner else graph.node("viz")
        # A process's environment reads as empty in the middle of an exec.
        folder = Path(wait_until(graph.node("sync").environ, "an environment")["VRU_RUN_FOLDER"])
        os.killpg(graph.process.pid, signal.SIGINT)
        assert_clean_end(graph)
    assert not folder.exists()
    if planner:
        with BagReader(tmp_path / "out.mcap") as recorded:
            assert recorded.problems == []
            assert recorded.topics["/vru/objects"].count >= 3


@pytest.mark.parametrize("count", [2, 7])
def test_ctrl_c_at_the_moment_that_a_node_is_spawned(tmp_path, bag, config, count):
    with World(tmp_path) as world:
        graph = world.launch(bag=bag, config=config, loop="true", record=tmp_path / "out.mcap")
        pid = graph.node("graph").pid
        children = Path(f"/proc/{pid}/task/{pid}/children")
        wait_until(lambda: len(children.read_text().split()) >= count, "the nodes", pause_s=0)
        os.killpg(graph.process.pid, signal.SIGINT)
        assert_clean_end(graph)


def test_nodes_end_by_themselves_when_the_launch_is_killed(tmp_path, config):
    with World(tmp_path) as world:
        graph = world.launch(config=config)
        assert len({graph.node(name).pid for name in STAGES}) == 6
        graph.process.kill()
        wait_until(lambda: not graph.family(), graph.family)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("bag", "nowhere"),
        ("topic", "has no topic /velodyne_points"),
        ("calibration", "no calibration on /camera/camera_info"),
        ("model", "no model file"),
        ("damaged model", "damaged.onnx"),
        ("setting", "sync.deadline is not a known setting"),
        ("recording", "already exists"),
        ("rate", "rate:= takes a number"),
    ],
)
def test_what_is_missing_gives_one_sentence_and_a_failure(tmp_path, bag, config, fault, words):
    arguments = {"bag": bag, "config": config}
    if fault == "calibration":
        arguments["bag"] = write_bag(
            tmp_path / "bare", without(RIG.messages(1), "/camera/camera_info")
        )
    elif "model" in fault:
        (tmp_path / "damaged.onnx").write_text("not a model")
        write_config(tmp_path, "damaged.onnx" if "damaged" in fault else "absent.onnx")
    elif fault == "setting":
        config.write_text("sync: {deadline: 1}")
    else:
        arguments |= {
            "bag": {"bag": tmp_path / "nowhere"},
            "topic": {"lidar": "/velodyne_points"},
            "recording": {"record": bag},
            "rate": {"rate": "fast"},
        }[fault]
    with World(tmp_path) as world:
        graph = world.launch(**arguments)
        assert graph.finish() != 0
        assert graph.family() == []
    assert sum(words in line for line in graph.lines) == 1, graph.text
    assert "Traceback" not in graph.text


def messy_messages():
    """One of each kind of awkward input that the other tests put through replay."""
    messages = without([m for m in RIG.messages(2) if m.t < 2], "/tf")

    def nv12(m):
        fields = encoded_image(RIG.picture("camera", m.t), "nv12", RIG.stamp(m.t), padding=8)
        return replace(
            m, fields=fields | ({"data": fields["data"][:99]} if 0.5 < m.t < 0.6 else {})
        )

    def counts(m):
        picture = RIG.picture("thermal", 0.928 if 1.0 < m.t < 1.2 else m.t).astype(np.uint16)
        fields = image_fields(with_telemetry(21000 + 8 * picture), RIG.stamp(m.t), "thermal")
        return replace(m, fields=fields)

    def ouster(m):
        points, times_s = RIG.scan(m.t)
        points = points * (not 1.4 < m.t < 1.5)
        return replace(m, fields=encoded_cloud(points, times_s, "ouster", RIG.stamp(m.t), "lidar"))

    on_tai = [
        replace(m.restamped(lambda ns: ns + 37 * 10**9), topic=m.topic.replace("camera/", "side/"))
        for m in messages
        if m.topic.startswith("/camera/")
    ]
    for name, change in {"camera": nv12, "thermal": counts, "lidar": ouster}.items():
        messages = changed(messages, name, change)
    return messages + on_tai


@pytest.mark.slow
def test_a_messy_rig_gives_the_same_live_as_in_replay(tmp_path, config, command):
    bag = write_bag(tmp_path / "messy", messy_messages())
    assert command("replay", bag, "--config", config, "--out", tmp_path / "replayed")[0] == 0
    with World(tmp_path) as world:
        planner = world.outsider("planner")
        assert_clean_end(world.launch(bag=bag, config=config, rate=0.2))
    live = planner.on("/vru/objects")
    assert_same_objects(live, tmp_path / "replayed/objects.csv")
    first, *rest = (statuses(message)["side"] for message in live)
    # In the first set, slow playback cannot yet be told from silence.
    assert first in (SensorStatus.CLOCK_OFF, SensorStatus.SILENT)
    assert set(rest) == {SensorStatus.CLOCK_OFF}
    assert [
        (number, name, status)
        for number, message in enumerate(live)
        for name, status in statuses(message).items()
        if status != SensorStatus.OK and name != "side"
    ] == [
        (5, "camera", SensorStatus.BAD_DATA),
        (10, "thermal", SensorStatus.FROZEN),
        (11, "thermal", SensorStatus.FROZEN),
        (14, "lidar", SensorStatus.BLINDED),
    ]
