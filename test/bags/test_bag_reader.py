"""Bags are generated with the writers of `rosbags` and `mcap`, not with our own."""

import random
import shutil
import sqlite3
import struct
import tracemalloc
from contextlib import closing
from functools import cache

import numpy as np
import pytest
import zstandard
from mcap.writer import CompressionType, IndexType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.convert.converter import default_message
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from vru_perception.bags import reader
from vru_perception.bags.reader import BagReader, TopicInfo
from vru_perception.bags.writer import BagWriter
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.base.yaml_text import dump_yaml
from vru_perception.messages.typestore import serialize, typestore

TEXT = "std_msgs/msg/String"
COUNT = 60
store_for = cache(get_typestore)


@cache
def payload(number):
    """6 kB that do not compress away, so that a cut falls in proportion."""
    return f"{number} {random.Random(number).randbytes(3000).hex()}"


def stream(numbers=range(COUNT)):
    return [("/odd" if n % 2 else "/even", 1000 + n, payload(n)) for n in numbers]


def cdr(text):
    return serialize(TEXT, {"data": text})


def write_mcap(path, messages, schema=(TEXT, "ros2msg", b"string data"), encoding="cdr", **options):
    with path.open("wb") as file:
        writer = McapWriter(file, **{"chunk_size": 30_000, **options})
        writer.start("ros1" if encoding == "ros1" else "ros2")
        schema_id, channels = writer.register_schema(*schema), {}
        for topic, time, data in messages:
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, encoding, schema_id)
            data = cdr(data) if isinstance(data, str) else bytes(data)
            writer.add_message(channels[topic], time, data, time)
        writer.finish()
    return path


