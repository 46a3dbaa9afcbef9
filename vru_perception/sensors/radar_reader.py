"""Turns a radar's raw scan into returns with speeds over the ground."""

import zlib

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, transform
from vru_perception.sensors.doppler import DopplerCorrector
from vru_perception.sensors.ego import EgoMotion
from vru_perception.sensors.readers import Reader, SensorFaultError
from vru_perception.sensors.sets import RadarReturns, SensorStatus
from vru_perception.sensors.streams import RawFrame
from vru_perception.settings import Settings

# A radar's values come in coarse steps, so a few returns of a still street can repeat by chance.
MIN_RETURNS_TO_FREEZE = 8


class RadarReader(Reader):
    def __init__(self, name: str, settings: Settings, ego: EgoMotion) -> None:
        super().__init__(name, settings, ego)
        self._doppler = DopplerCorrector(
            self._sensor.approaching_is_positive, self._sensor.max_radial_speed_mps
        )

    def read(self, raw: RawFrame, frame: str, car_pose: Array) -> RadarReturns:
        """The raw frame has rows of x, y, z, radial speed and cross section."""
        rows, mounting = raw.decode(), self._base_from_sensor(raw)
        previous, self._fingerprint = self._fingerprint, zlib.crc32(rows.tobytes())
        if previous == self._fingerprint and len(rows) >= MIN_RETURNS_TO_FREEZE:
            raise SensorFaultError(SensorStatus.FROZEN, "Its scan repeats exactly.")
        rows = rows[self._is_off_car(*transform(mounting, rows[:, :3])[:, :2].T)]

        points_m = rows[:, :3] @ mounting[:3, :3].T
        if speed_mps := self._doppler.own_speed_mps(points_m, rows[:, 3]):
            self._ego.referee.note_speed(self._name, raw.stamp_ns, speed_mps)
        car = self._ego.state(frame, raw.stamp_ns)
        x_m, y_m, _ = mounting[:3, 3]
        velocity_mps = np.array([car.speed_mps, 0]) + car.yaw_rate_radps * np.array([-y_m, x_m])
        radial_mps, still_mps = self._doppler.over_ground(
            points_m,
            rows[:, 3],
            velocity_mps if np.isfinite(velocity_mps).all() else None,
        )
        pose = invert(car_pose) @ self._car_pose(frame, raw.stamp_ns, car_pose) @ mounting
        points_m = transform(pose, rows[:, :3])
        return RadarReturns(
            self._name, raw.stamp_ns, pose, points_m, radial_mps, rows[:, 4], still_mps
        )
