"""`check` measures a rig that states something wrong, and writes what is right."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation
from synthetic_rig import Rig, changed, pose, write_bag

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.base.geometry import BODY_FROM_OPTICAL, invert
from vru_perception.config import from_parameters, load_settings
from vru_perception.lab.simulation.drive import simulate
from vru_perception.lab.simulation.rig import BASE_FROM_LIDAR, CAMERA
from vru_perception.messages.camera_info import read_camera_info
from vru_perception.sensors.readers import Calibration
from vru_perception.sensors.stage import SyncStage
from vru_perception.tools.measuring.cameras import CameraJudge, is_harmless_change
from vru_perception.tools.measuring.moments import MAX_MOMENTS, Moments
from vru_perception.tools.measuring.overlay import Guess
from vru_perception.tools.measuring.reading import Reading
from vru_perception.tools.measuring.timing import phase_in_words
from vru_perception.tools.measuring.verdicts import Verdict, mounting_setting

CAMERA_BODY = CAMERA.base_from_optical @ invert(BODY_FROM_OPTICAL)
TOPICS = {"camera": "/camera/image_raw/compressed", "lidar": "/lidar/points"}


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    folder = tmp_path_factory.mktemp("street") / "bag"
    simulate(folder, duration_s=1.2)
    return folder


def read(folder):
    with BagReader(folder) as bag:
        settings = settings_for_bag(bag, from_parameters({}), {"thermal": "none"})
        reading = Reading(bag, settings)
        info = reading.calibration("camera")[1]
    view, shots = reading.moments.views["camera"], reading.moments.shots()["camera"]
    return SimpleNamespace(sensor=settings.sensors["camera"], info=info, view=view, shots=shots)


@pytest.fixture(scope="module")
def camera(street):
    return read(street)


def judged(camera, shots=None, turn_deg=(0, 0, 0), **info_fields):
    """As if tf had the camera turned about its optical axes, or its CameraInfo said otherwise."""
    info, size_px = replace(camera.info, **info_fields), (camera.info.width, camera.info.height)
    calibration = Calibration("", size_px[1], lambda *size: read_camera_info(info, *size, False))
    turn = pose(0, 0, 0, *np.radians(turn_deg))
    view = replace(camera.view, model=calibration.fit(*size_px)[0], pose=camera.view.pose @ turn)
    shots = [
        shot._make([shot.grey, *(each @ turn[:3, :3] for each in shot[1:])])
        for shot in shots or camera.shots
    ]
    verdict = Verdict()
    judge = CameraJudge(view, camera.sensor, calibration, info)
    judge.judge(judge.fit(shots), "", verdict)
    return verdict


def error_deg(roll_pitch_yaw_deg, true):
    written = Rotation.from_euler("xyz", roll_pitch_yaw_deg, degrees=True)
    return np.degrees((written * Rotation.from_matrix(true[:3, :3]).inv()).magnitude())


def check(command, bag, tmp_path, sensors, *options):
    given, written = tmp_path / "given.yaml", tmp_path / "written.yaml"
    given.write_text(yaml.safe_dump({"sensors": sensors}))
    files = "--config", given, "--write-config", written, "--out", tmp_path, "--force"
    code, printed, _ = command("check", bag, *files, *options)
    return code, " ".join(printed.split()), load_settings(written)


def mounted(name, true, **turn_deg):
    stated = true @ pose(**{axis: np.radians(angle) for axis, angle in turn_deg.items()})
    return {"topic": TOPICS[name], "mounting": mounting_setting(stated)}


def test_a_lidar_upside_down_and_a_turned_camera_are_both_mended(command, street, tmp_path):
    sensors = {
        "lidar": mounted("lidar", BASE_FROM_LIDAR, roll=180, yaw=90),
        "camera": mounted("camera", CAMERA_BODY, pitch=3, yaw=-3),
    }
    code, text, written = check(command, street, tmp_path, sensors)
    assert code == 1
    assert "lidar: The ground is not under the car." in text
    assert "camera: It is turned by" in text
    for name, true in (("lidar", BASE_FROM_LIDAR), ("camera", CAMERA_BODY)):
        assert error_deg(written.sensors[name].mounting.roll_pitch_yaw_deg, true) < 0.8
        assert written.sensors[name].mounting.xyz_m == pytest.approx(true[:3, 3], abs=0.01)
    again = "--config", tmp_path / "written.yaml", "--out", tmp_path, "--force"
    code, printed, _ = command("check", street, *again)
    assert (code, "not measured" in printed) == (0, False)
    (fault,) = (line for line in printed.splitlines() if line.startswith("- "))
    assert "/thermal/image_raw is not used" in fault


@pytest.mark.parametrize("turn_deg", [{"yaw": 4}, {"pitch": 5}, {"yaw": 180}, {"roll": 90}])
def test_a_turned_lidar_is_mended(command, street, tmp_path, turn_deg):
    sensors = {"lidar": mounted("lidar", BASE_FROM_LIDAR, **turn_deg)}
    code, _, written = check(command, street, tmp_path, sensors)
    assert code == 1
    assert error_deg(written.sensors["lidar"].mounting.roll_pitch_yaw_deg, BASE_FROM_LIDAR) < 1


@pytest.mark.slow
def test_a_camera_on_a_real_drive_is_recovered_within_half_a_degree(dataset):
    camera = read(dataset("kitti_drive_0005"))
    fixes = judged(camera, turn_deg=(0, 0, 4)).fixes
    true = camera.view.pose @ invert(BODY_FROM_OPTICAL)
    assert error_deg(fixes["sensors.camera.mounting.roll_pitch_yaw_deg"], true) < 0.5


def test_rectified_pictures_with_the_raw_lens_are_found_to_fit_p(camera):
    raw = np.array([850, 0, 540, 0, 850, 240, 0, 0, 1.0])
    verdict = judged(camera, k=raw, d=np.array([-0.37, 0.2, 0, 0, -0.07]))
    assert verdict.loses_people
    assert verdict.fixes["sensors.camera.rectified"] is True


@pytest.mark.parametrize(
    ("focal_ratio", "bend", "is_harmless"), [(0.97, 0.01, True), (0.9, 0, False), (1, -0.2, False)]
)
def test_another_lens_is_a_fault_only_if_it_moves_people(camera, focal_ratio, bend, is_harmless):
    stated = camera.view.model
    found = Guess(stated).with_lens(focal_ratio, bend).model
    assert is_harmless_change(stated, found) == is_harmless


@pytest.mark.parametrize("scales", [(1.5, 1.5), (0.8, 1.0)], ids=["size", "focal length"])
@pytest.mark.slow
def test_a_wrong_k_is_replaced(camera, scales):
    true = camera.view.model.matrix
    stated = true * [scales[0], scales[0], scales[1]]
    stated[2, 2] = 1
    verdict = judged(camera, k=stated.ravel(), p=np.zeros(12))
    fixes = verdict.fixes
    assert int(re.search(r"(\d+) ms", verdict.measured["camera", "clock"])[1]) < 40
    written = [fixes[f"sensors.camera.intrinsics.{name}_px"] for name in ("fx", "fy", "cx", "cy")]
    assert written == pytest.approx(true[[0, 1, 0, 1], [0, 1, 2, 2]], rel=0.03)


def test_pictures_that_are_stamped_late_get_a_clock_offset(camera):
    late = [s._replace(points_m=s.points_m + 0.15 * s.velocities_mps) for s in camera.shots]
    fixes = judged(camera, late).fixes
    assert fixes == {"sensors.camera.clock_offset_s": pytest.approx(-0.15, abs=0.03)}


def test_pictures_that_fit_nothing_are_not_measured(camera):
    mirrored = [shot._replace(grey=shot.grey[:, ::-1].copy()) for shot in camera.shots[::2]]
    verdict = judged(camera, mirrored)
    assert (verdict.faults, verdict.fixes, verdict.loses_people) == ([], {}, False)
    assert all(text.startswith("not measured") for text in verdict.measured.values())


def test_a_standing_car_in_an_empty_field_shows_only_height_and_tilt(command, tmp_path):
    bag = write_bag(tmp_path / "bag", Rig(people=[]).messages(0.6))
    code, printed, _ = command("check", bag, "--out", tmp_path)
    text = " ".join(printed.split())
    assert (code, "No faults found." in text) == (0, True)
    assert "lidar height 1.80 m above the ground" in text
    assert "lidar heading not measured" in text
    assert "camera turn, lens, clock not measured" in text
    assert "camera phase +4 ms from the stamps of lidar" in text


def test_no_mounting_is_guessed_for_a_lidar_upside_down_on_a_standing_car(command, tmp_path):
    bag = write_bag(tmp_path / "bag", Rig(rates={"lidar": 10}).messages(0.6))
    stated = mounted("lidar", Rig().mountings["lidar"], roll=180)
    code, text, written = check(command, bag, tmp_path, {"lidar": stated})
    assert (code, "check a drive of 10 m" in text) == (1, True)
    assert written.sensors["lidar"].mounting.model_dump() == stated["mounting"]


def test_a_sensor_that_is_usable_only_at_first_is_a_failure(command, tmp_path):
    messages = changed(Rig().messages(1.5), "camera", lambda _: None, start=0.4)
    assert command("check", write_bag(tmp_path / "bag", messages), "--out", tmp_path)[0] == 1


def test_a_camera_that_runs_free_has_no_phase():
    scans_ns = np.arange(50) * 10**8
    assert phase_in_words(scans_ns - 39 * 10**6, "lidar", scans_ns).startswith("-39 ms")
    assert phase_in_words(np.arange(45) * 111 * 10**6, "lidar", scans_ns) == "runs free of lidar"


def test_a_long_drive_keeps_few_moments_from_all_of_it(tmp_path):
    with BagReader(write_bag(tmp_path / "bag", Rig(beams=8).messages(0.2))) as bag:
        sync = SyncStage(settings := settings_for_bag(bag, from_parameters({}), {}))
        first = next(BagFeed(bag, settings, sync).sets())
    moments, (frame,) = Moments(sync.ego), first.frames
    for index in range(5000):
        context = replace(first.context, stamp_ns=index * 10**8)
        grey = np.full((8, 8), index // 20, np.uint8)
        moments.add(replace(first, context=context, frames=[replace(frame, pixels=grey)]))
    kept = [20 * int(shot.grey[0, 0]) for shot in moments.shots()["camera"]]
    assert MAX_MOMENTS / 2 < len(kept) <= MAX_MOMENTS
    assert np.diff([0, *kept, 5000]).max() < 1000
