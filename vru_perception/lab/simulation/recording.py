"""Steps through a world's time and writes what each sensor reads as a bag."""

import numpy as np
from tqdm import tqdm

from vru_perception.bags.drive_writer import DriveWriter
from vru_perception.base.geometry import transform
from vru_perception.lab.simulation.rig import CAMERA, THERMAL
from vru_perception.lab.simulation.world import (
    DELAYS_NS,
    FRAME_IDS,
    MOUNTINGS,
    ODOM_FROM_STREET,
    RADAR_MOUNTING,
    START_NS,
    World,
    frame_stamps_ns,
    pose_stamps_ns,
    time_of,
)

# Shares of the body hidden, from which it counts as partly and as mostly occluded.
_OCCLUSION_LEVELS = (0.15, 0.5)


def record(writer: DriveWriter, world: World, duration_s: float, radar: bool = False) -> None:
    writer.write_static_transforms(START_NS, MOUNTINGS | (RADAR_MOUNTING if radar else {}))
    _write_ego(writer, world, START_NS)
    for stamp_ns in tqdm(frame_stamps_ns(duration_s), "Simulating", unit="frame", disable=None):
        writer.write_cloud(stamp_ns, FRAME_IDS["lidar"], world.read_lidar(stamp_ns))
        _write_truth(writer, world, stamp_ns)
        _write_camera(writer, world, stamp_ns + DELAYS_NS["camera"])
        thermal_ns = stamp_ns + DELAYS_NS["thermal"]
        counts = world.read_thermal(thermal_ns)
        writer.write_image("thermal", thermal_ns, FRAME_IDS["thermal"], THERMAL.matrix, counts)
        if radar:
            radar_ns = stamp_ns + DELAYS_NS["radar"]
            writer.write_cloud(radar_ns, FRAME_IDS["radar"], world.read_radar(radar_ns), "radar")
        for pose_ns in pose_stamps_ns(stamp_ns):
            _write_ego(writer, world, pose_ns)


def _write_ego(writer: DriveWriter, world: World, stamp_ns: int) -> None:
    pose, speed_mps, yaw_rate_radps = world.car_at(time_of(stamp_ns))
    writer.write_ego(stamp_ns, ODOM_FROM_STREET @ pose, (speed_mps, 0, 0), (0, 0, yaw_rate_radps))


def _write_camera(writer: DriveWriter, world: World, stamp_ns: int) -> None:
    jpeg, size_px = world.read_camera(stamp_ns).tobytes(), (CAMERA.width, CAMERA.height)
    writer.write_compressed_image(
        "camera", stamp_ns, FRAME_IDS["camera"], CAMERA.matrix, jpeg, size_px=size_px
    )


def _write_truth(writer: DriveWriter, world: World, stamp_ns: int) -> None:
    odom_from_base = ODOM_FROM_STREET @ world.car_at(time_of(stamp_ns)).pose
    for person, share in world.people_in_sight(stamp_ns):
        centre_m = transform(ODOM_FROM_STREET, person.centre_m)
        occlusion = int(np.searchsorted(_OCCLUSION_LEVELS, 1 - share))
        writer.write_truth(
            stamp_ns, person.id, person.road_user_class, centre_m, odom_from_base, occlusion
        )
