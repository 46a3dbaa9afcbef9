import csv
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Reader

from vru_perception.base.errors import UserError
from vru_perception.base.geometry import invert, transform
from vru_perception.cli.main import main
from vru_perception.lab.simulation import figures
from vru_perception.lab.simulation.drive import simulate
from vru_perception.lab.simulation.story import car_at, people_at, story_world
from vru_perception.lab.simulation.world import START_NS
from vru_perception.messages.fields import read_pose, read_time
from vru_perception.messages.typestore import typestore
from vru_perception.sensors.transforms import TransformBuffer

CAMERA, THERMAL, LIDAR = "/camera/image_raw/compressed", "/thermal/image_raw", "/lidar/points"
BUMPER_M, REAR_M, CORRIDOR_HALF_WIDTH_M = 3.6, -1.0, 1.45
CYCLIST, CROSSER = 1, 2


class Drive:
    """A written drive, read as a user would."""

    def __init__(self, folder):
        self.raw, self.messages, self.tf = [], defaultdict(list), TransformBuffer()
        with Reader(folder) as reader:
            for connection, _, data in reader.messages():
                self.raw.append(bytes(data))
                message = typestore().deserialize_cdr(data, connection.msgtype)
                self.messages[connection.topic].append(message)
        for link in self.messages["/tf_static"][0].transforms:
            self.tf.add_static(link.header.frame_id, link.child_frame_id, self._pose(link))
        for (link,) in (message.transforms for message in self.messages["/tf"]):
            stamp_ns = read_time(link.header.stamp)
            self.tf.add(link.header.frame_id, link.child_frame_id, stamp_ns, self._pose(link))
        self.truth = list(csv.DictReader((folder / "truth.csv").read_text().splitlines()))

    @staticmethod
    def _pose(link):
        return read_pose(link.transform.translation, link.transform.rotation)

    def last_centres(self, message):
        """The last true positions by id, in the frame of a message."""
        pose = self.tf.lookup(message.header.frame_id, "odom", read_time(message.header.stamp))
        return {
            int(row["id"]): transform(pose, np.array([float(row[axis]) for axis in "xyz"]))
            for row in self.truth
        }

    def last_pixels(self, name):
        info = self.messages[f"/{name}/camera_info"][-1]
        rays = {key: info.k.reshape(3, 3) @ at for key, at in self.last_centres(info).items()}
        return {key: np.rint(ray[1::-1] / ray[2]).astype(int) for key, ray in rays.items()}

    def last_picture(self):
        return cv2.imdecode(self.messages[CAMERA][-1].data, cv2.IMREAD_COLOR)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("simulated") / "drive"
    simulate(out, duration_s=0.2)
    return out


@pytest.fixture(scope="module")
def day(folder):
    return Drive(folder)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    out = tmp_path_factory.mktemp("simulated") / "night"
    options = ["--out", str(out), "--duration-s", "0.05", "--seed", "1", "--night"]
    assert main(["simulate", *options]) == 0
    return Drive(out)


def test_sensors_run_at_10_hz_on_their_own_stamps_within_the_poses(day):
    stamps = {
        topic: [read_time(message.header.stamp) for message in day.messages[topic]]
        for topic in (LIDAR, CAMERA, THERMAL, "/odom")
    }
    poses = stamps.pop("/odom")
    assert len({first for first, _ in stamps.values()}) == 3
    for first, second in stamps.values():
        assert second - first == 100_000_000
        assert poses[0] <= first < second <= poses[-1]


def test_lidar_points_land_on_the_true_positions(day):
    cloud = day.messages[LIDAR][-1]
    points = cloud.data.view("<f4").reshape(-1, 4)[:, :3]
    centres = day.last_centres(cloud)
    assert len(centres) == 4
    for centre in centres.values():
        offsets = points - centre
        near = offsets[(np.hypot(*offsets.T[:2]) < 1.0) & (np.abs(offsets[:, 2]) < 0.7)]
        assert len(near) >= 3
        assert np.hypot(*np.median(near[:, :2], axis=0)) < 0.45


@pytest.mark.parametrize("time_of_day", ["day", "night"])
def test_thermal_warmth_lands_on_the_true_positions(time_of_day, request):
    drive = request.getfixturevalue(time_of_day)
    image = drive.messages[THERMAL][-1]
    counts = image.data.view("<u2").reshape(image.height, image.width)
    assert image.encoding == "mono16"
    assert 300 < np.ptp(counts) < 1500
    for row, column in drive.last_pixels("thermal").values():
        assert counts[row - 2, column] > np.percentile(counts, 98)


