import csv
import gc
import random
import signal
import subprocess
import sys
import tracemalloc
from itertools import count

import numpy as np
import pytest
from mcap.reader import NonSeekingReader, make_reader
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import StoragePlugin, Writer

from vru_perception.bags.drive_writer import DriveWriter
from vru_perception.bags.reader import BagReader
from vru_perception.bags.writer import BagWriter, bag_files
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.messages.typestore import serialize

TEXT = "std_msgs/msg/String"
STEP_NS = 400_000_000

# Writes 100 kB messages of noise. Arguments: the bag, a file size limit, and when to be killed.
RECORDER = f"""
import os, random, resource, signal, sys
from pathlib import Path
from vru_perception.bags.writer import BagWriter
from vru_perception.base.errors import UserError
limit, kill_at = map(int, sys.argv[2:])
resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
try:
    with BagWriter(Path(sys.argv[1])) as bag:
        for number in range(50):
            if number == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
            noise = random.Random(number).randbytes(10**5)
            bag.write("/noise", "{TEXT}", number * {STEP_NS}, noise)
except UserError as error:
    sys.exit(str(error))
"""


def text(value):
    return serialize(TEXT, {"data": str(value)})


def read_with_rosbags(path):
    with AnyReader([path]) as reader:
        messages = [(one.topic, time, bytes(data)) for one, time, data in reader.messages()]
        assert reader.message_count == len(messages)
        return messages


def marked_complete(path):
    with bag_files(path)[0].open("rb") as file:
        (status,) = make_reader(file).iter_metadata()
    return {"true": True, "false": False}[status.metadata["complete"]]


