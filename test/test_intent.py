from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm
from synthetic_rig import pose

from vru_perception.clock import to_ns
from vru_perception.intent import forecast
from vru_perception.intent.corridor import Corridor
from vru_perception.intent.scene import MotionState, State
from vru_perception.intent.stage import IntentStage
from vru_perception.intent.watchdog import Watchdog
from vru_perception.sensors.sets import (
    EgoState,
    SensorHealth,
    SensorKind,
    SensorStatus,
    SetContext,
)
from vru_perception.settings import IntentSettings, Settings, VehicleSettings

CAR = pose(100, -40, yaw=2.0)
LIDAR = SensorHealth("lidar", SensorKind.LIDAR, SensorStatus.OK, contributed=True)


def tracks(x, y, vx=0.0, vy=0.0, speed=10.0, yaw_rate=0.0, **context):
    """One sharply tracked person, given in the car's frame."""
    ego, turn = EgoState(True, "", CAR, speed, yaw_rate), CAR[:2, :2]
    return SimpleNamespace(
        context=replace(SetContext(0, 1, 1, "odom", ego, [LIDAR]), **context),
        settled=True,
        ids=np.array([7], np.uint64),
        states=np.array([[*(turn @ [x, y] + CAR[:2, 3]), *(turn @ [vx, vy])]]),
        covariances=np.eye(4)[None] * 0.01,
        z_m=[0.9],
        sizes_m=np.array([[0.7, 0.6, 1.8]]),
        existence=[0.9],
        cyclist_probability=[0.1],
        last_seen_ns=[0],
        sensor_masks=[1],
        observation_rows=[0],
        facing_rad=[np.nan],
        facing_std_rad=[np.nan],
        postures=[],
    )


def new_stage():
    return IntentStage(IntentSettings(), VehicleSettings())


def judged(*words, **named):
    return new_stage().process(tracks(*words, **named)).road_users[0]


def corridor(speed, yaw_rate=0.0):
    return Corridor(EgoState(True, "", CAR, speed, yaw_rate), VehicleSettings(), IntentSettings())


def test_someone_who_will_meet_the_car_is_warned_of_with_the_time():
    user = judged(24.1, -3, vy=1.5)
    assert (user.crossing > 0.9, user.risk > 0.8, user.warning) == (True, True, True)
    assert user.time_to_conflict_s == pytest.approx(2.0, abs=0.21)
    assert len(user.paths[0].positions_m) * user.paths[0].step_s == pytest.approx(4)


def test_someone_who_is_across_long_before_crosses_but_is_no_risk():
    user = judged(40, -2, vy=2.5)
    assert (user.crossing > 0.95, user.risk < 0.05, user.warning) == (True, True, False)
    assert user.time_to_conflict_s == np.inf


def test_someone_walking_along_the_pavement_is_neither():
    user = judged(15, -5, vx=1.4)
    assert (user.crossing < 0.1, user.risk < 0.02, user.warning) == (True, True, False)


def test_a_stopped_car_still_gets_crossing_probabilities():
    user = judged(12, -3, vy=1.4, speed=0.0)
    assert (user.crossing > 0.9, user.warning) == (True, False)


def test_a_fast_car_does_not_leap_over_a_person():
    assert min(judged(x, 0, speed=45.0).risk for x in np.arange(20, 30, 0.7)) > 0.99


def test_the_corridor_follows_a_turn_and_reverses():
    on_the_arc = 25 * np.sin(0.6), 25 * (1 - np.cos(0.6))
    assert judged(*on_the_arc, yaw_rate=0.4).warning
    assert not judged(*on_the_arc).warning
    assert not judged(22, 0, yaw_rate=0.4).warning
    assert judged(-5, 0, speed=-2.0).warning
    assert judged(10, 0, speed=-2.0).crossing < 0.05


def test_a_warning_stays_up_while_the_person_is_in_the_corridor_and_then_clears():
    stage = new_stage()
    moments = [tracks(15, -1), tracks(12, 0, speed=0.0), tracks(12, 2.5, vy=1.4, speed=0.0)]
    assert [stage.process(each).road_users[0].warning for each in moments] == [True, True, False]


