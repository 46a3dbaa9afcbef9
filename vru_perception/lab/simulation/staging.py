"""Dresses a run: its street, what hides the person, their looks, and a bystander."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from vru_perception.lab.simulation import street
from vru_perception.lab.simulation.encounter import TIMES_S, VEHICLE, Encounter
from vru_perception.lab.simulation.faults import Faults
from vru_perception.lab.simulation.figures import Outfit, random_outfit
from vru_perception.lab.simulation.meshes import Mesh, Surface, box, join, placement
from vru_perception.lab.simulation.people import Activity, Person
from vru_perception.lab.simulation.raycast import IndexedMesh
from vru_perception.lab.simulation.scenario import Run
from vru_perception.lab.simulation.world import World

PERSON_ID, BYSTANDER_ID = 1, 2

_HEIGHTS_M = {"adult": (1.55, 1.9), "child": (1.1, 1.25), "cyclist": (1.6, 1.85)}
# From the car's side, and from the person's path.
_CARS_GAP_M, _CARS_BEFORE_M = 1.0, 1.0
_WALL_GAP_M, _WALL_BEFORE_M = 3.55, 4.8
_PARKED_LENGTH_M, _PARKED_WIDTH_M = 4.3, 1.8
_WALL_LENGTH_M, _WALL_HEIGHT_M = 25.0, 2.4
_PAVEMENTS_Y_M = (street.RIGHT_KERB_Y_M - 2.0, street.LEFT_KERB_Y_M + 2.0)
_STILL_MPS = 0.15
# They are down before a warning is due.
_FALL_S = (1.3, 2.0)


def stage(run: Run) -> tuple[Encounter, World]:
    encounter, rng = encounter_of(run), np.random.default_rng([run.scene_seed, 1])
    scenario = run.scenario
    outfit, height_m = _clothes(rng), rng.uniform(*_HEIGHTS_M[scenario.person])
    looks = outfit, scenario.height_m or height_m
    bystanders_looks = _clothes(rng), rng.uniform(*_HEIGHTS_M["adult"])
    start_x_m = encounter.impact_m[0] + rng.choice([-1, 1]) * rng.uniform(20, 30)
    pavement_y_m, walks_mps = rng.choice(_PAVEMENTS_Y_M), rng.choice([-1.3, 0.0, 1.3])
    tracks = *encounter.person_m.T, encounter.along_m, np.gradient(encounter.along_m, TIMES_S)

    def people_at(time_s: float) -> list[Person]:
        x_m, y_m, along_m, speed_mps = (float(np.interp(time_s, TIMES_S, row)) for row in tracks)
        z_m = street.ground_height_m(y_m)
        if encounter.at_junction:
            z_m = street.junction_ground_height_m(x_m, y_m)
        activity = Activity.CYCLING if encounter.rides else _on_foot(speed_mps)
        if scenario.posture == "crouching":
            activity = Activity.CROUCHING
        fallen_share = float(scenario.posture == "lying")
        if scenario.posture == "falls":
            fallen_share = float(np.interp(time_s, _FALL_S, (0, 1)) ** 2)
        pose, walked_m = placement((x_m, y_m, z_m), encounter.heading_rad), walks_mps * time_s
        beside_m = start_x_m + walked_m, pavement_y_m, street.ground_height_m(pavement_y_m)
        beside = placement(beside_m, np.pi * (walks_mps < 0))
        return [
            Person(PERSON_ID, activity, *looks, pose, along_m, fallen_share),
            Person(BYSTANDER_ID, _on_foot(walks_mps), *bystanders_looks, beside, abs(walked_m)),
        ]

    scenery = _scenery(replace(run, twin=None, light="day"))
    night, fog = run.light == "night", run.light == "fog"
    world = World(scenery, encounter.car_at, people_at, night, fog, run.scene_seed)
    return encounter, replace(world, faults=Faults(scenario.faults))


def encounter_of(run: Run) -> Encounter:
    return Encounter(run, np.random.default_rng([run.scene_seed, 0]))


def _on_foot(speed_mps: float) -> Activity:
    return Activity.WALKING if abs(speed_mps) > _STILL_MPS else Activity.STANDING


def _clothes(rng: np.random.Generator) -> Outfit:
    """From a bright shirt to a black coat, whose outside is little warmer than the air."""
    outfit, shade = random_outfit(rng), 10 ** rng.uniform(-1.3, 0)
    red, green, blue = shade * np.array(outfit.top.colour)
    top = outfit.top._replace(colour=(red, green, blue), warmth_k=rng.uniform(5, 12))
    return replace(outfit, top=top)


@lru_cache(maxsize=1)
def _scenery(run: Run) -> IndexedMesh:
    encounter, rng = encounter_of(run), np.random.default_rng([run.scene_seed, 2])
    build = street.build_junction if encounter.at_junction else street.build_street
    hiding = _obstruction(run.scenario.hidden_by, encounter.impact_m[0], -encounter.side, rng)
    return IndexedMesh(join([build(rng, encounter.car_at(0).pose[0, 3]), *hiding]))


def _obstruction(
    kind: str | None, path_x_m: float, side: int, rng: np.random.Generator
) -> list[Mesh]:
    if kind == "wall":
        end_m, y_m = path_x_m - _WALL_BEFORE_M, VEHICLE.width_m / 2 + _WALL_GAP_M
        boards = Surface((0.35, 0.3, 0.2), 1.0, grain=0.1)
        across_m = side * y_m, side * (y_m + 0.1)
        return [box((end_m - _WALL_LENGTH_M, end_m), across_m, (0, _WALL_HEIGHT_M), boards)]
    if kind == "cars":
        y_m = side * ((VEHICLE.width_m + _PARKED_WIDTH_M) / 2 + _CARS_GAP_M)
        first_m = path_x_m - _CARS_BEFORE_M - _PARKED_LENGTH_M / 2
        places = [placement((first_m - n * (_PARKED_LENGTH_M + 1), y_m, 0)) for n in range(2)]
        return [street.random_car(rng).moved(place) for place in places]
    return []
