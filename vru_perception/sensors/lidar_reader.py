"""Turns a LiDAR's raw cloud into returns in the base frame, at one moment."""

import zlib
from typing import NamedTuple

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import to_ns
from vru_perception.base.errors import CalibrationError
from vru_perception.base.geometry import invert, make_pose, transform
from vru_perception.sensors.readers import Reader, SensorFaultError
from vru_perception.sensors.sets import LidarScan, SensorStatus
from vru_perception.sensors.streams import RawFrame
from vru_perception.sensors.sweep import deskew

MIN_LIDAR_RETURNS = 50
# Noise moves every return, so a few of them tell one scan from another.
FINGERPRINT_STEP = 13
# For a cloud in a fixed frame, which does not say where its LiDAR is.
LIDAR_WORDS = ("lidar", "velo", "livox", "ouster", "os_sensor", "hesai", "pandar", "laser")
ROOF_M = (1.0, 0.0, 1.8)
# From here on, the top beam of a usual LiDAR no longer reaches the horizon where it leans.
TILTED_RAD = np.radians(15)


class Returns(NamedTuple):
    """Those off the car and in range, not yet corrected for the motion during the sweep."""

    on_car_m: Array
    times_s: Array | None
    origin_m: Array
    fingerprint: int
    is_tilted: bool


class LidarReader(Reader):
    _last: tuple[RawFrame, Returns] | None = None

    def read(self, raw: RawFrame, frame: str, car_pose: Array) -> LidarScan:
        returns, car_from_frame = self.returns(raw), invert(car_pose)

        def moved(after_s: float) -> Array:
            return car_from_frame @ self._car_pose(frame, raw.stamp_ns + to_ns(after_s), car_pose)

        points = deskew(returns.on_car_m, returns.times_s, moved)
        self._refuse_if_frozen(returns.fingerprint, lambda: points, frame, car_pose)
        origin_m, range_m = (
            transform(moved(0.0), returns.origin_m),
            self._settings.sync.lidar_range_m,
        )
        return LidarScan(self._name, raw.stamp_ns, points, origin_m, range_m, returns.is_tilted)

    def returns(self, raw: RawFrame) -> Returns:
        if self._last is None or self._last[0] is not raw:
            self._last = raw, self._place(raw)
        return self._last[1]

    def is_calibrated(self, raw: RawFrame) -> bool:
        return self._ego.is_fixed(raw.frame_id) or super().is_calibrated(raw)

    def _place(self, raw: RawFrame) -> Returns:
        points, times_s = raw.decode()
        fingerprint = zlib.crc32(points[::FINGERPRINT_STEP].tobytes())
        if self._ego.is_fixed(raw.frame_id):
            base_from_cloud = self._ego.base_from_fixed(raw.frame_id, raw.stamp_ns)
            if base_from_cloud is None:
                raise CalibrationError(
                    f"The car's pose in its frame '{raw.frame_id}' is not known."
                )
            # Whoever placed the returns on the ground has taken the car's motion out.
            mounting, times_s = self._mounting(raw), None
        else:
            base_from_cloud = mounting = self._base_from_sensor(raw)
        # The car's body moves with the sensor, so its returns are found before the correction.
        points = transform(base_from_cloud, np.asarray(points, np.float32)).astype(
            np.float32, copy=False
        )
        x_m, y_m = np.ascontiguousarray(points.T[:2])
        keep = self._is_off_car(x_m, y_m)
        keep &= x_m * x_m + y_m * y_m < self._settings.sync.lidar_range_m**2
        kept = np.flatnonzero(keep)
        if len(kept) < MIN_LIDAR_RETURNS:
            raise SensorFaultError(
                SensorStatus.BLINDED, f"The scan has only {len(kept)} returns outside the car."
            )
        times_s = None if times_s is None else times_s[kept]
        is_tilted = bool(mounting[2, 2] < np.cos(TILTED_RAD))
        return Returns(points.take(kept, axis=0), times_s, mounting[:3, 3], fingerprint, is_tilted)

    def _mounting(self, raw: RawFrame) -> Array:
        """Where the rays of a cloud in a fixed frame start."""
        if self._sensor.mounting or self._sensor.frame_id:
            return self._base_from_sensor(raw)
        transforms, base = self._ego.transforms, self._settings.ego.base_frame
        for frame in transforms.static_frames:
            if any(word in frame.lower() for word in LIDAR_WORDS):
                mounting = transforms.lookup(base, frame, raw.stamp_ns, hold=True)
                if mounting is not None:
                    return mounting
        return make_pose(
            np.subtract(ROOF_M, [0, 0, self._settings.vehicle.base_height_m]), np.eye(3)
        )
