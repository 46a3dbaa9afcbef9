"""The files of a KITTI raw drive: calibration, frame times, GPS records and tracklets."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import BadDataError, CalibrationError, UserError
from vru_perception.base.geometry import from_roll_pitch_yaw, invert, make_pose

# KITTI's GPS unit is this far above the road; base_link lies on the road below it.
IMU_HEIGHT_M = 0.93
EARTH_RADIUS_M = 6378137.0
SENSOR_SUFFIXES = {"image_02": ".png", "velodyne_points": ".bin", "oxts": ".txt"}

_OXTS_VALUES = 30
_CLASSES = {
    "Pedestrian": RoadUserClass.PEDESTRIAN,
    "Person (sitting)": RoadUserClass.PEDESTRIAN,
    "Person_sitting": RoadUserClass.PEDESTRIAN,
    "Cyclist": RoadUserClass.CYCLIST,
}


class Calibration(NamedTuple):
    base_from_lidar: Array
    base_from_camera: Array
    intrinsics: Array
    size_px: tuple[int, int]


class Frame(NamedTuple):
    stamp_ns: int
    path: Path


class Oxts(NamedTuple):
    latitude_deg: float
    longitude_deg: float
    altitude_m: float
    attitude: Array
    linear_mps: Array
    angular_radps: Array

    @classmethod
    def of(cls, values: Array) -> "Oxts":
        attitude = from_roll_pitch_yaw(values[3:6])
        return cls(values[0], values[1], values[2], attitude, values[8:11], values[20:23])


class Label(NamedTuple):
    frame: int
    object_id: int
    kind: RoadUserClass
    centre_in_lidar_m: Array
    occlusion: int


def find_drive(path: Path) -> Path:
    """The drive's folder, given that, its date folder, or the folder above."""
    if not path.is_dir():
        raise UserError(f"{path} is not a folder: name an unzipped KITTI raw drive.")
    for depth in ("", "*/", "*/*/"):
        drives = sorted({at.parent for name in SENSOR_SUFFIXES for at in path.glob(depth + name)})
        if len(drives) > 1:
            raise UserError(f"{path} holds {len(drives)} drives: name one, such as {drives[0]}.")
        if drives:
            return drives[0]
    raise UserError(
        f"{path} holds no KITTI raw drive: no image_02, velodyne_points or oxts folder."
    )


def read_calibration(drive: Path) -> Calibration:
    """Of the left colour camera after rectification, and of the LiDAR."""

    def matrix(file: str, key: str, *shape: int) -> Array:
        return _calibration_value(drive, f"calib_{file}.txt", key, shape)

    def pose(file: str) -> Array:
        return np.block([[matrix(file, "R", 3, 3), matrix(file, "T", 3, 1)], [np.eye(4)[3]]])

    projection = matrix("cam_to_cam", "P_rect_02", 3, 4)
    intrinsics = projection[:, :3]
    if np.linalg.det(intrinsics) <= 0:
        raise CalibrationError("P_rect_02 in calib_cam_to_cam.txt is not a camera's projection.")
    # P holds the camera's offset from camera 0. In tf it goes into the mounting instead.
    camera_from_reference = np.eye(4)
    camera_from_reference[:3, :3] = matrix("cam_to_cam", "R_rect_00", 3, 3)
    camera_from_reference[:3, 3] = np.linalg.solve(intrinsics, projection[:, 3])
    base_from_lidar = _base_from_imu() @ invert(pose("imu_to_velo"))
    base_from_camera = base_from_lidar @ invert(camera_from_reference @ pose("velo_to_cam"))
    width, height = matrix("cam_to_cam", "S_rect_02", 2)
    return Calibration(base_from_lidar, base_from_camera, intrinsics, (int(width), int(height)))


