"""Chooses the sets whose sensor pictures go into the page, within a fixed number of bytes."""

from collections import deque
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.sensors.pixels import scale_down
from vru_perception.sensors.sets import SensorSet
from vru_perception.settings import VehicleSettings
from vru_perception.tools.report import records
from vru_perception.tools.report.page_file import PageFile
from vru_perception.viz.car_view import CarView

# A browser opens a page of a hundred megabytes in seconds.
EVEN_BYTES, ONSET_BYTES, AROUND_WARNING_BYTES = 36e6, 8e6, 16e6
# What the first warnings may draw in advance.
HEAD_START_SHARE = 0.25
# The seconds before a warning show why it came, and whether it came late.
LEAD_UP_S, AROUND_WARNING_STEP_S = 2.0, 0.18
# Sides of pictures by the most frames that a drive may have: smaller ones can come more often.
SIDES_PX = {400: 960, 2000: 640}
SMALLEST_SIDE_PX, ONSET_SIDE_PX = 448, 960
JPEG_QUALITY = 65
MAP_CELL_M, MAP_REACH_M = 0.2, 60.0
# Above kerbs, and below the crowns of trees.
OBSTACLE_HEIGHTS_M = 0.3, 2.5


@dataclass(frozen=True)
class Moment:
    number: int
    time_s: float
    view: CarView
    sensor_set: SensorSet


class _Allowance:
    """Bytes that become free evenly along the drive, so that its end is shown as its start is."""

    def __init__(self, total_bytes: float, head_start_share: float = 0.0) -> None:
        self.spent_bytes = 0
        self._total_bytes, self._head_start_share = total_bytes, head_start_share

    def has_room(self, progress: float) -> bool:
        share = self._head_start_share + (1 - self._head_start_share) * min(progress, 1)
        return self.spent_bytes <= share * self._total_bytes


class Snapshots:
    def __init__(self, page: PageFile, vehicle: VehicleSettings, frame_count: int) -> None:
        self._page, self._vehicle = page, vehicle
        fitting = (side_px for most, side_px in SIDES_PX.items() if frame_count <= most)
        self._side_px = next(fitting, SMALLEST_SIDE_PX)
        self._even = _Allowance(EVEN_BYTES)
        self._onsets = _Allowance(ONSET_BYTES, HEAD_START_SHARE)
        self._around = _Allowance(AROUND_WARNING_BYTES, HEAD_START_SHARE)
        self._spare: deque[Moment] = deque(maxlen=round(LEAD_UP_S / AROUND_WARNING_STEP_S))
        self._kept_s = self._onset_s = -np.inf

    def offer(self, moment: Moment, progress: float, is_onset: bool) -> None:
        """`progress` is the share of the drive done; `is_onset` says that a warning begins."""
        if is_onset:
            self._onset_s = moment.time_s
        if moment.sensor_set.context.has_data:
            self._consider(moment, progress, is_onset)
        # Nearest to the warning first, should the bytes run out.
        while moment.time_s - self._onset_s <= LEAD_UP_S and self._spare:
            spare = self._spare.pop()
            if self._onset_s - spare.time_s <= LEAD_UP_S and self._around.has_room(progress):
                self._around.spent_bytes += self._write(spare, self._side_px)

    def _consider(self, moment: Moment, progress: float, is_onset: bool) -> None:
        if is_onset and self._onsets.has_room(progress):
            self._onsets.spent_bytes += self._write(moment, ONSET_SIDE_PX)
        elif self._even.has_room(progress):
            self._even.spent_bytes += self._write(moment, self._side_px)
        elif moment.time_s - self._kept_s >= AROUND_WARNING_STEP_S:
            frames = [replace(frame, bands=[]) for frame in moment.sensor_set.frames]
            lighter = replace(moment.sensor_set, frames=frames)
            self._spare.append(replace(moment, sensor_set=lighter))
        else:
            return
        self._kept_s = moment.time_s

    def _write(self, moment: Moment, side_px: int) -> int:
        names, overlays, images = [], [], []
        for frame in moment.sensor_set.frames:
            names.append(frame.view.name)
            overlays.append(records.overlay_record(frame.view, moment.view))
            options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
            images.append(cv2.imencode(".jpg", scale_down(frame.pixels, side_px), options)[1])
        # One map holds all the LiDARs' returns.
        for scan in moment.sensor_set.scans[:1]:
            names.append(scan.name)
            overlays.append({"reach": MAP_REACH_M, "pose": records.pose_record(moment.view)})
            options = [cv2.IMWRITE_PNG_BILEVEL, 1]
            occupied = self._obstacle_map(moment.sensor_set.points_m)
            images.append(cv2.imencode(".png", occupied, options)[1])
        plain = {"set": moment.number, "sensors": names}
        return self._page.add("snapshot", plain, overlays, [image.tobytes() for image in images])

    def _obstacle_map(self, points_m: Array) -> Array:
        """Columns run along x and rows along y, with the car in the middle."""
        side = round(2 * MAP_REACH_M / MAP_CELL_M)
        low_m, high_m = (each - self._vehicle.base_height_m for each in OBSTACLE_HEIGHTS_M)
        x_m, y_m, z_m = points_m.T
        (rows,) = np.nonzero((z_m > low_m) & (z_m < high_m))
        # What lies beyond the map lands on its border, which is then cleared.
        cells = ((np.stack([y_m[rows], x_m[rows]]) + MAP_REACH_M) / MAP_CELL_M).clip(0, side - 1)
        occupied = np.zeros((side, side), np.uint8)
        occupied[tuple(cells.astype(np.intp))] = 255
        occupied[[0, -1]] = occupied[:, [0, -1]] = 0
        return occupied