@pytest.mark.parametrize(
    ("speed", "end_m"), [(0.0, 19.1), (2.0, 19.1), (10.0, 44.1), (np.nan, 19.1)]
)
def test_the_corridor_is_the_footprint_and_margin_swept_for_the_horizon(speed, end_m):
    outline_m = corridor(speed).outline_m()
    assert [*outline_m.min(axis=0), *outline_m.max(axis=0)] == pytest.approx(
        [-1.5, -1.45, end_m, 1.45], abs=0.05
    )


@pytest.mark.parametrize("seed", range(10))
def test_wherever_the_car_will_be_is_in_its_corridor(seed):
    random = np.random.default_rng(seed)
    speed = random.choice([-1, 1]) * random.uniform(2, 20)
    yaw_rate = random.uniform(-1, 1) * min(0.35, 0.15 * abs(speed))
    times_s = np.linspace(0, 4, 21)
    centres = (
        speed
        / yaw_rate
        * np.column_stack([np.sin(yaw_rate * times_s), 1 - np.cos(yaw_rate * times_s)])
    )
    swept = corridor(speed, yaw_rate)
    assert swept.contains(centres).all()
    assert swept.meets_car(centres, times_s).all()


@pytest.mark.parametrize("seed", range(5))
def test_sampled_paths_have_the_published_spread(seed):
    random = np.random.default_rng(seed)
    root, states, times_s = (
        random.normal(0, 0.4, (1, 4, 4)),
        random.normal(0, 2, (1, 4)),
        np.array([0, 1, 4.0]),
    )
    covariances = root @ root.transpose(0, 2, 1)
    means_m, spreads_m2 = forecast.forecast(states, covariances, times_s)
    paths_m = forecast.sample_paths(forecast.sample_states(states, covariances), times_s)[0]
    for step, points_m in enumerate(paths_m.transpose(1, 0, 2)):
        np.testing.assert_allclose(points_m.mean(axis=0), means_m[0, step], atol=1e-9)
        np.testing.assert_allclose(np.cov(points_m.T, bias=True), spreads_m2[0, step], atol=1e-9)
        beyond = (points_m[:, 0] > means_m[0, step, 0] + np.sqrt(spreads_m2[0, step, 0, 0])).mean()
        assert beyond == pytest.approx(norm.sf(1), abs=0.05)


@pytest.mark.parametrize(
    ("vx", "variance", "expected"),
    [(0, 0.01, MotionState.WAITING), (1.4, 0.01, MotionState.MOVING), (0, 25, MotionState.UNKNOWN)],
)
def test_a_vague_velocity_is_not_called_motion(vx, variance, expected):
    person = tracks(10, 5, vx=vx)
    person.covariances[0, 2:, 2:] = variance * np.eye(2)
    assert new_stage().process(person).road_users[0].motion_state == expected


def test_cut_objects_are_said_to_be_cut():
    scene = new_stage().process(tracks(10, 5, objects_cut=12))
    assert (scene.state, "12 farthest" in scene.state_reason) == (State.DEGRADED, True)


def beats(watchdog, start_s, end_s):
    scenes = (watchdog.check(to_ns(t)) for t in np.arange(start_s, end_s, 0.025))
    return [scene for scene in scenes if scene]


def test_the_watchdog_says_initialising_at_first_and_then_blind_ten_times_a_second():
    scenes = beats(Watchdog(Settings()), 100, 112)
    assert (scenes[0].state, scenes[-1].state) == (State.INITIALISING, State.BLIND)
    assert np.diff([scene.context.stamp_ns for scene in scenes]) / 1e9 == pytest.approx(
        0.1, abs=0.026
    )


@pytest.mark.parametrize("interval_s", [0.1, 0.7])
def test_the_watchdog_tells_a_slow_graph_from_a_dead_one(interval_s):
    watchdog = Watchdog(Settings())
    for t in 100 + interval_s * np.arange(8):
        watchdog.heard(to_ns(t - 50), to_ns(t))
        assert beats(watchdog, t, t + interval_s) == []
    first = beats(watchdog, t + interval_s, t + 3)[0]
    assert first.state == State.BLIND
    assert first.context.stamp_ns / 1e9 == pytest.approx(
        t - 50 + max(0.3, 2.5 * interval_s), abs=0.03
    )
