import json
from collections import Counter
from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.base.braking import Braking
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import invert, transform, yaw_of
from vru_perception.cli.evaluations.scenarios import SENSOR_SETS, describe
from vru_perception.cli.main import main
from vru_perception.intent.scene import SafeSpeed, State
from vru_perception.lab.evaluation.drive import scenes_of
from vru_perception.lab.evaluation.scenario_rigs import Rigs, rig_settings
from vru_perception.lab.evaluation.scenario_scores import Referee, Truth, summarise
from vru_perception.lab.simulation.encounter import LEAD_S, TIMES_S
from vru_perception.lab.simulation.faults import Faults
from vru_perception.lab.simulation.obeying import ObeyingDrive
from vru_perception.lab.simulation.scenario import (
    HARD,
    LIGHTS,
    SHIPPED,
    SPEEDS_KMH,
    Run,
    Scenario,
    load_scenario,
    plan_runs,
)
from vru_perception.lab.simulation.staging import encounter_of, stage
from vru_perception.lab.simulation.world import START_NS, frame_stamps_ns
from vru_perception.sensors.sets import EgoState
from vru_perception.settings import DetectionSettings, Settings, VehicleSettings

SUITE = [load_scenario(name) for name in SHIPPED if name not in HARD]
# The scored seed is 0.
SEED = 100
BUMPER_M, HALF_WIDTH_M = 3.6, 0.95
CROSSING = "person: adult\nmoves: from_right\nspeed_kmh: 5\n"
VARIATIONS = [
    Scenario(name="a", person="adult", moves="from_left", speed_kmh=5, turn="right"),
    Scenario(name="b", person="cyclist", moves="from_left", speed_kmh=15, impact=0.75),
    Scenario(name="c", person="child", moves="ahead", speed_kmh=0, impact=0),
    Scenario(name="d", person="cyclist", moves="from_right", speed_kmh=12, turn="right"),
]


def encounter(name, speed_kmh, twin=None):
    return encounter_of(Run(load_scenario(name), speed_kmh, "day", SEED, twin))


@pytest.mark.parametrize("scenario", SUITE + VARIATIONS, ids=lambda scenario: scenario.name)
def test_each_run_collides_and_its_twins_keep_their_distance(scenario):
    for speed_kmh in (20, 60):
        run = Run(scenario, speed_kmh, "day", SEED)
        hit = encounter_of(run)
        assert hit.gaps_m().min() == 0
        assert hit.contact_s == pytest.approx(LEAD_S, abs=0.3 if scenario.turn else 0.02)
        for twin in scenario.possible_twins:
            harmless = encounter_of(replace(run, twin=twin))
            gap_m = harmless.gaps_m().min()
            assert np.array_equal(harmless.car_at(3).pose, hit.car_at(3).pose)
            if twin == "across":
                assert gap_m > 1.5
            else:
                assert gap_m == pytest.approx({"stops": 2, "alongside": 1}[twin], abs=0.03)


def test_the_twin_that_stops_is_on_the_same_course_until_it_slows():
    hit, twin = encounter("adult_near_side", 40), encounter("adult_near_side", 40, "stops")
    assert twin.person_m[TIMES_S < 1.3] == pytest.approx(hit.person_m[TIMES_S < 1.3], abs=0.01)
    assert twin.person_m[-1, 1] == pytest.approx(-HALF_WIDTH_M - 2 - 0.15, abs=0.01)
    assert np.interp(LEAD_S, TIMES_S, hit.person_m[:, 1]) == pytest.approx(-0.475, abs=0.01)


def test_the_twin_that_is_across_leaves_the_path_two_seconds_before_the_car():
    y_m = encounter("adult_near_side", 40, "across").person_m[:, 1]
    assert np.interp(LEAD_S - 2, TIMES_S, y_m) == pytest.approx(HALF_WIDTH_M + 0.15, abs=0.03)


def test_the_last_moment_to_warn_follows_the_stopping_distance():
    straight, turning = encounter("cyclist_ahead", 60), encounter("turn_across_adult", 60)
    assert LEAD_S - straight.last_warning_s(0.3, 8) == pytest.approx(1.342, abs=0.015)
    assert LEAD_S - straight.last_warning_s(0.5, 4) == pytest.approx(2.583, abs=0.015)
    assert turning.contact_s - turning.last_warning_s(0.3, 8) == pytest.approx(0.647, abs=0.015)


