"""Formats, calibration, frames and ego motion as real rigs send them, through all stages."""

from dataclasses import replace

import numpy as np
import pytest
from encodings_and_layouts import (
    ENCODINGS,
    LAYOUTS,
    TIMED_LAYOUTS,
    compressed_image,
    encoded_cloud,
    encoded_image,
    with_telemetry,
)
from synthetic_rig import (
    TOPICS,
    Person,
    Rig,
    changed,
    error_m,
    health,
    ids_of,
    pinhole,
    pose,
    seconds,
    without,
)

from vru_perception.base.geometry import BODY_FROM_OPTICAL, invert, transform
from vru_perception.base.polar import BEARING_STEP_RAD
from vru_perception.intent.scene import MotionState, State
from vru_perception.messages.clouds import cloud_fields
from vru_perception.messages.images import image_fields
from vru_perception.messages.inputs import COMPRESSED_IMAGE
from vru_perception.sensors.sets import SensorStatus

STANDING = Person(12, 3.0)
RIG = Rig([STANDING])
CAMERA_ONLY = Rig([STANDING], rates={"camera": 10})
THERMAL_ONLY = Rig([STANDING], rates={"thermal": 10})
NAMED = {"sensors__camera__topic": TOPICS["camera"], "sensors__lidar__topic": TOPICS["lidar"]}


def with_fields(fields):
    return lambda message: replace(message, fields=message.fields | fields)


def with_picture(rig, name, make):
    return lambda m: replace(
        m, fields=image_fields(make(rig.picture(name, m.t), m.t), rig.stamp(m.t), name)
    )


def counts(picture, _=None):
    """Raw thermal: the whole scene within 3% of the 16-bit range."""
    return 21000 + 8 * picture.astype(np.uint16)


def assert_found(scenes, person=STANDING, within_m=0.15):
    assert scenes[-1].state == State.OK, scenes[-1].state_reason
    assert len(ids_of(scenes)) == 1
    assert error_m(scenes[-1], person) < within_m


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_person(drive, encoding):
    def encode(m):
        fields = encoded_image(RIG.picture("camera", m.t), encoding, RIG.stamp(m.t), padding=6)
        return replace(m, fields=fields)

    messages = changed(CAMERA_ONLY.messages(0.4), "camera", encode)
    assert_found(drive(messages, sensors__camera__topic=TOPICS["camera"]), within_m=0.6)


def test_compressed_images_need_no_special_topic_name(drive):
    def compress(m):
        fields = compressed_image(RIG.picture("camera", m.t), stamp_ns=RIG.stamp(m.t))
        return replace(m, type_name=COMPRESSED_IMAGE, fields=fields)

    assert_found(drive(changed(CAMERA_ONLY.messages(0.4), "camera", compress)), within_m=0.6)


@pytest.mark.parametrize(
    ("name", "fields", "words"),
    [
        ("camera", {"encoding": "h264"}, "h264"),
        ("camera", {"data": np.zeros(100, np.uint8)}, "100 bytes"),
        ("camera", {"width": 20000, "height": 20000, "step": 60000}, "20000"),
        ("lidar", {"width": 2_000_001, "row_step": 24_000_012}, "limit"),
        ("lidar", {"fields": []}, "no field"),
    ],
)
def test_one_bad_message_is_refused_by_name_and_counted(drive, name, fields, words):
    scenes = drive(changed(RIG.messages(1), name, with_fields(fields), 0.5, 0.6))
    assert health(scenes[5], name).status == SensorStatus.BAD_DATA
    assert words in health(scenes[5], name).detail
    assert [scene.state for scene in scenes[4:7]] == [State.OK, State.DEGRADED, State.OK]
    assert health(scenes[-1], name).refused_count == 1
    assert_found(scenes)


def test_raw_thermal_counts_with_telemetry_rows(drive):
    make = with_picture(RIG, "thermal", lambda picture, _: with_telemetry(counts(picture)))
    assert_found(drive(changed(THERMAL_ONLY.messages(0.5), "thermal", make)), within_m=0.6)


def test_frozen_thermal_frames_count_as_missing(drive):
    frozen = with_picture(RIG, "thermal", lambda *_: RIG.picture("thermal", 0.42))
    scenes = drive(changed(THERMAL_ONLY.messages(1.2), "thermal", frozen, 0.5, 0.9))
    assert [health(s, "thermal").status for s in scenes[5:9]] == [SensorStatus.FROZEN] * 4
    assert scenes[6].state == State.BLIND
    assert_found(scenes, within_m=0.6)


@pytest.mark.parametrize(("level", "word"), [(0, "black"), (255, "saturated"), (90, "covered")])
def test_a_blinded_camera_is_never_a_clear_road(drive, level, word):
    flat = with_picture(RIG, "camera", lambda picture, _: np.full_like(picture, level))
    last = drive(changed(CAMERA_ONLY.messages(0.5), "camera", flat))[-1]
    assert (last.state, health(last, "camera").status) == (State.BLIND, SensorStatus.BLINDED)
    assert word in last.state_reason


