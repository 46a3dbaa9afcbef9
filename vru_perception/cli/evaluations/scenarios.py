"""`vru-perception eval scenarios`."""

import argparse
import os
from math import isnan
from typing import Any

from vru_perception.base.errors import UserError
from vru_perception.cli.rig_arguments import add_settings_arguments, given_settings
from vru_perception.cli.table import format_table
from vru_perception.lab.simulation.drive import require_simulator
from vru_perception.lab.simulation.scenario import (
    HARD,
    LIGHTS,
    SHIPPED,
    SUITE,
    load_scenario,
    plan_runs,
)

SENSOR_SETS = {
    "all": frozenset({"lidar", "camera", "thermal"}),
    "camera_only": frozenset({"camera"}),
    "no_lidar": frozenset({"camera", "thermal"}),
    "no_thermal": frozenset({"lidar", "camera"}),
    "no_cameras": frozenset({"lidar"}),
}
# Scored only when they are asked for.
RADAR_SETS = {
    "all_and_radar": SENSOR_SETS["all"] | {"radar"},
    "camera_and_radar": frozenset({"camera", "radar"}),
    "radar_only": frozenset({"radar"}),
}
_HEADS = ["first detection", "lead", "in time", "left out", "gentle", "false", "stray"]
_HEADS += ["free speed", "hit at safe speed"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add_list(name: str, text: str, **more: Any) -> None:
        parser.add_argument(name, nargs="+", action="extend", help=text, **more)

    add_list("--scenario", f"YAML files, or of {', '.join(SHIPPED)}", metavar="NAME")
    add_list("--speed-kmh", "the car's (default: the scenario's)", type=float, metavar="KMH")
    add_list("--light", "(default: all, in turn)", choices=LIGHTS)
    add_list("--sensors", "(default: every set without a radar)", choices=SENSOR_SETS | RADAR_SETS)
    add_list("--seed", "one pass for each (default: 0; tune on others)", type=int, metavar="N")
    parser.add_argument("--hard", action="store_true", help="falls, reversing, speed and faults")
    parser.add_argument("--full", action="store_true", help="every light and twin at every speed")
    parser.add_argument(
        "--obey",
        choices=("first", "every", "none"),
        default="first",
        help="the sensor sets with which a car that obeys the safe speed is run (default: first)",
    )
    parser.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    add_settings_arguments(parser)


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    jobs = len(os.sched_getaffinity(0)) if arguments.jobs is None else arguments.jobs
    if jobs < 1:
        raise UserError(f"--jobs must be 1 or more, not {jobs}.")
    names = [*(arguments.scenario or []), *(HARD if arguments.hard else [])] or list(SUITE)
    scenarios = list(dict.fromkeys(map(load_scenario, names)))
    if len({scenario.name for scenario in scenarios}) < len(scenarios):
        raise UserError("Two scenarios have the same name; rename one, or give it a `name` line.")
    speeds_kmh = sorted(set(arguments.speed_kmh or []))
    seeds = sorted(set(arguments.seed or [0]))
    lights = [light for light in LIGHTS if light in (arguments.light or LIGHTS)]
    groups = plan_runs(scenarios, speeds_kmh, lights, seeds, full=arguments.full)
    wanted = arguments.sensors or SENSOR_SETS
    sets = {name: sensors for name, sensors in (SENSOR_SETS | RADAR_SETS).items() if name in wanted}
    settings = given_settings(arguments)
    require_simulator()
    from vru_perception.lab.evaluation.scenarios import score_suite

    obeying = {"first": list(sets)[:1], "every": list(sets), "none": []}[arguments.obey]
    return score_suite(groups, sets, settings, jobs, obeying)


def describe(figures: dict[str, Any]) -> str:
    parts = [
        format_table(
            [[head, "sensors", *_HEADS]]
            + [
                [name, sensors, *_cells(summary)]
                for name, by_sensors in groups.items()
                for sensors, summary in by_sensors.items()
            ]
        )
        for head, groups in (
            ("scenario", figures["by_scenario"]),
            ("light", figures["by_light"] | {"every": figures["by_sensors"]}),
        )
    ]
    runs = [run for run in figures["runs"] if run["sensors"] == figures["sensors"]]
    failures = [[_options(run), fault] for run in runs if (fault := _fault(run))]
    if failures:
        parts.append(format_table([["failed run, as options of `simulate`", ""], *failures]))
    summary = (
        f"Simulated, with the sensor set `{figures['sensors']}`\n"
        f"Warned in time: {_share(figures)} ({figures['runs_left_out']} left out)\n"
        f"Late although the state was OK: {figures['late_while_ok']}\n"
        f"False warnings: {figures['false_warnings']} in {figures['twins']} harmless twins\n"
        f"Collisions at the safe speed: {_collisions(figures)}"
    )
    return "\n\n".join([*parts, summary])


def _cells(summary: dict[str, Any]) -> list[str]:
    return [
        "{first_detection_s:.1f} s, {first_detection_m:.0f} m".format_map(summary),
        f"{summary['lead_s']:.1f} s",
        _share(summary),
        str(summary["runs_left_out"]),
        _share(summary["gentle_braking"]),
        str(summary["false_warnings"]),
        str(summary["stray_warnings"]),
        "-" if isnan(summary["free_speed_kmh"]) else f"{summary['free_speed_kmh']:.0f} km/h",
        _collisions(summary),
    ]


def _collisions(summary: dict[str, Any]) -> str:
    count = summary["runs_at_safe_speed"]
    return f"{summary['collisions_at_safe_speed']} of {count}" if count else "-"


def _share(summary: dict[str, Any]) -> str:
    counted = summary["runs_counted"]
    return f"{round(summary['warned_in_time'] * counted)} of {counted}" if counted else "-"


def _options(run: dict[str, Any]) -> str:
    options = "--scenario {scenario} --speed-kmh {speed_kmh:g} --light {light} --seed {seed}"
    return (options + (" --twin {twin}" if run["twin"] else "")).format_map(run)


def _fault(run: dict[str, Any]) -> str:
    if run["twin"]:
        return "false warning" if run["false_warnings"] else ""
    if run.get("obeying", {}).get("collided"):
        return f"hit at {run['obeying']['impact_kmh']:.0f} km/h by a car that obeys the safe speed"
    if run["emergency"] != "late":
        return ""
    late_s = run["needed_lead_s"] - run["lead_s"]
    fault = "no warning" if isnan(late_s) else f"{late_s:.2f} s late"
    return fault if run["state_was_ok"] else f"{fault}, and the state was not OK"
