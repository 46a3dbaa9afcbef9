"""Recall and ids of `replay VIDEO` on JAAD's clips, with no calibration given.

    python benchmarks/dashcam.py CLIPS ANNOTATIONS [--split test]

CLIPS holds some of JAAD's video_NNNN.mp4. Each published road user is projected into the picture.
Labels and projections are given one shape, as in the Caltech benchmark, and paired one to one.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.video_file import VideoFile
from vru_perception.base.arrays import Array
from vru_perception.base.assignment import best_in_table
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.geometry import invert, transform
from vru_perception.detection.boxes import centres, corners, pairwise_iou, sizes
from vru_perception.pipeline import Pipeline, Result
from vru_perception.settings import Settings
from vru_perception.tools.dashcam.opening import open_recording

MIN_HEIGHT_PX, ASPECT, MIN_IOU = 60, 0.41, 0.3


def read_labels(path: Path) -> dict[int, list[tuple[str, bool, list[float]]]]:
    """By frame: each id, whether it must be found, and its box. A `p` marks a whole group."""
    labels = defaultdict(list)
    for box in ElementTree.parse(path).iter("box"):
        name, hidden = (box.findtext(f"attribute[@name='{key}']") for key in ("id", "occlusion"))
        xyxy = [float(box.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")]
        is_asked = hidden == "none" and xyxy[3] - xyxy[1] > MIN_HEIGHT_PX
        if "p" not in name:
            labels[int(box.attrib["frame"])].append((name, is_asked, xyxy))
    return labels


def one_shape(xyxy: Array) -> Array:
    return corners(np.hstack([centres(xyxy), sizes(xyxy)[:, 1:] * [ASPECT, 1]]))


def projected(result: Result) -> Array:
    users = result.scene.road_users
    if not (users and result.detections.cameras):
        return np.zeros((0, 4))
    view = result.detections.cameras[0].view
    middles_m = np.array([user.position_m for user in users])
    halves_m = np.array([[0, 0, user.size_m[2] / 2] for user in users])
    ends_m = transform(invert(view.pose), np.vstack([middles_m + halves_m, middles_m - halves_m]))
    return np.nan_to_num(np.hstack(np.split(view.model.project(ends_m)[0], 2)))


def score(results: Iterable[Result], annotations: Path, rate_hz: float) -> Counter[str]:
    labels, counts = read_labels(annotations), Counter()
    ids_of, seen, real, warned = defaultdict(set), set(), set(), set()
    for result in results:
        users = result.scene.road_users
        here = labels[round(result.scene.context.stamp_ns / SECOND_NS * rate_hz)]
        truth = one_shape(np.reshape([box for *_, box in here], (-1, 4)))
        overlaps = pairwise_iou(truth, one_shape(projected(result)))
        counts.update(sets=1, labels=sum(is_asked for _, is_asked, _ in here))
        for row, column in zip(*best_in_table(overlaps * (overlaps > MIN_IOU)), strict=True):
            name, is_asked, _ = here[row]
            real.add(users[column].id)
            if is_asked:
                counts.update(found=1)
                ids_of[name].add(users[column].id)
        seen.update(user.id for user in users)
        warned.update(user.id for user in users if user.warning)
    counts.update(people=len(ids_of), ids=sum(map(len, ids_of.values())))
    counts.update(unlabelled=len(seen - real), warned=len(warned))
    return counts


def describe(name: str, counts: Counter[str]) -> str:
    return (
        f"{name}: {counts['found']} of {counts['labels']} labels found "
        f"({counts['found'] / max(counts['labels'], 1):.1%}) in {counts['sets']} sets; "
        f"{counts['ids']} ids for {counts['people']} people, and {counts['unlabelled']} for no "
        f"label; {counts['warned']} warned of"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--split", default="test", choices=("train", "val", "test"))
    arguments = parser.parse_args()
    names = (arguments.annotations / "split_ids/default" / f"{arguments.split}.txt").read_text()
    total = Counter()
    for clip in sorted(arguments.clips.glob("*.mp4")):
        if clip.stem in names.split():
            with open_recording(clip, Settings(), {}) as (bag, settings):
                pipeline = Pipeline(settings)
                results = pipeline.run(BagFeed(bag, settings, pipeline.sync).sets())
                labels = arguments.annotations / "annotations" / f"{clip.stem}.xml"
                counts = score(results, labels, VideoFile(clip).rate_hz)
            print(describe(clip.stem, counts), flush=True)
            total.update(counts)
    print(describe("All", total))


if __name__ == "__main__":
    main()
