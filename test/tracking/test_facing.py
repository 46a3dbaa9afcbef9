"""Facing from a belief about an angle, through fusion and the tracker, to the message."""

from dataclasses import replace

import numpy as np
import pytest
from street_scans import CONTEXT, block, camera_seeing, detections_of, put, scan_of
from synthetic_rig import pose
from test_structure import assert_identical
from test_tracking import observations, ranged, run

from vru_perception.base.facing import on_grid, peak_and_spread, turned, waves, wrapped
from vru_perception.detection.detections import BoxPosture, Detections
from vru_perception.fusion.observations import Posture
from vru_perception.fusion.stage import FusionStage
from vru_perception.intent.posture import posture_fields
from vru_perception.intent.scene import HeadDirection
from vru_perception.intent.stage import IntentStage
from vru_perception.lab.simulation.bodies import adult
from vru_perception.messages.outputs import OBJECTS_TYPE, scene_fields
from vru_perception.messages.stages import read_stage, stage_fields, stage_type_name
from vru_perception.messages.typestore import build
from vru_perception.sensors.sets import EgoState
from vru_perception.settings import IntentSettings, TrackingSettings, VehicleSettings
from vru_perception.tracking.stage import TrackingStage

JOINTS = np.arange(51, dtype=np.float32).reshape(17, 3)


def belief(angle, forwards=3.0, along=2.0):
    return waves(np.array(angle)) * [forwards, forwards, along, along]


def posed(x, y, angle, head=np.nan, **strengths):
    return ranged(x, y, posture=Posture(-1, "sensor", belief(angle, **strengths), head, JOINTS))


def off_deg(found, true):
    return np.degrees(abs(wrapped(np.asarray(found) - true)))


def test_a_belief_peaks_where_it_was_put_and_turns_with_the_frame():
    angles, turns = np.random.default_rng(0).uniform(-7, 7, (2, 200))
    found, _ = peak_and_spread(on_grid(turned(belief(angles), turns)))
    assert off_deg(found, angles + turns).max() < 1


def test_the_spread_is_that_of_samples_and_counts_a_flip():
    _, spreads = peak_and_spread(on_grid(np.array([belief(0.0, 16, 0), belief(0.0, 1, 8)])))
    flips = 1 / (1 + np.exp(2))
    samples = np.random.default_rng(0).vonmises(0, 16, 20000)
    assert spreads == pytest.approx([samples.std(), np.sqrt(flips) * np.pi], rel=0.05)


@pytest.mark.parametrize("y", [-5, 0, 6])
@pytest.mark.parametrize("car_yaw", [0, 2.5])
@pytest.mark.parametrize("seen_as", [0, np.pi / 2])
def test_fusion_measures_from_the_ray_to_the_person(y, car_yaw, seen_as):
    camera = camera_seeing(block((9.8, 10.2), (y - 0.25, y + 0.25), (0, 1.75)))
    car = pose(30, 7, yaw=car_yaw)
    camera = replace(
        camera,
        view=replace(camera.view, pose=car @ camera.view.pose),
        postures=[BoxPosture(0, belief(seen_as), seen_as, JOINTS)],
    )
    context = replace(CONTEXT, ego=EgoState(True, "", car))
    (posture,) = FusionStage(VehicleSettings()).process(Detections(context, [camera], [])).postures
    # Back at the camera, or to the right of its line of sight.
    true = car_yaw + np.arctan2(y, 9.7) + (-np.pi / 2 if seen_as else np.pi)
    assert off_deg(peak_and_spread(on_grid(posture.facing_harmonics[None]))[0], true) < 1
    assert off_deg(posture.head_yaw_rad, true) < 1


def test_a_posture_stays_with_its_person_through_merging_and_sorting():
    far, near = put(adult, 15, 3), put(adult, 8, -2)
    first, second = camera_seeing(far, near), camera_seeing(far, near, name="second", y=0.3)
    second = replace(second, postures=[BoxPosture(0, belief(0.0), np.nan, JOINTS)])
    detections = detections_of(scan_of(far, near), first, second)
    seen = FusionStage(VehicleSettings()).process(detections)
    (posture,) = seen.postures
    assert (len(seen.scores), posture.camera) == (2, "second")
    assert seen.positions_m[posture.observation_row, :2] == pytest.approx([15, 3], abs=0.4)
    for record in (detections, seen):
        message = build(stage_type_name(type(record)), stage_fields(record))
        assert_identical(record, read_stage(message, type(record)))


