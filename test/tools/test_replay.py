"""`vru-perception replay` and `check`, as a user runs them."""

import csv
import resource
import signal
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from conftest import WITHOUT_ROS
from live_graph import wait_until
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from synthetic_rig import TOPICS, Person, Rig, changed, without, write_bag

from vru_perception.bags.reader import BagReader
from vru_perception.config import load_settings

CROSSING = Person(20, 2.3, vy=-0.6)
RIG = Rig([CROSSING], speed=4, rates={"lidar": 10, "camera": 10, "thermal": 10})
RESULTS = ["objects.csv", "output.mcap", "report.html", "sets.csv"]


@pytest.fixture(scope="module")
def messages():
    return RIG.messages(1.5)


@pytest.fixture(scope="module")
def bag(tmp_path_factory, messages):
    return write_bag(tmp_path_factory.mktemp("bags") / "<my> drive", messages)


@pytest.fixture(scope="module")
def long_bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("bags") / "long", Rig(beams=8).messages(30))


@pytest.fixture
def replay(command, blob_model, tmp_path):
    def run(*words, out="out"):
        return command("replay", *words, "--model", blob_model, "--out", tmp_path / out)

    return run


def rows_of(path):
    return list(csv.DictReader(path.open()))


def renamed(messages, old, new):
    return [replace(m, topic=m.topic.replace(old, new)) for m in messages]


def in_new_process(*words, **options):
    command = [sys.executable, "-m", "vru_perception.cli", *map(str, words)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def test_replay_finds_the_topics_and_writes_every_frame(replay, bag, tmp_path):
    code, printed, errors = replay(bag)
    assert code == 0
    assert all(topic in printed for topic in TOPICS.values())
    assert "100%" in errors
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == RESULTS
    rows = rows_of(tmp_path / "out/objects.csv")
    assert ",".join(rows[0]).startswith("stamp_ns,id,class,existence,x,y,z,vx,vy,crossing,risk")
    assert {row["place"] for row in rows} <= {"unknown", "road"}
    sets = rows_of(tmp_path / "out/sets.csv")
    assert (sets[0]["safe_speed_mps"], sets[0]["speed_limit"]) == ("0.00", "not_ready")
    assert float(sets[-1]["safe_speed_mps"]) > 1
    assert [int(row["stamp_ns"]) for row in rows] == [
        RIG.stamp(i / 10 + 0.02) for i in range(1, 15)
    ]
    last = [float(rows[-1][name]) for name in ("x", "y", "z", "vx", "vy")]
    assert last == pytest.approx([*CROSSING.at(1.42), 1.75 / 2, 0, -0.6], abs=0.15)
    assert rows[-1]["warning"] == "1"
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;my&gt; drive" in page
    assert "pedestrian 1" in page
    assert '<p id="incomplete">' not in page


def test_the_output_bag_opens_with_no_knowledge_of_our_messages(replay, bag, tmp_path):
    replay(bag)
    with AnyReader([tmp_path / "out/output.mcap"]) as reader:
        last = {c.topic: reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()}
    (user,) = last["/vru/objects"].objects
    assert np.isnan(user.head_yaw_rad) and 0 < user.road_crossing_intent < 1
    assert sum(path.weight for path in user.paths) == pytest.approx(1)
    assert last["/vru/detections_3d"].detections[0].results[0].hypothesis.class_id == "pedestrian"
    assert last["/vru/detections_2d/camera"].detections[0].bbox.size_y == pytest.approx(35, abs=2)


def test_another_reader_finds_markers_and_the_tf_that_puts_them_on_the_person(
    replay, bag, tmp_path
):
    replay(bag)
    with (tmp_path / "out/output.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        last = {channel.topic: each for _, channel, _, each in reader.iter_decoded_messages()}
    links = {(t.header.frame_id, t.child_frame_id): t for t in last["/tf"].transforms}
    assert set(links) == {("odom", "base_link"), ("base_link", "camera"), ("base_link", "thermal")}
    car = links["odom", "base_link"]
    head = next(marker for marker in last["/vru/viz/people"].markers if marker.ns == "bodies")
    assert (head.header.frame_id, head.header.stamp.sec) == ("base_link", car.header.stamp.sec)
    place = car.transform.translation.x + head.pose.position.x, head.pose.position.y
    assert place == pytest.approx(CROSSING.at(1.42), abs=0.15)
    assert last["/vru/viz/warnings"].markers[1].text.startswith("WARNING: pedestrian 1")


def test_the_video_keeps_the_drives_time_and_shows_blindness(replay, messages, tmp_path):
    bag = write_bag(tmp_path / "bag", without(messages, *TOPICS, start=0.5, end=1.2))
    code, printed, _ = replay(bag, "--video")
    assert (code, "video.mp4" in printed) == (0, True)
    video = cv2.VideoCapture(str(tmp_path / "out/video.mp4"))
    corners = [video.read()[1][4, -4] for _ in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT)))]
    assert len(corners) / video.get(cv2.CAP_PROP_FPS) == pytest.approx(1.5, abs=0.1)
    assert [corners[number][2] > 200 for number in (2, 10, 14)] == [False, True, False]
    assert replay(bag, "--force")[0] == 0
    assert not (tmp_path / "out/video.mp4").exists()


