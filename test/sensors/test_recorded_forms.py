"""Sensor data in the forms in which people record it."""

import struct
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import zstandard
from mcap.writer import MCAP0_MAGIC
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from synthetic_rig import TOPICS, Message, Person, Rig, changed, pinhole, pose, without, write_bag

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag, unused_topics
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.base.geometry import invert, transform
from vru_perception.config import from_parameters, load_settings
from vru_perception.messages.camera_info import camera_info_fields, read_camera_info
from vru_perception.messages.clouds import cloud_fields, decode_cloud
from vru_perception.messages.fields import header_fields, time_fields, transform_fields
from vru_perception.messages.inputs import CAMERA_INFO, COMPRESSED_IMAGE
from vru_perception.messages.livox import as_cloud
from vru_perception.messages.topic_names import sensor_names
from vru_perception.messages.typestore import build
from vru_perception.messages.video import COMPRESSED_VIDEO, FFMPEG_PACKET, VideoStream
from vru_perception.sensors.palettes import PALETTES, undo_palette
from vru_perception.sensors.sets import SensorStatus
from vru_perception.sensors.stage import SyncStage

RIG = Rig([Person(15, 2.0)], speed=8, beams=8)
# Twelve pictures of 64x48 in each codec, made by `video_packets.py` beside the file.
VIDEO = np.load(Path(__file__).with_name("video_packets.npz"))


@pytest.fixture
def synced(tmp_path):
    """The sets of a list of messages, and the sentences on unused topics."""

    def run(messages):
        with BagReader(write_bag(tmp_path / "drive.mcap", messages)) as bag:
            settings = settings_for_bag(bag, from_parameters({}), {})
            feed = BagFeed(bag, settings, SyncStage(settings))
            return [each for each in feed.sets() if each.context.has_data], feed.problems()

    return run


def with_points(m, points_m, frame="lidar", t=None):
    t = m.t if t is None else t
    return replace(m, t=t, fields=cloud_fields(points_m, RIG.stamp(t), frame))


def assert_plain_scan(sensor_set):
    (scan,) = sensor_set.scans
    t = (scan.stamp_ns - RIG.start_ns) / 1e9
    expected_m = transform(RIG.mountings["lidar"], RIG.scan(t)[0])
    assert np.sort(scan.points_m, axis=0) == pytest.approx(np.sort(expected_m, axis=0), abs=0.02)
    assert scan.origin_m == pytest.approx([1, 0, 1.8], abs=0.01)


@pytest.mark.parametrize(("after_s", "latency_s"), [(0.03, 0.04), (0.05, 0), (0.1, 0.07)])
def test_a_camera_is_used_whenever_it_fires(synced, after_s, latency_s):
    messages, random = without(RIG.messages(1.5), "camera"), np.random.default_rng(0)
    for t in np.arange(15) / 10 + 0.02 + after_s + random.normal(0, 0.001, 15):
        messages += [replace(m, t=t + latency_s) for m in RIG.frame("camera", t)]
    sets = [each for each in synced(messages)[0] if each.scans]
    assert all(each.frames for each in sets[5:])


def test_a_cloud_in_the_fixed_frame_is_the_plain_scan(synced):
    far = pose(240, 180)

    def place(m):
        odom_from_lidar = far @ RIG.ground_pose(m.t) @ RIG.mountings["lidar"]
        return with_points(m, transform(odom_from_lidar, RIG.scan(m.t)[0]), "odom")

    def move(m):
        link = transform_fields(RIG.stamp(m.t), "odom", "base_link", far @ RIG.ground_pose(m.t))
        return replace(m, fields={"transforms": [link]})

    messages = changed(without(RIG.messages(0.4), "/odom"), "lidar", place)
    assert_plain_scan(synced(changed(messages, "/tf", move))[0][-1])


@pytest.mark.parametrize("count", [2, 4])
def test_the_parts_of_a_turn_are_one_scan(synced, count):
    whole, parts = RIG.messages(0.9), []
    for m in (m for m in whole if m.topic == TOPICS["lidar"]):
        for number, points_m in enumerate(np.array_split(RIG.scan(m.t)[0], count)):
            t = m.t + 0.1 * number / count
            then, now = (RIG.ground_pose(each) @ RIG.mountings["lidar"] for each in (m.t, t))
            parts.append(with_points(m, transform(invert(now) @ then, points_m), t=t))
    sets = [each for each in synced(without(whole, "lidar") + parts)[0] if each.scans][-5:-1]
    assert np.diff([each.context.stamp_ns for each in sets]) == pytest.approx(1e8)
    counts = [len(each.scans[0].points_m) for each in sets]
    assert counts == pytest.approx([len(RIG.scan(0.5)[0])] * 4, rel=0.02)
    if count == 2:
        assert_plain_scan(sets[-1])


