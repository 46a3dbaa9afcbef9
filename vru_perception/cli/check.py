"""`vru-perception check`."""

import argparse
import tempfile
import textwrap
from pathlib import Path

import cv2

from vru_perception.bags.reader import BagReader
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.files import claim_outputs
from vru_perception.base.paths import user_path
from vru_perception.cli.rig_arguments import add_rig_arguments, rig_settings
from vru_perception.cli.table import format_table
from vru_perception.config import write_config
from vru_perception.sensors.sets import SensorStatus
from vru_perception.settings import Settings
from vru_perception.tools.check import Findings, check_bag, mended

EXIT_LOSES_PEOPLE = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=user_path, metavar="BAG")
    parser.add_argument(
        "--out",
        type=user_path,
        metavar="DIR",
        help="for the pictures; by default a temporary folder",
    )
    parser.add_argument(
        "--write-config", type=user_path, metavar="FILE", help="save the sensors found, with fixes"
    )
    parser.add_argument("--force", action="store_true", help="replace those files if they exist")
    add_rig_arguments(parser, detects=False)


def run(arguments: argparse.Namespace) -> int:
    with BagReader(arguments.bag) as bag:
        settings = rig_settings(arguments, bag)
        findings = check_bag(bag, settings)
        print(f"{bag.path}: {(bag.end_ns - bag.start_ns) / SECOND_NS:.1f} s\n")
    print(_sensor_table(settings, findings))
    print("Offset is a stamp minus the time it was recorded at.")
    print(f"The car's motion is {findings.ego}.\n")
    verdict = findings.verdict
    rows = [[*names, text] for names, text in verdict.measured.items()]
    rows.sort(key=lambda row: list(settings.sensors_by_rank).index(row[0]))
    if rows:
        print(format_table([["Sensor", "Quantity", "Measured"], *rows]), end="\n\n")
    print("Faults:" if verdict.faults else "No faults found.")
    for fault in verdict.faults:
        print(
            textwrap.fill(
                fault, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
            )
        )
    _write_files(arguments, settings, findings)
    return EXIT_LOSES_PEOPLE if verdict.loses_people else 0


def _sensor_table(settings: Settings, findings: Findings) -> str:
    rows = [["Sensor", "Kind", "Topic", "Frames", "Rate", "Gaps", "Offset", "Usable"]]
    for name, timing in findings.timings.items():
        sensor, health = settings.sensors[name], findings.health
        longest = f" (to {timing.longest_gap_s:.2f} s)" if timing.gap_count else ""
        rows.append(
            [
                name,
                sensor.kind,
                sensor.topic,
                str(timing.frame_count),
                f"{timing.rate_hz:.1f} Hz".replace("nan Hz", "-"),
                f"{timing.gap_count}{longest}",
                f"{timing.offset_s:+.3f} s".replace("+nan s", "-"),
                f"{health.counts[name, SensorStatus.OK] / max(1, health.set_count):.0%}",
            ]
        )
    return format_table(rows)


def _write_files(arguments: argparse.Namespace, settings: Settings, findings: Findings) -> None:
    if findings.pictures:
        out = arguments.out or Path(tempfile.mkdtemp(prefix="vru_check_"))
        paths = [out / f"lidar_over_{name}.png" for name in findings.pictures]
        claim_outputs(paths, force=arguments.force)
        out.mkdir(parents=True, exist_ok=True)
        print("\nWith a good calibration, the LiDAR's colours change at the edges of things in:")
        for path, picture in zip(paths, findings.pictures.values(), strict=True):
            path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
            print(f"  {path}")
    if path := arguments.write_config:
        claim_outputs([path], force=arguments.force)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_config(path, mended(settings, findings.verdict))
        print(f"\nWrote {path}; use it with --config or config:=.")