def test_a_turning_car_reports_the_rates_of_its_pose():
    turning = encounter("turn_across_adult", 50)
    for time_s in (0.5, 3.0, 4.0, 5.4):
        before, after = turning.car_at(time_s), turning.car_at(time_s + 0.01)
        step = invert(before.pose) @ after.pose
        assert step[:2, 3] / 0.01 == pytest.approx([before.speed_mps, 0], abs=0.05)
        assert yaw_of(step) / 0.01 == pytest.approx(before.yaw_rate_radps, abs=0.01)
    assert yaw_of(after.pose) == pytest.approx(np.pi / 2)


def test_the_suite_is_balanced_and_a_part_of_it_holds_the_same_runs():
    groups = plan_runs(SUITE, SPEEDS_KMH, LIGHTS, [0])
    runs = [run for run, _twin in groups]
    assert len({(run.scenario.name, run.light) for run in runs}) == len(SUITE) * 3
    assert set(Counter((run.speed_kmh, run.light) for run in runs).values()) == {2, 3}
    assert len({run.scene_seed for run in runs}) == 40
    assert plan_runs(SUITE[3:4], [50], LIGHTS, [0])[0] in groups
    full = [group[0] for group in plan_runs(SUITE, SPEEDS_KMH, LIGHTS, [0], full=True)]
    assert {(run.scenario, run.speed_kmh, run.light) for run in full} == set(
        product(SUITE, SPEEDS_KMH, LIGHTS)
    )


def outcome(warnings, *, harmless=False, in_sight_s=0.0, state=State.OK):
    """The person stands 30 m ahead. Warnings are (time, id, x, y)."""
    place_m = np.tile([30.0, 0.0], (len(TIMES_S), 1))
    referee = Referee(Truth(harmless, 4.0, in_sight_s, {"emergency": 3, "gentle": 2}, place_m))
    for time_s, user_id, *xy_m in warnings:
        context = SimpleNamespace(stamp_ns=START_NS + to_ns(time_s), ego=EgoState())
        user = SimpleNamespace(id=user_id, position_m=np.array(xy_m), warning=True)
        scene = {"context": context, "road_users": [user], "state": state}
        referee.watch(SimpleNamespace(**scene, safe_speed=SafeSpeed()))
    return referee.outcome()


def test_a_late_warning_counts_against_the_state_only_if_that_was_ok():
    late = [(2.9, 2, 5, 5), (3.5, 1, 30, 0)]
    runs = [outcome(late), outcome(late, state=State.DEGRADED), outcome([(2.9, 1, 30, 0)])]
    assert summarise(runs)["late_while_ok"] == 1


@pytest.mark.parametrize("name", HARD)
def test_each_hard_run_collides_on_a_street_and_its_twins_do_not(name):
    scenario = load_scenario(name)
    for hit, *twins in plan_runs([scenario], None, ["day"], [SEED], full=True):
        assert hit.speed_kmh in scenario.car_speeds_kmh
        assert encounter_of(hit).contact_s == pytest.approx(LEAD_S, abs=0.02)
        assert min(encounter_of(twin).gaps_m().min() for twin in twins) > 0.95


def test_a_reversing_car_meets_the_child_with_its_rear_bumper():
    backing = encounter("reversing_at_child", 10)
    car = backing.car_at(LEAD_S)
    assert car.speed_mps == pytest.approx(-10 / 3.6)
    assert transform(invert(car.pose), np.append(backing.impact_m, 0))[0] == pytest.approx(
        -1.0 - 0.15
    )


@pytest.mark.parametrize(
    ("name", "tops_m"),
    [("adult_falls", (1.6, 0.3)), ("adult_lying", (0.3, 0.3)), ("adult_crouching", (1.0, 1.0))],
)
def test_a_posture_has_its_height_before_and_after_the_fall(name, tops_m):
    _, world = stage(Run(load_scenario(name), 20, "day", SEED))
    heights_m = [world.people_at(time_s)[0].body_points_m[:, 2].max() for time_s in (1, 2.5)]
    assert heights_m == pytest.approx(tops_m, abs=0.25)