def write_rosbag2(path, messages, storage="SQLITE3", compression=None, version=9):
    writer = rosbag2.Writer(path, version=version, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        topics = {
            t: writer.add_connection(t, TEXT, typestore=typestore()) for t in ("/even", "/odd")
        }
        for topic, time, text in messages:
            writer.write(topics[topic], time, cdr(text))
    return path


def write_db3(path, messages):
    (file,) = write_rosbag2(path.with_suffix(""), messages).glob("*.db3")
    return file.rename(path)


def write_ros1(path, messages, compression=None, chunk_size=30_000):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = chunk_size
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        store = store_for(Stores.ROS1_NOETIC)
        topics = {t: writer.add_connection(t, TEXT, typestore=store) for t in ("/even", "/odd")}
        for topic, time, text in messages:
            writer.write(topics[topic], time, struct.pack("<I", len(text)) + text.encode())
    return path


def zstd_file(path):
    packed = path.with_name(f"{path.name}.zstd")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    return packed


FILES = {
    "mcap zstd": lambda at, m: write_mcap(at / "a.mcap", m),
    "mcap lz4": lambda at, m: write_mcap(at / "a.mcap", m, compression=CompressionType.LZ4),
    "mcap plain": lambda at, m: write_mcap(at / "a.mcap", m, compression=CompressionType.NONE),
    "mcap one chunk": lambda at, m: write_mcap(at / "a.mcap", m, chunk_size=10**7),
    "mcap no chunks": lambda at, m: write_mcap(at / "a.mcap", m, use_chunking=False),
    "mcap no index": lambda at, m: write_mcap(at / "a.mcap", m, index_types=IndexType.NONE),
    "mcap chunk index": lambda at, m: write_mcap(at / "a.mcap", m, index_types=IndexType.CHUNK),
    "mcap in zstd": lambda at, m: zstd_file(write_mcap(at / "a.mcap", m, use_chunking=False)),
    "sqlite3": lambda at, m: write_db3(at / "a.db3", m),
    "sqlite3 in zstd": lambda at, m: zstd_file(write_db3(at / "a.db3", m)),
    "ros1": lambda at, m: write_ros1(at / "a.bag", m),
    "ros1 bz2": lambda at, m: write_ros1(at / "a.bag", m, "BZ2"),
    "ros1 lz4": lambda at, m: write_ros1(at / "a.bag", m, "LZ4"),
    "ros1 one chunk": lambda at, m: write_ros1(at / "a.bag", m, chunk_size=10**7),
}
ONE_OF_EACH = ["mcap zstd", "sqlite3", "ros1"]


def contents(bag, topics=("/even", "/odd")):
    return [(one.topic, one.log_time_ns, one.decode().data) for one in bag.messages(topics)]


def read(path):
    with BagReader(path) as bag:
        return contents(bag), bag.problems


def only_message(path):
    with BagReader(path) as bag:
        (message,) = bag.messages(bag.topics)
    return message


@pytest.mark.parametrize("kind", FILES)
def test_reads_a_storage_file(tmp_path, kind):
    with BagReader(FILES[kind](tmp_path, stream())) as bag:
        assert bag.topics == {"/even": TopicInfo(TEXT, 30), "/odd": TopicInfo(TEXT, 30)}
        assert (bag.start_ns, bag.end_ns) == (1000, 1000 + COUNT - 1)
        assert contents(bag) == stream()
        assert contents(bag, ["/odd", "/absent"]) == stream()[1::2]
        assert contents(bag, []) == []
        assert next(bag.messages(["/odd"])).cdr() == cdr(payload(1))
        assert bag.problems == []


@pytest.mark.parametrize("kind", [*ONE_OF_EACH, "mcap no chunks"])
@pytest.mark.parametrize("held_bytes", [20_000, reader.MAX_HELD_BYTES])
def test_order_is_by_log_time_then_by_file(tmp_path, monkeypatch, kind, held_bytes):
    monkeypatch.setattr(reader, "MAX_HELD_BYTES", held_bytes)
    times = random.Random(1)
    messages = [(topic, times.randrange(1, 20), text) for topic, _, text in stream(range(200))]
    assert read(FILES[kind](tmp_path, messages)) == (sorted(messages, key=lambda m: m[1]), [])


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_reads_a_folder_with_or_without_its_metadata(tmp_path, storage, compression):
    folder = write_rosbag2(tmp_path / "bag", stream(), storage, compression)
    assert read(folder) == read(folder / "metadata.yaml") == (stream(), [])
    (folder / "metadata.yaml").unlink()
    messages, (problem,) = read(folder)
    assert messages == stream()
    assert "metadata.yaml is missing" in problem


@pytest.mark.parametrize("damage", [b"", b"a: [", b"\xff\x00", b"rosbag2_bagfile_information: 3"])
def test_damaged_metadata_is_passed_over(tmp_path, damage):
    folder = write_rosbag2(tmp_path / "bag", stream(range(4)), version=8)
    (folder / "metadata.yaml").write_bytes(damage)
    messages, (problem,) = read(folder)
    assert messages == stream(range(4))
    assert "damaged" in problem


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_odd_characters_in_the_path(tmp_path, kind):
    folder = tmp_path / "my drive #1? 100%20 [é]"
    folder.mkdir()
    path = FILES[kind](tmp_path, stream(range(4)))
    path = path.rename(folder / f"a b#?%41{path.suffix}")
    assert read(path)[0] == read(folder)[0] == stream(range(4))
    assert list(folder.iterdir()) == [path]


@pytest.mark.parametrize("with_metadata", [True, False])
def test_split_bag_with_parts_missing_and_empty(tmp_path, with_metadata):
    # Equal times leave the order to the parts' numbers.
    messages = [(topic, 5, text) for topic, _, text in stream(range(12))]
    names = [write_mcap(tmp_path / f"bag_{n}.mcap", [messages[n]]).name for n in range(12)]
    if with_metadata:
        listing = {"rosbag2_bagfile_information": {"relative_file_paths": names}}
        (tmp_path / "metadata.yaml").write_bytes(dump_yaml(listing))
    assert read(tmp_path)[0] == messages

    (tmp_path / "bag_3.mcap").unlink()
    (tmp_path / "bag_11.mcap").write_bytes(b"")
    left, problems = read(tmp_path)
    assert left == messages[:3] + messages[4:11]
    assert problems[0] == "bag_11.mcap is empty."
    assert ("bag_3.mcap is missing" if with_metadata else "shows 1 missing") in problems[-1]


def test_split_ros1_bag(tmp_path):
    write_ros1(tmp_path / "run_2024-05-01-10-00-00_0.bag", stream(range(4)))
    write_ros1(tmp_path / "run_2024-05-01-10-01-00_1.bag", stream(range(4, 8)))
    assert read(tmp_path) == (stream(range(8)), [])


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("fraction", [0.5, 0.83])
def test_cut_short_gives_the_start_and_says_so(tmp_path, kind, fraction):
    path = FILES[kind](tmp_path, stream())
    whole = path.read_bytes()
    path.write_bytes(whole[: int(len(whole) * fraction)])
    messages, problems = read(path)
    assert messages == stream()[: len(messages)]
    # Compressed data can be recovered only in whole blocks, of 128 kB for zstd.
    lost_at_most = 25 if "in zstd" in kind or kind == "mcap one chunk" else 7
    assert len(messages) >= COUNT * fraction - lost_at_most
    assert any(path.name in problem for problem in problems)


def test_ros1_bag_of_a_killed_recorder(tmp_path):
    path = write_ros1(tmp_path / "a.bag.active", stream(), chunk_size=10**7)
    data = bytearray(path.read_bytes())
    index_at, size_at = data.index(b"index_pos=") + 10, data.index(b"size=") + 5
    data[index_at : index_at + 8] = bytes(8)
    # The open chunk's size and data length are still zero.
    data[size_at : size_at + 8] = bytes(8)
    path.write_bytes(data[: data.index(payload(50).encode())])
    messages, problems = read(path)
    assert messages == stream(range(50))
    assert "cut short" in problems[0]


def test_sqlite3_bag_of_a_killed_recorder_has_messages_in_its_log(tmp_path):
    path = write_db3(tmp_path / "a.db3", stream(range(2)))
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        insert = "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 1002, ?)"
        database.execute(insert, [cdr(payload(2))])
        for suffix in ("", "-wal"):
            shutil.copy(f"{path}{suffix}", tmp_path / f"killed.db3{suffix}")
    assert read(tmp_path / "killed.db3") == (stream(range(3)), [])


@pytest.mark.parametrize(
    "kind", ["mcap zstd", "mcap plain", "mcap no index", "ros1 bz2", "sqlite3"]
)
def test_damage_in_the_middle_costs_only_the_messages_there(tmp_path, kind):
    path = FILES[kind](tmp_path, stream())
    data = bytearray(path.read_bytes())
    start, size = len(data) // 2 + 5000, 64
    if kind == "sqlite3":
        start, size = data.index(payload(30)[:20].encode()) // 4096 * 4096, 4096
    data[start : start + size] = b"\xff" * size
    path.write_bytes(data)
    with BagReader(path) as bag:
        messages = contents(bag)
        assert contents(bag) == messages
    assert COUNT - 7 <= len(messages) < COUNT
    assert messages == [one for one in stream() if one in messages]
    assert messages[-1] == stream()[-1]
    assert len(bag.problems) == 1
    assert "damaged" in bag.problems[0]


@pytest.mark.parametrize("kind", [*ONE_OF_EACH, "mcap no chunks", "ros1 lz4"])
def test_random_damage_raises_nothing_but_user_errors(tmp_path, kind):
    path = FILES[kind](tmp_path, [(topic, time, "short") for topic, time, _ in stream()])
    whole, chance, opened = path.read_bytes(), random.Random(0), 0
    # Most of a small ROS 1 or sqlite3 file is padding.
    places = [place for place, byte in enumerate(whole) if byte not in b"\0 "]
    for _ in range(40):
        data = bytearray(whole)
        for place in chance.sample(places, 3):
            data[place] = chance.randrange(256)
        path.write_bytes(data[: chance.choice([None, chance.choice(places)])])
        try:
            with BagReader(path) as bag:
                opened += 1
                for message in bag.messages(bag.topics):
                    message.decode()
        except UserError:
            pass
    assert opened >= 5


def test_humble_bags_have_no_definitions_and_some_older_types(tmp_path):
    humble, name = store_for(Stores.ROS2_HUMBLE), "sensor_msgs/msg/Range"
    distance = default_message(humble, name)
    distance.range = 2.5
    message = "/range", 1, humble.serialize_cdr(distance, name)
    assert (
        only_message(write_mcap(tmp_path / "a.mcap", [message], (name, "", b""))).decode().range
        == 2.5
    )

    path = write_db3(tmp_path / "b.db3", stream(range(4)))
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;"
            "ALTER TABLE topics DROP COLUMN type_description_hash"
        )
    assert read(path) == (stream(range(4)), [])


