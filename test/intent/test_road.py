"""From a scan's kerbs to each person's place."""

from dataclasses import replace

import numpy as np
import pytest
from street_scans import block, scan_of
from synthetic_rig import pose
from walkers import CAR, new_stage, tracks

from vru_perception.base import road_grid
from vru_perception.detection.lidar.survey import survey
from vru_perception.intent.conflicts import find_conflicts
from vru_perception.intent.forecast import Forecast
from vru_perception.intent.places import Places, weights_at_the_kerb
from vru_perception.intent.road_map import RoadMap
from vru_perception.intent.scene import Place
from vru_perception.messages import street
from vru_perception.messages.typestore import build
from vru_perception.sensors.corridor import Corridor
from vru_perception.sensors.sets import EgoState, RoadEvidence, SetContext
from vru_perception.settings import IntentSettings, VehicleSettings

PAVEMENTS = [block((-60, 60), (-9, -3), (0, 0.12)), block((-60, 60), (5, 11), (0, 0.12))]


def evidence_of(*things, turn_per_m=0.0):
    return survey([scan_of(*things)], turn_per_m=turn_per_m).road


@pytest.fixture(scope="module")
def kerbs():
    return evidence_of(*PAVEMENTS)


def said(evidence, *places_m):
    return np.sign(road_grid.values_at(evidence[0].log_odds, np.array(places_m))).tolist()


def seen(evidence, *person, spread_m=0.03, sets=3):
    stage, moment = new_stage(), tracks(*person, speed=0.0, road=evidence)
    covariances = np.diag([spread_m**2, spread_m**2, 0.01, 0.01])[None]
    moment = replace(moment, covariances=covariances, outlines=np.full((1, 4), np.nan))
    return [stage.process(moment) for _ in range(sets)][-1]


def after(road_map, car, evidence=(), speed=0.0, known=True, epoch=0):
    ego = EgoState(known, "", car, speed, 0.0)
    return road_map.update(SetContext(0, 0, epoch, "odom", ego, [], road=list(evidence)))


def test_a_kerb_parts_the_road_from_the_pavement(kerbs):
    for x_m in (9, 14, 20):
        across = [(x_m, y_m) for y_m in (-4.5, -3.4, -2.6, 0, 4.6, 5.4, 6.5)]
        assert said(kerbs, *across) == [-1, -1, 1, 1, 1, -1, -1]


@pytest.mark.parametrize(
    "things", [[], [block((8, 30), (-5, -3), (0, 1.5))], [block((14, 14.6), (-5, -3), (0, 0.12))]]
)
def test_an_open_square_a_lorry_and_a_plank_have_no_kerb(things):
    evidence = evidence_of(*things)
    assert evidence[0].log_odds.min() == 0
    assert said(evidence, (12, 0), (12, -2.5), (12, 4)) == [1, 0, 0]


def test_the_cars_lane_ends_at_a_kerb_across_it_and_soon_in_a_bend():
    junction = evidence_of(block((15, 40), (-30, 30), (0, 0.12)))
    assert said(junction, (10, 0), (20, 0)) == [1, 0]
    assert said(evidence_of(turn_per_m=0.02), (9, 0), (20, 0)) == [1, 0]


@pytest.mark.parametrize(
    ("y_m", "place", "kerb_m"),
    [(-4.5, Place.PAVEMENT, 1.5), (-1, Place.ROAD, 2), (3, Place.ROAD, 2)],
)
def test_each_person_has_a_place_and_a_distance_to_the_kerb(kerbs, y_m, place, kerb_m):
    (user,) = seen(kerbs, 12, y_m).road_users
    assert (user.place, user.kerb_distance_m) == (place, pytest.approx(kerb_m, abs=0.4))


def test_the_place_is_unknown_where_it_is_unsure(kerbs):
    unsure = seen(kerbs, 12, -4.5, sets=1), seen(kerbs, 12, -3, spread_m=1), seen(kerbs, 12, 40)
    assert {scene.road_users[0].place for scene in unsure} == {Place.UNKNOWN}
    assert np.isnan(unsure[2].road_users[0].kerb_distance_m)


def test_someone_on_their_way_across_the_road_means_to_cross_it(kerbs):
    def intent(*person):
        return seen(kerbs, *person).road_users[0].road_crossing_intent

    assert intent(12, -2, 0, 1.4) > 0.9
    assert np.isnan([intent(12, -2, 1.4, 0), intent(12, -5, 0, 1.4)]).all()


