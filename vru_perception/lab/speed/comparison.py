"""Our stages beside stock tools: the same data and cores, by turns, so that noise slows both."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.config import with_parameters
from vru_perception.detection.camera.bands import scaled_image
from vru_perception.detection.camera.finder import PeopleFinder
from vru_perception.detection.lidar.clusters import MIN_HEIGHT_M, VOXEL_M, find_clusters
from vru_perception.detection.lidar.shapes import find_shapes
from vru_perception.detection.runtime.input_size import place
from vru_perception.lab.speed.crowds import crowd
from vru_perception.lab.speed.peers import BYTETRACK, OPEN3D, YOLO, Peer, start_peer
from vru_perception.lab.speed.stages import WARM_UP_SETS, TimedSet, timed_sets
from vru_perception.pipeline import Pipeline
from vru_perception.settings import Settings
from vru_perception.tracking.stage import TrackingStage

# After its turn each side's threads spin for a moment, which must not touch most of the other's.
SETS_PER_TURN = 10
# Voxel size and DBSCAN's radius: as fine as ours, and coarse to be quick.
OPEN3D_SETTINGS_M = {"open3d_fine": (VOXEL_M, 0.3), "open3d_coarse": (0.2, 0.5)}
CROWD_SIZES, CROWD_REPEATS, CROWD_WARM_UP_FRAMES = (50, 200, 500), 3, 10


def compare(
    path: Path, settings: Settings, set_count: int, pythons: Mapping[str, Path]
) -> dict[str, Any]:
    """`pythons` is from `find_peers`. A speed-up is None if the bag lacks its sensor."""
    threads = settings.detection.threads or len(os.sched_getaffinity(0))
    same_cores = {"detection.provider": "cpu", "detection.threads": threads}
    settings = with_parameters(settings, same_cores, "the settings")
    with ExitStack() as stack:
        peers = {
            package: stack.enter_context(start_peer(package, python, threads))
            for package, python in pythons.items()
        }
        ms = _on_the_bag(path, settings, set_count, peers)
        crowds = {size: _on_a_crowd(size, settings, peers[BYTETRACK]) for size in CROWD_SIZES}
    open3d_ms = min((ms[name] for name in OPEN3D_SETTINGS_M if name in ms), default=0.0)
    return {
        "detector_speedup": ms["yolo11n"] / ms["detector"] if "detector" in ms else None,
        "lidar_speedup": open3d_ms / ms["lidar"] if "lidar" in ms else None,
        "tracker_speedup": min(each["bytetrack"] / each["tracker"] for each in crowds.values()),
        "pipeline_speedup": ms["stock_chain"] / ms["pipeline"],
        "peers": {
            "versions": {package: peer.version for package, peer in peers.items()},
            "threads": threads,
            "set_ms": ms,
            "crowd_ms": crowds,
        },
    }


def _on_the_bag(
    path: Path, settings: Settings, set_count: int, peers: Mapping[str, Peer]
) -> dict[str, float]:
    """Each job's median time a set, over the sets that gave it something to do."""
    finder = PeopleFinder(settings.detection)
    sets = islice(timed_sets(path, settings, Pipeline(settings)), WARM_UP_SETS + set_count)
    rows: list[dict[str, float]] = []
    while turn := list(islice(sets, SETS_PER_TURN)):
        ours = [_our_times(each, finder, settings.vehicle.base_height_m) for each in turn]
        theirs = _their_times(turn, finder, peers)
        rows += [first | second for first, second in zip(ours, theirs, strict=True)]
    columns = defaultdict(list)
    for row in rows[WARM_UP_SETS:]:
        for name, time_ms in row.items():
            columns[name].append(time_ms)
    return {name: float(np.median(times_ms)) for name, times_ms in columns.items()}


def _our_times(timed: TimedSet, finder: PeopleFinder, base_height_m: float) -> dict[str, float]:
    sensor_set, times_ms = timed.result.sensor_set, {"pipeline": sum(timed.stage_ms.values())}

    def find_people() -> None:
        pose, level = sensor_set.context.ego.pose, np.empty((0, 3))
        shots = [[scaled_image(frame, pose, base_height_m, level)] for frame in sensor_set.frames]
        finder.find(shots, finder.min_score)

    if sensor_set.frames:
        times_ms["detector"] = _time_ms(find_people)
    # All the scans are pooled into one entry.
    for clusters in timed.result.detections.lidars:
        times_ms["lidar"] = _time_ms(find_clusters, *sensor_set.scans)
        times_ms["lidar_shapes"] = _time_ms(find_shapes, clusters)
    return times_ms


def _their_times(
    turn: Sequence[TimedSet], finder: PeopleFinder, peers: Mapping[str, Peer]
) -> list[dict[str, float]]:
    jobs: dict[tuple[str, str], list[tuple[int, Array, Any]]] = defaultdict(list)
    for row, each in enumerate(turn):
        for frame in each.result.sensor_set.frames:
            jobs[YOLO, "yolo11n"].append((row, *_yolo_call(frame.pixels, finder)))
        for scan in each.result.sensor_set.scans:
            for name, lengths_m in OPEN3D_SETTINGS_M.items():
                jobs[OPEN3D, name].append((row, scan.points_m, [*lengths_m, MIN_HEIGHT_M]))
        # Our boxes, since YOLO's random weights give none.
        for camera in each.result.detections.cameras:
            boxes = np.column_stack([camera.boxes.xyxy_px, camera.boxes.scores])
            jobs[BYTETRACK, "bytetrack"].append((row, boxes, camera.view.name))
    rows: list[dict[str, float]] = [{} for _ in turn]
    for (package, name), calls in jobs.items():
        times_ms = peers[package].times_ms([(array, option) for _, array, option in calls])
        for (row, _, _), time_ms in zip(calls, times_ms, strict=True):
            rows[row][name] = rows[row].get(name, 0.0) + time_ms
    for times in rows:
        open3d_ms = min(times.get(name, 0.0) for name in OPEN3D_SETTINGS_M)
        times["stock_chain"] = times.get("yolo11n", 0.0) + open3d_ms + times.get("bytetrack", 0.0)
    return rows


def _yolo_call(pixels: Array, finder: PeopleFinder) -> tuple[Array, int]:
    """YOLO sees the whole image at the size that sync passes on, within our model's limits."""
    colour = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
    placement = place((pixels.shape[0], pixels.shape[1]), finder.detector.info.size)
    return colour, max(placement.input_px)


def _on_a_crowd(size: int, settings: Settings, bytetrack: Peer) -> dict[str, float]:
    """The median time of an update, in the best of a few runs."""
    frames, runs_ms = list(crowd(size)), []
    for repeat in range(CROWD_REPEATS):
        update = TrackingStage(settings.tracking).process
        ours = [_time_ms(update, observations) for observations, _ in frames]
        theirs = bytetrack.times_ms([(boxes, f"crowd {size} {repeat}") for _, boxes in frames])
        runs_ms.append(np.median(np.array([ours, theirs])[:, CROWD_WARM_UP_FRAMES:], axis=1))
    return dict(zip(["tracker", "bytetrack"], np.min(runs_ms, axis=0).tolist(), strict=True))


def _time_ms(work: Callable[..., object], *arguments: Any) -> float:
    start_s = perf_counter()
    work(*arguments)
    return 1000 * (perf_counter() - start_s)
