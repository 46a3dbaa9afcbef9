"""The pipeline for arrays: images, points and a pose in, road users out, with no ROS and no bag."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.base.limits import MAX_CLOUD_POINTS
from vru_perception.base.paths import user_path
from vru_perception.config import from_parameters, load_settings, with_parameters
from vru_perception.intent.scene import Scene
from vru_perception.messages.inputs import calibration_of
from vru_perception.pipeline import Pipeline
from vru_perception.sensors.readers import CameraReader
from vru_perception.sensors.sets import SensorStatus
from vru_perception.sensors.streams import RawFrame
from vru_perception.settings import Intrinsics, Settings

# Calibration files often round a rotation to three or four digits.
ROTATION_TOLERANCE = 0.01
# A wider table of points has a column for each point.
MAX_COLUMNS = 32
IMAGE_TYPES = (np.uint8, np.uint16, np.int16, np.float32)


@dataclass(frozen=True)
class Camera:
    """`matrix` is K (3x3). `mounting` (4x4) takes points from the optical frame to the car's.

    The optical frame has x to the right, y down and z ahead. `distortion` is in OpenCV's order.
    """

    matrix: ArrayLike
    mounting: ArrayLike
    distortion: ArrayLike = ()
    fisheye: bool = False
    thermal: bool = False


class Perception:
    """One rig on one drive. It keeps the tracks from call to call.

    `lidars` holds each one's mounting (4x4), which takes its points to the car's frame: x ahead,
    y to the left and z up from the road under the rear axle. `config` is a YAML file of settings,
    or a dict of them such as {"detection.model": "my.onnx"}, and may itself describe the sensors.
    """

    def __init__(
        self,
        cameras: Mapping[str, Camera] | None = None,
        lidars: Mapping[str, ArrayLike] | None = None,
        config: str | Path | Mapping[str, Any] | None = None,
    ) -> None:
        self._cameras, lidars = dict(cameras or {}), dict(lidars or {})
        self.settings = _settings(config, self._cameras, lidars)
        self._pipeline = Pipeline(self.settings)
        self._thread_pools = ThreadpoolController()
        self._last_ns: int | None = None
        sync = self._pipeline.sync
        sync.ego.why_no_motion = "No pose was given, so places and speeds are relative to the car."
        mountings = {name: camera.mounting for name, camera in self._cameras.items()} | lidars
        for name, mounting in mountings.items():
            checked = _pose(mounting, f"The mounting of {name}")
            sync.ego.transforms.add_static(self.settings.ego.base_frame, _frame_id(name), checked)
        for name, sensor in self.settings.sensors.items():
            sync.note_link(name, (SensorStatus.SILENT, "No frame was given."))
            if sensor.intrinsics and isinstance(reader := sync.readers[name], CameraReader):
                reader.calibration = calibration_of(sensor.intrinsics)

    def process(
        self,
        stamp_ns: int,
        images: Mapping[str, Array] | None = None,
        points: Mapping[str, Array] | None = None,
        pose: ArrayLike | None = None,
    ) -> Scene:
        """What the sensors saw at one moment, by their names. A call that raises changes no track.

        An image is BGR or grey, as OpenCV reads it. Points are rows that start with x, y and z in
        metres, in their LiDAR's frame. `pose` (4x4) takes the car's frame to one that is fixed to
        the ground, with z up, and the road users are in that frame. Look at the scene's `state`
        before its `road_users`, since a blind rig reports nobody.
        """
        if not isinstance(stamp_ns, Integral):
            raise UserError(f"stamp_ns is {stamp_ns!r}, and must be whole nanoseconds.")
        stamp_ns, sync = int(stamp_ns), self._pipeline.sync
        if self._last_ns is not None and stamp_ns <= self._last_ns:
            raise UserError(
                f"The stamp {stamp_ns} is not after the last, {self._last_ns}; "
                "make a new Perception for another drive."
            )
        car_pose = None if pose is None else _pose(pose, "The pose")
        readings: dict[str, Any] = {
            **{name: _image(name, each) for name, each in self._named(images, "images").items()},
            **{name: _scan(name, each) for name, each in self._named(points, "points").items()},
        }
        group = {}
        for name in self.settings.sensors_by_rank:
            if name in readings:
                self._calibrate(name, readings[name])
                decode = partial(readings.get, name)
                group[name] = RawFrame(stamp_ns, stamp_ns, _frame_id(name), decode)
        self._last_ns = stamp_ns
        if car_pose is not None:
            sync.ego.add_odometry(self.settings.ego.odom_frame, "", stamp_ns, car_pose, stamp_ns)
        # The caller has usually imported NumPy first, so its BLAS has threads that would spin.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            return self._pipeline.process(sync.set_of(stamp_ns, group)).scene

    def _named(self, given: Mapping[str, Array] | None, what: str) -> Mapping[str, Array]:
        sensors = self.settings.sensors
        names = [name for name in sensors if sensors[name].is_camera == (what == "images")]
        if given is not None and not (isinstance(given, Mapping) and given.keys() <= set(names)):
            raise UserError(
                f"`{what}` must be a dict by the names of the rig's sensors, which for {what} are: "
                f"{', '.join(names) or 'none'}."
            )
        return {name: each for name, each in (given or {}).items() if each is not None}

    def _calibrate(self, name: str, image: Array) -> None:
        """K does not say how large the picture is, so that waits for the first."""
        reader = self._pipeline.sync.readers[name]
        if isinstance(reader, CameraReader) and reader.calibration is None:
            reader.calibration = calibration_of(_intrinsics(name, self._cameras[name], image))


def _settings(
    config: str | Path | Mapping[str, Any] | None,
    cameras: Mapping[str, Camera],
    lidars: Mapping[str, ArrayLike],
) -> Settings:
    if isinstance(config, Mapping):
        settings = from_parameters(config, "the config")
    else:
        settings = load_settings(user_path(str(config)) if config else None)
    if shared := cameras.keys() & lidars.keys():
        raise UserError(f"A camera and a LiDAR are both named {min(shared)}.")
    kinds = {name: "thermal" if each.thermal else "visible" for name, each in cameras.items()}
    kinds |= dict.fromkeys(lidars, "lidar")
    changes = {f"sensors.{name}.kind": kind for name, kind in kinds.items()}
    changes |= {f"sensors.{name}.topic": f"/{name}" for name in kinds}
    changes |= {f"sensors.{name}.frame_id": _frame_id(name) for name in kinds}
    for name, sensor in settings.sensors.items():
        if not (sensor.is_camera or sensor.kind == "lidar"):
            raise UserError(f"Perception takes cameras and LiDARs, and {name} is a {sensor.kind}.")
        if name in kinds and (sensor.mounting or sensor.intrinsics):
            raise UserError(f"{name} is calibrated both in the config and by an argument.")
        if name not in kinds and not (
            sensor.mounting and (sensor.intrinsics or not sensor.is_camera)
        ):
            lacking = "intrinsics" if sensor.mounting else "mounting"
            raise UserError(f"There is no tf or camera_info here; set sensors.{name}.{lacking}.")
    if not (kinds or settings.sensors):
        raise UserError(
            "Perception needs a sensor: give `cameras`, `lidars` or a config with some."
        )
    return with_parameters(settings, changes, "the sensors")


def _frame_id(name: str) -> str:
    """Apart from the names of the car's own frames."""
    return f"sensors/{name}"


