from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm
from walkers import CAR, judged, new_stage, tracks, watched

from vru_perception.base.clock import to_ns
from vru_perception.base.errors import UserError
from vru_perception.intent.conflicts import drawn_m, find_conflicts
from vru_perception.intent.forecast import Forecast, forecast_times_s
from vru_perception.intent.scene import State
from vru_perception.intent.watchdog import Watchdog
from vru_perception.sensors.corridor import Corridor
from vru_perception.sensors.sets import EgoState
from vru_perception.settings import IntentSettings, Settings, VehicleSettings


def corridor(speed, yaw_rate=0.0):
    return Corridor(EgoState(True, "", CAR, speed, yaw_rate), VehicleSettings(), IntentSettings())


def test_someone_who_will_meet_the_car_is_a_risk_at_once_and_a_warning_once_committed():
    early, late = judged(24.1, -3.5, vy=1.5), judged(17.1, -2.2, vy=1.5)
    assert (early.crossing > 0.7, early.risk > 0.5, early.warning) == (True, True, False)
    assert early.time_to_conflict_s == pytest.approx(2.0, abs=0.21)
    assert (late.risk > 0.8, late.warning) == (True, True)


def test_a_vehicle_that_brakes_gently_is_warned_earlier():
    shuttle = new_stage({"braking_mps2": 2.5, "braking_delay_s": 0.5})
    assert watched(shuttle, 24.1, -3.5, vy=1.5)[-1].warning


def test_the_state_says_so_if_the_vehicle_cannot_stop_within_the_horizon():
    slow, fast = (new_stage({"braking_mps2": 1}).process(tracks(9, 9, speed=s)) for s in (7, 8))
    assert (slow.state, fast.state) == (State.OK, State.DEGRADED)
    assert "4.3 s ahead" in fast.state_reason


def test_someone_already_in_the_way_is_warned_of_long_before():
    user = judged(38, 0.3)
    assert (user.warning, user.time_to_conflict_s > 3) == (True, True)


def test_someone_who_is_across_long_before_crosses_but_is_no_risk():
    user = judged(40, -1, vy=2.0)
    assert (user.crossing > 0.95, user.risk < 0.05, user.warning) == (True, True, False)
    assert user.time_to_conflict_s == np.inf


def test_someone_walking_along_the_pavement_is_neither():
    user = judged(15, -5, vx=1.4)
    assert (user.crossing < 0.1, user.risk < 0.05, user.warning) == (True, True, False)


def test_a_stopped_car_still_gets_crossing_probabilities():
    user = judged(12, -3, vy=1.4, speed=0.0)
    assert (user.crossing > 0.8, user.warning) == (True, False)


def test_a_fast_car_does_not_leap_over_a_person():
    assert min(judged(x, 0, speed=45.0).risk for x in np.arange(20, 30, 0.7)) > 0.97


def test_the_corridor_follows_a_turn_and_reverses():
    on_the_arc = 25 * np.sin(0.6), 25 * (1 - np.cos(0.6))
    assert judged(*on_the_arc, yaw_rate=0.4).warning
    assert not judged(*on_the_arc).warning
    assert not judged(22, 0, yaw_rate=0.4).warning
    assert judged(-5, 0, speed=-2.0).warning
    assert judged(10, 0, speed=-2.0).crossing < 0.05


def test_a_warning_stays_up_while_the_person_is_in_the_corridor_and_then_clears():
    stage = new_stage()
    moments = [
        tracks(16, -1),
        tracks(15, -1),
        tracks(12, 0, speed=0.0),
        tracks(12, 2.5, vy=1.4, speed=0.0),
    ]
    assert [stage.process(each).road_users[0].warning for each in moments] == [
        False,
        True,
        True,
        False,
    ]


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
    x_m, y_m = centres.T.astype(np.float32)[..., None]
    assert swept.contains(x_m, y_m).all()
    assert swept.meets_car(x_m, y_m, times_s, np.arange(len(times_s))).all()