def test_an_empty_cloud_is_a_blind_lidar(drive):
    def empty(m):
        return replace(m, fields=cloud_fields(np.zeros((0, 3)), RIG.stamp(m.t), "lidar"))

    last = drive(changed(RIG.messages(0.5), "lidar", empty))[-1]
    assert (last.state, health(last, "lidar").status) == (State.DEGRADED, SensorStatus.BLINDED)
    assert last.road_users[0].seen_by == ["camera"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_cloud_layout_gives_the_same_person(drive, layout):
    """Where points have times, the car covers 1 m and turns 2 degrees during each sweep."""
    person, sweep_s = Person(18, 5.0), 0.1 * (layout in TIMED_LAYOUTS)
    rig = Rig([person], speed=10, yaw_rate=0.35)

    def encode(m):
        points, times_s = rig.scan(m.t, sweep_s)
        fields = encoded_cloud(points, times_s + sweep_s, layout, rig.stamp(m.t - sweep_s), "lidar")
        return replace(m, fields=fields)

    scenes = drive(changed(without(rig.messages(0.7), "lidar", end=0.1), "lidar", encode))
    assert error_m(scenes[-2], person) < 0.15
    assert "lidar" in scenes[-2].road_users[0].seen_by


@pytest.mark.parametrize("beams", [16, 128])
def test_few_or_many_beams(drive, beams):
    assert_found(drive(Rig([STANDING], beams=beams).messages(0.4)))


@pytest.mark.parametrize(
    "model",
    [
        pinhole(distortion=[-0.3, 0, 0, 0, 0]),
        pinhole(distortion=[0.4, 0.1, 0, 0, 0, 0.7, 0.1, 0]),
        pinhole(focal=170, distortion=[0.05, -0.01, 0, 0], fisheye=True),
    ],
)
def test_distorted_lenses_put_the_box_on_the_returns(drive, model):
    person = Person(9, 3.6)
    scenes = drive(Rig([person], model=model).messages(0.4))
    assert_found(scenes, person)
    assert scenes[-1].road_users[0].seen_by == ["lidar", "camera"]


def test_a_large_image_is_scaled_down_and_its_boxes_back_up(drive):
    rig = Rig([STANDING], model=pinhole(1920, 1080, 1500))
    assert_found(drive(rig.messages(0.4), sync__max_image_side_px=480))


def test_an_uncalibrated_camera_is_named_and_the_config_can_calibrate_it(drive):
    zeros = with_fields({"k": np.zeros(9), "p": np.zeros(12)})
    messages = changed(RIG.messages(0.8), "/camera/camera_info", zeros)
    assert health(drive(messages)[-1], "camera").status == SensorStatus.UNCALIBRATED
    given = {
        "width_px": 320,
        "height_px": 240,
        "fx_px": 260,
        "fy_px": 260,
        "cx_px": 160,
        "cy_px": 120,
    }
    assert_found(drive(messages, **NAMED, sensors__camera__intrinsics=given))


def test_an_image_stamped_with_an_x_forward_frame_is_diagnosed_and_still_used(drive):
    body = replace(RIG, mountings=RIG.mountings | {"camera": pose(1.5, 0, 1.5)})
    scenes = drive(changed(RIG.messages(0.4), "/tf_static", lambda _: body.static_tf()))
    assert_found(scenes)
    assert "not an optical frame" in health(scenes[-1], "camera").detail


def test_without_static_tf_the_config_gives_the_mountings(drive):
    tilted = {
        "lidar": pose(1, 0, 1.8, yaw=0.1),
        "camera": pose(1.5, 0, 1.5, pitch=0.1) @ BODY_FROM_OPTICAL,
    }
    messages = without(Rig([STANDING], mountings=tilted).messages(0.8), "/tf_static")
    assert drive(messages)[-1].state == State.BLIND
    assert "sensors.lidar.mounting" in drive(messages)[-1].state_reason
    mountings = {
        "sensors__lidar__mounting": {"xyz_m": [1, 0, 1.8], "roll_pitch_yaw_deg": [0, 0, 5.73]},
        "sensors__camera__mounting": {"xyz_m": [1.5, 0, 1.5], "roll_pitch_yaw_deg": [0, 5.73, 0]},
    }
    assert_found(drive(messages, **NAMED, **mountings))


def test_ros1_frame_names_with_a_leading_slash(drive):
    def slashed(m):
        return with_fields({"header": m.fields["header"] | {"frame_id": "/lidar"}})(m)

    assert_found(drive(changed(RIG.messages(0.4), "lidar", slashed)))


@pytest.mark.parametrize(
    "rig",
    [
        Rig([STANDING], base_height=0.9),
        Rig([STANDING], slope=0.08),
        Rig([STANDING], slope=-0.08),
        Rig(
            [STANDING], mountings=RIG.mountings | {"lidar": pose(1, 0, 1.8, roll=0.05, pitch=0.08)}
        ),
    ],
)
def test_the_ground_is_estimated_and_not_assumed(drive, rig):
    scenes = drive(rig.messages(0.4))
    assert_found(scenes)
    (user,) = scenes[-1].road_users
    assert user.position_m[2] == pytest.approx(rig.ground_z(12) + 1.75 / 2, abs=0.15)
    assert user.size_m[2] == pytest.approx(1.75, abs=0.2)


def test_the_ground_found_by_the_lidar_outlives_it(drive):
    scenes = drive(without(Rig([STANDING], base_height=0.4).messages(2), "lidar", start=0.5))
    assert error_m(scenes[-1], STANDING) < 0.4


def test_returns_from_the_cars_own_body_are_nobody(drive):
    rig = Rig([Person(3.2, 0.3)], rates={"lidar": 10}, beams=64)
    rig.mountings = {"lidar": pose(-0.9, 0, 1.6)}
    assert ids_of(drive(rig.messages(0.5))) == set()
    assert ids_of(drive(rig.messages(0.5), vehicle__length_m=3.0)) == {1}


TURNING = Rig([Person(16, 7.0)], speed=4, yaw_rate=0.25)


@pytest.mark.parametrize("source", ["tf 50 ms late", "tf 120 ms late", "odometry topic only"])
def test_a_standing_person_stays_still_while_the_car_turns(drive, source):
    if source == "odometry topic only":
        messages = without(TURNING.messages(1.2), "/tf")
    else:
        late_s = int(source.split()[1]) / 1000
        messages = without(TURNING.messages(1.2), "/odom")
        messages = changed(messages, "/tf", lambda m: replace(m, t=m.t + late_s))
    scenes = drive(messages)[:12]
    assert_found(scenes, TURNING.people[0])
    (user,), ego = scenes[-1].road_users, scenes[-1].context.ego
    assert np.hypot(*user.velocity_mps) < 0.2
    assert user.motion_state == MotionState.WAITING
    assert (ego.speed_mps, ego.yaw_rate_radps) == pytest.approx((4, 0.25), abs=0.05)


def test_unknown_ego_motion_is_flagged_and_objects_are_relative_to_the_car(drive):
    rig = Rig([Person(20, 0.8)], speed=5)
    last = drive(without(rig.messages(1.5), "/tf", "/odom"))[-1]
    assert (last.state, last.context.frame_id) == (State.DEGRADED, "base_link")
    assert "ego.odom_topic" in last.state_reason
    assert np.isnan(last.context.ego.speed_mps)
    (user,) = last.road_users
    expected = transform(invert(rig.ground_pose(seconds(last))), np.array([20, 0.8, 0]))
    assert user.position_m[:2] == pytest.approx(expected[:2], abs=0.2)
    assert user.velocity_mps == pytest.approx([-5, 0], abs=0.4)
    assert user.warning


def test_ids_survive_the_loss_and_return_of_odometry(drive):
    rig = Rig([Person(25, 6.0)], speed=4, yaw_rate=0.05)
    scenes = drive(without(rig.messages(3), "/tf", "/odom", start=1, end=2))
    assert [scene.context.frame_id for scene in scenes[5::10]] == ["odom", "base_link", "odom"]
    assert_found(scenes, rig.people[0])


def test_a_pose_full_of_nan_is_skipped(drive):
    def spoil(m):
        (link,) = m.fields["transforms"]
        bad = link | {"transform": {"translation": {"x": np.nan}}}
        return replace(m, fields={"transforms": [bad]})

    assert_found(drive(changed(RIG.messages(0.6), "/tf", spoil, 0.3, 0.35)))


def test_each_sensor_reports_the_sector_that_it_covers(drive):
    left = RIG.mountings | {"camera": pose(1.5, 0, 1.5, yaw=0.3) @ BODY_FROM_OPTICAL}
    last = drive(Rig([STANDING], mountings=left).messages(0.4))[-1]
    camera, lidar = health(last, "camera"), health(last, "lidar")
    assert camera.sector_centre_rad == pytest.approx(0.3, abs=BEARING_STEP_RAD)
    width_rad = 2 * np.arctan(160 / 260)
    assert camera.sector_width_rad == pytest.approx(width_rad, abs=BEARING_STEP_RAD)
    assert np.degrees([lidar.sector_centre_rad, lidar.sector_width_rad]) == pytest.approx(
        [0, 100], abs=11
    )


def test_mountings_sent_once_on_tf_hold_and_a_broken_one_spoils_no_other(drive):
    broken = {"child_frame_id": "radar", "transform": {"rotation": {"w": 0}}}

    def on_tf(m):
        return replace(m, topic="/tf", fields={"transforms": [broken, *m.fields["transforms"]]})

    assert_found(drive(changed(RIG.messages(1), "/tf_static", on_tf)))