def test_clothes_land_on_the_true_positions_in_the_camera(day):
    picture, pixels = day.last_picture(), day.last_pixels("camera")
    for person in people_at(0.1, seed=0):
        if person.id != CYCLIST:
            row, column = pixels[person.id]
            chest_rgb = picture[row - 5, column, ::-1]
            assert np.corrcoef(chest_rgb, person.outfit.top.colour)[0, 1] > 0.8


def test_night_is_dark_and_another_seed_gives_other_people(day, night):
    assert night.last_picture().mean() < 0.5 * day.last_picture().mean()
    assert night.truth[0]["z"] != day.truth[0]["z"]


def test_fog_dims_the_camera_most_and_shortens_the_lidars_reach():
    clear = story_world(0, night=False, fog=False)
    contrasts, reaches_m = [], []
    for world in (clear, replace(clear, fog=True)):
        # Round the pedestrian who is 30 m ahead.
        grey = cv2.imdecode(world.read_camera(START_NS), cv2.IMREAD_GRAYSCALE)[180:215, 580:620]
        counts = world.read_thermal(START_NS)[140:165, 290:320]
        contrasts.append([grey.std(), np.ptp(counts)])
        reaches_m.append(np.linalg.norm(world.read_lidar(START_NS)[:, :3], axis=1).max())
    camera, thermal = np.divide(contrasts[1], contrasts[0])
    assert camera < 0.35 < thermal < 0.9
    assert 30 < reaches_m[1] < 55 < 95 < reaches_m[0]


def test_a_drive_is_replaced_only_by_force_and_comes_out_the_same(folder, day):
    with pytest.raises(UserError, match="--force"):
        simulate(folder, seed=1, duration_s=0.2)
    assert Drive(folder).raw == day.raw
    (folder / "truth.csv").write_text("stale")
    simulate(folder, duration_s=0.2, force=True)
    again = Drive(folder)
    assert (again.raw, again.truth) == (day.raw, day.truth)


@pytest.mark.parametrize(
    "option", ["--duration-s=0", "--duration-s=nan", "--duration-s=1e9", "--seed=-1"]
)
def test_bad_options_are_refused_before_anything_is_written(option, tmp_path, capsys):
    assert main(["simulate", "--out", str(tmp_path / "drive"), option]) == 2
    assert "must be" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "embreex", None)
    with pytest.raises(UserError, match=r"embreex.*\[simulate\]"):
        simulate(tmp_path / "drive")


def test_nobody_is_hit_in_a_long_drive():
    for time_s in np.arange(0, 65, 0.2):
        base_from_street = invert(car_at(time_s)[0])
        places = {p.id: transform(base_from_street, p.centre_m) for p in people_at(time_s, seed=0)}
        for x_m, y_m, _ in places.values():
            assert abs(y_m) > CORRIDOR_HALF_WIDTH_M or not REAR_M - 2 < x_m < BUMPER_M + 2
        assert places[CYCLIST][0] > BUMPER_M
        assert abs(places[CYCLIST][1]) > CORRIDOR_HALF_WIDTH_M + 0.5
        assert all(np.linalg.norm(a - b) > 0.9 for a, b in combinations(places.values(), 2))


def test_the_car_would_hit_the_pedestrian_if_it_did_not_brake():
    cruise_mps = car_at(0.0)[1]
    (crosser,) = (person for person in people_at(4.2, seed=0) if person.id == CROSSER)
    assert REAR_M < crosser.centre_m[0] - 4.2 * cruise_mps < BUMPER_M
    assert abs(crosser.centre_m[1]) < 0.95
    assert car_at(4.9)[1] == pytest.approx(0.0)


def test_the_cars_speed_is_the_rate_of_its_position_and_changes_gently():
    times_s = np.arange(0, 35, 0.02)
    x_m, speeds_mps = np.transpose([(c.pose[0, 3], c.speed_mps) for c in map(car_at, times_s)])
    assert np.gradient(x_m, times_s) == pytest.approx(speeds_mps, abs=0.01)
    assert np.abs(np.gradient(speeds_mps, times_s)).max() < 4.0


def test_a_walker_keeps_a_foot_on_the_ground_and_is_of_human_height():
    rng = np.random.default_rng(0)
    for strides in rng.uniform(-5, 5, 20):
        body = figures.figure(figures.random_outfit(rng), figures.walking(strides))
        heights_m = body.corners_m[..., 2]
        assert heights_m.min() == pytest.approx(0.0, abs=0.04)
        assert heights_m.max() == pytest.approx(figures.HEIGHT_M, abs=0.05)
