"""A small copy of a set, which is all that drawing needs."""

from dataclasses import replace

from vru_perception.detection.lidar.clusters import one_per_voxel
from vru_perception.sensors.pixels import scale_down
from vru_perception.sensors.sets import SensorSet

PREVIEW_SIDE_PX = 960
PREVIEW_VOXEL_M = 0.2


def make_preview(full: SensorSet) -> SensorSet:
    return SensorSet(
        full.context,
        [
            replace(frame, pixels=scale_down(frame.pixels, PREVIEW_SIDE_PX), bands=[])
            for frame in full.frames
        ],
        [
            replace(scan, points_m=scan.points_m[one_per_voxel(scan.points_m, PREVIEW_VOXEL_M)])
            for scan in full.scans
        ],
    )