def test_faults_begin_after_the_sensors_have_worked():
    faults = Faults(("frozen_lidar", "blocked_lidar", "covered_camera"))
    points, image = np.array([[9.0, 1, 0, 0], [1, 9, 0, 0]]), np.full((4, 10, 3), 200, np.uint8)
    assert [faults.shown_s(name, 3) for name in ("lidar", "camera")] == [0.5, 3]
    assert [len(faults.scan(points, time_s)) for time_s in (0.4, 0.6)] == [2, 1]
    assert [(faults.picture(image, time_s) == 200).mean() for time_s in (0.4, 0.6)] == [1, 0.4]


def test_only_a_timely_warning_for_the_person_counts():
    outcomes = [
        outcome([(1.5, 1, 33, 0), (2.5, 1, 30, 0)]),
        outcome([(2.9, 1, 30, 0)], in_sight_s=2.5),
        outcome([(1.0, 2, 30, 2), (3.1, 1, 30, 0)]),
        outcome([]),
        outcome([(2.9, 1, 30, 0)], in_sight_s=2.6),
        outcome([(1.0, 1, 30, 0), (1.1, 1, 30, 0), (2.0, 7, 5, 5)], harmless=True),
        outcome([], harmless=True),
    ]
    verdicts = [each["emergency"] for each in outcomes[:5]]
    assert verdicts == ["in time", "in time", "late", "late", "left out"]
    assert (outcomes[0]["lead_s"], outcomes[0]["first_detection_m"]) == (2.5, 30)
    figures = summarise(outcomes)
    assert (figures["warned_in_time"], figures["runs_left_out"]) == (0.5, 1)
    assert (figures["false_warnings"], figures["stray_warnings"]) == (2, 1)
    gentle = {"warned_in_time": pytest.approx(1 / 3), "runs_counted": 3, "runs_left_out": 2}
    assert figures["gentle_braking"] == gentle


def test_parked_cars_hide_the_child_until_it_is_nearly_past_them():
    staged, world = stage(Run(load_scenario("child_behind_cars"), 40, "day", SEED))
    in_sight_s = Truth.of(staged, world, harmless=False).in_sight_s
    child = world.people_at(in_sight_s)[0]
    assert child.height_m < 1.3
    assert -3.0 < child.pose[1, 3] < -1.95
    at_contact = invert(world.car_at(LEAD_S).pose)
    centre_m = transform(at_contact, world.people_at(LEAD_S)[0].centre_m)
    assert centre_m[:2] == pytest.approx([BUMPER_M + 0.25, 0], abs=0.02)


def test_shared_detection_gives_what_replaying_the_bag_gives(tmp_path):
    options = f"--scenario cyclist_ahead --speed-kmh 25 --seed {SEED} --duration-s 0.4"
    assert main(["simulate", "--out", str(tmp_path / "bag"), *options.split()]) == 0
    _, world = stage(Run(load_scenario("cyclist_ahead"), 25, "day", SEED))
    settings = Settings(detection=DetectionSettings(threads=1))
    rigs = Rigs(world, settings, list(SENSOR_SETS.values()))
    results = [result for stamp_ns in frame_stamps_ns(0.4) for result in rigs.step(stamp_ns)]

    def rows(scenes):
        users = [(scene.context.stamp_ns, user) for scene in scenes for user in scene.road_users]
        return np.array([[ns - START_NS, *user.position_m, user.risk] for ns, user in users])

    for name, topics in {"no_lidar": {"lidar": "none"}, "no_thermal": {"thermal": "none"}}.items():
        shared = rows(result.scene for sensors, result in results if sensors == SENSOR_SETS[name])
        with BagReader(tmp_path / "bag") as bag:
            replayed = rows(scenes_of(bag, settings_for_bag(bag, settings, topics)))
        assert len(shared) > 0
        assert shared == pytest.approx(replayed, abs=1e-3)


