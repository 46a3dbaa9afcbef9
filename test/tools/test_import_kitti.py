import shutil

import cv2
import numpy as np
import pytest

from vru_perception.bags.reader import BagReader
from vru_perception.base.errors import UserError
from vru_perception.cli.main import main
from vru_perception.messages.fields import read_pose, read_time, read_xyz
from vru_perception.tools.importing.kitti import import_kitti

IDENTITY = "1 0 0 0 1 0 0 0 1"
PICTURES, SCANS = "/camera/image_raw/compressed", "/lidar/points"
POSE = "<item><tx>10</tx><ty>0</ty><tz>-1.73</tz><occlusion>1</occlusion></item>"


def png(width, height):
    return cv2.imencode(".png", np.zeros((height, width, 3), np.uint8))[1].tobytes()


@pytest.fixture
def drive(tmp_path):
    """Three frames of a car that heads north at 1e-5 degrees (1.113 m) a frame."""
    day = tmp_path / "raw data" / "2011_09_26"
    folder = day / "2011_09_26_drive_0001_sync"
    for sensor in ("image_02", "velodyne_points", "oxts"):
        (folder / sensor / "data").mkdir(parents=True)
        times = "".join(f"2011-09-26 13:00:00.{n}00000001\r\n" for n in range(3))
        (folder / sensor / "timestamps.txt").write_text(times)
    for n in range(3):
        (folder / f"image_02/data/{n:010d}.png").write_bytes(png(8, 4))
        np.full((5, 4), n, "<f4").tofile(folder / f"velodyne_points/data/{n:010d}.bin")
        oxts = [49 + n * 1e-5, 8, 100, 0, 0, np.pi / 2, *[0] * 24]
        (folder / f"oxts/data/{n:010d}.txt").write_text(" ".join(map(str, oxts)))
    (day / "calib_imu_to_velo.txt").write_text(f"R: {IDENTITY}\nT: -1 0 -0.8\n")
    (day / "calib_velo_to_cam.txt").write_text("R: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 0\n")
    (day / "calib_cam_to_cam.txt").write_text(
        f"calib_time: 13:57:47\nR_rect_00: {IDENTITY}\nS_rect_02: 8 4\n"
        "P_rect_02: 10 0 4 0.6 0 10 2 0 0 0 1 0\n"
    )
    tracklets = "".join(
        f"<item><objectType>{kind}</objectType><h>1.8</h><first_frame>1</first_frame>"
        f"<poses>{POSE * 2}</poses></item>"
        for kind in ("Car", "Pedestrian")
    )
    (folder / "tracklet_labels.xml").write_text(f"<a><tracklets>{tracklets}</tracklets></a>")
    return folder


def decoded(path, topic):
    with BagReader(path) as bag:
        return [message.decode() for message in bag.messages([topic])]


def links(path, topic):
    return [
        (
            (read_time(link.header.stamp), link.header.frame_id, link.child_frame_id),
            read_pose(link.transform.translation, link.transform.rotation),
        )
        for message in decoded(path, topic)
        for link in message.transforms
    ]


def truth(path):
    return (path / "truth.csv").read_text().splitlines()


@pytest.mark.parametrize("levels_up", [0, 1, 2])
def test_the_command_writes_mountings_poses_and_truth(drive, tmp_path, levels_up):
    given, out = [drive, *drive.parents][levels_up], tmp_path / "out"
    assert main(["import", "kitti", str(given), "--out", str(out)]) == 0
    (_, lidar), (_, camera) = links(out, "/tf_static")
    assert lidar[:3, 3] == pytest.approx([1, 0, 1.73])
    assert camera[:3, 3] == pytest.approx([1, 0.06, 1.73])
    assert camera[:3, 2] == pytest.approx([1, 0, 0])
    assert links(out, "/tf")[2][1][:3, 3] == pytest.approx([0, 2.226, 0], abs=1e-3)
    assert truth(out)[1:] == [
        "1317042000100000001,1,pedestrian,0.0,12.113,0.9,11.0,0.0,0.9,1",
        "1317042000200000001,1,pedestrian,0.0,13.226,0.9,11.0,0.0,0.9,1",
    ]


