"""The tracking stage on made-up observations."""

from dataclasses import replace

import numpy as np
import pytest

from vru_perception.base.arrays import APPEARANCE_SIZE
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import rotation_2d
from vru_perception.base.limits import MAX_OBJECTS
from vru_perception.fusion.observations import Observations, Sighting
from vru_perception.sensors.sets import EgoState, SensorHealth, SensorKind, SetContext
from vru_perception.settings import TrackingSettings
from vru_perception.tracking.measurements import Measurements
from vru_perception.tracking.stage import TrackingStage

UNKNOWN, PEDESTRIAN, CYCLIST = RoadUserClass
RED, BLUE = np.eye(2, APPEARANCE_SIZE) * 0.9 + np.eye(1, APPEARANCE_SIZE, 2) * np.sqrt(1 - 0.9**2)


def ranged(x, y, score=0.8, kind=PEDESTRIAN, **more):
    """A box with the LiDAR's range; of unknown kind, a cluster alone."""
    box = None if kind == UNKNOWN else np.ones(4)
    return Sighting(
        0, np.array([x, y, 0.85]), 0.01 * np.eye(2), 1.7, score, kind, 1, box_px=box, **more
    )


def unranged(x, y, scale=1.0, score=0.8):
    """By a camera at the origin, which takes the person for `scale` times their height."""
    camera, height = np.array([0, 0, 1.5]), 1.7 * scale
    sight = scale * (np.array([x, y, 0.85]) - camera)
    axes = rotation_2d(np.arctan2(sight[1], sight[0]))
    noise = axes @ np.diag([0.15 * np.hypot(*sight[:2]), 0.15]) ** 2 @ axes.T
    return Sighting(
        0, camera + sight, noise, height, score, PEDESTRIAN, 1, False, sight / height, np.ones(4)
    )


def observations(t, sightings, epoch=0, has_data=True):
    sensors = [SensorHealth("sensor", SensorKind.LIDAR, contributed=has_data)]
    context = SetContext(round(t * 1e9), 0, epoch, "odom", EgoState(known=True), sensors)
    seen = Observations.of(context, sightings)
    seen.stamps_ns[:] = context.stamp_ns
    return seen


def run(see, seconds, period=0.1):
    stage = TrackingStage(TrackingSettings())
    times = np.round(np.arange(round(seconds / period)) * period, 6)
    return [stage.process(observations(t, see(t))) for t in times]


def ids(outputs):
    return {name for tracks in outputs for name in tracks.ids.tolist()}


def counts(outputs):
    return [len(tracks.ids) for tracks in outputs]


@pytest.mark.parametrize("period", [0.03, 0.1, 0.7])
@pytest.mark.parametrize(("score", "unreported"), [(0.5, 2), (0.6, 1), (0.99, 1)])
@pytest.mark.parametrize(("sense", "x"), [(ranged, 10), (unranged, 10), (unranged, 60)])
@pytest.mark.parametrize("speed", [0, 1.5, 6])
def test_anyone_is_reported_within_three_sets_at_any_rate(
    period, score, unreported, sense, x, speed
):
    outputs = run(lambda t: [sense(x, speed * t, score=score)], 8 * period, period)
    assert counts(outputs) == [0] * unreported + [1] * (8 - unreported)
    assert ids(outputs) == {1}


def test_weak_boxes_continue_a_track_but_start_none():
    assert ids(run(lambda t: [ranged(10, t, score=0.45)], 3)) == set()
    outputs = run(lambda t: [ranged(10, t, score=0.8 if t < 0.5 else 0.35)], 3)
    assert counts(outputs)[1:] == [1] * 29
    assert outputs[-1].existence < outputs[4].existence


def test_a_doubtful_shape_does_not_become_certain_by_being_seen_often():
    last = run(lambda t: [ranged(10, 0, 0.6, UNKNOWN), ranged(10, 5, 0.3, UNKNOWN)], 10)[-1]
    assert last.existence.tolist() == pytest.approx([0.6], abs=0.02)


def test_a_shape_that_travels_is_likelier_a_person():
    last = run(lambda t: [ranged(5, 0, 0.6, UNKNOWN), ranged(15, t, 0.6, UNKNOWN)], 3)[-1]
    assert last.existence[1] > last.existence[0] + 0.1


def test_scattered_clutter_gives_nobody():
    random = np.random.default_rng(0)
    outputs = run(lambda t: [ranged(*random.uniform(-40, 40, 2), score=0.6)], 20)
    assert np.mean(counts(outputs)) < 0.05


def test_the_class_and_the_id_outlast_a_class_flip():
    outputs = run(lambda t: [ranged(10, 2 * t, kind=PEDESTRIAN if 1 <= t < 1.4 else CYCLIST)], 2)
    assert ids(outputs) == {1}
    assert min(tracks.cyclist_probability[0] for tracks in outputs[1:]) > 0.5


def test_a_lasting_change_of_class_is_followed_under_the_same_id():
    outputs = run(lambda t: [ranged(10, t, kind=CYCLIST if t < 1 else PEDESTRIAN)], 3)
    assert ids(outputs) == {1}
    assert outputs[-1].cyclist_probability < 0.1


