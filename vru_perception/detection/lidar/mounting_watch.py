"""Keeps a LiDAR whose stated mounting is wrong from misleading the other sensors."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from vru_perception.base.geometry import make_pose, roll_pitch_yaw, transform
from vru_perception.detection.lidar.mounting import MountingGauge
from vru_perception.sensors.sets import LidarScan, SensorSet, SensorStatus


class MountingWatch:
    """Names such a LiDAR, and turns its scans as they should be or else leaves them out."""

    def __init__(self, base_height_m: float, memory: int = 21, rest: int = 15) -> None:
        self.gauges: dict[str, MountingGauge] = defaultdict(
            lambda: MountingGauge(base_height_m, memory, rest)
        )

    def mend(self, sensor_set: SensorSet) -> SensorSet:
        for scan in sensor_set.scans:
            self.gauges[scan.name].add(scan, sensor_set.context)
        wrong = {name: gauge for name, gauge in self.gauges.items() if gauge.is_wrong}
        if not wrong:
            return sensor_set
        scans = [
            _turned(scan, wrong[scan.name]) if scan.name in wrong else scan
            for scan in sensor_set.scans
            # Levelled, it could still face any way.
            if scan.name not in wrong or wrong[scan.name].heading
        ]
        sensors = [
            replace(
                each,
                status=SensorStatus.UNCALIBRATED,
                detail=_detail(wrong[each.name]),
                contributed=any(scan.name == each.name for scan in scans),
            )
            if each.name in wrong and each.status == SensorStatus.OK
            else each
            for each in sensor_set.context.sensors
        ]
        context = replace(sensor_set.context, sensors=sensors)
        return replace(sensor_set, context=context, scans=scans)


def _turned(scan: LidarScan, gauge: MountingGauge) -> LidarScan:
    turn = gauge.correction
    about_sensor = make_pose(scan.origin_m - turn @ scan.origin_m, turn)
    return replace(scan, points_m=transform(about_sensor, scan.points_m))


def _detail(gauge: MountingGauge) -> str:
    roll, pitch, yaw = np.rint(np.degrees(roll_pitch_yaw(gauge.correction))).astype(int)
    sign = "The ground is not under the car" if gauge.is_turned else "It does not face as it moves"
    heading = f"{yaw:+d} in yaw" if gauge.heading else "a yaw that shows once the car drives"
    return (
        f"{sign}: its mounting needs a turn of {roll:+d} deg in roll, {pitch:+d} in pitch and "
        f"{heading}; `check --write-config` writes it."
    )
