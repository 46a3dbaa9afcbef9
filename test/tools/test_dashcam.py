import csv
import json
import re
import struct

import cv2
import numpy as np
import pytest
from synthetic_rig import Person, Rig, pinhole, pose, write_bag

from vru_perception.bags.video_file import VideoFile
from vru_perception.base.geometry import BODY_FROM_OPTICAL, invert, transform
from vru_perception.tools.dashcam.mounting import guess_mounting
from vru_perception.tools.dashcam.travel import focus_of_expansion_px

LENS = pinhole(1280, 720, 800.0)
# Of the synthetic rig's lens.
FOV_DEG = np.degrees(2 * np.arctan(160 / 260))


def write_video(path, pictures, rate_hz=10, codec="mp4v"):
    size_px = pictures[0].shape[1::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), rate_hz, size_px)
    for picture in pictures:
        writer.write(picture)
    writer.release()
    return path


def filmed(person, duration_s, rate_hz=10):
    """By a camera 1.2 m above the road, which looks up by 8 degrees."""
    mounting = pose(1.8, 0, 1.2, pitch=np.radians(-8)) @ BODY_FROM_OPTICAL
    rig = Rig([person], speed=1e-9, mountings={"camera": mounting})
    rng, pictures = np.random.default_rng(0), []
    for t in np.arange(round(duration_s * rate_hz)) / rate_hz:
        picture = rig.picture("camera", t)
        # The encoder would smooth the sensor's noise away, and leave a frozen picture.
        picture[:24] = rng.integers(30, 120)
        pictures.append(picture)
    return pictures


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def boxes_of(places_m, heights_m, mounting):
    ends_m = [np.column_stack([places_m, z_m]) for z_m in (heights_m, 0 * heights_m)]
    heads, feet = (LENS.project(transform(invert(mounting), each))[0] for each in ends_m)
    return np.hstack([heads - [10, 0], feet + np.array([10, 0])])


@pytest.mark.parametrize(("height_m", "pitch_deg"), [(1.1, -12), (1.4, 0), (2.0, 9)])
def test_people_give_the_height_and_the_horizon_despite_children_and_posters(height_m, pitch_deg):
    rng = np.random.default_rng(0)
    mounting = pose(z=height_m, pitch=np.radians(pitch_deg)) @ BODY_FROM_OPTICAL
    places_m, heights_m = rng.uniform([6, -4], [35, 4], (60, 2)), rng.normal(1.73, 0.08, 60)
    heights_m[:6] = 1.1
    boxes_px = boxes_of(places_m, heights_m, mounting)
    boxes_px[-5:, 1::2] -= 200
    guess = guess_mounting(LENS, boxes_px, np.zeros((0, 2)))
    assert guess.height_m == pytest.approx(height_m, rel=0.12)
    assert np.degrees(guess.roll_pitch_yaw_rad) == pytest.approx([0, pitch_deg, 0], abs=0.8)
    assert guess_mounting(LENS, boxes_px, np.zeros((0, 2)), 1.5).height_m == 1.5


def test_the_direction_of_travel_gives_the_horizon_of_an_empty_street():
    noise = np.random.default_rng(0).integers(0, 255, (72, 128, 3), np.uint8)
    before = cv2.resize(noise, (1280, 720), interpolation=cv2.INTER_CUBIC)
    nearer = cv2.warpAffine(before, cv2.getRotationMatrix2D((700, 450), 0, 1.03), (1280, 720))
    focus_px = focus_of_expansion_px(before, nearer)
    assert focus_px == pytest.approx([700, 450], abs=8)
    guess = guess_mounting(LENS, np.zeros((0, 4)), np.tile(focus_px, (3, 1)))
    assert guess.horizon_row_px(LENS) == pytest.approx(450, abs=8)
    assert np.degrees(guess.roll_pitch_yaw_rad[2]) == pytest.approx(4.3, abs=0.7)
    # Standing, turning, and a blank picture.
    for pair in (before, before), (before, np.roll(before, 12, axis=1)), (0 * before, before):
        assert focus_of_expansion_px(*pair) is None


def test_a_video_is_replayed_with_its_own_times_and_says_what_was_assumed(
    command, blob_model, tmp_path
):
    video = write_video(tmp_path / "my %d clip.mp4", filmed(Person(12, 3, vy=-1), 1.2, 25), 25)
    words = "replay", video, "--model", blob_model, "--force", "--out", tmp_path
    code, _, errors = command(*words)
    assert code == 0 and "assumed to show 90 degrees" in errors and "One frame in 2" in errors
    horizon_px = int(re.search(r"horizon is estimated at row (\d+) of 240", errors)[1])
    assert horizon_px == pytest.approx(120 + 260 * np.tan(np.radians(8)), abs=6)
    sets = table(tmp_path / "sets.csv")
    assert [int(row["stamp_ns"]) for row in sets] == [n * 80_000_000 for n in range(15)]
    assert sets[-1]["state"] == "degraded" and "A video has no odometry" in sets[-1]["reason"]

    _, _, errors = command(*words, "--fov-deg", FOV_DEG, "--camera-height-m", 1.2, "--every-frame")
    assert "assumed" not in errors and len(table(tmp_path / "sets.csv")) == 30
    objects = table(tmp_path / "objects.csv")
    assert {(row["id"], row["frame_id"]) for row in objects} == {("1", "base_link")}
    assert [float(objects[-1][axis]) for axis in "xy"] == pytest.approx([12, 1.84], abs=0.7)


