import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from conftest import ROOT
from synthetic_rig import Person, Rig
from threadpoolctl import threadpool_info, threadpool_limits

import vru_perception
from vru_perception import Camera, Perception
from vru_perception.base.errors import UserError
from vru_perception.intent.scene import State
from vru_perception.pipeline import Pipeline

RIG = Rig([Person(14, 3.0, vy=-1.0)], speed=3)
CAMERA = Camera(RIG.model.matrix, RIG.mountings["camera"])


def my_drive(count=8):
    for t in np.arange(count) / 10:
        yield RIG.stamp(t), RIG.picture("camera", t), RIG.scan(t)[0], RIG.ground_pose(t)


@pytest.fixture
def make(blob_model):
    return partial(Perception, config={"detection.model": str(blob_model)})


def test_the_example_in_the_docs_follows_someone_over_the_ground(make, monkeypatch, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    monkeypatch.setattr(vru_perception, "Perception", make)
    exec(code, names := {"my_drive": my_drive})
    scene = names["scene"]
    (user,) = scene.road_users
    assert (scene.state, user.id, sorted(user.seen_by)) == (State.OK, 1, ["front", "roof"])
    assert user.position_m[:2] == pytest.approx([14, 2.3], abs=0.3)
    assert user.velocity_mps == pytest.approx([0, -1], abs=0.4)
    assert "1 PEDESTRIAN" in capsys.readouterr().out


def test_what_is_left_out_is_named_and_never_looks_like_a_clear_road(make):
    perception, buffer = make({"front": CAMERA}), np.zeros((240, 320, 3), np.uint8)
    for stamp_ns, image, _, _ in my_drive(5):
        buffer[:] = image
        scene = perception.process(stamp_ns, {"front": buffer})
    assert scene.state == State.DEGRADED and "No pose was given" in scene.state_reason
    assert scene.road_users[0].position_m[0] == pytest.approx(14 - 1.2, abs=1)
    scene = perception.process(stamp_ns + 10**8)
    assert (scene.state, scene.state_reason) == (State.BLIND, "front: No frame was given.")
    assert perception.process(stamp_ns + 2 * 10**8, {"front": 0 * buffer}).state == State.BLIND


def test_a_config_may_describe_the_rig_and_a_scan_may_have_gaps_and_more_columns(tmp_path):
    config = tmp_path / "rig.yaml"
    config.write_text("sensors: {lidar: {topic: /points, mounting: {xyz_m: [1, 0, 1.8]}}}")
    perception = Perception(config=config)
    for stamp_ns, _, points, pose in my_drive(5):
        rows = np.pad(np.vstack([points, np.full((9, 3), np.nan)]), ((0, 9), (0, 1)))
        scene = perception.process(stamp_ns, points={"lidar": rows}, pose=pose)
    assert scene.state == State.OK and scene.context.ego.speed_mps == pytest.approx(3, abs=0.1)


def test_a_wrong_call_names_its_cause_and_changes_no_track(make):
    perception = make({"front": CAMERA}, {"roof": RIG.mountings["lidar"]})
    *start, (stamp_ns, image, points, pose) = my_drive(4)
    for each in start:
        perception.process(each[0], {"front": each[1]}, {"roof": each[2]}, each[3])
    for change, cause in [
        ({"stamp_ns": 0.3}, "whole nanoseconds"),
        ({"stamp_ns": start[-1][0]}, "not after the last"),
        ({"images": image}, "must be a dict"),
        ({"images": {"roof": image}}, "for images are: front"),
        ({"images": {"front": image.transpose(2, 0, 1)}}, "of shape"),
        ({"points": {"roof": points.T}}, "rows that start with x"),
        ({"pose": pose.T}, "translation in its last column"),
        ({"pose": pose * np.nan}, "finite numbers"),
    ]:
        with pytest.raises(UserError, match=cause):
            perception.process(**{"stamp_ns": stamp_ns} | change)
    scene = perception.process(stamp_ns, {"front": image}, {"roof": points}, pose)
    assert scene.state == State.OK and [user.id for user in scene.road_users] == [1]


def test_a_rig_without_its_calibration_is_refused():
    for arguments, cause in [
        ({}, "needs a sensor"),
        ({"config": {"sensors.lidar.topic": "/points"}}, "set sensors.lidar.mounting"),
        ({"cameras": {"a": CAMERA}, "lidars": {"a": np.eye(4)}}, "both named a"),
    ]:
        with pytest.raises(UserError, match=cause):
            Perception(**arguments)


def test_importing_the_package_loads_no_stage():
    code = "import sys, vru_perception; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_blas_has_one_thread_during_a_call_and_the_callers_own_number_after_it(make, monkeypatch):
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    during, process = [], Pipeline.process
    monkeypatch.setattr(Pipeline, "process", lambda *a: during.append(threads()) or process(*a))
    perception = make({"front": CAMERA})
    with threadpool_limits(2, "blas"):
        before = threads()
        perception.process(1, {"front": RIG.picture("camera", 0)})
        assert (during, threads()) == ([{1}], before)
