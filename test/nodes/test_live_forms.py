"""Compressed video, part turns and a faulty pose, through the launched graph."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import ROOT
from live_graph import live_and_replayed, needs_ros, statuses
from synthetic_rig import TOPICS, Message, Person, Rig, changed, pinhole, without

from vru_perception.base.geometry import invert, transform
from vru_perception.intent.scene import State
from vru_perception.messages.clouds import cloud_fields
from vru_perception.messages.fields import header_fields, transform_fields
from vru_perception.sensors.ego import OWN_FRAME
from vru_perception.sensors.sets import SensorStatus

pytestmark = needs_ros
RIG = Rig([Person(24, 3)], speed=8, model=pinhole(64, 48, 50))


def in_halves(scan):
    for number, points_m in enumerate(np.array_split(RIG.scan(scan.t)[0], 2)):
        t = scan.t + 0.05 * number
        then, now = (RIG.ground_pose(each) @ RIG.mountings["lidar"] for each in (scan.t, t))
        fields = cloud_fields(transform(invert(now) @ then, points_m), RIG.stamp(t), "lidar")
        yield replace(scan, t=t, fields=fields)


def as_video(picture, number, packets):
    header = header_fields(RIG.stamp(picture.t), "camera")
    fields = {"header": header, "format": "h264", "data": packets[f"h264_{number % 12}"]}
    return Message(picture.t, "/camera/image_raw/h264", "sensor_msgs/msg/CompressedImage", fields)


def frozen_in_world(message):
    link = transform_fields(RIG.stamp(message.t), "world", "base_link", RIG.ground_pose(0))
    return replace(message, fields={"transforms": [link]})


def test_a_person_is_followed_through_video_half_turns_and_a_frozen_pose(tmp_path, blob_model):
    plain, packets = RIG.messages(1.8), np.load(ROOT / "test/sensors/video_packets.npz")
    scans, pictures = ([m for m in plain if m.topic == TOPICS[n]] for n in ("lidar", "camera"))
    messages = without(plain, "lidar", "camera") + [part for m in scans for part in in_halves(m)]
    messages += [as_video(m, number, packets) for number, m in enumerate(pictures)][2:]
    messages = changed(messages, "/tf", frozen_in_world)
    live, replayed = live_and_replayed(tmp_path, messages, blob_model)
    last = [m for m in live if m["objects"] and m["state"] == State.DEGRADED][-2]
    for reason in (last["state_reason"], replayed[-3].state_reason):
        assert "The pose in tf gives 0.0 m/s" in reason
    assert last["ego_speed_mps"] == pytest.approx(8, abs=0.3)
    assert last["header"]["frame_id"] == replayed[-3].context.frame_id == OWN_FRAME
    # The picture is a plain bar, so a camera that is decoded can make nobody out.
    assert statuses(last)["camera"] in (SensorStatus.OK, SensorStatus.BLINDED)
    standing = min(last["objects"], key=lambda user: abs(user["pose"]["pose"]["position"]["y"] - 3))
    assert standing["pose"]["pose"]["position"]["y"] == pytest.approx(3, abs=0.3)
    assert np.hypot(standing["velocity"]["x"], standing["velocity"]["y"]) < 0.5
