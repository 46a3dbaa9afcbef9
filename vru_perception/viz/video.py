"""MP4 files that play at the speed of the drive."""

from pathlib import Path
from typing import Any, TypeVar

import cv2

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.intent.scene import Scene
from vru_perception.messages.coverage import missed_percent
from vru_perception.messages.street import SCENE_TYPE, street_fields
from vru_perception.messages.typestore import build
from vru_perception.sensors.sets import SensorSet, SensorStatus
from vru_perception.settings import Settings
from vru_perception.viz import pictures
from vru_perception.viz.preview import make_preview

FRAME_RATE_HZ = 10
_Self = TypeVar("_Self")


class Video:
    """A context manager. The file plays also when the block is left by an error."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: Any = None
        self._frame_count = 0
        self._shown: Array | None = None

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._writer is None:
            return
        self._writer.release()
        # OpenCV's writer tells of no failure.
        written = cv2.VideoCapture(str(self._path.absolute())).get(cv2.CAP_PROP_FRAME_COUNT)
        if error_type is None and written < self._frame_count:
            raise UserError(f"Cannot write {self._path}: the disk may be full.")

    def wants(self, time_s: float) -> bool:
        """Whether a picture of this time, counted from the first, would get a frame."""
        return round(time_s * FRAME_RATE_HZ) >= self._frame_count

    def add(self, picture: Array, time_s: float) -> None:
        """All pictures have one size. The one before is held over any gap."""
        if self._writer is None:
            # MPEG-4 Part 2, as OpenCV's wheels have no H.264 encoder.
            codec, size_px = cv2.VideoWriter.fourcc(*"mp4v"), picture.shape[1::-1]
            self._writer = cv2.VideoWriter(
                str(self._path.absolute()), codec, FRAME_RATE_HZ, size_px
            )
        while self.wants(time_s):
            self._frame_count += 1
            is_gap = self.wants(time_s) and self._shown is not None
            self._writer.write(self._shown if is_gap else picture)
        self._shown = picture


class DriveVideo(Video):
    """Replay's video: every camera's overlay, and the view from above."""

    def __init__(self, path: Path, settings: Settings) -> None:
        super().__init__(path)
        self._vehicle = settings.vehicle
        cameras = [name for name, sensor in settings.sensors_by_rank.items() if sensor.is_camera]
        self._overlays: dict[str, Array | None] = dict.fromkeys(cameras)

    def add_set(self, objects: Any, scene: Scene, sensor_set: SensorSet, time_s: float) -> None:
        if not self.wants(time_s):
            return
        preview = make_preview(sensor_set)
        # A working camera that is slower than the sets keeps its last picture.
        for sensor in objects.sensors:
            if sensor.status != SensorStatus.OK and sensor.name in self._overlays:
                self._overlays[sensor.name] = None
        for frame in preview.frames:
            self._overlays[frame.view.name] = pictures.draw_overlay(frame, objects)
        overlays = [
            pictures.draw_missing_camera(name, objects) if overlay is None else overlay
            for name, overlay in self._overlays.items()
        ]
        street = build(SCENE_TYPE, street_fields(scene))
        ground = pictures.Ground(
            preview.points_m, missed_percent(scene.context), scene.road, street
        )
        self.add(pictures.draw_sheet(overlays, objects, ground, self._vehicle), time_s)
