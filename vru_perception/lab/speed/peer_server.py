"""Times one stock tool on request. It runs as a script, in a Python that need not have our package.

Each line of input lists an option for each array in inputs.npz; the answer lists each call's ms.
"""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from time import perf_counter
from typing import Any

import numpy as np

# Turns an array and an option into the call to time.
Prepare = Callable[[Any, Any], Callable[[], object]]


def yolo11n() -> Prepare:
    import torch
    from ultralytics import YOLO

    # Random weights need no download. They find nothing, so its NMS is free.
    predict = partial(YOLO("yolo11n.yaml").predict, device="cpu", verbose=False)
    # Its first call sets a number of threads of its own.
    predict(np.zeros((64, 64, 3), np.uint8), imgsz=64)
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    return lambda image, side_px: partial(predict, image, imgsz=side_px)


def ground_and_clusters() -> Prepare:
    import open3d

    def cluster(cloud: Any, voxel_m: float, radius_m: float, ground_m: float) -> object:
        voxels = cloud.voxel_down_sample(voxel_m)
        _, ground = voxels.segment_plane(ground_m, ransac_n=3, num_iterations=100)
        return voxels.select_by_index(ground, invert=True).cluster_dbscan(radius_m, min_points=5)

    def prepare(points_m: Any, lengths_m: list[float]) -> Callable[[], object]:
        vectors = open3d.utility.Vector3dVector(np.ascontiguousarray(points_m, float))
        return partial(cluster, open3d.geometry.PointCloud(vectors), *lengths_m)

    return prepare


def bytetrack() -> Prepare:
    from supervision import Detections
    from trackers import ByteTrackTracker

    by_name: dict[str, Any] = defaultdict(lambda: ByteTrackTracker(frame_rate=10))
    return lambda rows, name: partial(
        by_name[name].update, Detections(rows[:, :4], confidence=rows[:, 4])
    )


def serve(package: str) -> None:
    # The tools print as they please, so answers keep the real standard output to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    tools = {"ultralytics": yolo11n, "open3d": ground_and_clusters, "trackers": bytetrack}
    prepare = tools[package]()
    print(json.dumps(version(package)), file=answers, flush=True)
    for line in sys.stdin:
        times_ms = []
        with np.load("inputs.npz") as arrays:
            for array, option in zip(arrays.values(), json.loads(line), strict=True):
                call = prepare(array, option)
                start_s = perf_counter()
                call()
                times_ms.append(1000 * (perf_counter() - start_s))
        print(json.dumps(times_ms), file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
