"""The outlines of things, as a LiDAR and a camera each see them."""

from typing import NamedTuple

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.lidar.ground import estimate_ground
from vru_perception.sensors.sets import LidarScan

CELL_RAD = np.radians(0.15)
# In cells: the gap between the beams of a 16-beam LiDAR, and between the returns of one beam.
BRIDGED_CELLS = (17, 5)
NOTHING_M = 150.0
# What is behind an outline is at least this many times as far.
MIN_RANGE_RATIO = 1.25
# Lower steps in range are those between the beams on the ground.
MIN_HEIGHT_M = 0.4
# Nearer than this, a few centimetres of error in a mounting are worth half a degree.
MIN_RANGE_M = 4.0
# A picture's edges count against those within this angle, so that foliage is no better than a wall.
SURROUNDINGS_RAD = np.radians(1.5)
# In grey levels: a camera's noise is not an edge.
NOISE = 1.5


class Outlines(NamedTuple):
    """Places where a scan's range jumps, each with a unit vector that crosses the outline."""

    points_m: Array
    across: Array


def scan_outlines(scan: LidarScan) -> Outlines:
    sights_m: Array = scan.points_m - scan.origin_m.astype(np.float32)
    ranges_m = np.linalg.norm(sights_m, axis=1).clip(min=1e-3)
    rises_rad = np.arcsin((sights_m[:, 2] / ranges_m).clip(-1, 1))
    lowest_rad = rises_rad.min()
    rows = ((rises_rad - lowest_rad) / CELL_RAD).astype(int)
    columns = ((np.arctan2(sights_m[:, 1], sights_m[:, 0]) + np.pi) / CELL_RAD).astype(int)
    sources = _nearest_returns(rows, columns)

    logs = np.log(np.concatenate([ranges_m, [NOTHING_M]], dtype=np.float32))[sources]
    logs = cv2.medianBlur(logs, 3)
    sharp = [cv2.Sobel(logs, cv2.CV_32F, *order, scale=250) for order in ((1, 0), (0, 1))]
    step = 1000 * np.log(MIN_RANGE_RATIO)
    is_edge = cv2.Canny(*(each.astype(np.int16) for each in sharp), step, step, L2gradient=True)
    row, column = is_edge.nonzero()
    slopes = np.column_stack([cv2.GaussianBlur(each, (0, 0), 2)[row, column] for each in sharp])
    # In leaves and fences the slopes point every way, and cancel.
    steepness = cv2.GaussianBlur(cv2.magnitude(*sharp), (0, 0), 2)[row, column]
    lengths = np.linalg.norm(slopes, axis=1)
    left, up = (slopes / lengths.clip(min=1e-6)[:, None]).T

    near, far = (
        sources[
            np.rint(row + cells * up).astype(int).clip(0, sources.shape[0] - 1),
            np.rint(column + cells * left).astype(int).clip(0, sources.shape[1] - 1),
        ]
        for cells in (-1.5, 2.5)
    )
    heights_m = estimate_ground(scan.points_m)[0]
    kept = (near >= 0) & (heights_m[near] > MIN_HEIGHT_M) & (ranges_m[near] > MIN_RANGE_M)
    kept &= lengths > 0.6 * steepness
    # The highest beam, and the last that reaches a wall, draw level lines that are no outlines.
    kept &= (far >= 0) | (np.abs(left) > np.abs(up))
    # Canny marks the cell before a step.
    turn_rad = (column + 0.5 + np.abs(left) / 2)[kept] * CELL_RAD - np.pi
    rise_rad = (row + 0.5 + np.abs(up) / 2)[kept] * CELL_RAD + lowest_rad
    outward = np.column_stack([np.cos(turn_rad), np.sin(turn_rad), np.tan(rise_rad)])
    outward *= np.cos(rise_rad)[:, None]
    leftward = np.column_stack([-np.sin(turn_rad), np.cos(turn_rad), np.zeros(len(turn_rad))])
    across = left[kept, None] * leftward + up[kept, None] * np.cross(outward, leftward)
    points_m = scan.origin_m + outward * ranges_m[near[kept], None]
    return Outlines(points_m.astype(np.float32), across.astype(np.float32))


def _nearest_returns(rows: Array, columns: Array) -> Array:
    """For each cell of the panorama, the index of the nearest return, or -1 if there is none."""
    indices = np.full((rows.max() + 1, columns.max() + 1), -1, np.int32)
    indices[rows, columns] = np.arange(len(rows))
    is_hit = indices >= 0
    _, labels = cv2.distanceTransformWithLabels(
        (~is_hit).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    scanned = cv2.morphologyEx(is_hit.view(np.uint8), cv2.MORPH_CLOSE, np.ones(BRIDGED_CELLS))
    return np.where(scanned, indices[is_hit].take(labels - 1), -1)


def edge_maps(grey: Array, focal_px: float, blur_rad: float) -> Array:
    """For upright edges and for level ones: how much stronger they are here than round about."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.8)
    slopes = [np.abs(cv2.Sobel(smooth, cv2.CV_32F, *o, scale=1 / 8)) for o in ((1, 0), (0, 1))]
    around_px = 2 * max(2, round(focal_px * SURROUNDINGS_RAD)) + 1
    usual = cv2.blur(slopes[0] + slopes[1], (around_px, around_px)) + NOISE
    maps = []
    for slope in slopes:
        strength = np.sqrt(slope / usual)
        strength -= cv2.blur(strength, (around_px, around_px))
        maps.append(cv2.GaussianBlur(strength, (0, 0), max(0.5, focal_px * blur_rad)))
    return np.stack(maps)
