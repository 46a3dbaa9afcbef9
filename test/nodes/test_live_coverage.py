"""Sensors that cannot see, and people whom no classifier knows, through the launched graph."""

from itertools import cycle

import numpy as np
import pytest
from live_graph import (
    live_and_replayed,
    needs_ros,
    stamp_ns,
    statuses,
)
from sensor_faults import CAMERA_FAULTS, LIDAR_FAULTS, halves, with_fault
from synthetic_rig import Person, Rig, pose

from vru_perception.intent.scene import State

pytestmark = needs_ros
SETS_FOR_EACH_FAULT = 6


def test_no_fault_reads_as_a_clear_road(tmp_path, blob_model):
    rig = Rig([Person(x, y) for x in range(11, 40, 4) for y in (-3.5, 3.5)], speed=5)
    span_s = SETS_FOR_EACH_FAULT / 10
    messages = rig.messages(span_s * (len(CAMERA_FAULTS) + 1))
    for turn, names in enumerate(zip(CAMERA_FAULTS, cycle(LIDAR_FAULTS)), 1):
        start_s = turn * span_s - 0.05
        for sensor, name in zip(("camera", "lidar"), names, strict=True):
            messages = with_fault(rig, messages, sensor, name, start_s, start_s + span_s)
    live, replayed = live_and_replayed(tmp_path, messages, blob_model)
    by_stamp = {stamp_ns(message): message for message in live}
    # The last set of each fault. A busy computer may drop one.
    scenes = replayed[SETS_FOR_EACH_FAULT - 1 :: SETS_FOR_EACH_FAULT]
    assert [scene.state == State.OK for scene in scenes] == [True] + [False] * len(CAMERA_FAULTS)
    pairs = [(s, by_stamp[s.context.stamp_ns]) for s in scenes if s.context.stamp_ns in by_stamp]
    assert len(pairs) >= len(CAMERA_FAULTS) - 1
    for scene, message in pairs:
        assert (message["state"] == State.OK) == (scene.state == State.OK)
        assert statuses(message) == {each.name: each.status for each in scene.context.sensors}


@pytest.mark.slow
def test_two_lidars_warn_of_a_small_child_behind_a_reversing_car(tmp_path, blob_model):
    rig = Rig([Person(-6, 0.2, height=0.9)], speed=-2, rates={"lidar": 10}, beams=64)
    rig.mountings["lidar"] = pose(0, 0, 1.9, yaw=np.pi)
    rig.mountings |= {"left": pose(0, 0.1, 1.9, yaw=3), "right": pose(0, -0.1, 1.9, yaw=-3)}
    live, replayed = live_and_replayed(tmp_path, halves(rig, rig.messages(2.4)), blob_model)
    last = [message for message in live if message["objects"]][-1]
    assert set(statuses(last)) == {"lidar_left", "lidar_right"}
    assert [user["warning"] for user in last["objects"]] == [True]
    assert [user.warning for user in replayed[-1].road_users] == [True]
