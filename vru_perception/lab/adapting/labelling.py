"""Labels some pictures of a drive, by what the whole rig and the whole drive say of them."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from vru_perception.bags.feed import BagFeed, require_calibration
from vru_perception.bags.reader import BagReader
from vru_perception.base.clock import to_ns
from vru_perception.base.errors import UserError
from vru_perception.config import with_parameters
from vru_perception.detection.camera.finder import PeopleFinder, ScaledImage
from vru_perception.detection.detections import CameraBoxes
from vru_perception.lab.adapting.evidence import FAINT_SCORE, Evidence
from vru_perception.lab.adapting.folder import FAMILIAR, LabelFolder
from vru_perception.lab.adapting.witnesses import Witnesses
from vru_perception.lab.datasets.labels import CYCLIST, LOOKALIKE, PEDESTRIAN
from vru_perception.pipeline import Pipeline
from vru_perception.settings import Settings

# Pictures nearer in time than this teach the same.
MIN_STEP_NS = to_ns(0.29)
# The end of each part of a drive is held out. A shorter drive is one part.
PART_NS = to_ns(80.0)
REFUTED = "refuted"


class _Picture(NamedTuple):
    path: Path
    source_size_px: tuple[int, int]
    is_held_out: bool
    evidence: Evidence


def held_out_shares(drives: int, share: float) -> list[float]:
    """Whole drives if there are enough, since the end of one shows the people of its start."""
    if drives * min(share, 1 - share) < 1:
        return [share] * drives
    return [float(int((number + 1) * share) - int(number * share)) for number in range(drives)]


def label_drive(
    bag: BagReader,
    settings: Settings,
    folder: LabelFolder,
    name: str,
    held_out_share: float,
    max_pictures: int,
) -> Counter[str]:
    """Gives the number of boxes that each witness confirmed, and of those that were refuted."""
    cameras = sum(sensor.is_camera for sensor in settings.sensors.values())
    if not cameras:
        raise UserError(f"{bag.path} has no camera, so it can teach the detector nothing.")
    require_calibration(bag, settings)
    changes = {"detection.pose_people": 0, "detection.look_everywhere": True}
    pipeline = Pipeline(with_parameters(settings, changes, "the settings"))
    feed, finder = BagFeed(bag, settings, pipeline.sync), PeopleFinder(settings.detection)
    duration_ns = max(bag.end_ns - bag.start_ns, 1)
    step_ns = max(MIN_STEP_NS, duration_ns * cameras // max_pictures)
    part_ns = duration_ns / max(1, round(duration_ns / PART_NS))

    witnesses, pictures, last_ns = Witnesses(), list[_Picture](), dict[str, int]()
    start_ns = None
    with tqdm(total=feed.message_count, unit="msg", desc=name, disable=None) as progress:
        for sensor_set in feed.sets(lambda _: progress.update()):
            detections = pipeline.detection.process(sensor_set)
            observations = pipeline.fusion.process(detections)
            tracks = pipeline.tracking.process(observations)
            witnesses.add(detections, observations, tracks)
            stamp_ns = sensor_set.context.stamp_ns
            start_ns = stamp_ns if start_ns is None else start_ns
            is_held_out = (stamp_ns - start_ns) / part_ns % 1 >= 1 - held_out_share
            for frame in sensor_set.frames if tracks.settled else []:
                view = frame.view
                if view.name in last_ns and abs(stamp_ns - last_ns[view.name]) < step_ns:
                    continue
                last_ns[view.name] = stamp_ns
                size_px = view.model.width_px, view.model.height_px
                boxes = finder.find([[ScaledImage(frame.pixels, *size_px)]], FAINT_SCORE)[0].boxes
                plane = pipeline.fusion.ground_plane
                evidence = Evidence.of(CameraBoxes(view, boxes), detections, tracks, plane)
                is_thermal = settings.sensors[view.name].kind == "thermal"
                stem = f"{name}_{view.name}_{sensor_set.context.sequence:06}"
                path = folder.add_picture(stem, frame.pixels, is_held_out, is_thermal)
                pictures.append(_Picture(path, size_px, is_held_out, evidence))
    return _write_labels(pictures, witnesses, folder)


def _write_labels(
    pictures: list[_Picture], witnesses: Witnesses, folder: LabelFolder
) -> Counter[str]:
    learnt = {each for one in pictures if not one.is_held_out for each in one.evidence.rows}
    counts = Counter[str]()
    for path, size_px, is_held_out, evidence in pictures:
        kinds = {
            each: CYCLIST if witnesses.is_cyclist(each) else PEDESTRIAN
            for each in evidence.rows
            if witnesses.of(each)
        }
        if is_held_out:
            kinds |= dict.fromkeys(kinds.keys() & learnt, FAMILIAR)
        labels = evidence.labels(kinds)
        folder.add_labels(path, labels, size_px)
        counts.update(map(witnesses.of, kinds))
        counts[REFUTED] += int((labels.kinds == LOOKALIKE).sum())
    return counts
