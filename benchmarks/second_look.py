"""Recall by height with and without the second look, on a simulated drive with a wide camera."""

import argparse
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from crowd import Crowd, boxes_of, scene_with

from vru_perception.bags.drive_writer import DriveWriter
from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.base.clock import to_ns
from vru_perception.base.paths import user_path
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.cli.table import format_table
from vru_perception.config import from_parameters
from vru_perception.detection.stage import DetectionStage
from vru_perception.lab.evaluation.detection import HEIGHT_EDGES_PX, Tally
from vru_perception.lab.evaluation.detection_sets import Truth
from vru_perception.lab.simulation import rig
from vru_perception.lab.simulation.meshes import placement
from vru_perception.lab.simulation.raycast import IndexedMesh
from vru_perception.lab.simulation.street import build_street
from vru_perception.lab.simulation.world import START_NS
from vru_perception.sensors.stage import SyncStage

WIDTHS_PX = (3840, 1920)
# A third of a 4K frame's rows, since sky and bonnet would only take time to render.
CAMERA = replace(rig.CAMERA, width=3840, height=720, focal_px=1920.0)
CROWDS, FRAMES_EACH, FRAME_S, SPEED_MPS = 4, 10, 0.1, 10.0


def record(out: Path) -> None:
    rig.CAMERA, random = CAMERA, np.random.default_rng(0)
    street, boxes, are_seen = IndexedMesh(build_street(random)), [], []
    with DriveWriter(out) as writer:
        mountings = {"lidar": rig.BASE_FROM_LIDAR, "camera": CAMERA.base_from_optical}
        writer.write_static_transforms(START_NS, mountings)
        for number in range(CROWDS * FRAMES_EACH):
            seed, frame = divmod(number, FRAMES_EACH)
            stamp_ns = START_NS + to_ns(number * FRAME_S)
            base = placement((SPEED_MPS * FRAME_S * number, 0, 0))
            start_m = SPEED_MPS * FRAME_S * (number - frame)
            people = Crowd(seed, 10, (start_m + 30, start_m + 130)).at(frame * FRAME_S)
            scene = scene_with(street, people)
            writer.write_ego(stamp_ns, base, (SPEED_MPS, 0, 0), (0, 0, 0))
            writer.write_cloud(stamp_ns, "lidar", rig.render_lidar(scene, base, random))
            pixels = rig.render_camera(scene, base, False, random)
            for width_px in WIDTHS_PX:
                scale = width_px / CAMERA.width
                image = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                size_px = image.shape[1::-1]
                matrix = rig.Pinhole(*size_px, scale * CAMERA.focal_px, np.eye(4)).matrix
                jpeg = cv2.imencode(".jpg", image)[1].tobytes()
                name = f"camera_{width_px}"
                writer.write_compressed_image(
                    name, stamp_ns, "camera", matrix, jpeg, size_px=size_px
                )
            for every, new in zip(
                (boxes, are_seen), boxes_of(people, scene, CAMERA, base), strict=True
            ):
                every.append(new)
    np.savez(out / "boxes.npz", boxes=boxes, are_seen=are_seen)


def score(drive: Path, width_px: int, lidar: bool, parameters: dict) -> list[str]:
    topics = {
        "camera": f"/camera_{width_px}/image_raw/compressed",
        "lidar": None if lidar else "none",
    }
    truth, tally, times_s = np.load(drive / "boxes.npz"), Tally(), []
    with BagReader(drive) as bag:
        settings = settings_for_bag(bag, from_parameters(parameters), topics)
        stage = DetectionStage(settings.detection)
        for sensor_set in BagFeed(bag, settings, SyncStage(settings)).sets():
            start_s = time.process_time()
            for camera in stage.process(sensor_set).cameras:
                times_s.append(time.process_time() - start_s)
                number = round((camera.view.stamp_ns - START_NS) / to_ns(FRAME_S))
                boxes = truth["boxes"][number] * width_px / CAMERA.width
                seen = truth["are_seen"][number]
                tally.add("", camera.boxes, {"person": Truth(boxes[seen], boxes[~seen])})
    figures = tally.figures(STRONG_SCORE)
    recalls = zip(
        figures["recall_by_height_px"].values(),
        figures["people_by_height_px"].values(),
        strict=True,
    )
    return [
        *(f"{recall:.2f} of {count}" if count else "-" for recall, count in recalls),
        f"{figures['false_boxes_per_image']:.2f}",
        f"{1000 * np.median(times_s):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drive", type=user_path, metavar="DIR", help="rendered if it is not there")
    parser.add_argument("--model", type=user_path)
    arguments = parser.parse_args()
    if not arguments.drive.exists():
        record(arguments.drive)
    heights = [f"{low} px up" for low in HEIGHT_EDGES_PX[:-1]]
    rows = [["Width", "Windows", "LiDAR", *heights, "False per image", "CPU ms"]]
    for width_px, (windows, lidar) in product(WIDTHS_PX, [(0, True), (8, True), (8, False)]):
        parameters = {"detection.threads": 1, "detection.second_look_windows": windows}
        parameters |= {"detection.model": str(arguments.model)} if arguments.model else {}
        cells = score(arguments.drive, width_px, lidar, parameters)
        rows.append([str(width_px), str(windows), "yes" if lidar else "no", *cells])
    print(format_table(rows))


if __name__ == "__main__":
    main()
