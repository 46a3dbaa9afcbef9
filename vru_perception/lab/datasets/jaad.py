"""JAAD's annotations, cut into the windows of Kotseruba et al. (2021)."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError

FRAME_RATE_HZ = 30.0
WINDOW_FRAMES = 16
TIMES_S = np.arange(WINDOW_FRAMES) / FRAME_RATE_HZ
# A window ends between two seconds and one second before the person's track is cut.
LEADS_FRAMES = range(60, 29, -3)
# JAAD has no calibration. Dashcams see about 75° across, and look straight ahead.
FOCAL_WIDTHS = 0.65


@dataclass(frozen=True)
class JaadWindow:
    # Everyone in view, the person first: (person, frame, 4), as tangents. The only input.
    outlines: Array
    at_crosswalk: bool
    will_cross: bool
    is_crossing_already: bool
    has_behaviour: bool


def read_jaad(root: Path, *splits: str, leads_frames: range = LEADS_FRAMES) -> list[JaadWindow]:
    names = []
    for listing in (root / "split_ids" / "default" / f"{split}.txt" for split in splits):
        if not listing.is_file():
            raise UserError(f"{listing} is missing: name the folder of JAAD's annotations.")
        names += listing.read_text(encoding="utf-8-sig").split()
    rows = []
    for name in names:
        try:
            rows += _windows(root, name, leads_frames)
        except (ElementTree.ParseError, KeyError, ValueError) as error:
            raise UserError(f"The annotations of {name} in {root} are damaged ({error}).") from None
    if not rows:
        raise UserError(f"{root} has no pedestrian who is tracked for long enough.")
    return rows


def _windows(root: Path, name: str, leads_frames: range) -> list[JaadWindow]:
    def tagged(kind: str, tag: str) -> dict[str, dict[str, str]]:
        tree = ElementTree.parse(root / f"annotations_{kind}" / f"{name}_{kind}.xml")
        return {each.attrib["id"]: each.attrib for each in tree.iter(tag)}

    people, traffic = tagged("attributes", "pedestrian"), tagged("traffic", "frame")
    video = ElementTree.parse(root / "annotations" / f"{name}.xml")
    size_px = np.array([float(video.findtext(f".//{side}", "")) for side in ("width", "height")])
    by_id = {t.findtext("box/attribute[@name='id']", ""): list(t) for t in video.iter("track")}
    # An id with a "p" is a whole group in one box.
    tracks = {person: boxes for person, boxes in by_id.items() if "p" not in person}
    frames_of = [[int(box.attrib["frame"]) for box in boxes] for boxes in tracks.values()]
    outlines = np.full((len(tracks), max(map(max, frames_of), default=0) + 1, 4), np.nan)
    for row, boxes in enumerate(tracks.values()):
        corners = [[box.attrib[key] for key in ("xtl", "ytl", "xbr", "ybr")] for box in boxes]
        centred_px = np.array(corners, float) - np.tile(size_px / 2, 2)
        outlines[row, frames_of[row]] = centred_px / (FOCAL_WIDTHS * size_px[0])

    windows = []
    for row, (person, boxes) in enumerate(tracks.items()):
        has_behaviour, frames = person.endswith("b"), frames_of[row]
        tags = people[person] if has_behaviour else {"crossing": "0", "crossing_point": "-1"}
        cut = int(tags["crossing_point"])
        length = len(frames) - 2 if cut == -1 else frames.index(cut) + 1
        if length < WINDOW_FRAMES + LEADS_FRAMES[0]:
            continue
        for end in (length - lead for lead in leads_frames if lead + WINDOW_FRAMES <= length):
            span = slice(end - WINDOW_FRAMES, end)
            scene = np.roll(outlines[:, frames[span]], -row, axis=0)
            windows.append(
                JaadWindow(
                    scene[~np.isnan(scene).all(axis=(1, 2))],
                    traffic[str(frames[end - 1])]["ped_crossing"] == "1",
                    int(tags["crossing"]) > 0,
                    "crossing" in [b.findtext("attribute[@name='cross']") for b in boxes[span]],
                    has_behaviour,
                )
            )
    return windows