@pytest.mark.parametrize("seed", range(5))
def test_drawn_positions_have_the_published_spread(seed):
    random = np.random.default_rng(seed)
    root, mean_m = random.normal(0, 1, (2, 2)), random.normal(0, 5, 2)
    spread_m2 = root @ root.T
    points_m = np.array(drawn_m(mean_m, spread_m2[[0, 0, 1], [0, 1, 1]]))
    np.testing.assert_allclose(points_m.mean(axis=1), mean_m, atol=0.05 * np.abs(root).max())
    np.testing.assert_allclose(np.cov(points_m), spread_m2, atol=0.05 * spread_m2.max())


@pytest.mark.parametrize("seed", range(10))
def test_crossing_is_the_weighted_share_of_each_path_in_the_corridor(seed):
    random, times_s = np.random.default_rng(seed), forecast_times_s(4)
    weights, asides_m, stds_m = random.dirichlet([1] * 3), *random.uniform(0.3, 3, (2, 3))
    means_m = np.column_stack([np.full(3, 22), asides_m]) @ CAR[:2, :2].T + CAR[:2, 3]
    paths = (
        each[None, :, None].repeat(21, 2) for each in (means_m, np.outer(stds_m**2, [1, 0, 1]))
    )
    conflicts = find_conflicts(Forecast(weights[None], *paths, None), times_s, corridor(10), CAR)
    inside = norm.cdf(1.45, asides_m, stds_m) - norm.cdf(-1.45, asides_m, stds_m)
    assert [*conflicts.crossing, *conflicts.risk] == pytest.approx([weights @ inside] * 2, abs=0.04)


def test_a_person_waiting_at_the_kerb_may_cross_and_one_far_from_it_hardly():
    at_kerb, far = judged(15, -1.9, speed=0.0), judged(15, -9, speed=0.0)
    assert far.crossing < 0.005 < at_kerb.crossing < 0.5


def test_without_the_cars_motion_paths_are_the_filters_alone():
    person = tracks(10, 5, vx=1.4)
    person = replace(person, context=replace(person.context, ego=EgoState()))
    (user,) = new_stage().process(person).road_users
    ((path,), state) = user.paths, person.states[0]
    np.testing.assert_allclose(path.positions_m[-1], state[:2] + 4 * state[2:])
    assert (path.weight, user.motion_state.name) == (1, "UNKNOWN")


def test_a_crosswalk_draws_paths_and_intent_only_where_the_map_is_known(tmp_path):
    file = tmp_path / "crosswalks.csv"
    corners = np.array([(13, -4), (17, -4), (17, 4), (13, 4)]) @ CAR[:2, :2].T + CAR[:2, 3]
    file.write_text("id;x;y\n" + "".join(f"A;{x + 5e5};{y + 5e6}\n" for x, y in corners))
    on_map = np.eye(4)
    on_map[:2, 3] = -5e5, -5e6
    plain, off_map, cued = (
        watched(new_stage(**settings), 15, -5.5, vy=0.5, speed=0.0, ego=ego)[-1]
        for settings, ego in [
            ({}, {"map_pose": on_map}),
            ({"crosswalks_file": str(file)}, {}),
            ({"crosswalks_file": str(file)}, {"map_pose": on_map}),
        ]
    )
    assert (off_map.crossing, off_map.road_crossing_intent) == (
        plain.crossing,
        plain.road_crossing_intent,
    )
    assert cued.crossing > plain.crossing
    assert cued.road_crossing_intent > plain.road_crossing_intent
    assert sum(path.weight for path in cued.paths) == pytest.approx(1)


@pytest.mark.parametrize(
    "rows", ["A,0,0\nA,1,1", "A,0,0\nA,900,0\nA,0,3", "A,0,0\nA,3,3\nA,3,0\nA,0,3"]
)
def test_a_crosswalk_that_is_no_polygon_is_refused_by_name(tmp_path, rows):
    (file := tmp_path / "crosswalks.csv").write_text(f"id,x,y\n{rows}")
    with pytest.raises(UserError, match="crosswalk 'A' needs"):
        new_stage(crosswalks_file=str(file))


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