def list_frames(drive: Path, sensor: str) -> tuple[dict[int, Frame], int]:
    """The frames that have both a time and a file, by number, and how many lack one."""
    folder, suffix = drive / sensor, SENSOR_SUFFIXES[sensor]
    times = folder / "timestamps.txt"
    if not times.is_file():
        raise UserError(f"{times} is missing: unzip the whole synced and rectified drive.")
    lines = times.read_text(encoding="utf-8-sig", errors="replace").rstrip().splitlines()
    paths = set(folder.glob(f"data/{'[0-9]' * 10}{suffix}"))
    numbers = {int(path.stem) for path in paths} | set(range(len(lines)))
    frames = {}
    # A dropped frame leaves a blank line, so a line's number is its frame's.
    for number, line in enumerate(lines):
        path = folder / "data" / f"{number:010d}{suffix}"
        if line.strip() and path in paths:
            frames[number] = Frame(_stamp_ns(line, f"Line {number + 1} of {times}"), path)
    if not frames:
        raise UserError(
            f"{folder / 'data'} holds no {suffix} frame with a time: "
            "unzip the whole synced and rectified drive."
        )
    return frames, len(numbers) - len(frames)


def read_oxts(path: Path) -> Oxts:
    values = _numbers(path.read_text(encoding="utf-8-sig", errors="replace"))
    if len(values) != _OXTS_VALUES or abs(values[0]) >= 90:
        raise BadDataError(f"{path} is not a GPS record of {_OXTS_VALUES} numbers.")
    return Oxts.of(values)


def odom_from_base(record: Oxts, origin: Oxts) -> Array:
    """The odometry frame has x east and y north, and starts on the road below `origin`."""
    scale_m = EARTH_RADIUS_M * np.cos(np.radians(origin.latitude_deg))

    def mercator_m(at: Oxts) -> Array:
        north = np.arcsinh(np.tan(np.radians(at.latitude_deg)))
        return np.array([scale_m * np.radians(at.longitude_deg), scale_m * north, at.altitude_m])

    start_from_imu = make_pose(mercator_m(record) - mercator_m(origin), record.attitude)
    return _base_from_imu() @ start_from_imu @ invert(_base_from_imu())


def read_labels(path: Path) -> list[Label]:
    """People, by frame. An id is the tracklet's place in the file, vehicles included."""
    labels = []
    try:
        for object_id, tracklet in enumerate(ElementTree.parse(path).findall("tracklets/item")):
            if (kind := _CLASSES.get(tracklet.findtext("objectType", ""))) is None:
                continue
            # A tracklet's position is the middle of the box's underside.
            to_centre_m = [0, 0, float(tracklet.findtext("h", "")) / 2]
            first_frame = int(tracklet.findtext("first_frame", ""))
            for frame, pose in enumerate(tracklet.findall("poses/item"), first_frame):
                foot_m = np.array([float(pose.findtext(f"t{axis}", "")) for axis in "xyz"])
                occlusion = int(pose.findtext("occlusion", ""))
                labels.append(Label(frame, object_id, kind, foot_m + to_centre_m, occlusion))
    except (ElementTree.ParseError, ValueError) as error:
        raise UserError(f"{path} is damaged ({error}): unzip it again or remove it.") from error
    return sorted(labels, key=lambda label: label.frame)


def _base_from_imu() -> Array:
    return make_pose([0, 0, IMU_HEIGHT_M])


def _calibration_value(drive: Path, name: str, key: str, shape: tuple[int, ...]) -> Array:
    date_folder = drive.resolve().parent
    path = drive / name if (drive / name).exists() else date_folder / name
    if not path.is_file():
        raise CalibrationError(f"{name} is missing: unzip that day's calibration in {date_folder}.")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    values = _numbers(dict(line.partition(":")[::2] for line in lines).get(key, ""))
    if len(values) != np.prod(shape):
        raise CalibrationError(f"{path} has no {key} of {np.prod(shape)} numbers.")
    if shape == (3, 3) and not np.isclose(np.linalg.det(values.reshape(shape)), 1, atol=0.01):
        raise CalibrationError(f"{key} in {path} is not a rotation.")
    return values.reshape(shape)


def _numbers(text: str) -> Array:
    """Empty unless every word is a finite number."""
    try:
        return np.asarray_chkfinite(text.split(), float)
    except ValueError:
        return np.empty(0)


def _stamp_ns(line: str, where: str) -> int:
    """KITTI names no time zone, so its times are taken as UTC."""
    try:
        stamp_ns = int(np.datetime64(line.strip(), "ns").astype(np.int64))
    except ValueError:
        stamp_ns = 0
    # ROS counts seconds in 32 signed bits.
    if not 10**9 <= stamp_ns < 2**31 * 10**9:
        raise UserError(f"{where} is not a time such as 2011-09-26 13:04:32.345808896.")
    return stamp_ns