def record(path, limit_bytes=10**9, kill_at=-1):
    command = [sys.executable, "-c", RECORDER, path, str(limit_bytes), str(kill_at)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def noise(number):
    return "/noise", number * STEP_NS, random.Random(number).randbytes(10**5)


@pytest.mark.parametrize("name", ["new/place/one.mcap", "new/place/drive 1.5"])
def test_other_readers_open_it_with_definitions_and_qos(tmp_path, name):
    path, users = tmp_path / name, "vru_perception_msgs/msg/RoadUserArray"
    with BagWriter(path) as bag:
        bag.write("/static", TEXT, 1, text("once"), latched=True)
        for number in range(10):
            fields = {"header": {"frame_id": str(number)}}
            bag.write("/vru/objects", users, 2 + number * STEP_NS, serialize(users, fields))

    with AnyReader([path]) as reader:
        static, objects = reader.connections
        assert static.ext.offered_qos_profiles[0].durability == QosDurability.TRANSIENT_LOCAL
        assert objects.ext.offered_qos_profiles[0].durability == QosDurability.VOLATILE
        decoded = [reader.deserialize(data, users) for _, _, data in reader.messages([objects])]
    assert [message.header.frame_id for message in decoded] == list("0123456789")
    with bag_files(path)[0].open("rb") as file:
        assert len(list(NonSeekingReader(file, validate_crcs=True).iter_messages())) == 11
    assert marked_complete(path)
    assert BagReader(path).problems == []


def test_a_folder_names_its_file_as_ros2_bag_record_does(tmp_path):
    with BagWriter(tmp_path / "drive"):
        pass
    assert {file.name for file in tmp_path.glob("drive/*")} == {"drive_0.mcap", "metadata.yaml"}


def test_same_input_gives_the_same_bytes(tmp_path):
    for folder in "ab":
        with BagWriter(tmp_path / folder / "bag") as bag:
            for number in range(9):
                bag.write(f"/t{number % 3}", TEXT, number * STEP_NS, text(number))
    first, second = ([f.read_bytes() for f in bag_files(tmp_path / x / "bag")] for x in "ab")
    assert first == second


def test_log_times_may_go_backwards(tmp_path):
    written = [("/t", number % 7 * STEP_NS, text(number)) for number in range(21)]
    with BagWriter(tmp_path / "loop") as bag:
        for topic, time, data in written:
            bag.write(topic, TEXT, time, data)
    assert read_with_rosbags(tmp_path / "loop") == sorted(written, key=lambda one: one[1])


@pytest.mark.parametrize("name", ["bag.mcap", "bag"])
def test_refuses_an_existing_bag(tmp_path, name):
    with BagWriter(tmp_path / name) as bag:
        bag.write("/t", TEXT, 1, text(1))
    with pytest.raises(UserError, match="already exists"):
        BagWriter(tmp_path / name)
    assert len(read_with_rosbags(tmp_path / name)) == 1


def test_refuses_a_file_as_folder_and_a_negative_time(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot create"), BagWriter(tmp_path / "file" / "bag"):
        pass
    with BagWriter(tmp_path / "bag") as bag, pytest.raises(BadDataError, match="-1 ns"):
        bag.write("/t", TEXT, -1, text(1))
    assert read_with_rosbags(tmp_path / "bag") == []


def test_an_interrupt_at_any_line_of_writing_loses_no_finished_message(tmp_path):
    messages = [(f"/t{number % 2}", number * 10**9, text(number)) for number in range(24)]
    tracer = sys.gettrace()
    for interrupt_at in count():
        lines, finished, path = count(), [], tmp_path / f"{interrupt_at}.mcap"

        def interrupt(frame, event, _, lines=lines, interrupt_at=interrupt_at):
            if not frame.f_code.co_filename.endswith(("mcap_writer.py", "mcap/writer.py")):
                return None
            if event == "line" and next(lines) == interrupt_at:
                raise KeyboardInterrupt
            return interrupt

        try:
            with BagWriter(path) as bag:
                sys.settrace(interrupt)
                for topic, time, data in messages:
                    bag.write(topic, TEXT, time, data)
                    finished.append((topic, time, data))
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(tracer)
        assert read_with_rosbags(path) in (finished, messages[: len(finished) + 1])
        assert not marked_complete(path)
    assert interrupt_at > 100


@pytest.mark.parametrize(
    ("name", "limit_bytes", "at_least"),
    [("bag.mcap", 50_000, 0), ("bag", 2_100_000, 20), ("bag.mcap", None, 48)],
)
def test_a_full_disk_leaves_a_valid_bag_marked_incomplete(tmp_path, name, limit_bytes, at_least):
    if limit_bytes is None:
        # Room for every message, but not for the ending.
        record(tmp_path / "whole.mcap")
        limit_bytes = (tmp_path / "whole.mcap").stat().st_size - 1
    result = record(tmp_path / name, limit_bytes)
    messages = read_with_rosbags(tmp_path / name)
    assert len(messages) >= at_least
    assert messages == [noise(number) for number in range(len(messages))]
    assert not marked_complete(tmp_path / name)
    assert f"first {len(messages)} messages and is marked incomplete" in result.stderr
    assert "marked incomplete" in BagReader(tmp_path / name).problems[0]


@pytest.mark.parametrize("limit_bytes", [30_000, 120_000, 400_000])
def test_the_ending_fits_after_many_small_chunks_and_topics(tmp_path, limit_bytes):
    script = RECORDER.replace("range(50)", "range(10**4)").replace("10**5", "10")
    script = script.replace('"/noise"', 'f"/t{number % 40}"')
    command = [sys.executable, "-c", script, tmp_path / "bag", str(limit_bytes), "-1"]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    count = len(read_with_rosbags(tmp_path / "bag"))
    assert count and f"first {count} messages and is marked incomplete" in errors


def test_a_killed_writer_loses_about_a_second(tmp_path):
    assert record(tmp_path / "bag", kill_at=23).returncode == -signal.SIGKILL
    with BagReader(tmp_path / "bag") as bag:
        read = [(one.topic, one.log_time_ns, one.cdr()) for one in bag.messages(["/noise"])]
    assert read == [noise(number) for number in range(20)]
    assert "cut short" in bag.problems[0]


def test_writing_holds_no_past_messages(tmp_path):
    gc.collect()
    tracemalloc.start()
    with BagWriter(tmp_path / "bag.mcap") as bag:
        for number in range(200):
            bag.write("/t", TEXT, number, bytes(500_000))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 20e6


def test_a_drive_holds_what_was_given(tmp_path):
    pose = np.eye(4)
    pose[0, 3] = 2
    thermal = np.arange(24, dtype=np.uint16).reshape(4, 6)[:, ::2] * 1000
    colour = np.arange(36, dtype=np.uint8).reshape(4, 3, 3)
    points = np.ones(3, [("x", "f4"), ("y", "f4"), ("z", "f4"), ("ring", "u2"), ("time", "f4")])
    with DriveWriter(tmp_path / "drive") as drive:
        drive.write_ego(1, pose, [3, 0, 0], [0, 0, 0.1])
        drive.write_image("thermal", 2, "thermal_optical", np.eye(3), thermal)
        drive.write_image("camera", 3, "camera_optical", np.eye(3), colour)
        drive.write_cloud(4, "lidar", points)
        drive.write_truth(4, 7, RoadUserClass.CYCLIST, np.array([5, 1.23456, 0.9]), pose, 1)

    with BagReader(tmp_path / "drive") as bag:
        read = {message.topic: message.decode() for message in bag.messages(bag.topics)}
    assert read["/tf"].transforms[0].transform.translation.x == 2
    assert read["/odom"].twist.twist.linear.x == 3
    for name, pixels, encoding in [("thermal", thermal, "mono16"), ("camera", colour, "bgr8")]:
        image, info = read[f"/{name}/image_raw"], read[f"/{name}/camera_info"]
        assert (image.encoding, image.step) == (encoding, pixels[0].nbytes)
        assert image.data.tobytes() == pixels.tobytes()
        assert (info.width, info.height) == (image.width, image.height) == (3, 4)
    cloud = read["/lidar/points"]
    layout = [(field.name, field.offset, field.datatype) for field in cloud.fields[2:]]
    assert layout == [("z", 8, 7), ("ring", 12, 4), ("time", 14, 7)]
    assert (cloud.point_step, cloud.data.tobytes()) == (18, points.tobytes())
    _, row = csv.reader((tmp_path / "drive" / "truth.csv").read_text().splitlines())
    assert ",".join(row) == "4,7,cyclist,5.0,1.235,0.9,3.0,1.235,0.9,1"


def test_force_replaces_only_the_files_of_a_drive(tmp_path):
    with DriveWriter(tmp_path) as drive:
        drive.write_truth(1, 1, RoadUserClass.PEDESTRIAN, np.zeros(3), np.eye(4))
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="--force"):
        DriveWriter(tmp_path)
    with DriveWriter(tmp_path, force=True):
        pass
    assert set(tmp_path.iterdir()) == {*bag_files(tmp_path), tmp_path / "notes.txt"}

    bag_files(tmp_path)[0].rename(tmp_path / "recording_0.mcap")
    with pytest.raises(UserError, match="another bag"):
        DriveWriter(tmp_path, force=True)
    assert (tmp_path / "metadata.yaml").exists()


def test_force_does_not_replace_a_bag_of_another_recorder(tmp_path):
    with Writer(tmp_path / "real", version=9, storage_plugin=StoragePlugin.MCAP):
        pass
    next(tmp_path.glob("real/*.mcap")).rename(storage := bag_files(tmp_path / "real")[0])
    with pytest.raises(UserError, match="another bag"):
        DriveWriter(tmp_path / "real", force=True)
    assert storage.exists()
