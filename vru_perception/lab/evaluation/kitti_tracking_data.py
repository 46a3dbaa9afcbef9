"""The files of KITTI's tracking benchmark, and detections given for it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError
from vru_perception.base.geometry import invert, make_pose, transform
from vru_perception.lab.datasets.labels import kitti_matrices
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.tools.importing.kitti_raw import IMU_HEIGHT_M, Oxts, odom_from_base

TEST_SEQUENCES = (1, 6, 8, 10, 12, 13, 14, 15, 16, 18, 19)
# Sequence 0 is in neither, as the whole pipeline is scored on that drive.
TUNING_SEQUENCES = (2, 3, 4, 5, 7, 9, 11, 17, 20)
PERIOD_S = 0.1
CLASS_NAMES = {RoadUserClass.PEDESTRIAN: "Pedestrian", RoadUserClass.CYCLIST: "Cyclist"}
# The files do not give the image's size, but each day of recording has its own focal length.
_SIZES_PX = {7215: (1242, 375), 7070: (1224, 370), 7183: (1238, 374), 7188: (1241, 376)}


@dataclass(frozen=True)
class Rows:
    """Labels or detections. Centres are in the base frame, and NaN for a 2D detection."""

    frames: Array
    classes: Array
    boxes_px: Array
    centres_m: Array
    heights_m: Array
    scores: Array
    ids: Array
    footprints_m: Array  # length and width
    headings_rad: Array

    def __getitem__(self, rows: Array) -> "Rows":
        return Rows(*[column[rows] for column in vars(self).values()])


@dataclass(frozen=True)
class Drive:
    name: str
    camera: CameraModel
    base_from_camera: Array
    base_from_reference: Array  # the rectified camera 0, in which labels are given
    poses: list[Array]
    label_lines: list[list[str]]

    def labels(self, kind: RoadUserClass) -> Rows:
        lines = [line[:2] + line[6:17] for line in self.label_lines if line[2] == CLASS_NAMES[kind]]
        table = np.array(lines, float).reshape(-1, 13)
        frames, ids = table[:, :2].T.astype(int)
        kinds, boxes_px, heights_m = np.full(len(ids), kind), table[:, 2:6], table[:, 6]
        centres_m = self.centres_m(table[:, 9:12], heights_m)
        extents = table[:, [8, 7]], self.headings_rad(table[:, 12])
        return Rows(frames, kinds, boxes_px, centres_m, heights_m, np.ones(len(ids)), ids, *extents)

    def headings_rad(self, rotations_rad: Array) -> Array:
        """From KITTI's rotations about the camera's y axis."""
        turn = self.base_from_reference[:2, [0, 2]]
        x, y = turn @ [np.cos(rotations_rad), -np.sin(rotations_rad)]
        return np.asarray(np.arctan2(y, x))

    def centres_m(self, feet_m: Array, heights_m: Array) -> Array:
        return transform(self.base_from_reference, feet_m - np.outer(heights_m, [0, 0.5, 0]))


def read_drive(folder: Path, number: int) -> Drive:
    name = f"{number:04d}"
    calibration, oxts, labels = (
        folder / "training" / part / f"{name}.txt" for part in ("calib", "oxts", "label_02")
    )
    try:
        values = kitti_matrices(_lines(calibration))
        projection, reference_from_raw = values["P2"].reshape(3, 4), np.eye(4)
        reference_from_raw[:3, :3] = values["R_rect"].reshape(3, 3)
        raw_from_lidar, lidar_from_imu = (
            np.vstack([values[key].reshape(3, 4), [0, 0, 0, 1]])
            for key in ("Tr_velo_cam", "Tr_imu_velo")
        )
        size_px = _SIZES_PX[int(projection[0, 0] * 10)]
    except (KeyError, ValueError):
        raise UserError(f"{calibration} is not a calibration of KITTI's tracking set.") from None
    base_from_reference = make_pose([0, 0, IMU_HEIGHT_M]) @ invert(
        reference_from_raw @ raw_from_lidar @ lidar_from_imu
    )
    offset_m = np.linalg.solve(projection[:, :3], projection[:, 3])
    records = [Oxts.of(row) for row in _table(oxts, 30)]
    label_lines = _lines(labels)
    frames = _numbers(labels, [line[:2] + line[3:] for line in label_lines], 16)[:, 0]
    if frames.max(initial=0) >= len(records):
        raise UserError(f"{oxts} has fewer frames than the labels: unpack it again.")
    return Drive(
        name,
        CameraModel(*size_px, projection[:, :3], np.zeros(0), fisheye=False),
        base_from_reference @ make_pose(-offset_m),
        base_from_reference,
        [odom_from_base(record, records[0]) for record in records],
        label_lines,
    )


def read_detections(folder: Path, drive: Drive, sensor: str) -> Rows:
    """With the detector's own scores. `sensor` is "lidar" or "camera"."""
    root, width = (folder / "det_3d_pointrcnn", 15) if sensor == "lidar" else (folder / "det_2d", 6)
    tables = {
        kind: _table(root / name / f"{drive.name}.txt", width)
        for kind, name in CLASS_NAMES.items()
        if kind == RoadUserClass.PEDESTRIAN or (root / name).is_dir()
    }
    table = np.concatenate(list(tables.values()))
    kinds = np.repeat(list(tables), [len(each) for each in tables.values()])
    frames, unknown = table[:, 0].astype(int), np.full(len(table), np.nan)
    if sensor == "lidar":
        centres_m = drive.centres_m(table[:, 10:13], table[:, 7])
        rest = unknown, table[:, [9, 8]], drive.headings_rad(table[:, 13])
        return Rows(frames, kinds, table[:, 2:6], centres_m, table[:, 7], table[:, 6], *rest)
    nowhere_m = np.full((len(table), 3), np.nan)
    return Rows(
        frames,
        kinds,
        table[:, 1:5],
        nowhere_m,
        unknown,
        table[:, 5],
        unknown,
        nowhere_m[:, :2],
        unknown,
    )


def _lines(path: Path) -> list[list[str]]:
    if not path.is_file():
        raise UserError(f"{path} is missing: name a folder that holds KITTI's tracking set.")
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace(",", " ")
    return [words for words in map(str.split, text.splitlines()) if words]


def _table(path: Path, width: int) -> Array:
    return _numbers(path, _lines(path), width)


def _numbers(path: Path, lines: list[list[str]], width: int) -> Array:
    try:
        return np.asarray_chkfinite(lines, float).reshape(len(lines), width)
    except ValueError:
        raise UserError(f"{path} is damaged: each line should hold {width} numbers.") from None