@pytest.mark.parametrize(("aside_m", "is_warned_of"), [(0.3, True), (3.5, False)])
def test_someone_is_warned_of_by_how_they_approach(
    command, blob_model, tmp_path, aside_m, is_warned_of
):
    video = write_video(tmp_path / "clip.mp4", filmed(Person(26, aside_m, vx=-8), 2.2))
    command("replay", video, "--model", blob_model, "--out", tmp_path)
    objects = table(tmp_path / "objects.csv")
    assert objects and any(row["warning"] == "1" for row in objects) == is_warned_of


def test_a_phones_rotation_is_undone(command, blob_model, tmp_path):
    upright = filmed(Person(12, 3), 0.3)
    video = write_video(tmp_path / "phone.mov", [np.rot90(each).copy() for each in upright])
    data = bytearray(video.read_bytes())
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)
    video.write_bytes(data)
    out = tmp_path / "boxes.csv"
    assert command("detect", "--camera", video, "--model", blob_model, "--out", out)[0] == 0
    rows = table(out)
    times = {(row["frame"], row["time_s"]) for row in rows}
    assert times == {("0", "0.000"), ("1", "0.100"), ("2", "0.200")}
    down, across = np.nonzero(upright[0][..., 0] == 255)
    box = [float(rows[0][edge]) for edge in ("x1", "y1", "x2", "y2")]
    assert box == pytest.approx([across.min(), down.min(), across.max(), down.max()], abs=4)


def test_a_video_that_is_cut_short_is_read_as_far_as_it_goes(command, blob_model, tmp_path):
    video = write_video(tmp_path / "clip.avi", filmed(Person(12, 3), 2), codec="MJPG")
    whole = VideoFile(video)
    assert len(list(whole.frames())) == 20 and not whole.problems
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    code, _, errors = command("replay", video, "--model", blob_model, "--out", tmp_path / "out")
    assert code == 0 and "clip.avi is cut short" in errors
    assert 5 < len(table(tmp_path / "out/sets.csv")) < 12


def test_frames_that_are_lost_in_the_middle_are_reported(tmp_path):
    path = write_video(tmp_path / "clip.mov", filmed(Person(12, 3), 2), codec="jpeg")
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    video = VideoFile(path)
    times_ns = [frame.time_ns for frame in video.frames()]
    assert len(times_ns) < 20 and times_ns[-1] == 1_900_000_000 and "damaged" in video.problems[0]


def test_what_cannot_be_used_is_refused_with_its_cause(command, blob_model, tmp_path):
    video = write_video(tmp_path / "clip.mp4", filmed(Person(12, 3), 0.3))
    (tmp_path / "cut.mp4").write_bytes(video.read_bytes()[:2000])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile clip.mp4\n")
    bag = write_bag(tmp_path / "bag", Rig(rates={"camera": 10}).messages(0.1))
    for words, cause in [
        ([tmp_path / "cut.mp4"], "No picture can be read"),
        ([tmp_path / "list.mp4"], "is not an MP4"),
        ([video, "--fov-deg", "nan"], "--fov-deg takes a number from 10"),
        ([video, "--camera-height-m", "130"], "--camera-height-m takes"),
        ([video, "--lidar", "/points"], "--lidar names a topic"),
        ([bag, "--fov-deg", "90"], "--fov-deg is for a video"),
    ]:
        code, _, errors = command("replay", *words, "--model", blob_model, "--out", tmp_path / "o")
        assert code == 2 and cause in errors and not (tmp_path / "o").exists()
    code, _, errors = command("detect", "--camera", video, "--out", video, "--force")
    assert code == 2 and "would replace" in errors and video.exists()


def test_a_configs_calibration_is_used_in_place_of_a_guess(command, blob_model, tmp_path):
    video = write_video(tmp_path / "clip.mp4", filmed(Person(12, 3), 0.4))
    lens = {"width_px": 320, "height_px": 240, "fx_px": 260, "fy_px": 260, "cx_px": 160}
    mounting = {"xyz_m": [1.8, 0, 1.2], "roll_pitch_yaw_deg": [0, -8, 0]}
    camera = {"topic": "/front", "intrinsics": lens | {"cy_px": 120}, "mounting": mounting}
    (tmp_path / "rig.yaml").write_text(json.dumps({"sensors": {"camera": camera}}))
    words = video, "--config", tmp_path / "rig.yaml", "--model", blob_model, "--out", tmp_path
    assert "leave out --fov-deg" in command("replay", *words, "--fov-deg", 70)[2]
    assert "horizon" not in command("replay", *words)[2]
    assert float(table(tmp_path / "objects.csv")[-1]["x"]) == pytest.approx(12, abs=0.7)
