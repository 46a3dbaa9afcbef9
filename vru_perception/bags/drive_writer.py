"""Writes a drive: a folder with a bag of sensor data and `truth.csv`."""

import csv
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vru_perception.bags.mcap_writer import was_written_here
from vru_perception.bags.writer import BagWriter, existing_files
from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError
from vru_perception.base.files import claim_outputs
from vru_perception.base.geometry import invert, transform
from vru_perception.messages.camera_info import camera_info_fields
from vru_perception.messages.clouds import cloud_fields
from vru_perception.messages.fields import (
    Fields,
    header_fields,
    pose_fields,
    transform_fields,
    xyz_fields,
)
from vru_perception.messages.images import image_fields
from vru_perception.messages.inputs import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE, ODOMETRY, TF
from vru_perception.messages.typestore import serialize
from vru_perception.sensors.camera_model import CameraModel

ODOM_FRAME = "odom"
BASE_FRAME = "base_link"
TRUTH_NAME = "truth.csv"
TRUTH_COLUMNS = "stamp_ns,id,class,x,y,z,base_x,base_y,base_z,occlusion"


class DriveWriter:
    """A context manager. Messages are logged at their stamps; `truth.csv` exists if it has rows."""

    def __init__(self, folder: Path, *, force: bool = False) -> None:
        if folder.suffix == ".mcap":
            raise UserError(f"A drive is a folder: name the output without .mcap, not {folder}.")
        earlier = existing_files(folder)
        storages = [file for file in earlier if file.suffix == ".mcap"]
        # `ros2 bag record` names its files as we do, and `force` must not replace a real drive.
        if earlier and not (storages and all(map(was_written_here, storages))):
            raise UserError(f"{folder} holds another bag: name another output.")
        claim_outputs([*earlier, folder / TRUTH_NAME], force=force)
        self._folder = folder
        self._bag = BagWriter(folder)
        self._open_files = ExitStack()
        self._truth: Any = None

    def __enter__(self) -> "DriveWriter":
        self._open_files.enter_context(self._bag)
        return self

    def __exit__(self, *error: Any) -> None:
        self._open_files.__exit__(*error)

    def write_static_transforms(self, stamp_ns: int, base_from_sensor: dict[str, Array]) -> None:
        """Mountings by the sensor's frame name."""
        transforms = [
            transform_fields(stamp_ns, BASE_FRAME, frame, pose)
            for frame, pose in base_from_sensor.items()
        ]
        fields = {"transforms": transforms}
        self._write("/tf_static", TF, stamp_ns, fields, latched=True)

    def write_ego(
        self, stamp_ns: int, odom_from_base: Array, linear_mps: ArrayLike, angular_radps: ArrayLike
    ) -> None:
        """The velocities are in the base frame."""
        transforms = [transform_fields(stamp_ns, ODOM_FRAME, BASE_FRAME, odom_from_base)]
        self._write("/tf", TF, stamp_ns, {"transforms": transforms})
        twist = {"linear": xyz_fields(linear_mps), "angular": xyz_fields(angular_radps)}
        odometry = {
            "header": header_fields(stamp_ns, ODOM_FRAME),
            "child_frame_id": BASE_FRAME,
            "pose": {"pose": pose_fields(odom_from_base)},
            "twist": {"twist": twist},
        }
        self._write("/odom", ODOMETRY, stamp_ns, odometry)

    def write_image(
        self, name: str, stamp_ns: int, frame_id: str, intrinsics: Array, pixels: Array
    ) -> None:
        """A bgr8, mono8 or mono16 array from a camera without distortion, and its 3x3 matrix."""
        height, width = pixels.shape[:2]
        self._write_camera_info(name, stamp_ns, frame_id, intrinsics, (width, height))
        image = image_fields(pixels, stamp_ns, frame_id)
        self._write(f"/{name}/image_raw", IMAGE, stamp_ns, image)

    def write_compressed_image(
        self,
        name: str,
        stamp_ns: int,
        frame_id: str,
        intrinsics: Array,
        encoded: bytes,
        *,
        size_px: tuple[int, int],
        codec: str = "jpeg",
    ) -> None:
        """A colour picture as "jpeg" or "png". `size_px` is its width and height."""
        self._write_camera_info(name, stamp_ns, frame_id, intrinsics, size_px)
        image = {
            "header": header_fields(stamp_ns, frame_id),
            "format": f"bgr8; {codec} compressed bgr8",
            "data": np.frombuffer(encoded, np.uint8),
        }
        self._write(f"/{name}/image_raw/compressed", COMPRESSED_IMAGE, stamp_ns, image)

    def write_cloud(self, stamp_ns: int, frame_id: str, points: Array, name: str = "lidar") -> None:
        cloud = cloud_fields(points, stamp_ns, frame_id)
        self._write(f"/{name}/points", CLOUD, stamp_ns, cloud)

    def write_truth(
        self,
        stamp_ns: int,
        object_id: int,
        kind: RoadUserClass,
        centre_in_odom_m: Array,
        odom_from_base: Array,
        occlusion: int = 0,
    ) -> None:
        """One body centre. Occlusion is KITTI's: 0 in full view, 1 partly and 2 mostly hidden."""
        if self._truth is None:
            file = (self._folder / TRUTH_NAME).open("x", encoding="utf-8", newline="")
            self._truth = csv.writer(self._open_files.enter_context(file))
            self._truth.writerow(TRUTH_COLUMNS.split(","))
        centre_in_base_m = transform(invert(odom_from_base), centre_in_odom_m)
        # Adding zero takes the sign off -0.0.
        millimetre_rounded = (np.round([*centre_in_odom_m, *centre_in_base_m], 3) + 0.0).tolist()
        self._truth.writerow(
            [stamp_ns, object_id, kind.name.lower(), *millimetre_rounded, occlusion]
        )

    def _write_camera_info(
        self, name: str, stamp_ns: int, frame_id: str, intrinsics: Array, size_px: tuple[int, int]
    ) -> None:
        model = CameraModel(*size_px, intrinsics, np.zeros(5), fisheye=False)
        info = camera_info_fields(model, stamp_ns, frame_id)
        self._write(f"/{name}/camera_info", CAMERA_INFO, stamp_ns, info)

    def _write(
        self, topic: str, type_name: str, stamp_ns: int, fields: Fields, *, latched: bool = False
    ) -> None:
        self._bag.write(topic, type_name, stamp_ns, serialize(type_name, fields), latched=latched)