def test_a_users_scenario_is_warned_in_time_and_its_twin_is_not(tmp_path, capsys):
    file = tmp_path / "walker.yaml"
    file.write_text(CROSSING + "twins: across\n", encoding="utf-8-sig", newline="\r\n")
    options = f"--speed-kmh 25 --sensors no_cameras --seed {SEED} --jobs 1 --json"
    assert main(["eval", "scenarios", "--scenario", str(file), *options.split()]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["warned_in_time"], figures["runs_counted"], figures["twins"]) == (1, 1, 1)
    assert figures["false_warnings"] == 0
    summary = figures["by_scenario"]["walker"]["no_cameras"]
    assert summary["first_detection_s"] >= summary["lead_s"] > 0.73
    assert "Warned in time: 1 of 1" in describe(figures)
    assert (figures["collisions_at_safe_speed"], figures["runs_at_safe_speed"]) == (0, 1)
    assert figures["runs"][0]["obeying"]["approach_kmh"] > 15
    assert figures["free_speed_kmh"] > 40


def obeyed(name, limit_mps):
    drive = ObeyingDrive(encounter(name, 50), Braking(0.3, 8.0))
    drive.tell(0.0, limit_mps)
    time_s = 0.0
    while not drive.is_over:
        drive.advance_to(time_s := time_s + 0.1)
    return drive


@pytest.mark.parametrize("name", ["child_behind_cars", "turn_across_adult", "reversing_at_child"])
def test_a_car_that_only_drives_slowly_still_hits_the_person(name):
    assert obeyed(name, 4.0).impact_mps == pytest.approx(4.0)


def test_a_car_that_is_told_to_stop_needs_its_stopping_distance():
    drive = obeyed("adult_ahead", 0.0)
    way_m = drive.car_at(9).pose[0, 3] - drive.car_at(0).pose[0, 3]
    assert way_m == pytest.approx(Braking(0.3, 8.0).stopping_distance_m(50 / 3.6), abs=0.15)
    assert np.isnan(drive.impact_mps)


def test_the_simulated_car_keeps_its_size_and_takes_the_configured_braking():
    given = Settings(vehicle=VehicleSettings(width_m=3, braking_mps2=2))
    vehicle = rig_settings(given, SENSOR_SETS["all"]).vehicle
    assert (vehicle.width_m, vehicle.braking_mps2) == (1.9, 2)


@pytest.mark.parametrize("light", ["night", "fog"])
def test_all_sensors_warn_in_time_for_someone_in_the_lane(light):
    staged, world = stage(Run(load_scenario("adult_ahead"), 25, light, SEED))
    truth = Truth.of(staged, world, harmless=False)
    settings = Settings(detection=DetectionSettings(threads=1))
    rigs, referee = Rigs(world, settings, [SENSOR_SETS["all"]]), Referee(truth)
    # Only the last second in which a warning is of use, to keep the test short.
    for stamp_ns in frame_stamps_ns(truth.last_warning_s["emergency"])[-10:]:
        for _, result in [] if referee.has_verdict else rigs.step(stamp_ns):
            referee.watch(result.scene)
    assert referee.outcome()["emergency"] == "in time"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (CROSSING + "hiden_by: cars", "", "did you mean hidden_by"),
        ("person: dog\nmoves: ahead\nspeed_kmh: 5", "", "person is 'dog'"),
        ("", "", "person is missing"),
        ("- a list", "", "key: value"),
        (CROSSING + "twins: alongside", "", "is stops or across"),
        (CROSSING + "waits_at_m: 1", "--full", "is not harmless"),
        ("person: cyclist\nmoves: ahead\nspeed_kmh: 25", "", "never catches up"),
        (CROSSING, "--speed-kmh nan", "must be 5 to 120"),
        (CROSSING, "--seed -1", "must be 0 or more"),
        (CROSSING, "--jobs 0", "must be 1 or more"),
        (CROSSING, "--scenario no_such", "adult_ahead"),
    ],
)
def test_mistakes_are_named_before_anything_runs(text, options, cause, tmp_path, capsys):
    (file := tmp_path / "mine.yaml").write_text(text)
    assert main(["eval", "scenarios", "--scenario", str(file), *options.split()]) == 2
    assert cause in capsys.readouterr().err
