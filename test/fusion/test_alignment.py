"""A camera that has turned in its mounting is found out by the people that both sensors see."""

from dataclasses import replace

import numpy as np
import pytest
from street_scans import camera_seeing, detections_of, put, scan_of
from synthetic_rig import Person, Rig, changed, error_m, pose, write_bag

from vru_perception.detection.boxes import Boxes
from vru_perception.detection.detections import CameraBoxes
from vru_perception.detection.lidar.clusters import find_clusters
from vru_perception.detection.lidar.shapes import find_shapes
from vru_perception.fusion.alignment import AlignmentMonitor
from vru_perception.fusion.camera_ranging import BoxRays
from vru_perception.fusion.stage import FusionStage
from vru_perception.intent.scene import State
from vru_perception.lab.evaluation.kitti_object import read_frames
from vru_perception.lab.simulation import bodies
from vru_perception.sensors.sets import SensorStatus
from vru_perception.settings import VehicleSettings

TURNS_DEG = [(2, 0), (-2, 0), (-3, 0), (0, 2), (0, -2), (0, 3), (2, -2)]


@pytest.fixture(scope="module")
def simulated():
    rng, moments = np.random.default_rng(0), []
    for seed in range(12):
        people = [
            put(make, x, x * rng.uniform(low, low + 0.3), rng.uniform(0, 6), seed)
            for make, x, low in ((bodies.adult, 9 + seed, -0.5), (bodies.rider, 22 - seed, 0.1))
        ]
        moments.append((people, find_shapes(find_clusters(scan_of(*people)))))
    return moments


@pytest.fixture(scope="module")
def real(dataset):
    frames = read_frames(dataset("kitti_object"))
    return [(frame, find_shapes(find_clusters(frame.scan))) for frame in frames]


def monitor_after(pairs):
    monitor = AlignmentMonitor()
    for camera, shapes in pairs:
        monitor.add("camera", BoxRays.of(camera, np.eye(4)), shapes)
    return monitor


def turned_by(simulated, yaw_deg, pitch_deg):
    turn = {"yaw": np.radians(yaw_deg), "pitch": np.radians(pitch_deg)}
    return [(camera_seeing(*people, **turn), shapes) for people, shapes in simulated]


def test_a_calibrated_camera_raises_nothing(simulated):
    monitor = monitor_after(turned_by(simulated, 0, 0))
    assert monitor.faults() == []
    assert monitor.offsets_deg()["camera"] == pytest.approx([0, 0], abs=0.4)


@pytest.mark.parametrize(("yaw_deg", "pitch_deg"), TURNS_DEG)
def test_a_turned_camera_is_named_with_its_angles(simulated, yaw_deg, pitch_deg):
    monitor = monitor_after(turned_by(simulated, yaw_deg, pitch_deg))
    (fault,) = monitor.faults()
    assert fault.startswith("camera and the LiDAR disagree")
    assert monitor.offsets_deg()["camera"] == pytest.approx([yaw_deg, -pitch_deg], abs=0.4)


def test_the_fault_comes_and_goes_with_the_drift(simulated):
    good, bad = turned_by(simulated, 0, 0) * 3, turned_by(simulated, 2.5, 0) * 3
    assert monitor_after(good + bad).faults()
    assert not monitor_after(good + bad + good).faults()


def test_boxes_and_shapes_that_pair_by_chance_raise_nothing(simulated):
    cameras = [camera for camera, _ in turned_by(simulated, 0, 0)]
    pairs = [(camera, shapes) for camera in cameras for _, shapes in simulated]
    assert not any(monitor_after(pairs[:end]).faults() for end in range(10, len(pairs), 10))


@pytest.mark.parametrize(("yaw_deg", "pitch_deg"), [(0, 0), *TURNS_DEG])
def test_on_real_scans_only_a_turned_camera_is_named(real, yaw_deg, pitch_deg):
    turn, pairs = pose(yaw=np.radians(yaw_deg), pitch=np.radians(pitch_deg)), []
    for frame, shapes in real:
        boxes = Boxes(frame.boxes_px, np.ones(len(frame.classes)), frame.classes)
        view = replace(frame.view, pose=turn @ frame.view.pose)
        pairs.append((CameraBoxes(view, boxes), shapes))
    assert bool(monitor_after(pairs).faults()) == bool(yaw_deg or pitch_deg)


def test_replay_warns_of_a_turned_camera(command, blob_model, tmp_path):
    rig = Rig([Person(12, 3.0)])
    believed = Rig(mountings=rig.mountings | {"camera": pose(yaw=0.045) @ rig.mountings["camera"]})
    messages = changed(rig.messages(1.8), "/tf_static", lambda _: believed.static_tf())
    bag = write_bag(tmp_path / "turned.mcap", messages)
    code, _, errors = command("replay", bag, "--out", tmp_path / "out", "--model", blob_model)
    assert code == 0 and "camera and the LiDAR disagree" in errors


def believing(rig, **mounting):
    believed = rig.mountings["camera"].copy()
    believed[:3, :3] = pose(**mounting)[:3, :3] @ believed[:3, :3]
    return lambda _: Rig(mountings=rig.mountings | {"camera": believed}).static_tf()


@pytest.mark.parametrize("turn", [{"yaw": 0.07}, {"pitch": -0.07}])
def test_a_turned_camera_is_named_and_sees_the_same_person_again(drive, turn):
    rig = Rig([person := Person(12, 3.0)])
    scene = drive(changed(rig.messages(3), "/tf_static", believing(rig, **turn)))[-1]
    assert scene.state == State.DEGRADED
    assert "camera: It is turned against the LiDAR" in scene.state_reason
    assert error_m(scene, person) < 0.3
    assert scene.road_users[0].seen_by == ["lidar", "camera"]


def test_a_k_for_another_size_is_named_and_rescaled(drive):
    rig = Rig([person := Person(12, 3.0)])

    def doubled(message):
        k = message.fields["k"] * ([2] * 6 + [1] * 3)
        return replace(message, fields=message.fields | {"k": k, "p": np.zeros(12)})

    scene = drive(changed(rig.messages(0.6), "/camera/camera_info", doubled))[-1]
    assert "fx is 260.0, fy 260.0, cx 160.0 and cy 120.0" in scene.state_reason
    assert error_m(scene, person) < 0.3
    assert scene.road_users[0].seen_by == ["lidar", "camera"]


def test_a_camera_that_never_sees_the_lidars_people_stops_counting_against_them():
    person = put(bodies.adult, 12, 0)
    detections = detections_of(scan_of(person), camera_seeing(person, yaw=0.4))
    sensors = [replace(each, status=SensorStatus.OK) for each in detections.context.sensors]
    detections = replace(detections, context=replace(detections.context, sensors=sensors))
    fusion = FusionStage(VehicleSettings())
    first, *_, last = [fusion.process(detections) for _ in range(20)]
    assert "never the same ones" in last.context.sensors[1].detail
    doubted, trusted = (
        each.scores[np.abs(each.positions_m[:, 1]).argmin()] for each in (first, last)
    )
    assert trusted > doubted