@pytest.mark.parametrize(
    ("kind", "speed", "rides"),
    [(UNKNOWN, 1.5, False), (UNKNOWN, 5, True), (PEDESTRIAN, 3, False), (PEDESTRIAN, 6, True)],
)
def test_speed_tells_of_a_bicycle(kind, speed, rides):
    last = run(lambda t: [ranged(10, speed * t, kind=kind)], 2)[-1]
    assert (last.cyclist_probability[0] > 0.5) == rides


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("speed", [0, 1.4, 5])
@pytest.mark.parametrize("sense", [ranged, unranged])
def test_the_id_outlasts_a_two_second_occlusion(sense, speed, seed):
    random = np.random.default_rng(seed)

    def see(t):
        return [] if 2 <= t < 4.05 else [sense(*random.normal([25, speed * (t - 3)], 0.08))]

    outputs = run(see, 5)
    assert ids(outputs) == {1}
    assert counts(outputs)[24:41] == [0] * 17
    assert counts(outputs)[42:] == [1] * 8


def test_someone_behind_another_person_is_reported_for_longer():
    def reported(y):
        return (
            sum(counts(run(lambda t: [ranged(10, 0), ranged(14, y)][: 1 + (t < 1)], 4))[10:]) - 30
        )

    assert reported(y=3) <= 3
    assert reported(y=0) == 9


def test_appearance_tells_apart_two_who_change_places_while_hidden():
    def see(t):
        y = 0.4 if t < 1 else -0.4
        return (
            [] if 1 <= t < 3 else [ranged(10, y, appearance=RED), ranged(10, -y, appearance=BLUE)]
        )

    outputs = run(see, 3.5)
    before, after = (
        dict(zip(tracks.observation_rows, tracks.ids, strict=True)) for tracks in outputs[9::25]
    )
    assert before == after


def test_a_stranger_does_not_inherit_a_lost_id():
    outputs = run(
        lambda t: [] if 1 <= t < 3 else [ranged(10, 0, appearance=BLUE if t > 2 else RED)], 4
    )
    assert outputs[-1].ids.tolist() == [2]


@pytest.mark.parametrize("seed", range(4))
def test_two_who_pass_each_other_keep_their_ids(seed):
    random = np.random.default_rng(seed)
    outputs = run(
        lambda t: [
            ranged(*random.normal([10 + 0.25 * s, 1.4 * s * (t - 2)], 0.08)) for s in (1, -1)
        ],
        4,
    )
    assert len({(*tracks.ids[tracks.observation_rows.argsort()],) for tracks in outputs[1:]}) == 1


def test_two_tracks_do_not_stay_on_one_body():
    def see(t):
        return (
            [ranged(10, 0), ranged(10.2, 0)] if t < 1 else [ranged(10 + round(10 * t) % 2 / 5, 0)]
        )

    assert counts(run(see, 3))[12:] == [1] * 18


@pytest.mark.parametrize("scale", [0.8, 1.25])
def test_a_cameras_bias_is_neither_averaged_away_nor_taken_for_motion(scale):
    outputs = run(lambda t: [unranged(20, 0, scale) if t < 5 else ranged(20, 0)], 6)
    assert abs(outputs[49].states[0, 0] - 20) < 2 * np.sqrt(outputs[49].covariances[0, 0, 0])
    assert outputs[51].states[0, 0] == pytest.approx(20, abs=0.1)
    assert max(np.hypot(*tracks.states[0, 2:]) for tracks in outputs[1:]) < 0.3
    assert ids(outputs) == {1}


def test_a_height_learnt_by_lidar_steadies_the_camera_that_takes_over():
    outputs = run(lambda t: [ranged(20, 0) if t < 2 else unranged(20, 0, 1.25)], 4)
    assert outputs[21].states[0, 0] < 21.5
    assert max(np.hypot(*tracks.states[0, 2:]) for tracks in outputs[1:]) < 0.3
    assert ids(outputs) == {1}


def test_a_set_without_data_predicts_and_changes_nothing():
    plain, asked = TrackingStage(TrackingSettings()), TrackingStage(TrackingSettings())
    for t in np.arange(15) / 10:
        ahead = asked.process(observations(t + 0.5, [], has_data=False))
        expected, actual = (s.process(observations(t, [ranged(10, t)])) for s in (plain, asked))
        np.testing.assert_array_equal(actual.states, expected.states)
    assert ahead.states[0, 1] == pytest.approx(1.9, abs=0.15)
    assert ahead.observation_rows.tolist() == [-1]


def test_a_new_epoch_clears_the_tracks_and_reuses_no_id():
    stage = TrackingStage(TrackingSettings(), next_id=7)
    outputs = [stage.process(observations(n / 10, [ranged(10, 0)], epoch=n // 3)) for n in range(6)]
    assert [tracks.ids.tolist() for tracks in outputs] == [[], [7], [7], [], [8], [8]]
    assert [tracks.settled for tracks in outputs] == [False, False, True] * 2


def test_past_the_limit_the_nearest_are_kept():
    crowd = [ranged(2 + 2 * x, 2 * y) for x in range(26) for y in range(20)]
    last = run(lambda t: crowd, 0.2)[-1]
    distances = sorted(np.hypot(*each.position_m[:2]) for each in crowd)
    assert last.context.objects_cut == len(crowd) - MAX_OBJECTS
    np.testing.assert_allclose(np.hypot(*last.states[:, :2].T), distances[:MAX_OBJECTS])


def test_a_tilted_car_leaves_no_negative_variance_in_a_cameras_sighting():
    random = np.random.default_rng(0)
    seen = observations(0, [unranged(*random.uniform(2, 40, 2)) for _ in range(50)])
    tilted = replace(seen, stretches=seen.stretches + random.normal(0, 0.5, (50, 3)))
    measured = Measurements.of(tilted, 0.5)
    assert np.linalg.eigvalsh(measured.jitter_m2).min() > 0
    assert np.linalg.eigvalsh(measured.bias_m2).min() > 0
