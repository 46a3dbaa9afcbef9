"""Writes bags of demanding rigs to time `bench` and `replay` on. They are no use for scores.

    python benchmarks/heavy_rigs.py KITTI_BAG FULL_SCAN.bin OUT_FOLDER [RIG...]

The pictures, scans and motion are those of a bag from `import kitti`. Where its scans are cut to
the camera's view, FULL_SCAN, a KITTI velodyne file, fills in the rest of the circle. The thermal
image and any further cameras show the same picture, further LiDARs show the same scan under noise,
and a long rig repeats the drive. The rig with 200 people is simulated.
"""

import argparse
from dataclasses import replace
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from crowd import Crowd

from vru_perception.bags.drive_writer import DriveWriter
from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.geometry import blend, from_roll_pitch_yaw, invert, make_pose
from vru_perception.lab.simulation.recording import record
from vru_perception.lab.simulation.story import story_world
from vru_perception.sensors.stage import SyncStage
from vru_perception.settings import Settings

PERIOD_NS, POSES_A_SET, THERMAL_PX = SECOND_NS // 10, 5, (640, 512)


class Rig(NamedTuple):
    sets: int = 40
    camera_px: tuple[int, int] = (1242, 375)
    cameras: int = 1
    frames_a_set: int = 1
    beams: int = 64
    lidars: int = 1


RIGS = {
    "standard": Rig(sets=150, frames_a_set=3),
    "1080p": Rig(camera_px=(1920, 1080)),
    "4k": Rig(sets=25, camera_px=(3840, 2160)),
    "six_cameras": Rig(cameras=6),
    "128_beams": Rig(beams=128),
    **{f"{count}_lidars": Rig(sets=25, lidars=count) for count in (2, 4, 8)},
    "short": Rig(sets=30),
    "ten_times_as_long": Rig(sets=300),
}
NAMES = [*RIGS, "200_people"]


def fitted(frame, size_px):
    """Scaled to the width, with the top and bottom mirrored to fill the height."""
    scale = size_px[0] / frame.pixels.shape[1]
    pixels = cv2.resize(frame.pixels, None, fx=scale, fy=scale)
    above, rest = divmod(size_px[1] - len(pixels), 2)
    matrix = np.diag([scale, scale, 1]) @ frame.view.model.matrix
    matrix[1, 2] += above
    return cv2.copyMakeBorder(pixels, above, above + rest, 0, 0, cv2.BORDER_REFLECT), matrix


def cloud(scan, filler_m, beams):
    points_m = scan.points_m - scan.origin_m
    widest_rad = np.abs(np.arctan2(points_m[:, 1], points_m[:, 0])).max()
    beyond = np.abs(np.arctan2(filler_m[:, 1], filler_m[:, 0])) > widest_rad
    points_m = np.vstack([points_m, filler_m[beyond]])
    if beams == 128:
        half_a_ring_m = np.outer(np.hypot(*points_m[:, :2].T), [0, 0, 0.0035])
        points_m = np.vstack([points_m, points_m + half_a_ring_m])
    return np.column_stack([points_m, np.zeros(len(points_m))])


def write(out: Path, rig: Rig, sets: list, filler_m) -> None:
    random, first = np.random.default_rng(0), sets[0]
    mounting = invert(first.context.ego.pose) @ first.frames[0].view.pose
    turns = (from_roll_pitch_yaw([0, 0, 2 * np.pi * n / rig.cameras]) for n in range(rig.cameras))
    cameras = {f"camera_{n}": make_pose(0, turn) @ mounting for n, turn in enumerate(turns)}
    names = ["lidar", *(f"lidar_{n}" for n in range(1, rig.lidars))]
    lidars, car = dict.fromkeys(names, make_pose(first.scans[0].origin_m)), first.context.ego.pose
    with DriveWriter(out) as writer:
        writer.write_static_transforms(SECOND_NS, cameras | {"thermal": mounting} | lidars)
        for number, (now, then) in enumerate(islice(cycle(pairwise(sets)), rig.sets)):
            stamp_ns = SECOND_NS + number * PERIOD_NS
            last, car = car, car @ invert(now.context.ego.pose) @ then.context.ego.pose
            for step in range(POSES_A_SET):
                pose = blend(last, car, step / POSES_A_SET)
                writer.write_ego(stamp_ns + step * PERIOD_NS // POSES_A_SET, pose, [0] * 3, [0] * 3)
            points = cloud(now.scans[0], filler_m, rig.beams)
            for name in lidars:
                noise_m = random.normal(0, 0.02, points.shape) if name != "lidar" else 0
                writer.write_cloud(stamp_ns, name, points + noise_m, name)
            pixels, matrix = fitted(now.frames[0], rig.camera_px)
            heat, heat_matrix = fitted(now.frames[0], THERMAL_PX)
            for step in range(rig.frames_a_set):
                frame_ns = stamp_ns + step * PERIOD_NS // rig.frames_a_set
                for name in cameras:
                    writer.write_image(name, frame_ns, name, matrix, pixels)
                counts = 8200 - heat.mean(axis=2) + random.normal(0, 2, heat.shape[:2])
                writer.write_image("thermal", frame_ns, "thermal", heat_matrix, counts.astype("u2"))


def write_crowd(out: Path) -> None:
    world = replace(story_world(1, night=False, fog=False), people_at=Crowd(1, 200, (8, 55)).at)
    with DriveWriter(out) as writer:
        record(writer, world, 2.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("bag", "scan", "out"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("rigs", nargs="*", default=NAMES, help=", ".join(NAMES))
    arguments = parser.parse_args()
    with BagReader(arguments.bag) as bag:
        settings = settings_for_bag(bag, Settings(), {})
        given = list(islice(BagFeed(bag, settings, SyncStage(settings)).sets(), 1, 152))
    filler = np.fromfile(arguments.scan, "<f4").reshape(-1, 4)[:, :3]
    for rig_name in arguments.rigs:
        if rig_name == "200_people":
            write_crowd(arguments.out / rig_name)
        else:
            write(arguments.out / rig_name, RIGS[rig_name], given, filler)