def test_replay_needs_no_ros_or_dask_and_gives_the_same_bytes_again(
    replay, bag, tmp_path, blob_model
):
    replay(bag)
    words = "replay", bag, "--model", blob_model, "--out", tmp_path / "again"
    # The rest of the environment stays, since it may choose the BLAS kernels and so the last bits.
    again = in_new_process(*words, env=WITHOUT_ROS | {"PYTHONPROFILEIMPORTTIME": "1"})
    imports = again.communicate()[1]
    assert again.returncode == 0, imports[-2000:]
    assert (" numpy\n" in imports, " dask\n" in imports) == (True, False)
    # The report holds the stages' times.
    for name in set(RESULTS) - {"report.html"}:
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "again" / name).read_bytes()


def test_results_are_replaced_only_when_forced_and_the_run_can_start(replay, bag, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/objects.csv").write_text("earlier")
    (tmp_path / "out/notes.txt").write_text("mine")
    code, _, errors = replay(bag)
    assert (code, "--force" in errors) == (2, True)
    assert replay(bag, "--force", "--lidar", "/absent")[0] == 2
    assert (tmp_path / "out/objects.csv").read_text() == "earlier"
    assert replay(bag, "--force")[0] == 0
    assert rows_of(tmp_path / "out/objects.csv")
    assert (tmp_path / "out/notes.txt").read_text() == "mine"


def test_force_never_replaces_the_bag_that_is_replayed(command, messages, tmp_path):
    bag = write_bag(tmp_path / "output/output.mcap", messages).parent
    before = (bag / "output.mcap").read_bytes()
    code, _, errors = command("replay", bag, "--out", bag, "--force")
    assert (code, "itself" in errors, (bag / "output.mcap").read_bytes()) == (2, True, before)


def test_several_bags_get_a_folder_each_and_a_bad_one_stops_no_other(replay, bag, tmp_path):
    code, _, errors = replay(tmp_path / "absent", bag)
    assert (code, "error: absent:" in errors) == (2, True)
    assert rows_of(tmp_path / "out" / bag.name / "objects.csv")


@pytest.mark.parametrize(
    ("lacking", "words"),
    [
        (["/camera/camera_info"], "no calibration on /camera/camera_info"),
        (["/tf_static"], "No tf joins base_link"),
        (list(TOPICS.values()), "no camera images and no point clouds"),
    ],
)
def test_a_bag_that_lacks_something_gives_one_sentence(replay, messages, tmp_path, lacking, words):
    code, _, errors = replay(write_bag(tmp_path / "bag", without(messages, *lacking)))
    assert (code, errors.count("\n"), words in errors) == (2, 1, True), errors
    assert not (tmp_path / "out").exists()


def test_a_missing_bag_topic_model_or_config_gives_one_sentence(command, bag, tmp_path):
    for words, named in [
        ([tmp_path / "absent"], "absent"),
        (
            [bag, "--camera", "/front"],
            "no topic /front; its Image or CompressedImage topics are: /camera",
        ),
        ([bag, "--lidar", "/odom"], "is nav_msgs/msg/Odometry, not PointCloud2"),
        ([bag, "--odom", "/ekf"], "no topic /ekf"),
        ([bag, "--model", "absent.onnx"], "absent.onnx"),
        ([bag, "--config", "absent.yaml"], "absent.yaml"),
    ]:
        code, _, errors = command("replay", *words, "--out", tmp_path / "out")
        assert (code, errors.count("\n"), named in errors) == (2, 1, True), errors


def test_two_clouds_in_one_frame_are_one_lidar_and_either_can_be_named(replay, messages, tmp_path):
    second = [replace(m, topic="/rear/points") for m in messages if m.topic == TOPICS["lidar"]]
    bag = write_bag(tmp_path / "bag", messages + second)
    code, printed, _ = replay(bag)
    assert (code, printed.count("/points")) == (0, 1)
    code, printed, _ = replay(bag, "--lidar", "/lidar/points", "--thermal", "none", "--force")
    assert (code, "/lidar/points" in printed, "thermal" in printed) == (0, True, False)


def test_any_number_of_cameras_is_found_but_no_depth_map_or_copy(replay, messages, tmp_path):
    camera = [m for m in messages if m.topic.startswith("/camera/")]
    images = [m for m in camera if m.topic == TOPICS["camera"]]
    extra = renamed(camera, "/camera/", "/left/") + renamed(images, "image_raw", "image_rect")
    extra += renamed(images, "image_raw", "depth/image_raw")
    others = renamed(renamed(messages, "/thermal/camera_info", "/calib/ir"), "/odom", "/ekf/pose")
    (static,) = [m for m in messages if m.topic == "/tf_static"]
    links = [each | {"child_frame_id": "left"} for each in static.fields["transforms"][1:2]]
    extra.append(replace(static, fields={"transforms": links}))
    extra = changed(
        extra,
        "/left/image_raw",
        lambda m: replace(
            m, fields=m.fields | {"header": m.fields["header"] | {"frame_id": "left"}}
        ),
    )
    code, printed, errors = replay(write_bag(tmp_path / "bag", without(others, "/tf") + extra))
    assert code == 0
    assert "camera /camera/image_rect, left /left/image_raw, " in printed
    assert "depth" not in printed
    assert "/camera/depth/image_raw is not used: its name says that it is a depth map." in errors
    assert "/camera/image_raw is not used: it is the same camera as /camera/image_rect." in errors
    last = rows_of(tmp_path / "out/objects.csv")[-1]
    assert (last["seen_by"], last["frame_id"]) == ("lidar camera left thermal", "odom")


def test_blindness_shows_in_the_tables(replay, messages, tmp_path):
    code, _, errors = replay(
        write_bag(tmp_path / "bag", without(messages, *TOPICS, start=0.5, end=1.2))
    )
    assert (code, "warning: lidar" in errors) == (0, True)
    assert [row["state"] for row in rows_of(tmp_path / "out/sets.csv")].count("blind") >= 5


def test_a_frame_name_stays_text_in_a_spreadsheet(replay, messages, tmp_path):
    def rename(m):
        return replace(m, fields=m.fields | {"header": m.fields["header"] | {"frame_id": "=1+1"}})

    replay(write_bag(tmp_path / "bag", changed(without(messages, "/tf"), "/odom", rename)))
    assert rows_of(tmp_path / "out/objects.csv")[-1]["frame_id"] == "'=1+1"


def test_a_bag_cut_short_is_replayed_as_far_as_it_goes(replay, long_bag, tmp_path):
    whole = (long_bag / "long_0.mcap").read_bytes()
    (tmp_path / "cut.mcap").write_bytes(whole[: len(whole) // 10])
    code, _, errors = replay(tmp_path / "cut.mcap")
    assert (code, "warning: cut.mcap" in errors) == (0, True)
    assert 15 < len(rows_of(tmp_path / "out/objects.csv")) < 40


def assert_readable_and_marked_incomplete(out):
    assert (out / "INCOMPLETE.txt").exists()
    assert '<p id="incomplete">' in (out / "report.html").read_text()
    rows = rows_of(out / "objects.csv")
    assert rows and all(row["frame_id"] == "odom" for row in rows)
    with AnyReader([out / "output.mcap"]) as reader:
        assert sum(1 for _ in reader.messages()) > 0
    with BagReader(out / "output.mcap") as reader:
        assert "marked incomplete" in reader.problems[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_replay_leaves_readable_output(long_bag, blob_model, tmp_path, number):
    table = tmp_path / "objects.csv"
    words = ["replay", long_bag, "--video", "--model", blob_model, "--out", tmp_path]
    process = in_new_process(*words)
    wait_until(lambda: table.exists() and table.stat().st_size > 600, "some rows")
    process.send_signal(number)
    assert (process.wait(), "Traceback" in process.stderr.read()) == (130, False)
    assert_readable_and_marked_incomplete(tmp_path)
    assert cv2.VideoCapture(str(tmp_path / "video.mp4")).read()[0]


def test_a_full_disk_leaves_readable_output(long_bag, blob_model, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    words = ["replay", long_bag, "--model", blob_model, "--out", tmp_path]
    process = in_new_process(*words, preexec_fn=limit_files)
    assert process.wait() == 2
    assert "error: Cannot write" in process.stderr.read()
    assert_readable_and_marked_incomplete(tmp_path)


@pytest.mark.slow
def test_memory_stays_flat_over_a_bag_ten_times_as_long(replay, long_bag, tmp_path):
    short_bag, peaks_bytes = write_bag(tmp_path / "short", Rig(beams=8).messages(3)), []
    for number, bag in enumerate([short_bag, long_bag]):
        tracemalloc.start()
        assert replay(bag, out=f"out{number}")[0] == 0
        peaks_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The long bag holds 70 MB of frames.
    assert peaks_bytes[1] < peaks_bytes[0] + 3e6


def test_check_passes_a_good_rig_and_draws_the_lidar_on_the_person(command, bag, tmp_path):
    code, printed, _ = command("check", bag, "--out", tmp_path)
    assert (code, "No faults found." in printed, printed.count("10.0 Hz")) == (0, True, 3)
    assert printed.count("\n") < 24
    picture = cv2.imread(str(tmp_path / "lidar_over_camera.png")).astype(int)
    coloured = np.ptp(picture, axis=2) > 50
    horizon_row = 118
    assert coloured[200:].mean() > 0.05
    (columns,) = np.nonzero(coloured[:horizon_row].any(axis=0))
    assert 105 < columns.min() < columns.max() < 140
    assert command("check", bag, "--out", tmp_path)[0] == 2


def test_check_names_each_fault_and_writes_a_config_that_mends_them(command, replay, tmp_path):
    messages = replace(RIG, base_height=0.5).messages(1.5)
    messages = changed(messages, "lidar", lambda m: m.restamped(lambda ns: ns + 37 * 10**9))
    messages = without(
        changed(messages, "thermal", lambda m: m.restamped(lambda _: 0)),
        "camera",
        start=0.5,
        end=0.8,
    )
    bag, first, second = (
        write_bag(tmp_path / "bag", messages),
        tmp_path / "1.yaml",
        tmp_path / "2.yaml",
    )
    code, printed, _ = command("check", bag, "--write-config", first)
    text = " ".join(printed.split())
    assert code == 1
    assert "1 (to 0.40 s)" in text
    assert "sensors.lidar.clock_offset_s to -37.00" in text
    assert "sensors.thermal.stamp_source to arrival" in text
    code, printed, _ = command(
        "check", bag, "--config", first, "--write-config", second, "--out", tmp_path
    )
    assert (code, "vehicle.base_height_m" in text) == (0, True)
    assert load_settings(second).vehicle.base_height_m == pytest.approx(0.5, abs=0.05)
    replay(bag, "--config", second)
    assert rows_of(tmp_path / "out/sets.csv")[-1]["state"] == "ok"


def test_check_says_what_calibration_and_tf_are_missing(command, messages, tmp_path):
    bare = without(
        messages, "/camera/camera_info", "/thermal/camera_info", "/tf_static", "/tf", "/odom"
    )
    code, printed, _ = command("check", write_bag(tmp_path / "bag", bare))
    assert code == 1
    for setting in ("camera.intrinsics", "camera.mounting", "lidar.mounting", "ego.odom_topic"):
        assert setting in printed


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("compressed_jpg_ros1.bag", "No tf joins base_link to the frame 'raspicam'"),
        ("luminar_ros1.bag", "No tf joins base_link to the frame 'luminar_lidar'"),
        ("mono8_ros1_profile.mcap", "no calibration on /dvs/camera_info"),
        ("not_ros_json.mcap", "not a ROS bag"),
        ("short_image_db3", "holds only 30 bytes"),
        ("velodyne_packets_db3", "run the LiDAR's driver"),
    ],
)
def test_bags_by_other_tools_get_their_cause_named(command, dataset, name, cause):
    code, printed, errors = command("check", dataset("sensor_samples") / "bags" / name)
    assert code != 0
    assert cause in " ".join((printed + errors).split())


def test_a_real_lidar_bag_replays_once_the_config_mounts_the_sensor(replay, dataset, tmp_path):
    config = tmp_path / "rig.yaml"
    config.write_text("sensors.lidar: {topic: /luminar_pointcloud, mounting: {xyz_m: [1, 0, 2]}}")
    assert replay(dataset("sensor_samples") / "bags/luminar_ros1.bag", "--config", config)[0] == 0
    assert [row["sensors"] for row in rows_of(tmp_path / "out/sets.csv")].count("lidar") == 5
