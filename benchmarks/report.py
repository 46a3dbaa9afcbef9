"""What the report and the markers cost over a long drive, and how the page then behaves.

    PYTHONPATH=test python benchmarks/report.py BAG OUT_FOLDER [--minutes 30]

The bag lends its first sets' pictures and scans. The people are made up: eight at all times, with
four paths each, a warning every 20 s and an outage every 5 minutes.
"""

import argparse
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from browser import open_browser
from synthetic_results import KINDS, SETTINGS, STAGE_MS, posed, result, road_user, warned
from synthetic_rig import pose

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.bags.writer import BagWriter
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.geometry import invert
from vru_perception.config import from_parameters
from vru_perception.messages.topics import MARKERS
from vru_perception.sensors.stage import SyncStage
from vru_perception.tools.report.report import Report
from vru_perception.viz.marker_messages import MARKERS_TYPE, marker_array_cdr
from vru_perception.viz.markers import markers_of

RATE_HZ, SPEED_MPS, PEOPLE, SPACING_M = 10, 7.0, 8, 5.0


def lent_sensors(path: Path) -> list:
    with BagReader(path) as bag:
        settings = settings_for_bag(bag, from_parameters({}), {})
        sets = list(islice(BagFeed(bag, settings, SyncStage(settings)).sets(), 10))
    for each in sets:
        for frame in each.frames:
            frame.view.pose[:] = invert(each.context.ego.pose) @ frame.view.pose
    return [(each.frames, each.scans) for each in sets]


def made_up(number: int, sensors: tuple) -> tuple:
    time_s = number / RATE_HZ
    car, first = pose(SPEED_MPS * time_s), int(SPEED_MPS * time_s / SPACING_M) + 1
    camera = result(time_s, car=car, sensors=sensors)[1].frames[0].view
    random, users = np.random.default_rng(number), []
    for place in range(first, first + PEOPLE):
        kind = RoadUserClass.PEDESTRIAN if place % 3 else RoadUserClass.CYCLIST
        at_m = np.array([place * SPACING_M, 6 * np.sin(place)]) + random.normal(0, 0.05, 2)
        velocity_mps = 1.4 * np.array([np.cos(2 * place), np.sin(2 * place)])
        weights = np.sort(random.dirichlet([40, 20, 10, 8]))[::-1]
        user = road_user(place, at_m, velocity_mps + random.normal(0, 0.1, 2), weights, kind=kind)
        user = posed(user, camera, 2.0 * place % 6) if first + 1 <= place < first + 4 else user
        users.append(warned(user) if place % 28 == 5 and place < first + 5 else user)
    out = list(KINDS) if 280 <= time_s % 300 < 282 else ["thermal"] * (250 <= time_s % 300 < 290)
    return result(time_s, users, out, car, sensors)


def write(sensors: list, out: Path, count: int) -> None:
    spent_s, memory_mb = Counter(), []
    with (
        Report(out / "report.html", "A made-up drive", SETTINGS, count) as report,
        BagWriter(out / "markers.mcap") as bag,
    ):
        for number in range(count):
            view, sensor_set = made_up(number, sensors[number % len(sensors)])
            stamp_ns, start_s = sensor_set.context.stamp_ns, time.process_time()
            report.add(view, sensor_set, STAGE_MS, number / count)
            between_s = time.process_time()
            for group, topic in MARKERS.items():
                cdr = marker_array_cdr(markers_of(group, view, SETTINGS.vehicle), stamp_ns, "car")
                bag.write(topic, MARKERS_TYPE, stamp_ns, cdr)
            spent_s.update(report=between_s - start_s, markers=time.process_time() - between_s)
            if (number + 1) % (count // 10) == 0:
                memory_mb.append(round(psutil.Process().memory_info().rss / 1e6))
    print(report.outcome().summary())
    for name, file in (("report", "report.html"), ("markers", "markers.mcap")):
        size_mb = (out / file).stat().st_size / 1e6
        print(f"{name}: {1000 * spent_s[name] / count:.1f} ms of CPU a set, {size_mb:.0f} MB")
    print(f"Memory after each tenth, MB: {memory_mb}")


def browse(path: Path) -> None:
    with open_browser() as page:
        start_s = time.perf_counter()
        page.open(path)
        print(f"The page opens in {time.perf_counter() - start_s:.1f} s")
        start_s = time.perf_counter()
        for _ in range(20):
            page.press("n")
        print(f"A jump takes {(time.perf_counter() - start_s) / 20:.2f} s; errors: {page.errors()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bag", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--minutes", type=float, default=30)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True)
    write(lent_sensors(arguments.bag), arguments.out, round(arguments.minutes * 60 * RATE_HZ))
    browse(arguments.out.resolve() / "report.html")