@pytest.mark.parametrize(
    ("encoding", "definition"),
    [
        ("ros2msg", "string former_field"),
        (
            "ros2idl",
            f"{'=' * 80}\nIDL: vru_perception_msgs/msg/RoadUser\nmodule vru_perception_msgs {{\n"
            "module msg { struct RoadUser { string former_field; }; }; };",
        ),
    ],
)
def test_an_old_recording_is_decoded_by_its_own_definitions(tmp_path, encoding, definition):
    schema = "vru_perception_msgs/msg/RoadUser", encoding, definition.encode()
    path = write_mcap(tmp_path / "a.mcap", [("/user", 1, "kept")], schema)
    assert only_message(path).decode().former_field == "kept"


def test_an_unusable_definition_gives_way_to_the_standard_one(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", stream([0]), (TEXT, "ros2msg", b"missing/Type data"))
    assert read(path) == (stream([0]), [])


def test_corrupt_or_undefined_messages_are_bad_data(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", [("/t", 1, cdr("whole")[:9])])
    with pytest.raises(BadDataError, match="/t is not a valid std_msgs/msg/String"):
        only_message(path).decode()
    path = write_mcap(tmp_path / "b.mcap", [("/t", 1, "x")], ("acme/msg/Packet", "", b""))
    with pytest.raises(BadDataError, match="no usable definition of acme/msg/Packet"):
        only_message(path).decode()


@pytest.mark.parametrize("container", ["bag", "mcap"])
def test_ros1_data_comes_out_as_ros2(tmp_path, container):
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(
        get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf/tfMessage")
    )
    store.register(get_types_from_msg("Header header\nint32 size", "acme/Packet"))
    info = default_message(store, "sensor_msgs/msg/CameraInfo")
    info.K, info.D, info.header.frame_id = np.arange(9.0), np.ones(5), "camera"
    link = default_message(store, "geometry_msgs/msg/TransformStamped")
    link.child_frame_id = "base_link"
    packet = store.types["acme/msg/Packet"](info.header, 7)

    read_back = []
    for number, message in enumerate([info, store.types["tf/msg/tfMessage"]([link]), packet]):
        name, path = message.__msgtype__, tmp_path / f"{number}.{container}"
        data = store.serialize_ros1(message, name)
        if container == "mcap":
            schema = name.replace("/msg", ""), "ros1msg", store.generate_msgdef(name)[0].encode()
            write_mcap(path, [("relative", 1, data)], schema, "ros1")
        else:
            with rosbag1.Writer(path) as writer:
                writer.write(writer.add_connection("relative", name, typestore=store), 1, data)
        read_back.append(only_message(path))

    camera, tf, custom = read_back
    assert (camera.topic, tf.type_name) == ("/relative", "tf2_msgs/msg/TFMessage")
    for decoded in camera.decode(), typestore().deserialize_cdr(camera.cdr(), camera.type_name):
        assert (list(decoded.k), list(decoded.d)) == (list(range(9)), [1] * 5)
        assert decoded.header.frame_id == "camera"
    for decoded in tf.decode(), typestore().deserialize_cdr(tf.cdr(), tf.type_name):
        assert decoded.transforms[0].child_frame_id == "base_link"
    assert custom.decode().size == 7
    assert custom.cdr().endswith(b"camera\0\0\x07\0\0\0")


def test_a_second_type_and_foreign_data_are_left_out_by_name(tmp_path):
    write_mcap(tmp_path / "a_0.mcap", stream(range(4)))
    write_mcap(tmp_path / "a_1.mcap", [("/odd", 1, b"1")], ("std_msgs/msg/Bool", "", b""))
    write_mcap(tmp_path / "a_2.mcap", [("/log", 1, b"{}")], ("Log", "jsonschema", b"{}"), "json")
    messages, problems = read(tmp_path)
    assert messages == stream(range(4))
    assert "/log is left out: it holds json" in problems[1]
    assert "/odd has two types" in problems[2]


def test_what_is_not_a_bag_is_named(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.mcap").write_text("hello")
    (tmp_path / "zero.db3").touch()
    (tmp_path / "stub.mcap").write_bytes(b"\x89MCAP0\r\n\x01")
    with closing(sqlite3.connect(tmp_path / "other.db3")) as database:
        database.execute("CREATE TABLE birds (name)")
    causes = {
        "absent": "does not exist",
        "empty": "holds no .mcap",
        "notes.mcap": "is not an MCAP",
        "zero.db3": "is empty",
        "stub.mcap": "No message can be read",
        "other.db3": "not a readable rosbag2 database",
        ".": "several bags",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            BagReader(tmp_path / name)


@pytest.mark.parametrize("overlapping", [False, True])
def test_reading_holds_few_messages(tmp_path, monkeypatch, overlapping):
    monkeypatch.setattr(reader, "MAX_HELD_BYTES", 4_000_000)
    large, messages = bytes(1_000_000), []
    for number in range(100):
        # A clock counted from boot makes every chunk span nearly the whole bag.
        messages += [
            ("/a", number + (0 if overlapping else 1000), b""),
            ("/b", 1000 + number, large),
        ]
    with BagReader(write_mcap(tmp_path / "a.mcap", messages)) as bag:
        tracemalloc.start()
        count = sum(1 for _ in bag.messages(bag.topics))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert count == 200
    assert peak_bytes < 15e6


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("compressed_jpg_ros1.bag", 16),
        ("luminar_ros1.bag", 15),
        ("mono8_ros1_profile.mcap", 7),
        ("short_image_db3", 188),
    ],
)
def test_bags_by_other_tools_decode(dataset, name, count):
    with BagReader(dataset("sensor_samples") / "bags" / name) as bag:
        types = [message.decode().__msgtype__ for message in bag.messages(bag.topics)]
    assert len(types) == sum(topic.count for topic in bag.topics.values()) == count
    assert bag.problems == []


def test_bags_of_raw_packets_and_of_json(dataset):
    bags = dataset("sensor_samples") / "bags"
    with BagReader(bags / "velodyne_packets_db3") as bag:
        assert bag.topics == {"/velodyne_packets": TopicInfo("velodyne_msgs/msg/VelodyneScan", 4)}
    with pytest.raises(UserError, match="not a ROS bag: it holds json"):
        BagReader(bags / "not_ros_json.mcap")


def test_the_spare_bytes_that_fast_dds_appends_are_no_damage(tmp_path):
    type_name = "sensor_msgs/msg/CameraInfo"
    with BagWriter(tmp_path / "bag.mcap") as writer:
        writer.write("/info", type_name, 1, serialize(type_name, {"width": 640}) + b"\xd0" * 8)
    with BagReader(tmp_path / "bag.mcap") as bag:
        assert [message.decode().width for message in bag.messages(["/info"])] == [640]