def test_only_force_replaces_an_import(drive, tmp_path, capsys):
    command = ["import", "kitti", str(drive), "--out", str(tmp_path / "out")]
    assert main(command) == 0
    assert main(command) != 0
    assert "--force" in capsys.readouterr().err
    (drive / "tracklet_labels.xml").unlink()
    assert main([*command, "--force"]) == 0
    assert not (tmp_path / "out" / "truth.csv").exists()


def test_dropped_and_damaged_frames_are_left_out_and_named(drive, tmp_path):
    times = drive / "velodyne_points" / "timestamps.txt"
    first, _, third = times.read_text().splitlines()
    times.write_text(f"{first}\n\n{third}\n\n")
    (drive / "velodyne_points/data/0000000001.bin").unlink()
    (drive / "velodyne_points/data/0000000000.bin").write_bytes(bytes(17))
    (drive / "image_02/data/0000000000.png").unlink()
    (drive / "image_02/data/0000000001.png").write_bytes(png(8, 4)[:40])
    (drive / "oxts/data/0000000000.txt").write_text("49 8 nan")

    left_out = "\n".join(import_kitti(drive, tmp_path / "out"))
    for cause in "1 of 3 frames of velodyne", "of image_02", "whole PNG", "not a scan", "GPS":
        assert cause in left_out
    (scan,) = decoded(tmp_path / "out", SCANS)
    assert (read_time(scan.header.stamp), scan.data.view("<f4")[0]) == (1317042000200000001, 2)
    assert len(decoded(tmp_path / "out", PICTURES)) == 1
    assert len(truth(tmp_path / "out")) == 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("../calib_velo_to_cam.txt", None, "calib_velo_to_cam.txt is missing"),
        ("../calib_imu_to_velo.txt", b"R: 1 2", "no R of 9 numbers"),
        ("../calib_imu_to_velo.txt", b"R: 0 0 0 0 0 0 0 0 0", "not a rotation"),
        ("oxts/timestamps.txt", None, "timestamps.txt is missing"),
        ("oxts/timestamps.txt", b"noon", "Line 1 of .* is not a time"),
        ("image_02/data", None, "holds no .png frame"),
        ("image_02/data/0000000000.png", png(9, 4), "9 x 4, not the calibration's"),
        ("tracklet_labels.xml", b"<a>", "tracklet_labels.xml is damaged"),
        ("../second_drive/oxts", b"", "holds 2 drives"),
        (".", None, "holds no KITTI raw drive"),
    ],
)
def test_a_broken_drive_gets_a_sentence(drive, tmp_path, name, content, cause):
    path = drive / name
    if content is not None:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    elif path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
    with pytest.raises(UserError, match=cause):
        import_kitti(drive.parent, tmp_path / "out")


def test_a_real_drive_agrees_with_its_published_bag(dataset, tmp_path):
    out, reference = tmp_path / "out", dataset("kitti_drive_0005")
    assert import_kitti(dataset("kitti_raw_sample"), out) == []
    types = [
        {t: info.type_name for t, info in BagReader(p).topics.items()} for p in (out, reference)
    ]
    assert types[0] == types[1]
    assert truth(out) == truth(reference)[:9]

    def pairs(read, topic, count=4):
        return zip(read(out, topic), read(reference, topic)[:count], strict=True)

    for ours, theirs in [*pairs(links, "/tf_static"), *pairs(links, "/tf")]:
        assert ours[0] == theirs[0]
        np.testing.assert_allclose(ours[1], theirs[1], atol=1e-6)
    for ours, theirs in pairs(decoded, "/odom"):
        for part in "linear", "angular":
            velocities = [read_xyz(getattr(one.twist.twist, part)) for one in (ours, theirs)]
            np.testing.assert_array_equal(*velocities)
    for ours, theirs in pairs(decoded, "/camera/camera_info"):
        assert read_time(ours.header.stamp) == read_time(theirs.header.stamp)
        for name in "width", "height", "distortion_model", "d", "k", "r", "p":
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for ours, theirs in pairs(decoded, PICTURES):
        lossless, jpeg = (cv2.imdecode(one.data, cv2.IMREAD_COLOR) for one in (ours, theirs))
        assert cv2.PSNR(lossless, jpeg) > 28
    for ours, theirs in pairs(decoded, SCANS):
        assert read_time(ours.header.stamp) == read_time(theirs.header.stamp)
        # The published bag keeps only the points ahead.
        assert np.isin(theirs.data.view("<u8"), ours.data.view("<u8")).all()