def test_a_second_return_and_a_registered_copy_are_named_and_left_out(synced):
    messages = RIG.messages(0.3)
    for m in [m for m in messages if m.topic == TOPICS["lidar"]]:
        points_m = RIG.scan(m.t)[0]
        messages.append(replace(with_points(m, points_m, "odom"), topic="/cloud_registered"))
        points_m[50:] = np.nan
        messages.append(replace(with_points(m, points_m), topic="/a/points2"))
    sets, problems = synced(messages)
    assert_plain_scan(sets[-1])
    assert problems == [
        "/a/points2 is not used: it is a further cloud in the frame of /lidar/points.",
        "/cloud_registered is not used: it is a copy of /lidar/points in a fixed frame.",
    ]


@pytest.mark.parametrize("frame_id", ["", "livox", "livox_frame"])
def test_a_livox_message_is_read_from_its_bytes(frame_id):
    store, name = get_typestore(Stores.ROS2_JAZZY), "livox_ros_driver2/msg/Custom"
    point = (
        "uint32 offset_time,float32 x,float32 y,float32 z,uint8 reflectivity,uint8 tag,uint8 line"
    )
    scan = "std_msgs/Header header,uint64 timebase,uint32 point_num,uint8 lidar_id,uint8[3] rsvd"
    for end, text in (("Point", point), ("Msg", f"{scan},CustomPoint[] points")):
        store.register(get_types_from_msg(text.replace(",", "\n"), name + end))
    points = [store.types[f"{name}Point"](n * 10**7, n + 1, 2, 3, 9, 9, 9) for n in range(3)]
    header = build("std_msgs/msg/Header", header_fields(5 * 10**9, frame_id))
    message = store.types[f"{name}Msg"](header, 7, 3, 1, np.zeros(3, np.uint8), points)
    cdr = bytes(store.serialize_cdr(message, f"{name}Msg"))
    points_m, times_s = decode_cloud(as_cloud(cdr))
    assert points_m.tolist() == [[1, 2, 3], [2, 2, 3], [3, 2, 3]]
    assert times_s == pytest.approx([0, 0.01, 0.02])
    assert as_cloud(cdr).header.frame_id == frame_id
    for size in (10, len(cdr) - 12):
        with pytest.raises(BadDataError):
            decode_cloud(as_cloud(cdr[:size]))


def video_message(type_name, codec, number):
    fields = {"data": VIDEO[f"{codec}_{number}"]}
    if type_name == COMPRESSED_VIDEO:
        fields |= {"timestamp": time_fields(RIG.stamp(number / 10)), "frame_id": "camera"}
    else:
        fields["header"] = header_fields(RIG.stamp(number / 10), "camera")
    fields |= {"encoding": f"lib{codec}"} if type_name == FFMPEG_PACKET else {"format": codec}
    return Message(number / 10, "/camera/image_raw/ffmpeg", type_name, fields)


@pytest.mark.parametrize("codec", ["h264", "h265", "h264_reordered"])
def test_video_is_decoded_from_the_first_key_frame_and_after_a_lost_packet(codec):
    stream, columns = VideoStream(), {}
    for number in [1, 2, 3, 4, 6, 7, 8, 9, 10, 11]:
        message = video_message(FFMPEG_PACKET, codec, number)
        for frame in stream.add(build(FFMPEG_PACKET, message.fields)):
            try:
                pixels = frame.decode()
            except BadDataError as error:
                assert "key frame" in str(error)
            else:
                packet = round((frame.stamp_ns - RIG.start_ns) / 1e8)
                columns[packet] = np.flatnonzero(pixels[24, :, 2] > 200)[0]
    # A red bar moves by four pixels from one picture to the next, and every fourth is a key frame.
    assert min(columns) == 4
    for packet in {4, 8} | ({9, 10, 11} if codec != "h264_reordered" else set()):
        assert columns[packet] == 4 * packet


@pytest.mark.parametrize("type_name", [FFMPEG_PACKET, COMPRESSED_VIDEO, COMPRESSED_IMAGE])
def test_a_video_topic_is_found_as_a_camera(synced, type_name):
    rig = Rig(rates={"camera": 10}, model=pinhole(64, 48, 50))
    video = [video_message(type_name, "h264", number) for number in range(2, 12)]
    sets, problems = synced(without(rig.messages(1.2), "camera") + video)
    assert [each.frames[0].pixels.shape for each in sets] == [(48, 64, 3)] * 8
    assert (sets[-1].context.sensors[0].status, problems) == (SensorStatus.OK, [])


