"""What the cameras' road adds to `road_crossing_intent`, from JAAD's raw clips.

    python benchmarks/crossing_from_video.py CLIPS ANNOTATIONS [--splits train val]

Each clip is replayed once, and intent is run on its tracks with the road and without. A sighting is
positive if JAAD says that the person crosses in front of the car, and they have not yet finished.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from dashcam import MIN_IOU, one_shape, projected, read_labels

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.video_file import VideoFile
from vru_perception.base.assignment import best_in_table
from vru_perception.base.clock import SECOND_NS
from vru_perception.detection.boxes import pairwise_iou
from vru_perception.intent.scene import Place
from vru_perception.intent.stage import IntentStage
from vru_perception.lab.evaluation.probabilities import scores
from vru_perception.pipeline import Pipeline, Result
from vru_perception.settings import Settings
from vru_perception.tools.dashcam.opening import open_recording


def crossing_frames(root: Path, name: str) -> dict[str, list[int]]:
    """For each person who crosses, the frames in which they do."""
    attributes = ElementTree.parse(root / "annotations_attributes" / f"{name}_attributes.xml")
    frames = {p.get("id"): [] for p in attributes.iter("pedestrian") if p.get("crossing") == "1"}
    for box in ElementTree.parse(root / "annotations" / f"{name}.xml").iter("box"):
        person, cross = (box.findtext(f"attribute[@name='{key}']") for key in ("id", "cross"))
        if person in frames and cross == "crossing":
            frames[person].append(int(box.attrib["frame"]))
    return frames


def sightings(clip: Path, root: Path) -> Iterator[dict]:
    labels = read_labels(root / "annotations" / f"{clip.stem}.xml")
    crossings, rate_hz = crossing_frames(root, clip.stem), VideoFile(clip).rate_hz
    with open_recording(clip, Settings(), {}) as (bag, settings):
        pipeline, roadless = Pipeline(settings), IntentStage(settings.intent, settings.vehicle)
        for sensor_set in BagFeed(bag, settings, pipeline.sync).sets():
            detections = pipeline.detection.process(sensor_set)
            observations = pipeline.fusion.process(detections)
            tracks = pipeline.tracking.process(observations)
            scene = pipeline.intent.process(tracks)
            plain = roadless.process(replace(tracks, context=replace(tracks.context, road=[])))
            frame = round(scene.context.stamp_ns / SECOND_NS * rate_hz)
            truth = one_shape(np.reshape([box for *_, box in labels[frame]], (-1, 4)))
            found = one_shape(projected(Result(sensor_set, detections, observations, scene)))
            overlaps = pairwise_iou(truth, found)
            for row, column in zip(*best_in_table(overlaps * (overlaps > MIN_IOU)), strict=True):
                person, user = labels[frame][row][0], scene.road_users[column]
                if frame <= max(crossings.get(person, []), default=np.inf):
                    yield {
                        "person": person,
                        "crosses": person in crossings,
                        "is_crossing": frame in crossings.get(person, []),
                        "place": int(user.place),
                        "kerb_m": user.kerb_distance_m,
                        "with": user.road_crossing_intent,
                        "without": plain.road_users[column].road_crossing_intent,
                    }


def describe(rows: list[dict]) -> None:
    table = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    crosses, is_crossing = table["crosses"], table["is_crossing"]
    groups = {"crossing": is_crossing, "yet to": crosses & ~is_crossing, "never": ~crosses}
    for name, chosen in groups.items():
        counts = {each.name.lower(): int((table["place"][chosen] == each).sum()) for each in Place}
        print(f"{name}: {len(set(table['person'][chosen]))} people; sightings by place {counts}")
    for name, chosen in {"All": np.ones(len(rows), bool), "Not yet crossing": ~is_crossing}.items():
        for key in ("without", "with"):
            # A consumer who is told nothing does not expect a crossing.
            said, true = np.nan_to_num(table[key][chosen]), crosses[chosen]
            figures = scores(said, true)
            print(
                f"{name}, {key} the road: F1 {figures['f1']:.3f}, "
                f"ROC AUC {figures['roc_auc']:.3f}, "
                f"Brier score {np.mean((said - true) ** 2):.3f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--splits", nargs="+", default=["test"], choices=("train", "val", "test"))
    arguments = parser.parse_args()
    folder = arguments.annotations / "split_ids/default"
    names = [n for each in arguments.splits for n in (folder / f"{each}.txt").read_text().split()]
    clips = [clip for clip in sorted(arguments.clips.glob("*.mp4")) if clip.stem in names]
    describe([row for clip in clips for row in sightings(clip, arguments.annotations)])


if __name__ == "__main__":
    main()
