"""Turns a KITTI raw drive into a bag."""

import struct
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vru_perception.bags.drive_writer import DriveWriter
from vru_perception.base.errors import BadDataError, CalibrationError
from vru_perception.base.geometry import transform
from vru_perception.base.limits import MAX_CLOUD_POINTS
from vru_perception.tools.importing import kitti_raw
from vru_perception.tools.importing.kitti_raw import Calibration, Frame

CAMERA_FRAME = "camera_optical"
LIDAR_FRAME = "velodyne"
# One scan period, so that a player has sent the mountings before the first frame.
STATIC_LEAD_NS = 100_000_000

_POINT_BYTES = 16
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_END = b"IEND\xaeB`\x82"


def import_kitti(path: Path, out: Path, *, force: bool = False) -> list[str]:
    """Writes the bag, and `truth.csv` if people are labelled. Returns what was left out."""
    drive = kitti_raw.find_drive(path)
    frames, left_out = {}, []
    for sensor in kitti_raw.SENSOR_SUFFIXES:
        frames[sensor], missing = kitti_raw.list_frames(drive, sensor)
        if missing:
            total = missing + len(frames[sensor])
            left_out.append(f"{missing} of {total} frames of {sensor} have no time or no file.")
    calibration = kitti_raw.read_calibration(drive)
    tracklets = drive / "tracklet_labels.xml"
    labels = kitti_raw.read_labels(tracklets) if tracklets.exists() else []
    schedule = sorted(
        (frame.stamp_ns, sensor, number)
        for sensor, numbered in frames.items()
        for number, frame in numbered.items()
    )

    poses, origin = {}, None
    with DriveWriter(out, force=force) as writer:
        mountings = {
            LIDAR_FRAME: calibration.base_from_lidar,
            CAMERA_FRAME: calibration.base_from_camera,
        }
        writer.write_static_transforms(schedule[0][0] - STATIC_LEAD_NS, mountings)
        for stamp_ns, sensor, number in tqdm(schedule, drive.name, unit="file", disable=None):
            frame = frames[sensor][number]
            try:
                if sensor == "image_02":
                    _write_picture(writer, frame, calibration)
                elif sensor == "velodyne_points":
                    _write_scan(writer, frame)
                else:
                    record = kitti_raw.read_oxts(frame.path)
                    origin = origin or record
                    pose = poses[number] = kitti_raw.odom_from_base(record, origin)
                    writer.write_ego(stamp_ns, pose, record.linear_mps, record.angular_radps)
            except BadDataError as error:
                left_out.append(str(error))

        scans = frames["velodyne_points"]
        for label in labels:
            if label.frame in scans and label.frame in poses:
                pose = poses[label.frame]
                centre_m = transform(pose @ calibration.base_from_lidar, label.centre_in_lidar_m)
                stamp_ns = scans[label.frame].stamp_ns
                writer.write_truth(
                    stamp_ns, label.object_id, label.kind, centre_m, pose, label.occlusion
                )
    return left_out


def _write_picture(writer: DriveWriter, frame: Frame, calibration: Calibration) -> None:
    """The PNG goes in as it is: no pixel changes, and nothing is decoded."""
    png = frame.path.read_bytes()
    if not (png.startswith(_PNG_START) and png.endswith(_PNG_END)):
        raise BadDataError(f"{frame.path} is not a whole PNG file.")
    size_px = struct.unpack_from(">II", png, len(_PNG_START))
    if size_px != calibration.size_px:
        raise CalibrationError(
            f"{frame.path} is {size_px[0]} x {size_px[1]}, not the calibration's rectified size: "
            "use the synced and rectified drive, with the calibration of its day."
        )
    writer.write_compressed_image(
        "camera",
        frame.stamp_ns,
        CAMERA_FRAME,
        calibration.intrinsics,
        png,
        size_px=size_px,
        codec="png",
    )


def _write_scan(writer: DriveWriter, frame: Frame) -> None:
    count, rest = divmod(frame.path.stat().st_size, _POINT_BYTES)
    if rest or not 0 < count <= MAX_CLOUD_POINTS:
        raise BadDataError(f"{frame.path} is not a scan of 1 to {MAX_CLOUD_POINTS} whole points.")
    writer.write_cloud(frame.stamp_ns, LIDAR_FRAME, np.fromfile(frame.path, "<f4").reshape(-1, 4))
