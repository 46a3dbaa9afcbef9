"""The options for a video file that is given in place of a bag."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from vru_perception.bags.video_file import is_video_file
from vru_perception.base.errors import UserError
from vru_perception.tools.dashcam.opening import USUAL_FOV_DEG, VideoOptions

LIMITS = {"fov_deg": (10, 160), "camera_height_m": (0.2, 10)}


def add_video_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a video in place of a bag").add_argument
    add("--fov-deg", type=float, metavar="N", help=f"left to right (default: {USUAL_FOV_DEG:g})")
    add("--camera-height-m", type=float, metavar="N", help="above the road; estimated if not given")
    add("--every-frame", action="store_true", help="rather than about ten a second")


def video_options(arguments: argparse.Namespace, paths: Sequence[Path]) -> VideoOptions:
    for name, (low, high) in LIMITS.items():
        if (value := getattr(arguments, name)) is not None and not low <= value <= high:
            option = name.replace("_", "-")
            raise UserError(f"--{option} takes a number from {low} to {high}, not {value:g}.")
    options = VideoOptions(arguments.fov_deg, arguments.camera_height_m, arguments.every_frame)
    if options.given() and all(path.exists() and not is_video_file(path) for path in paths):
        raise UserError(f"{min(options.given())} is for a video, and {paths[0]} is not one.")
    return options
