"""The shipped models of paths and of road-crossing intent."""

import json
from dataclasses import replace

import numpy as np
import pytest
from synthetic_rig import Person, Rig
from walkers import judged, new_stage, tracks, watched

from vru_perception.base.geometry import rotation_2d
from vru_perception.intent.forecast import Forecast, Forecaster, forecast_times_s, steady_forecast
from vru_perception.intent.scene import MotionState
from vru_perception.lab.datasets.filtering import estimated_noises_m2
from vru_perception.lab.datasets.track_files import motion_at_ends
from vru_perception.lab.datasets.walks import Walk
from vru_perception.lab.evaluation.forecasts import TIMES_S, in_region
from vru_perception.lab.evaluation.probabilities import scores

PAST_S = np.arange(-25, 1) / 10


def forecast_of(*paths_m, horizon_s=4):
    motion = motion_at_ends([Walk(PAST_S, path_m) for path_m in paths_m])
    return Forecaster().forecast(motion, forecast_times_s(horizon_s))


def along_x(speeds_mps):
    return np.column_stack([np.cumsum(speeds_mps + 0 * PAST_S) / 10, 0 * PAST_S])


@pytest.mark.parametrize("seed", range(5))
def test_forecasts_turn_and_move_with_the_frame(seed):
    random = np.random.default_rng(seed)
    paths_m = random.normal(0, 2, (4, 1, 2)) + np.cumsum(random.normal(0.1, 0.03, (4, 26, 2)), 1)
    turn, shift_m = rotation_2d(random.uniform(0, 6)), random.normal(0, 1e6, 2)
    here, there = forecast_of(*paths_m), forecast_of(*(paths_m @ turn.T + shift_m))
    np.testing.assert_allclose(there.weights, here.weights, atol=1e-4)
    np.testing.assert_allclose(there.means_m, here.means_m @ turn.T + shift_m, rtol=0, atol=1e-3)
    square = [[0, 1], [1, 2]]
    turned = turn @ here.covariances_m2[..., square] @ turn.T
    np.testing.assert_allclose(there.covariances_m2[..., square], turned, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_any_track_gets_weights_that_sum_to_one_and_proper_covariances(seed):
    random = np.random.default_rng(seed)
    scales_m = 10 ** random.uniform(-4, 3, (30, 1, 1))
    forecast = forecast_of(*np.cumsum(random.normal(size=(30, 26, 2)), 1) * scales_m, horizon_s=10)
    xx, xy, yy = np.moveaxis(forecast.covariances_m2, -1, 0)
    assert np.isfinite(forecast.means_m).all() and (xx > 0).all() and (xx * yy > xy**2).all()
    np.testing.assert_allclose(forecast.weights.sum(axis=1), 1, atol=1e-5)
    assert (forecast.weights.argmax(axis=1) == 0).all()


def test_the_correction_fades_smoothly_into_the_filters_forecast():
    times_s, gaps_m = forecast_times_s(4), []
    for speed_mps in np.arange(9, 15, 0.25):
        motion = motion_at_ends([Walk(PAST_S, along_x(speed_mps), is_cyclist=True)])
        steady = steady_forecast(motion.states, motion.covariances, times_s)
        gaps_m.append(np.abs(Forecaster().forecast(motion, times_s).means_m - steady.means_m).max())
    assert gaps_m[-1] == 0
    assert np.abs(np.diff(gaps_m)).max() < 0.15 * max(gaps_m)


@pytest.mark.parametrize(
    ("speeds_mps", "expected"),
    [
        (0, MotionState.WAITING),
        ((0.9 + PAST_S).clip(min=0), MotionState.STARTING),
        (1.4, MotionState.MOVING),
        ((0.6 - 0.7 * PAST_S).clip(max=1.4), MotionState.STOPPING),
    ],
)
def test_each_motion_state_is_recognised(speeds_mps, expected):
    assert forecast_of(along_x(speeds_mps)).motion_probabilities.argmax() + 1 == expected


def test_someone_who_slows_is_not_sent_on_at_their_speed():
    path_m = along_x((0.7 - 0.7 * PAST_S).clip(max=1.4))
    assert 0 < forecast_of(path_m).means_m[0, 0, -1, 0] - path_m[-1, 0] < 0.7 * 4 * 0.7


def test_a_vague_velocity_is_not_called_motion():
    person = tracks(10, 5)
    person.covariances[0, 2:, 2:] = 25 * np.eye(2)
    assert new_stage().process(person).road_users[0].motion_state == MotionState.UNKNOWN


def test_the_stage_gives_several_paths_likeliest_first_at_any_rate():
    at_10, at_30 = (judged(15, -5, vx=1.4, rate=rate) for rate in (10, 30))
    weights = [path.weight for path in at_10.paths]
    assert len(weights) > 2 and weights == sorted(weights, reverse=True)
    assert len(at_10.paths[0].positions_m) * at_10.paths[0].step_s == pytest.approx(4)
    np.testing.assert_allclose(at_30.paths[0].positions_m, at_10.paths[0].positions_m, atol=0.01)


def test_history_does_not_outlive_a_jump_in_time():
    stage = new_stage()
    watched(stage, 15, -5, vx=1.4)
    after_jump = tracks(30, 4, stamp_ns=5_100_000_000, epoch=2)
    used, fresh = (each.process(after_jump).road_users[0] for each in (stage, new_stage()))
    np.testing.assert_array_equal(used.paths[0].positions_m, fresh.paths[0].positions_m)


def test_someone_standing_is_likelier_to_cross_if_facing_the_road():
    def crossing(facing_rad):
        stage = new_stage()
        for step in range(11):
            person = tracks(12, -2.5, speed=0.0, stamp_ns=step * 10**8)
            facing = {"facing_rad": np.array([2 + facing_rad]), "facing_std_rad": np.array([0.3])}
            scene = stage.process(replace(person, **facing))
        return scene.road_users[0].crossing

    assert crossing(np.pi / 2) > 2 * crossing(-np.pi / 2)


def test_road_crossing_intent_needs_a_camera_and_is_high_for_someone_stepping_out(drive):
    def intent(person, **rig):
        scenes = drive(Rig([person], **rig).messages(1.0))
        assert np.isnan(scenes[1].road_users[0].road_crossing_intent)
        return scenes[-1].road_users[0].road_crossing_intent

    assert intent(Person(11, 4.2, vy=-1.4)) > 0.5 > intent(Person(22, 9.5, vx=1.4))
    assert np.isnan(intent(Person(11, 4.2, vy=-1.4), rates={"lidar": 10}))


@pytest.mark.parametrize("noise_m", [0.1, 0.6])
def test_a_tracks_noise_is_found_from_its_jitter(noise_m):
    random = np.random.default_rng(0)
    positions_m = along_x(5) + random.normal(0, noise_m, (300, 26, 2))
    positions_m[random.random((300, 26)) < 0.3] = np.nan
    assert np.sqrt(estimated_noises_m2(positions_m)[:, 0, 0]).mean() == pytest.approx(
        noise_m, rel=0.1
    )


def test_a_mixtures_own_samples_lie_in_its_90_percent_region_nine_times_in_ten():
    random, count = np.random.default_rng(0), 3000
    weights, means_m, stds_m = (
        np.array([0.7, 0.3]),
        np.array([[0, 0], [3, 1.0]]),
        np.array([0.2, 1]),
    )
    chosen = random.choice(2, count, p=weights)
    truth_m = random.normal(means_m[chosen], stds_m[chosen, None])[:, None].repeat(len(TIMES_S), 1)
    columns = weights, means_m[:, None], np.outer(stds_m**2, [1, 0, 1])[:, None]
    forecast = Forecast(*(each[None].repeat(count, 0) for each in columns), None)
    assert in_region(forecast, truth_m).mean() == pytest.approx(0.9, abs=0.02)


def test_scores_of_probabilities_equal_those_worked_out_by_hand():
    figures = scores(np.array([0.95, 0.65, 0.65, 0.25]), np.array([True, True, False, False]))
    expected = {"f1": 0.8, "roc_auc": 0.875, "balanced_accuracy": 0.75, "ece": 0.15}
    assert {key: figures[key] for key in expected} == pytest.approx(expected)


@pytest.mark.slow
def test_aschaffenburg_reproduces_the_baseline_and_beats_it(command, dataset):
    figures = json.loads(command("eval", "aschaffenburg", dataset("trajectories"), "--json")[1])
    for name, kalman_m, gain in (("pedestrian", 0.384, 19), ("cyclist", 0.354, 14)):
        assert figures[name]["kalman_ade_m"] == pytest.approx(kalman_m, abs=0.002)
        assert figures[name]["under_kalman_percent"] > gain
        assert 85 <= figures[name]["in_90_region_percent"] <= 95
        assert figures[name]["crossing_ece"] < 0.05


@pytest.mark.slow
def test_jaad_has_the_protocols_windows(command, dataset):
    figures = json.loads(command("eval", "jaad", dataset("jaad"), "--json")[1])
    assert [figures[k] for k in ("all_windows", "beh_windows", "all_positives")] == [
        6732,
        1881,
        1177,
    ]
    assert figures["all_roc_auc"] > 0.92 and figures["all_ece"] <= 0.05


@pytest.mark.slow
def test_forecasts_from_our_tracker_beat_the_kalman_filter(command, dataset):
    words = "eval", "kitti-forecast", dataset("kitti_tracking"), "--split", "tuning", "--json"
    figures = json.loads(command(*words)[1])["pedestrian"]
    assert figures["windows"] > 100 and figures["ade_m"] < figures["kalman_ade_m"]


@pytest.mark.parametrize("name", ["aschaffenburg", "unseen-places", "eth-ucy", "jaad"])
def test_a_folder_without_the_data_is_named(command, tmp_path, name):
    code, _, errors = command("eval", name, tmp_path)
    assert (code, str(tmp_path) in errors) == (2, True)