def _numbers(given: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    try:
        numbers = np.array(given, float)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise UserError(f"{what} must be a {shape[0]}x{shape[1]} matrix of finite numbers.")
    return numbers


def _pose(given: ArrayLike, what: str) -> Array:
    pose = _numbers(given, (4, 4), what)
    left, scales, right = np.linalg.svd(pose[:3, :3])
    is_rotation = np.allclose(scales, 1, atol=ROTATION_TOLERANCE) and np.linalg.det(pose) > 0
    if not (is_rotation and np.allclose(pose[3], [0, 0, 0, 1])):
        raise UserError(f"{what} must hold a rotation, with the translation in its last column.")
    pose[:3, :3] = left @ right
    return pose


def _intrinsics(name: str, camera: Camera, image: Array) -> Intrinsics:
    (fx, _, cx), (_, fy, cy), last_row = _numbers(camera.matrix, (3, 3), f"The matrix of {name}")
    height_px, width_px = image.shape[:2]
    if min(fx, fy) <= 0 or last_row[:2].any() or not (0 < cx < width_px and 0 < cy < height_px):
        raise UserError(f"The matrix of {name} is not a K for {width_px}x{height_px} pixels.")
    distortion = np.ravel(camera.distortion).tolist()
    if not np.isfinite(distortion).all():
        raise UserError(f"The distortion of {name} must be finite numbers.")
    return Intrinsics(
        width_px=width_px,
        height_px=height_px,
        fx_px=fx,
        fy_px=fy,
        cx_px=cx,
        cy_px=cy,
        distortion_model="equidistant"
        if camera.fisheye
        else ("rational_polynomial" if len(distortion) > 5 else "plumb_bob"),
        distortion=distortion,
    )


def _image(name: str, given: Array) -> Array:
    """A copy, since the stages keep a frame until the next and the caller may reuse its memory."""
    image = np.array(given, order="C")
    is_picture = image.ndim >= 2 and image.shape[2:] in ((), (1,), (3,)) and image.size > 0
    if not is_picture or image.dtype not in IMAGE_TYPES:
        raise BadDataError(
            f"The image of {name} is {image.dtype} of shape {image.shape}; it must be height by "
            "width, or by 3 for BGR, in uint8, uint16, int16 or float32."
        )
    return image[..., 0] if image.shape[2:] == (1,) else image


def _scan(name: str, given: Array) -> tuple[Array, None]:
    """The real returns, without times of their own."""
    rows = np.asarray(given)
    is_table = rows.ndim == 2 and 3 <= rows.shape[1] <= MAX_COLUMNS and rows.dtype.kind in "fiu"
    if not is_table or len(rows) > MAX_CLOUD_POINTS:
        raise BadDataError(
            f"The points of {name} are {rows.dtype} of shape {rows.shape}; they must be at most "
            f"{MAX_CLOUD_POINTS} rows that start with x, y and z."
        )
    points_m = rows[:, :3].astype(np.float32)
    return points_m[np.isfinite(points_m).all(axis=1) & points_m.any(axis=1)], None
