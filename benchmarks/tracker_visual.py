"""KCF against mean shift and wavelets, and the colour histograms, on a bag that has a truth.csv.

python benchmarks/tracker_visual.py BAG
"""

import csv
import sys
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from vru_perception.bags.feed import BagFeed
from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.base.geometry import invert, transform
from vru_perception.cli.table import format_table
from vru_perception.detection.boxes import pairwise_iou
from vru_perception.detection.camera import appearance, visual_tracker
from vru_perception.fusion.merging import body_outlines_px
from vru_perception.sensors.stage import SyncStage
from vru_perception.settings import Settings

GAPS = (1, 2, 4)
LOOK_GAP = 20
BODY_HEIGHT_M = 1.75
# Across and down. The search reaches as far as the KCF's window.
WAVELET_BOX_PX, WAVELET_SEARCH_PX = np.array([24, 48]), np.array([16, 6])


def mean_shift(before, box_px, after):
    """On the back projection of the box's colours, weighed against those round it."""
    size = box_px[2:] - box_px[:2]
    corner = np.tile(before.shape[1::-1], 2)
    region = (box_px + np.append(-size, size) * [1, 0.2, 1, 0.2]).clip(0, corner).astype(int)
    old, new = (each[region[1] : region[3], region[0] : region[2]] for each in (before, after))
    left, top, right, bottom = np.rint(box_px - np.tile(region[:2], 2)).clip(0).astype(int)
    if right - left < 2 or bottom - top < 2 or min(old[top:bottom, left:right].shape) == 0:
        return box_px, 0.0
    channels, bins = ([0, 1, 2], [16] * 3) if before.ndim == 3 else ([0], [32])
    ranges = [0, 256] * len(channels)
    inside, around = (
        cv2.calcHist([each], channels, None, bins, ranges)
        for each in (old[top:bottom, left:right], old)
    )
    shares = (inside / (around + 1)) ** 2
    index = np.atleast_3d(new) // (256 // bins[0])
    weights = shares.reshape(bins)[tuple(np.moveaxis(index, 2, 0))]
    window = int(left), int(top), int(right - left), int(bottom - top)
    _, moved = cv2.meanShift(
        weights, window, (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1)
    )
    return box_px + np.tile(np.subtract(moved[:2], window[:2]), 2), 1.0


def wavelets(before, box_px, after):
    """Matches the box's Haar coefficients. They are undecimated, so a shift only moves them."""
    centre, size = (box_px[:2] + box_px[2:]) / 2, np.maximum(box_px[2:] - box_px[:2], 2)

    def bands(pixels, scale):
        step = size * scale / WAVELET_BOX_PX
        window_px = WAVELET_BOX_PX + 2 * WAVELET_SEARCH_PX
        mapping = np.column_stack([np.diag(step), centre - step * (window_px - 1) / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        low = cv2.warpAffine(
            pixels, mapping, window_px.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        low, details = np.atleast_3d(low).mean(axis=2, dtype=np.float32), []
        for apart in (1, 2):
            below = np.roll(low, -apart, 0)
            right, across = np.roll(low, -apart, 1), np.roll(below, -apart, 1)
            details += [low + below - right - across, low + right - below - across]
            low = (low + below + right + across) / 4
        return np.dstack(details)

    left, top = WAVELET_SEARCH_PX
    model, matches = bands(before, 1)[top:-top, left:-left], []
    for scale in visual_tracker.SCALES:
        likeness = cv2.matchTemplate(bands(after, scale), model, cv2.TM_CCOEFF_NORMED)
        _, peak, _, place = cv2.minMaxLoc(likeness)
        matches.append((peak * (1 if scale == 1 else visual_tracker.SCALE_PENALTY), scale, place))
    peak, scale, place = max(matches)
    centre = centre + (place - WAVELET_SEARCH_PX) * size * scale / WAVELET_BOX_PX
    return np.append(centre - size * scale / 2, centre + size * scale / 2), peak


def stay(before, box_px, after):
    return box_px, 1.0


def labelled_frames(bag):
    """By camera: each frame's pixels, and the box of each person who is in clear view."""
    truth, cameras = defaultdict(dict), defaultdict(list)
    with (bag / "truth.csv").open() as file:
        for row in csv.DictReader(file):
            if int(row["occlusion"]) == 0:
                truth[int(row["stamp_ns"])][row["id"]] = [float(row[axis]) for axis in "xyz"]
    with BagReader(bag) as reader:
        settings = settings_for_bag(reader, Settings(), {})
        for sensor_set in BagFeed(reader, settings, SyncStage(settings)).sets():
            for frame in sensor_set.frames:
                view, boxes = frame.view, {}
                for name, centre_m in truth[sensor_set.context.stamp_ns].items():
                    optical_m = transform(invert(view.pose), np.array([centre_m]))
                    (box,) = body_outlines_px(view.model, optical_m, np.array([BODY_HEIGHT_M]))
                    box /= np.tile(frame.source_px_per_px, 2)
                    if (box[:2] > 0).all() and (box[2:] < frame.pixels.shape[1::-1]).all():
                        boxes[name] = box
                cameras[view.name].append((frame.pixels, boxes))
    return cameras


def carry(frames, follow):
    """Mean IoU after each gap, the share still on the person after the last, and ms a step."""
    overlaps, times_s = [], []
    for start in range(len(frames) - GAPS[-1]):
        span = frames[start : start + GAPS[-1] + 1]
        for name, box in span[0][1].items():
            if all(name in boxes for _, boxes in span):
                overlaps.append([])
                for (before, _), (after, boxes) in pairwise(span):
                    began = time.thread_time()
                    box, _ = follow(before, box, after)
                    times_s.append(time.thread_time() - began)
                    overlaps[-1].append(pairwise_iou(box[None], boxes[name][None]).item())
    overlaps = np.array(overlaps)
    means = [f"{overlaps[:, gap - 1].mean():.2f}" for gap in GAPS]
    return [*means, f"{np.mean(overlaps[:, -1] > 0.5):.0%}", f"{1e3 * np.median(times_s):.2f}"]


def look_distances(frames):
    """Between looks that are LOOK_GAP frames apart: of one person, and of two."""
    looks = [
        {name: appearance.describe(pixels, box[None])[0] for name, box in boxes.items()}
        for pixels, boxes in frames
    ]
    distances = {True: [], False: []}
    for early, late in zip(looks, looks[LOOK_GAP:], strict=False):
        for name, look in early.items():
            for other, later in late.items():
                distances[name == other].append(1 - look @ later)
    return distances[True], distances[False]


def main():
    cv2.setNumThreads(1)
    trackers = {"box left in place": stay, "mean shift": mean_shift, "wavelets": wavelets}
    trackers["KCF"] = visual_tracker.follow
    for name, frames in labelled_frames(Path(sys.argv[1])).items():
        rows = [[name, *(f"IoU after {gap}" for gap in GAPS), "IoU over 0.5", "ms"]]
        rows += [[title, *carry(frames, follow)] for title, follow in trackers.items()]
        print(format_table(rows))
        if frames[0][0].ndim == 3:
            for title, found in zip(("one person", "two"), look_distances(frames), strict=True):
                spread = np.percentile(found, [5, 50, 95]).round(3) if found else "none"
                print(f"Colour distance, {title} ({len(found)} pairs; 5, 50 and 95%): {spread}")


if __name__ == "__main__":
    main()
