"""What background subtraction would add to the detector while a camera stands still.

    python benchmarks/standing_camera.py SEQUENCE...

A sequence is a folder in MOT's layout, with img1 and gt/gt.txt, at 25 Hz. Half its frames are used.
"""

import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.assignment import best_in_table
from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.cli.table import format_table
from vru_perception.detection.boxes import pairwise_iou
from vru_perception.detection.detector import Detector

STRIDE, FOUND_IOU = 2, 0.5
# A blob is proposed if it is upright and solid, as someone who walks is.
MIN_HEIGHT_PX, SLIMNESS, MIN_FILL = 40, (1.5, 5.0), 0.3
# A box that the detector scores under its threshold is held if so much of it moves.
WEAK_SHARE, MOVING_SHARE = 0.4, 0.4


def foreground(subtractor, image):
    """Shadows are marked 127, and are left out."""
    mask = (subtractor.apply(image) == 255).view(np.uint8)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((15, 5), np.uint8))


def inside(mask, box_px):
    left, top, right, bottom = box_px.clip(min=0).astype(int)
    return mask[top : bottom + 1, left : right + 1]


def proposals(mask, found_px):
    mask = mask.copy()
    for box_px in found_px:
        inside(mask, box_px)[:] = 0
    left, top, width, height, area = cv2.connectedComponentsWithStats(mask)[2][1:].T
    is_upright = (height > SLIMNESS[0] * width) & (height < SLIMNESS[1] * width)
    is_body = is_upright & (height >= MIN_HEIGHT_PX) & (area > MIN_FILL * width * height)
    return np.column_stack([left, top, left + width, top + height])[is_body]


def score(folder, detector, totals, times_s):
    truth = np.loadtxt(folder / "gt/gt.txt", delimiter=",", usecols=range(6))
    truth[:, 4:] += truth[:, 2:4]
    subtractor, threshold = (
        cv2.createBackgroundSubtractorMOG2(),
        detector.info.recommended_min_score,
    )
    for file in sorted((folder / "img1").glob("*.jpg"))[::STRIDE]:
        image, labels_px = cv2.imread(str(file)), truth[truth[:, 0] == int(file.stem), 2:]
        (boxes,) = detector.detect([image], WEAK_SHARE * threshold)
        began = time.thread_time()
        mask = foreground(subtractor, image)
        times_s.append(time.thread_time() - began)
        is_found = boxes.scores >= threshold
        moves = np.array([inside(mask, box).mean() > MOVING_SHARE for box in boxes.xyxy_px], bool)
        found_px = boxes.xyxy_px[is_found]
        for name, boxes_px in {
            "detector": found_px,
            "and its weak boxes": boxes.xyxy_px,
            "and its weak boxes that move": boxes.xyxy_px[is_found | moves],
            "and moving blobs": np.vstack([found_px, proposals(mask, found_px)]),
        }.items():
            hits = len(best_in_table(pairwise_iou(labels_px, boxes_px) - FOUND_IOU)[0])
            totals[name].update(found=hits, labels=len(labels_px), false=len(boxes_px) - hits)


def main():
    cv2.setNumThreads(1)
    detector = Detector(SHIPPED_MODELS / "detector.int8.onnx", "cpu", 1)
    totals, times_s = defaultdict(Counter), []
    for folder in sys.argv[1:]:
        score(Path(folder), detector, totals, times_s)
    rows = [[name, *map(str, counts.values())] for name, counts in totals.items()]
    print(format_table([["", "found", "labels", "false"], *rows]))
    print(f"Background subtraction takes {1e3 * np.median(times_s):.1f} ms a frame.")


if __name__ == "__main__":
    main()
