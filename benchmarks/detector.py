"""Times a 1242x375 frame in to boxes out, against Ultralytics YOLO11n in the same run.

Ultralytics is under the AGPL and brings its own OpenCV, so it runs in another environment.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from vru_perception.cli.table import format_table
from vru_perception.detection.finder import PeopleFinder, ScaledImage
from vru_perception.detection.input_size import place, prepare
from vru_perception.paths import user_path
from vru_perception.settings import DetectionSettings

FRAME_PX = (375, 1242)
CORES = 2
# The two take turns, so that a busy spell on the machine slows both.
ROUNDS, RUNS_EACH = 5, 20

# For each line of input, times that many runs. Random weights find nothing, so its NMS is free.
PEER = """
import sys, time, cv2, torch
from ultralytics import YOLO
model, frame = YOLO("yolo11n.yaml"), cv2.imread("frame.png")
model.predict(frame, imgsz=1248, device="cpu", verbose=False)
torch.set_num_threads(int(sys.argv[1]))
for line in sys.stdin:
    times_s = []
    for _ in range(int(line)):
        start_s = time.perf_counter()
        model.predict(frame, imgsz=1248, device="cpu", verbose=False)
        times_s.append(time.perf_counter() - start_s)
    print("times", *times_s, flush=True)
"""


def timed(work: Callable[[], object]) -> list[float]:
    times_s = []
    for _ in range(RUNS_EACH):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return times_s


def peer_timed(peer: subprocess.Popen) -> list[float]:
    print(RUNS_EACH, file=peer.stdin, flush=True)
    for line in peer.stdout or ():
        if line.startswith("times "):
            return [float(word) for word in line.split()[1:]]
    raise SystemExit("Ultralytics did not run in the Python given by --peer.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=user_path, help="a street with people in it")
    parser.add_argument("--peer", required=True, metavar="PYTHON", help="one that has ultralytics")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    frame = cv2.resize(cv2.imread(str(arguments.image)), FRAME_PX[::-1])
    finder = PeopleFinder(DetectionSettings(model=arguments.model, provider="cpu", threads=CORES))
    detector = finder.detector
    placed = prepare(frame, place(FRAME_PX, detector.info.size), detector.info.pad_value)
    feeds = detector._format.feed(placed[None])

    ours, network, theirs = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(str(Path(folder) / "frame.png"), frame)
        quiet = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": folder}
        with subprocess.Popen(
            [Path(arguments.peer).absolute(), "-c", PEER, str(CORES)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=os.environ | quiet | {"OMP_NUM_THREADS": str(CORES)},
        ) as peer:
            for _ in range(ROUNDS):
                theirs += peer_timed(peer)
                ours += timed(
                    lambda: finder.find([[ScaledImage.unscaled(frame)]], finder.min_score)
                )
                network += timed(lambda: detector._session.run(feeds))

    rows = [["", "Median, ms", "Best, ms"]]
    named = {"Frame to boxes": ours, "Its network alone": network, "YOLO11n predict": theirs}
    for name, times_s in named.items():
        rows.append([name, f"{1000 * np.median(times_s):.1f}", f"{1000 * min(times_s):.1f}"])
    ratios = np.median(ours) / np.median(theirs), min(ours) / min(theirs)
    print(format_table([*rows, ["Ours / YOLO11n", *(f"{ratio:.2f}" for ratio in ratios)]]))


if __name__ == "__main__":
    main()
