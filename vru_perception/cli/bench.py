"""`vru-perception bench`."""

import argparse
import json
import os
import platform
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vru_perception.bags.feed import require_calibration
from vru_perception.bags.reader import BagReader
from vru_perception.base.errors import UserError
from vru_perception.base.paths import user_path
from vru_perception.cli.rig_arguments import (
    add_rig_arguments,
    rig_settings,
)
from vru_perception.cli.table import format_table
from vru_perception.lab.speed.comparison import OPEN3D_SETTINGS_M, compare
from vru_perception.lab.speed.peers import find_peers
from vru_perception.lab.speed.stages import measure_stages

MAX_LIVE_S = 3600
STAGE_COLUMNS = {
    "median_ms": "Median, ms",
    "p99_ms": "99%, ms",
    "max_ms": "Worst, ms",
    "resident_mb": "Resident, MB",
    "working_mb": "Working, MB",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=user_path, metavar="BAG")
    parser.add_argument(
        "--sets", type=int, default=100, metavar="N", help="to time (default: %(default)s)"
    )
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    parser.add_argument("--peers", action="store_true", help="also YOLO11n, Open3D and ByteTrack")
    parser.add_argument(
        "--peer-python",
        action="append",
        type=user_path,
        metavar="PYTHON",
        help="an interpreter that has peers; may be repeated, and implies --peers",
    )
    parser.add_argument(
        "--live", type=float, metavar="SECONDS", help="also the launched graph, which needs ROS 2"
    )
    add_rig_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.sets < 1:
        raise UserError(f"--sets takes a number from 1, not {arguments.sets}.")
    if arguments.live is not None and not 1 <= arguments.live <= MAX_LIVE_S:
        raise UserError(f"--live takes seconds from 1 to {MAX_LIVE_S}, not {arguments.live:g}.")
    if arguments.live and not find_spec("rclpy"):
        raise UserError("--live needs ROS 2 and this package to be sourced.")
    with BagReader(arguments.bag) as bag:
        settings = rig_settings(arguments, bag)
        require_calibration(bag, settings)
    pythons = {}
    if arguments.peers or arguments.peer_python:
        pythons = find_peers(settings, [*(arguments.peer_python or []), Path(sys.executable)])
    figures: dict[str, Any] = {"machine": platform.machine(), "cores": len(os.sched_getaffinity(0))}
    figures |= measure_stages(arguments.bag, settings, arguments.sets)
    for name in figures["unused_sensors"]:
        print(f"warning: {name} gave no data, so the times lack its work.", file=sys.stderr)
    if pythons:
        figures |= compare(arguments.bag, settings, arguments.sets, pythons)
    if arguments.live:
        from vru_perception.lab.speed.live import measure_live

        figures["live"] = measure_live(arguments.bag, settings, arguments.live)
    if arguments.json:
        print(json.dumps(figures))
    else:
        print(_stage_text(figures))
        if pythons:
            print(f"\n{_peer_text(figures)}")
        if arguments.live:
            print(f"\n{_live_text(figures['live'])}")
    return 0


def _stage_text(figures: dict[str, Any]) -> str:
    rows = [
        [name, *(f"{stage[key]:.1f}" for key in STAGE_COLUMNS)]
        for name, stage in figures["stages"].items()
    ]
    load = ", ".join(f"{n:,.0f} {what.replace('_', ' ')}" for what, n in figures["per_set"].items())
    rate_hz = figures["sensor_rate_hz"]
    return "\n".join(
        [
            f"{figures['sets']} sets, with a median of {load}.",
            f"Cores: {figures['cores']} ({figures['machine']}). Detector: {figures['provider']}. "
            f"Models load in {figures['model_load_s']:.1f} s.\n",
            format_table([["Stage", *STAGE_COLUMNS.values()], *rows]),
            f"\nOne after the other, the stages manage {figures['max_rate_hz']:.1f} sets a second"
            + (f"; the sensors give {rate_hz:.1f}." if rate_hz else "."),
        ]
    )


def _peer_text(figures: dict[str, Any]) -> str:
    peers = figures["peers"]
    ms = peers["set_ms"]
    jobs = [("Images to boxes", "YOLO11n", ms.get("detector"), ms.get("yolo11n"))]
    jobs += [
        ("Ground and clusters", f"Open3D, {voxel_m} m voxels", ms.get("lidar"), ms.get(name))
        for name, (voxel_m, _) in OPEN3D_SETTINGS_M.items()
    ]
    jobs += [
        (f"Tracking {size} people", "ByteTrack", each["tracker"], each["bytetrack"])
        for size, each in peers["crowd_ms"].items()
    ]
    jobs.append(("A whole set", "The stock chain", ms["pipeline"], ms["stock_chain"]))
    rows = [
        [job, peer, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]
        for job, peer, ours, theirs in jobs
        if ours
    ]
    versions = ", ".join(map(" ".join, peers["versions"].items()))
    table = format_table([["Job", "Peer", "Ours, ms", "Theirs, ms", "Speed-up"], *rows])
    return f"{table}\n\nBoth on the CPU. Threads: {peers['threads']}. Peers: {versions}."


def _live_text(live: dict[str, Any]) -> str:
    spreads = {"From the last sensor message": live["latency_ms"], "From the stamp": live["age_ms"]}
    spreads |= {
        f"From the stamp, without {name}": ms for name, ms in live["age_ms_without"].items()
    }
    times = [
        [name, *([f"{each:.0f}" for each in ms.values()] if ms else ["no output", "", ""])]
        for name, ms in spreads.items()
    ]
    nodes = [
        [name, *(f"{each:.0f}" for each in use.values())] for name, use in live["nodes"].items()
    ]
    return "\n\n".join(
        [
            "Live for {duration_s:g} s: {sets_dropped} of {sets_due} sets dropped, and "
            "{sets_not_ok} not OK. First output after {start_s:.1f} s.\n"
            "Memory: {pss_mb:.0f} MB, or {rss_mb:.0f} MB with shared pages counted in each "
            "process.".format_map(live),
            format_table([["To /vru/objects", "Median, ms", "99%, ms", "Worst, ms"], *times]),
            format_table([["Process", "% of a core", "Resident, MB"], *nodes]),
        ]
    )