def test_the_road_stays_on_the_ground_as_the_car_moves_on_and_turns(kerbs):
    road_map, start = RoadMap(VehicleSettings()), pose(6e5, -5e6, yaw=1.0)
    for _ in range(3):
        after(road_map, start, kerbs)
    road = after(road_map, start @ pose(12, 0, yaw=np.pi / 2))
    places_m = np.array([(-4.0, 0), (-2, 0), (6, 0), (-14, 0)])
    expected = [Place.PAVEMENT, Place.ROAD, Place.PAVEMENT, Place.UNKNOWN]
    assert road_grid.values_at(road, places_m).tolist() == expected
    assert not after(road_map, start, epoch=1).any()


def test_ground_that_was_driven_is_road_and_nothing_is_kept_without_the_cars_motion(kerbs):
    road_map = RoadMap(VehicleSettings())
    road = [after(road_map, pose(x_m), speed=10.0) for x_m in range(10)][-1]
    assert road_grid.values_at(road, np.array([(-8.0, 0), (-8, 2)])).tolist() == [Place.ROAD, 0]
    assert not any(after(road_map, pose(0), kerbs, np.nan, known=False).any() for _ in range(5))


def test_another_sensors_evidence_joins_and_can_undo_the_lidars(kerbs):
    road_map, camera = RoadMap(VehicleSettings()), RoadEvidence("camera", -3 * kerbs[0].log_odds)
    before = [after(road_map, pose(0), kerbs) for _ in range(20)][-1]
    later = [after(road_map, pose(0), [*kerbs, camera]) for _ in range(5)][-1]
    assert ((before == Place.ROAD) == (later == Place.PAVEMENT)).all()


def test_the_messages_hold_the_grid_and_the_places(kerbs):
    scene = seen(kerbs, 12, -4.5)
    grid = build(street.ROAD_TYPE, street.road_fields(scene, "base_link", 0))
    origin, cell_m = grid.info.origin.position, grid.info.resolution
    rows = [int((y_m - origin.y) / cell_m) for y_m in (-14, -4.5, 0)]
    cells = grid.data.reshape(grid.info.height, grid.info.width)
    assert cells[rows, int((12 - origin.x) / cell_m)].tolist() == [-1, 100, 0]
    np.testing.assert_array_equal(street.read_road(grid), scene.road)
    (place,) = build(street.SCENE_TYPE, street.street_fields(scene)).places
    assert (place.id, place.place) == (7, place.PLACE_PAVEMENT)


def first_warning_s(evidence):
    """For a brisk walker who comes from the left, and whom a car at 6 m/s will hit after 3 s."""
    stage = new_stage()
    for step in range(30):
        time_s = step / 10
        moment = tracks(21.5, 4.8 - 1.6 * time_s, 0, -1.6, speed=6.0, road=evidence)
        ego = replace(moment.context.ego, pose=CAR @ pose(6 * time_s))
        context = replace(moment.context, stamp_ns=step * 10**8, ego=ego)
        if stage.process(replace(moment, context=context)).road_users[0].warning:
            return time_s
    return np.inf


def test_someone_on_the_road_is_warned_of_sooner_and_someone_on_the_pavement_no_later():
    road, pavement = (
        [RoadEvidence("camera", np.full(road_grid.SHAPE, odds, np.int8))] for odds in (40, -40)
    )
    assert first_warning_s(road) < first_warning_s(pavement) <= first_warning_s([]) < 2.3


@pytest.mark.parametrize(
    ("place", "intent", "share"),
    [
        (Place.PAVEMENT, 0.8, 16 / 17),
        (Place.PAVEMENT, 0.2, 0.5),
        (Place.PAVEMENT, 1 / 17, 0.2),
        (Place.PAVEMENT, np.nan, 0.5),
        (Place.UNKNOWN, 0.8, 0.5),
    ],
)
def test_a_path_off_the_pavement_is_weighed_by_the_intent_to_cross(place, intent, share):
    road = np.where(road_grid.Y_M > -3, Place.ROAD, Place.PAVEMENT).repeat(road_grid.SHAPE[1])
    times_s = np.linspace(0, 4, 21)
    # One path keeps to the pavement, and the other leads into the car's way.
    means_m = np.array([20, -4]) + np.array([[1, 0], [0, 1]])[:, None] * times_s[:, None]
    spreads_m2 = np.tile([0.01, 0, 0.01], (1, 2, 21, 1))
    forecast = Forecast(np.full((1, 2), 0.5), means_m[None], spreads_m2, np.zeros((1, 4)))
    places = Places(np.array([place]), np.ones(1), np.zeros(1))
    weights = weights_at_the_kerb(forecast, road, np.eye(4), places, np.array([intent]))
    assert weights[0] == pytest.approx([1 - share, share])

    corridor = Corridor(EgoState(True, speed_mps=4.5), VehicleSettings(), IntentSettings())
    conflicts = find_conflicts(forecast, times_s, corridor, np.eye(4), weights)
    assert conflicts.risk[0] == pytest.approx(max(share, 0.5))
