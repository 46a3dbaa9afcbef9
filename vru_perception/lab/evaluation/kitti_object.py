"""Reads frames in the layout of KITTI's object benchmark, in the product's base frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.geometry import invert, transform
from vru_perception.lab.datasets.labels import IGNORED, kitti_matrices, read_kitti_table, read_lines
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.sets import CameraView, LidarScan
from vru_perception.settings import SyncSettings

# The base frame lies on the road under the LiDAR.
LIDAR_ORIGIN_M = np.array([0.0, 0.0, 1.73])
# Nearer returns are from the recording car.
OWN_BODY_M = 2.7


@dataclass(frozen=True)
class LabelledScan:
    """After the scan, a row for each person."""

    view: CameraView
    unlabelled_px: Array  # KITTI's DontCare boxes
    scan: LidarScan
    classes: Array
    boxes_px: Array
    centres_m: Array
    sizes_m: Array  # length, width, height

    def is_labelled(self, points_m: Array) -> Array:
        """Whether a person at each place would have a label."""
        uv_px, visible = self.view.model.project(transform(invert(self.view.pose), points_m))
        low_px, high_px = self.unlabelled_px[:, None, :2], self.unlabelled_px[:, None, 2:]
        return visible & ~((uv_px >= low_px) & (uv_px <= high_px)).all(axis=2).any(axis=0)


def read_frames(folder: Path) -> Iterator[LabelledScan]:
    names = sorted(path.stem for path in (folder / "label_2").glob("*.txt"))
    if not names:
        raise UserError(
            f"{folder} has no label_2/*.txt; name a folder with KITTI's calib, image_2, label_2 "
            "and velodyne in it."
        )
    for name in names:
        try:
            yield _read_frame(folder, name)
        except (ValueError, KeyError) as error:
            raise UserError(
                f"Frame {name} in {folder} is not in KITTI's object format ({error})."
            ) from error


def _read_frame(folder: Path, name: str) -> LabelledScan:
    values = kitti_matrices(words for _, words in read_lines(folder / "calib" / f"{name}.txt"))
    projection = values["P2"].reshape(3, 4)
    labels_from_lidar = np.eye(4)
    labels_from_lidar[:3] = values["R0_rect"].reshape(3, 3) @ values["Tr_velo_to_cam"].reshape(3, 4)
    base_from_labels = invert(labels_from_lidar)
    base_from_labels[:3, 3] += LIDAR_ORIGIN_M
    pose = base_from_labels.copy()
    pose[:3, 3] = transform(pose, -np.linalg.solve(projection[:, :3], projection[:, 3]))
    pictures = sorted((folder / "image_2").glob(f"{name}.*"))
    if not pictures:
        raise UserError(f"{folder / 'image_2'} has no picture of frame {name}.")
    with Image.open(pictures[0]) as picture:
        model = CameraModel(*picture.size, projection[:, :3].copy(), np.zeros(0), False)

    points_m = np.fromfile(folder / "velodyne" / f"{name}.bin", "<f4").reshape(-1, 4)[:, :3]
    ranges_m = np.hypot(points_m[:, 0], points_m[:, 1])
    points_m = points_m[(ranges_m > OWN_BODY_M) & (ranges_m < SyncSettings().lidar_range_m)]
    if not len(points_m):
        raise ValueError("its scan is empty")

    _, kinds, table = read_kitti_table(folder / "label_2" / f"{name}.txt", columns=13)
    numbers = table[kinds != IGNORED, 3:].astype(float)
    # A label gives the point between the feet, and its y axis points down.
    centres_m = numbers[:, 7:] - np.outer(numbers[:, 4], [0, 0.5, 0])
    return LabelledScan(
        CameraView("camera", "camera", 0, model, pose),
        table[kinds == IGNORED, 3:7],
        LidarScan("lidar", 0, points_m + LIDAR_ORIGIN_M.astype(np.float32), LIDAR_ORIGIN_M),
        kinds[kinds != IGNORED],
        numbers[:, :4].astype(np.float32),
        transform(base_from_labels, centres_m),
        numbers[:, 6:3:-1],
    )
