"""Opens a bag or a video file, and gives the settings that go with it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.bags.video_bag import VideoBag
from vru_perception.bags.video_file import VideoFile, is_video_file
from vru_perception.base.errors import UserError
from vru_perception.config import with_parameters
from vru_perception.messages.inputs import calibration_of
from vru_perception.sensors.camera_model import CameraModel
from vru_perception.settings import Intrinsics, SensorSettings, Settings
from vru_perception.tools.dashcam.clues import gather_clues
from vru_perception.tools.dashcam.mounting import Guess, guess_mounting

TOPIC = "/camera/image_raw"
# Across the longer side. Between a phone's 70 and the 120 of the widest dash-cams.
USUAL_FOV_DEG = 90.0
# From the front bumper to the top of the windscreen.
BEHIND_BUMPER_M = 1.8
# The rate of most rigs. More frames cost time in proportion.
RATE_HZ = 10.0


@dataclass(frozen=True)
class VideoOptions:
    """What the user knows of a video's camera. The rest is estimated or assumed."""

    fov_deg: float | None = None
    camera_height_m: float | None = None
    every_frame: bool = False

    def given(self) -> dict[str, Any]:
        return {f"--{name.replace('_', '-')}": value for name, value in vars(self).items() if value}


NO_OPTIONS = VideoOptions()


@contextmanager
def open_recording(
    path: Path,
    settings: Settings,
    topics: Mapping[str, str | None],
    options: VideoOptions = NO_OPTIONS,
) -> Iterator[tuple[BagReader, Settings]]:
    """What is assumed of a video's camera is among its bag's `problems`."""
    if not is_video_file(path):
        with BagReader(path) as bag:
            yield bag, settings_for_bag(bag, settings, topics)
        return
    if named := [name for name, topic in topics.items() if topic and topic != "none"]:
        raise UserError(f"--{named[0]} names a topic, and the video {path} has none.")
    video = VideoFile(path)
    name, sensor = _only_camera(settings, path)
    # A little slack, so that 29.97 frames a second count as 30.
    step = 1 if options.every_frame else max(1, int(video.rate_hz / RATE_HZ + 0.05))
    bag = VideoBag(video, sensor.topic, step)
    found, bag.problems = _calibrate(video, sensor, settings, options)
    if step > 1:
        bag.problems.append(f"One frame in {step} is used; --every-frame uses them all.")
    found |= {"kind": sensor.kind, "topic": sensor.topic}
    changes = {f"sensors.{name}.{key}": value for key, value in found.items()}
    yield bag, with_parameters(settings, changes, str(path))


def _only_camera(settings: Settings, path: Path) -> tuple[str, SensorSettings]:
    sensors = settings.sensors or {"camera": SensorSettings(kind="visible", topic=TOPIC)}
    (name, sensor), *others = sensors.items()
    if others or not sensor.is_camera:
        raise UserError(f"The video {path} is one camera, and the config has {', '.join(sensors)}.")
    return name, sensor


def _calibrate(
    video: VideoFile, sensor: SensorSettings, settings: Settings, options: VideoOptions
) -> tuple[dict[str, Any], list[str]]:
    """The sensor's settings that the config lacks, and sentences on them."""
    if sensor.intrinsics and options.fov_deg:
        raise UserError("The config has the camera's intrinsics, so leave out --fov-deg.")
    if sensor.mounting and options.camera_height_m:
        raise UserError("The config has the camera's mounting, so leave out --camera-height-m.")
    found: dict[str, Any] = {}
    notes = []
    intrinsics = sensor.intrinsics or _pinhole(video, options.fov_deg)
    lens = calibration_of(intrinsics).fit(video.width_px, video.height_px)[0]
    if not sensor.intrinsics:
        found["intrinsics"] = intrinsics.model_dump(exclude_none=True)
    if not (sensor.intrinsics or options.fov_deg):
        notes.append(
            f"The video is assumed to show {np.degrees(lens.horizontal_fov_rad):.0f} degrees from "
            "left to right. Distances ahead depend on that; --fov-deg corrects it."
        )
    if not sensor.mounting:
        guess = guess_mounting(lens, *gather_clues(video, settings), options.camera_height_m)
        vehicle = settings.vehicle
        place_m = [vehicle.front_m - BEHIND_BUMPER_M, 0.0, guess.height_m - vehicle.base_height_m]
        angles_deg = np.degrees(guess.roll_pitch_yaw_rad).tolist()
        found["mounting"] = {"xyz_m": place_m, "roll_pitch_yaw_deg": angles_deg}
        notes.append(_describe(guess, lens, options))
    return found, notes


def _pinhole(video: VideoFile, fov_deg: float | None) -> Intrinsics:
    width_px, height_px = video.width_px, video.height_px
    across_px = width_px if fov_deg else max(width_px, height_px)
    focal_px = across_px / 2 / np.tan(np.radians(fov_deg or USUAL_FOV_DEG) / 2)
    centre = {"cx_px": (width_px - 1) / 2, "cy_px": (height_px - 1) / 2}
    return Intrinsics(
        width_px=width_px, height_px=height_px, fx_px=focal_px, fy_px=focal_px, **centre
    )


def _describe(guess: Guess, lens: CameraModel, options: VideoOptions) -> str:
    clues = [f"{guess.box_count} sightings of people"] * bool(guess.box_count)
    clues += ["the direction of travel"] * bool(guess.travel_count)
    row = f"row {guess.horizon_row_px(lens):.0f} of {lens.height_px}"
    horizon = (
        f"The horizon is estimated at {row}, from {' and '.join(clues)}."
        if clues
        else f"Nothing in the video shows its horizon, which is assumed at {row}."
    )
    if options.camera_height_m:
        return horizon
    how = "estimated" if guess.box_count else "assumed"
    return (
        f"{horizon} The camera is {how} to be {guess.height_m:.2f} m above the road; "
        "--camera-height-m corrects that."
    )