@pytest.mark.parametrize("period", [0.033, 0.1, 0.3])
def test_someone_standing_has_a_heading_that_follows_a_turn(period):
    outputs = run(lambda t: [posed(10, 2, 3.0 if t < 2 else -1.7), ranged(10, -4)], 3.3, period)
    before, after = outputs[round(1.8 / period)], outputs[-1]
    assert off_deg(before.facing_rad[0], 3.0) < 1
    assert off_deg(after.facing_rad[0], -1.7) < 10
    assert np.isnan([after.facing_rad[1], after.facing_std_rad[1]]).all()


def test_stray_flips_are_outvoted_and_leave_doubt():
    steady = run(lambda t: [posed(10, 2, 1.0)], 4)[10:]
    flipping = run(lambda t: [posed(10, 2, 1 + np.pi * (round(10 * t) % 8 > 5))], 4)[10:]
    assert off_deg([tracks.facing_rad[0] for tracks in flipping], 1.0).max() < 2
    assert flipping[-1].facing_std_rad[0] > 2 * steady[-1].facing_std_rad[0]


def test_the_same_look_again_is_no_new_evidence():
    outputs = run(lambda t: [posed(10, 2, 1.0)], 3)
    assert outputs[-1].facing_std_rad == pytest.approx(outputs[1].facing_std_rad)


def test_travel_tells_front_from_back_but_gives_no_facing_alone():
    def see(t):
        unsure = {"angle": -np.pi / 2, "forwards": 0.3}
        return [posed(10, 1.4 * t, **unsure), posed(20, 0, **unsure), ranged(30, 1.4 * t)]

    walking, standing, unposed = run(see, 2)[-1].facing_rad
    assert off_deg(walking, np.pi / 2) < 3
    assert np.isnan([standing, unposed]).all()


def test_a_facing_fades_when_looks_stop():
    outputs = run(lambda t: [posed(10, 2, 1.0) if t < 1 else ranged(10, 2)], 3.5)
    stds = np.array([tracks.facing_std_rad[0] for tracks in outputs[9:]])
    assert (np.diff(stds[:5]) > 0).all()
    assert np.isnan(stds[-1])


def test_a_facing_is_carried_over_when_the_cars_pose_is_lost():
    stage, car = TrackingStage(TrackingSettings()), pose(yaw=1.0)
    for step in range(6):
        seen = observations(step / 10, [posed(*car[:2, 0] * 10, 1.5)])
        stage.process(replace(seen, context=replace(seen.context, ego=EgoState(True, "", car))))
    seen = observations(0.6, [ranged(10, 0)])
    context = replace(seen.context, ego=EgoState(), frame_id="base_link")
    assert off_deg(stage.process(replace(seen, context=context)).facing_rad[0], 0.5) < 1


@pytest.mark.parametrize(
    ("head", "direction"),
    [
        (-2.4, HeadDirection.TOWARDS_CAR),
        (2.4, HeadDirection.AWAY_FROM_CAR),
        (np.nan, HeadDirection.UNKNOWN),
    ],
)
def test_the_message_has_the_posture_of_the_right_person(head, direction):
    tracks = run(lambda t: [posed(10, 10, 1.0, head), ranged(5, 0)], 0.5)[-1]
    assert posture_fields(tracks, 0).keys() == {"facing_rad", "facing_std_rad"}
    ego = replace(tracks.context.ego, speed_mps=0.0, yaw_rate_radps=0.0)
    tracks = replace(tracks, context=replace(tracks.context, ego=ego))
    scene = IntentStage(IntentSettings(), VehicleSettings()).process(tracks)
    plain, user = build(OBJECTS_TYPE, scene_fields(scene)).objects
    assert (plain.keypoints, plain.head_direction, plain.keypoints_camera) == ([], 0, "")
    assert (user.head_direction, user.keypoints_camera) == (direction, "sensor")
    assert [[k.x_px, k.y_px, k.confidence] for k in user.keypoints] == JOINTS.tolist()
    assert off_deg(user.facing_rad, 1.0) < 1