def test_one_lens_under_several_names_is_one_camera_but_another_view_is_not(tmp_path):
    messages = Rig(rates={"camera": 10}).messages(0.1)
    own = [m for m in messages if m.topic.startswith("/camera/")]
    for folder in ("zed/left", "zed/rgb", "cam_back"):
        messages += [replace(m, topic=m.topic.replace("camera/", f"{folder}/")) for m in own]

    def mirror(m):
        return replace(m, fields=m.fields | {"data": m.fields["data"][::-1].copy()})

    with BagReader(
        write_bag(tmp_path / "bag", changed(messages, "/cam_back/image_raw", mirror))
    ) as bag:
        settings = settings_for_bag(bag, from_parameters({}), {})
        assert sorted(settings.sensors) == ["cam_back", "camera"]
        assert [line.split()[0] for line in unused_topics(bag, settings)] == [
            "/zed/left/image_raw",
            "/zed/rgb/image_raw",
        ]


@pytest.mark.parametrize(
    ("topics", "names"),
    [
        (["/cam_front/image_raw"], ["camera"]),
        (["/CAM_FRONT/image_rect_compressed", "/CAM_BACK/image"], ["CAM_FRONT", "CAM_BACK"]),
        (["/car/cam_front/image_raw/compressed", "/car/rear/image"], ["cam_front", "rear"]),
        (["/image_0", "/image_1"], ["camera_0", "camera_1"]),
        (["/lidar/image", "/side/image"], ["lidar_2", "side"]),
    ],
)
def test_cameras_are_named_after_their_topics(topics, names):
    assert list(sensor_names("camera", topics, {"lidar"})) == names


def test_the_lens_model_fisheye_is_equidistant():
    fields = camera_info_fields(pinhole(distortion=[0.1, -0.02, 0, 0], fisheye=True))
    info = build(CAMERA_INFO, fields | {"distortion_model": "fisheye"})
    assert read_camera_info(info, 320, 240, rectified=False)[0].fisheye


@pytest.mark.parametrize(("topic", "fx_px"), [("/c/image_raw", 500), ("/c/image_rect", 450)])
def test_intrinsics_can_name_a_calibration_file(tmp_path, topic, fx_px):
    config = tmp_path / "rig.yaml"
    config.write_text(f"sensors:\n  camera: {{topic: {topic}, intrinsics: ost.yaml}}\n")
    with pytest.raises(UserError, match=r"ost\.yaml does not exist"):
        load_settings(config)
    (tmp_path / "ost.yaml").write_text(
        "image_width: 640\nimage_height: 480\ndistortion_model: plumb_bob\n"
        "camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320, 0, 501, 240, 0, 0, 1]}\n"
        "distortion_coefficients: {rows: 1, cols: 5, data: [-0.3, 0.1, 0, 0, 0]}\n"
        "projection_matrix: {data: [450, 0, 320, 0, 0, 451, 240, 0, 0, 0, 1, 0]}\n"
    )
    found = load_settings(config).sensors["camera"].intrinsics
    assert (found.fx_px, found.fy_px, found.cy_px) == (fx_px, fx_px + 1, 240)
    assert found.distortion == ([-0.3, 0.1, 0, 0, 0] if fx_px == 500 else None)


@pytest.mark.parametrize("name", PALETTES)
def test_false_colour_is_undone(name):
    grey = np.tile(np.arange(256, dtype=np.uint8), (40, 1))
    pixels, remark = undo_palette(cv2.applyColorMap(grey, getattr(cv2, f"COLORMAP_{name}")))
    assert (np.abs(pixels.astype(int) - grey).mean() < 2, remark) == (True, "")


def test_an_unknown_palette_is_named_and_grey_in_three_channels_is_not():
    grey = np.tile(np.arange(256, dtype=np.uint8), (40, 1))
    assert "false colour" in undo_palette(cv2.applyColorMap(grey, cv2.COLORMAP_COOL))[1]
    assert undo_palette(np.dstack([grey] * 3))[1] == ""


@pytest.mark.parametrize(("claimed", "words"), [(2**30, "256 MiB"), (None, "for each byte")])
def test_a_chunk_of_endless_empty_messages_is_refused(tmp_path, claimed, words):
    records = struct.pack("<BQ22x", 5, 22) * 100_000
    packed = zstandard.compress(records)
    chunk = struct.pack("<16xQ4xI4sQ", claimed or len(records), 4, b"zstd", len(packed)) + packed
    (tmp_path / "bomb.mcap").write_bytes(MCAP0_MAGIC + struct.pack("<BQ", 6, len(chunk)) + chunk)
    with pytest.raises(UserError, match=f"past the limit of .*{words}"):
        BagReader(tmp_path / "bomb.mcap")


def test_a_bag_cut_before_its_first_frame_is_said_to_be_cut_short(tmp_path, command):
    whole = write_bag(tmp_path / "whole.mcap", RIG.messages(0.3)).read_bytes()
    (tmp_path / "cut.mcap").write_bytes(whole[: len(whole) // 50])
    code, _, errors = command("check", tmp_path / "cut.mcap")
    assert (code, "cut short" in errors) == (2, True)
