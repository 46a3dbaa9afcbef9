"""`vru-perception detect`."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from vru_perception.bags.video_file import VideoFile, is_video_file
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.errors import EXIT_USER_ERROR, BadDataError, UserError
from vru_perception.base.files import claim_outputs
from vru_perception.base.paths import user_path
from vru_perception.cli.detector_arguments import add_detector_arguments, detector_settings
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.finder import LOWEST_SCORE, PeopleFinder
from vru_perception.tools.image_files import (
    FilePair,
    ImageFile,
    as_image_file,
    images_in,
    pair_files,
    read_image,
)
from vru_perception.tools.replay.tables import Table, as_text

COLUMNS = "image,class,score,x1,y1,x2,y2"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--camera", type=user_path, metavar="DIR", help="visible images, or a video"
    )
    parser.add_argument(
        "--thermal", type=user_path, metavar="DIR", help="fused with visible ones of the same name"
    )
    parser.add_argument("--out", required=True, type=user_path, metavar="FILE.csv")
    add_detector_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    folders = arguments.camera, arguments.thermal
    if not any(folders):
        raise UserError("Name a folder of images with --camera, --thermal or both.")
    if videos := [each for each in folders if each and is_video_file(each)]:
        if all(folders):
            raise UserError("A video has no partner: give --camera or --thermal, and not both.")
        return _detect_in_video(videos[0], arguments)
    listed = [images_in(folder) if folder else [] for folder in folders]
    pairs = pair_files(*listed)
    if all(folders) and (lone := sum(not all(pair) for pair in pairs)):
        _say(f"warning: {lone} images have no partner of the same name, and are used alone.")
    settings = detector_settings(arguments)
    finder = PeopleFinder(settings.detection)
    claim_outputs([arguments.out], force=arguments.force)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)

    read = sure = 0
    with Table(arguments.out, COLUMNS) as table:
        for pair in tqdm(pairs, desc="Detecting", unit="image", disable=None):
            files = _readable(pair, settings.sync.max_image_side_px)
            read += len(files)
            if usable := [file for file in files if not file.blind_reason]:
                shot = [file.image for file in usable]
                boxes = finder.find([shot], min(LOWEST_SCORE, finder.min_score))[0].boxes
                boxes = boxes.scaled(files[0].image.source_size_px / shot[0].source_size_px)
                table.add(_rows(files[0].path.name, boxes))
                sure += int((boxes.scores >= finder.min_score).sum())
    print(f"{sure} people with a score of {finder.min_score:.2f} or more in {read} images.")
    print(f"Results: {arguments.out}")
    return 0 if read == sum(map(len, listed)) else EXIT_USER_ERROR


def _detect_in_video(path: Path, arguments: argparse.Namespace) -> int:
    video, thermal = VideoFile(path), bool(arguments.thermal)
    if arguments.out.exists() and arguments.out.samefile(path):
        raise UserError(f"The results would replace {path} itself; name another output.")
    settings = detector_settings(arguments)
    finder = PeopleFinder(settings.detection)
    claim_outputs([arguments.out], force=arguments.force)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)

    read, sure, blind = 0, 0, Counter[str]()
    with Table(arguments.out, f"{COLUMNS},frame,time_s") as table:
        frames = tqdm(video.frames(), "Detecting", video.frame_count, unit="frame", disable=None)
        for number, time_ns, pixels in frames:
            read += 1
            file = as_image_file(path, pixels, thermal, settings.sync.max_image_side_px)
            if file.blind_reason:
                blind[file.blind_reason] += 1
                continue
            boxes = finder.find([[file.image]], min(LOWEST_SCORE, finder.min_score))[0].boxes
            when = [str(number), f"{time_ns / SECOND_NS:.3f}"]
            table.add(row + when for row in _rows(path.name, boxes))
            sure += int((boxes.scores >= finder.min_score).sum())
    for reason, count in blind.items():
        _say(f"warning: {count} frames are not used: the picture is {reason}.")
    for problem in video.problems:
        _say(f"error: {problem}")
    print(f"{sure} boxes with a score of {finder.min_score:.2f} or more in {read} frames.")
    print(f"Results: {arguments.out}")
    return EXIT_USER_ERROR if video.problems else 0


def _readable(pair: FilePair, max_side_px: int) -> list[ImageFile]:
    """Names each file that is damaged or shows nothing."""
    files = []
    for path, thermal in zip(pair, (False, True), strict=True):
        try:
            files += [read_image(path, thermal, max_side_px)] if path else []
        except BadDataError as error:
            _say(f"error: {error}")
    for file in files:
        if file.blind_reason:
            _say(f"warning: {file.path} is not used: the picture is {file.blind_reason}.")
    return files


def _rows(file_name: str, boxes: Boxes) -> list[list[str]]:
    name = as_text(file_name.encode(errors="backslashreplace").decode())
    return [
        [name, RoadUserClass(kind).name.lower(), f"{score:.5f}", *(f"{px:.2f}" for px in box)]
        for kind, score, box in zip(boxes.classes, boxes.scores, boxes.xyxy_px, strict=True)
    ]


def _say(line: str) -> None:
    tqdm.write(line.encode(errors="backslashreplace").decode(), file=sys.stderr)
