"""Turns a raw frame into what detection needs, or says why the sensor cannot be used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import CalibrationError, UserError
from vru_perception.base.geometry import BODY_FROM_OPTICAL, from_roll_pitch_yaw, make_pose
from vru_perception.sensors import pixels as pixel_tools
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.sensors.ego import EgoMotion
from vru_perception.sensors.frozen import (
    FrozenWatch,
    compare_pictures,
    compare_scans,
    picture_sample,
)
from vru_perception.sensors.horizon import horizon_bands
from vru_perception.sensors.motion.flow import FlowWatch
from vru_perception.sensors.palettes import undo_palette
from vru_perception.sensors.sets import CameraFrame, CameraView, DetailBand, SensorStatus
from vru_perception.sensors.streams import RawFrame
from vru_perception.sensors.upright import Upright, upright
from vru_perception.settings import Settings

# An optical axis within 37 degrees of straight up is an x-forward frame, not a view of the sky.
UPWARD_COSINE = 0.8
# Mirrors and bumpers reach past the footprint.
BODY_MARGIN_M = 0.15


class SensorFaultError(UserError):
    def __init__(self, status: SensorStatus, detail: str) -> None:
        super().__init__(detail)
        self.status = status


@dataclass(frozen=True)
class Calibration:
    """`fit(width_px, height_px)` gives the projection, and its pose in the image's frame."""

    frame_id: str
    height_px: int
    fit: Callable[[int, int], tuple[CameraModel, Array]]


@dataclass(frozen=True)
class Picture:
    turned: Upright  # and scaled down
    bands: list[DetailBand]
    fingerprint: int
    remark: str


class Reader:
    def __init__(self, name: str, settings: Settings, ego: EgoMotion) -> None:
        self.remark = ""
        self._watch = FrozenWatch(
            compare_pictures if settings.sensors[name].is_camera else compare_scans
        )
        self._fingerprint: int | None = None
        self._name = name
        self._settings = settings
        self._sensor = settings.sensors[name]
        self._ego = ego

    def is_calibrated(self, raw: RawFrame) -> bool:
        try:
            self._base_from_sensor(raw)
        except CalibrationError:
            return False
        return True

    def _frame_id(self, raw: RawFrame) -> str:
        return self._sensor.frame_id or raw.frame_id

    def _base_from_sensor(self, raw: RawFrame) -> Array:
        if mounting := self._sensor.mounting:
            rotation = from_roll_pitch_yaw(np.radians(mounting.roll_pitch_yaw_deg))
            pose = make_pose(mounting.xyz_m, rotation)
            return pose @ BODY_FROM_OPTICAL if self._sensor.is_camera else pose
        base, frame_id = self._settings.ego.base_frame, self._frame_id(raw)
        found = self._ego.transforms.lookup(base, frame_id, raw.stamp_ns, hold=True)
        if found is None:
            raise CalibrationError(
                f"No tf joins {base} to the frame '{frame_id}' of {self._sensor.topic}; publish it "
                f"on /tf_static, or set sensors.{self._name}.mounting or ego.base_frame."
            )
        return found

    def _refuse_if_frozen(
        self, fingerprint: int, sample: Callable[[], Array], frame: str, car_pose: Array
    ) -> None:
        previous, self._fingerprint = self._fingerprint, fingerprint
        if self._watch.is_stuck(sample, frame, car_pose):
            raise SensorFaultError(
                SensorStatus.FROZEN, "Its frame stays the same as the car moves."
            )
        if previous == fingerprint:
            cause = ", as during shutter calibration" if self._sensor.kind == "thermal" else ""
            raise SensorFaultError(SensorStatus.FROZEN, f"Its frame repeats exactly{cause}.")

    def _car_pose(self, frame: str, stamp_ns: int, fallback: Array) -> Array:
        pose = self._ego.pose(frame, stamp_ns)
        return fallback if pose is None else pose

    def _is_off_car(self, x_m: Array, y_m: Array) -> Array:
        vehicle = self._settings.vehicle
        is_off = x_m > vehicle.front_m + BODY_MARGIN_M
        is_off |= x_m < -vehicle.rear_overhang_m - BODY_MARGIN_M
        is_off |= np.abs(y_m) > vehicle.width_m / 2 + BODY_MARGIN_M
        return is_off


