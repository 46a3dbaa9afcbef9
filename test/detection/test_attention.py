"""Which cameras of a surround rig the detector looks at, and what is said of the others."""

import numpy as np
import pytest
from synthetic_rig import Person, Rig, pinhole, pose

from vru_perception.base import polar
from vru_perception.base.geometry import BODY_FROM_OPTICAL
from vru_perception.detection.camera.attention import Attention
from vru_perception.detection.camera.coverage import CameraCoverages
from vru_perception.detection.detections import ClusterShapes
from vru_perception.detection.stage import DetectionStage
from vru_perception.sensors.sets import (
    CameraFrame,
    CameraView,
    Coverage,
    EgoState,
    SensorHealth,
    SensorKind,
    SensorSet,
    SensorStatus,
    SetContext,
)
from vru_perception.settings import DetectionSettings, IntentSettings, VehicleSettings

YAWS_DEG = {"front": 0, "left": 50, "right": -50, "back_left": 120, "back_right": -120, "back": 180}
MOUNTINGS = {
    name: pose(1.5, 0, 1.5, yaw=np.radians(yaw)) @ BODY_FROM_OPTICAL
    for name, yaw in YAWS_DEG.items()
}
ALL_ROUND = Coverage("lidar", np.zeros(3), *np.full((2, *polar.SHAPE), 90, np.uint8), 1.0)


def sensor_set(step, people=(), speed_mps=0.0, lidar=SensorStatus.OK, back=None):
    rig, stamp_ns = Rig(list(people), mountings=MOUNTINGS), step * 10**8
    frames = [
        CameraFrame(CameraView(name, name, stamp_ns, rig.model, at), rig.picture(name, step / 10))
        for name, at in MOUNTINGS.items()
    ]
    if back:
        frames[-1] = CameraFrame(CameraView("back", "back", stamp_ns, *back), frames[-1].pixels)
    ego = EgoState(True, speed_mps=speed_mps, yaw_rate_radps=0.0)
    health = [SensorHealth("lidar", SensorKind.LIDAR, lidar)]
    return SensorSet(SetContext(stamp_ns, step, 0, "odom", ego, health), frames, [])


def choices(steps=range(16), covered=(), **street):
    """The names chosen in each set after the first."""
    attention, chosen = Attention(VehicleSettings(), IntentSettings()), []
    cameras = CameraCoverages(np.ones_like, 0.0)
    for each in (sensor_set(step, **street) for step in steps):
        for frame in each.frames:
            frame.pixels[:] *= frame.view.name not in covered
        coverages = [*cameras.measure(each.context, each.frames), ALL_ROUND]
        chosen.append(attention.choose(each.context, each.frames, coverages).names)
        attention.note_looks([frame for frame in each.frames if frame.view.name in chosen[-1]])
    assert chosen[0] == set(YAWS_DEG)
    return chosen[1:]


@pytest.fixture
def run(blob_model, monkeypatch):
    """Gives the names looked at, and the detections, for each set."""

    def run(sets, **settings):
        stage = DetectionStage(DetectionSettings(model=str(blob_model), pose_people=0, **settings))
        find, names = stage._find_people, []

        def noting(context, frames):
            names[-1].update(frame.view.name for frame in frames)
            return find(context, frames)

        monkeypatch.setattr(stage, "_find_people", noting)
        return names, [names.append(set()) or stage.process(each) for each in sets]

    return run


@pytest.mark.parametrize(("speed_mps", "watched"), [(0, "front"), (12, "front"), (-2, "back")])
def test_the_corridor_is_looked_at_in_every_set_and_the_rest_in_turn(speed_mps, watched):
    chosen = choices(speed_mps=speed_mps)
    assert all(watched in names and len(names) == 2 for names in chosen)
    for first in range(len(chosen) - 4):
        assert set().union(*chosen[first : first + 5]) == set(YAWS_DEG)


def test_without_a_lidar_the_ground_beside_the_corridor_is_looked_at_in_every_set():
    chosen = choices(lidar=SensorStatus.SILENT)
    assert all(names >= {"front", "left", "right"} and len(names) <= 4 for names in chosen)


def test_a_covered_camera_lets_no_other_rest_in_its_place():
    """Here the camera named back looks a little to the left, within the front one's view."""
    narrow = pinhole(focal=900.0), pose(1.5, 0, 1.5, yaw=0.35) @ BODY_FROM_OPTICAL
    street = {"back": narrow, "lidar": SensorStatus.SILENT}
    assert not all("back" in names for names in choices(**street))
    assert all("back" in names for names in choices(covered=["front", "left"], **street))


def test_a_new_shape_calls_for_a_look_but_one_that_stays_does_not():
    attention, each = Attention(VehicleSettings(), IntentSettings()), sensor_set(0)

    def cameras_for(x_m, y_m):
        one = np.ones(1)
        shapes = ClusterShapes(one, np.array([[x_m, y_m, 0.0]]), one, one, one, one / 2, one, 1.0)
        return attention.for_newcomers(each.context, each.frames, [shapes], {"front"}) - {"front"}

    assert [cameras_for(-12, 0), cameras_for(-12.3, 0)] == [{"back"}, set()]
    # The car passes someone whom the front camera has seen.
    assert [cameras_for(7.4, 3.4), cameras_for(6.8, 3.4)] == [set(), {"left"}]


def test_someone_behind_keeps_a_sure_box_while_their_camera_rests(run):
    walker = Person(-9, 1.0, vy=-1.0)
    names, found = run(sensor_set(step, [walker]) for step in range(12))
    # The second set confirms them.
    assert ["back" in each for each in names[:3]] == [True, True, False]
    assert sum("back" in each for each in names) <= 4
    assert all(each.cameras[-1].boxes.scores.max() > 0.5 for each in found)


def test_someone_too_fast_to_follow_is_looked_at_in_every_set(run):
    names, _ = run(sensor_set(step, [Person(-9, 4.0, vy=-14.0)]) for step in range(6))
    assert all("back" in each for each in names)


def test_coverage_fades_until_the_next_look(run):
    names, found = run(sensor_set(step) for step in range(12))
    best = [int(each.coverages[-1].seen_percent.max()) for each in found]
    assert 3 <= sum("back" in each for each in names) <= 4
    for step in range(1, 12):
        assert best[step] > 80 if "back" in names[step] else best[step] < 0.9 * best[step - 1]


def test_a_computer_that_drops_sets_keeps_the_corridor_and_claims_nothing_unseen(run):
    names, found = run(sensor_set(step) for step in range(0, 30, 5))
    for looked_at, detections in zip(names[1:], found[1:], strict=True):
        assert looked_at >= {"front", "left", "right"}
        assert len(looked_at) == 4
        assert {each.name for each in detections.coverages if each.seen_percent.any()} == looked_at
    assert set().union(*names[1:]) == set(YAWS_DEG)


def test_it_still_follows_someone_near(run):
    _, found = run(sensor_set(step, [Person(-9, 1.0)]) for step in range(0, 30, 3))
    assert all(each.cameras[-1].boxes.scores.max() > 0.5 for each in found)


def test_a_setting_has_every_camera_looked_at(run):
    names, _ = run((sensor_set(step) for step in range(3)), look_everywhere=True)
    assert names == [set(YAWS_DEG)] * 3
