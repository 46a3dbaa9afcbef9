"""`vru-perception import`: a drive in another layout as a bag."""

import argparse
import sys

from vru_perception.base.paths import user_path
from vru_perception.tools.importing.kitti import import_kitti


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("layout", choices=["kitti"], help="KITTI raw data, synced and rectified")
    parser.add_argument(
        "drive",
        type=user_path,
        metavar="DRIVE_DIR",
        help="the drive's folder, or a folder above it that holds no other drive",
    )
    parser.add_argument(
        "--out", type=user_path, required=True, metavar="DIR", help="folder for the bag and truth"
    )
    parser.add_argument("--force", action="store_true", help="replace an earlier import there")


def run(arguments: argparse.Namespace) -> None:
    for sentence in import_kitti(arguments.drive, arguments.out, force=arguments.force):
        print(f"left out: {sentence}", file=sys.stderr)
    print(f"Wrote the bag {arguments.out}")