class CameraReader(Reader):
    def __init__(self, name: str, settings: Settings, ego: EgoMotion) -> None:
        super().__init__(name, settings, ego)
        self.calibration: Calibration | None = None
        self._flow = FlowWatch()

    def develop(self, raw: RawFrame) -> Picture:
        """The work on the pixels. It changes nothing, so it may run on another thread."""
        thermal = self._sensor.kind == "thermal"
        pixels, remark = raw.decode(), ""
        calibration = self._calibration(raw)
        if thermal:
            pixels = pixel_tools.crop_telemetry(pixels, calibration.height_px)
            pixels, remark = undo_palette(pixels)
        model, frame_from_optical = calibration.fit(pixels.shape[1], pixels.shape[0])
        mounting = self._base_from_sensor(raw)
        if mounting[2, 2] > UPWARD_COSINE:
            mounting = mounting @ BODY_FROM_OPTICAL
            remark = (
                f"The frame '{self._frame_id(raw)}' is not an optical frame, so the camera is "
                f"taken to look along its x axis; sensors.{self._name}.frame_id names another."
            )
        mounting = mounting @ frame_from_optical
        if reason := pixel_tools.blind_reason(pixels, thermal):
            raise SensorFaultError(SensorStatus.BLINDED, f"The picture is {reason}.")

        turned = upright(pixel_tools.to_8bit(pixels, thermal), model, mounting)
        small = pixel_tools.scale_down(turned.pixels, self._settings.sync.max_image_side_px)
        above_road = turned.mounting.copy()
        above_road[2, 3] += self._settings.vehicle.base_height_m
        windows = self._settings.detection.second_look_windows
        bands = horizon_bands(turned.pixels, small.shape[1], turned.model, above_road, windows)
        return Picture(
            replace(turned, pixels=small), bands, pixel_tools.fingerprint(pixels), remark
        )

    def place(self, picture: Picture, raw: RawFrame, frame: str, car_pose: Array) -> CameraFrame:
        """The rest of the reading, which needs the car's motion and the frames before."""
        turned = picture.turned
        small, model, mounting = turned.pixels, turned.model, turned.mounting
        self._refuse_if_frozen(picture.fingerprint, partial(picture_sample, small), frame, car_pose)
        self.remark, referee = picture.remark, self._ego.referee
        if referee.needs_pictures(raw.stamp_ns) and self._flow.drives_forwards(
            raw.stamp_ns, small, model, mounting
        ):
            referee.note_forwards(self._name, raw.stamp_ns)
        pose = self._car_pose(frame, raw.stamp_ns, car_pose) @ mounting
        frame_id = self._frame_id(raw)
        view = CameraView(self._name, frame_id, raw.stamp_ns, model, pose, turned.source_from_px)
        return CameraFrame(view, small, self._sensor.aligned_with or "", picture.bands)

    def is_calibrated(self, raw: RawFrame) -> bool:
        return self.calibration is not None and super().is_calibrated(raw)

    def _frame_id(self, raw: RawFrame) -> str:
        return super()._frame_id(raw) or (self.calibration.frame_id if self.calibration else "")

    def _calibration(self, raw: RawFrame) -> Calibration:
        if self.calibration is None:
            mounted = super().is_calibrated(raw)
            raise CalibrationError(
                f"There is no calibration on {self._sensor.camera_info_topic}"
                + ("" if mounted else f" and no tf to the frame '{self._frame_id(raw)}'")
                + f"; set sensors.{self._name}.intrinsics (or its info_topic)"
                + ("." if mounted else f" and sensors.{self._name}.mounting.")
            )
        return self.calibration
