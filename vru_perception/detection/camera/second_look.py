"""Looks again, at full resolution, for people who are too small in the scaled image."""

from collections.abc import Sequence

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import ADULT_HEIGHT_M
from vru_perception.base.clock import to_ns
from vru_perception.base.geometry import invert, transform
from vru_perception.base.scores import HINT_SCORE, STRONG_SCORE
from vru_perception.detection.boxes import Boxes, centres, distinct_rows, pairwise_iou, sizes
from vru_perception.detection.camera.finder import PeopleFinder, ScaledImage
from vru_perception.detection.camera.second_look_windows import (
    WINDOW_PX,
    WindowChooser,
    person_sized_centres_m,
)
from vru_perception.detection.detections import CameraBoxes, LidarClusters
from vru_perception.sensors.sets import CameraFrame, CameraView

# In the scaled image. Detectors find taller people there as well as they ever will.
SMALL_PX = 48
# The windows go through the model as one picture, of a width that it does not rescale.
MOSAIC_COLUMNS = 4
# A box this near a window's edge may show only part of someone, or parts of two windows.
EDGE_PX = 8
# The first look places so small a box only to a few pixels.
SECOND_LOOK_IOU = 0.35
# By then a cyclist has left the window round their last place.
MAX_AGE_NS = to_ns(0.5)


class SecondLook:
    """For one camera. What it does follows from the sets that it is given, and from no clock."""

    def __init__(self, finder: PeopleFinder, window_count: int) -> None:
        self._finder, self._window_count = finder, window_count
        self._chooser = WindowChooser()
        self._last: CameraBoxes | None = None

    def improve(
        self, frame: CameraFrame, first: Boxes, lidars: Sequence[LidarClusters], car_pose: Array
    ) -> Boxes:
        """Takes and gives boxes in source pixels, down to hints."""
        (band,) = frame.bands
        band_px = np.array(band.pixels.shape[1::-1])
        scale, origin_px = frame.view.model.width_px / band_px[0], np.array([0, band.top_px])
        small_px = SMALL_PX * frame.source_px_per_px[1]
        settled = first[first.scores >= max(STRONG_SCORE, self._finder.min_score)]

        def open_in_band(uv_px: Array) -> Array:
            in_band_px = (uv_px[~_is_inside(uv_px, settled.xyxy_px)] - origin_px) / scale
            return in_band_px[((in_band_px >= 0) & (in_band_px < band_px)).all(axis=1)]

        corners_px = self._chooser.choose(
            open_in_band(self._suspects_px(frame.view, first, small_px)),
            open_in_band(_clusters_px(frame.view, lidars, car_pose, small_px)),
            band_px,
            self._window_count,
        )
        again = self._look(band.pixels, corners_px).scaled(scale).shifted(origin_px)
        # A window on someone near shows a limb or a head, which may pass for a small person.
        near = settled.xyxy_px[sizes(settled.xyxy_px)[:, 1] > 2 * small_px]
        again = again[~_is_inside(centres(again.xyxy_px), near)]
        every = Boxes.joined([_sharpened(first, again, small_px), again])
        is_small = sizes(every.xyxy_px)[:, 1] < 2 * small_px
        small = every[is_small]
        small = small[distinct_rows(small.xyxy_px, small.scores, SECOND_LOOK_IOU)]
        self._last = CameraBoxes(frame.view, small)
        return Boxes.joined([every[~is_small], small]).best_first()

    def _suspects_px(self, view: CameraView, first: Boxes, small_px: float) -> Array:
        """The centres of this frame's small boxes and the last one's, best first."""
        now = first[sizes(first.xyxy_px)[:, 1] < small_px]
        uv_px, scores = centres(now.xyxy_px), now.scores
        if (last := self._last) and 0 < view.stamp_ns - last.view.stamp_ns < MAX_AGE_NS:
            # So far away, only the car's turning moves them by much.
            turn = view.pose[:3, :3].T @ last.view.pose[:3, :3]
            rays = last.view.model.rays(centres(last.boxes.xyxy_px)) @ turn.T
            uv_px = np.vstack([uv_px, view.model.project(rays)[0]])
            scores = np.append(scores, last.boxes.scores)
        return uv_px[np.argsort(-scores, kind="stable")]

    def _look(self, band: Array, corners_px: Array) -> Boxes:
        """Boxes in the band's pixels."""
        width, height = WINDOW_PX
        rows, columns = np.divmod(np.arange(len(corners_px)), MOSAIC_COLUMNS)
        cells_px = np.column_stack([columns, rows]) * WINDOW_PX
        shape = (rows[-1] + 1) * height, MOSAIC_COLUMNS * width, *band.shape[2:]
        mosaic = np.full(shape, self._finder.detector.info.pad_value, np.uint8)
        for (left, top), (x, y) in zip(corners_px, cells_px, strict=True):
            window = band[top : top + height, left : left + width]
            mosaic[y : y + window.shape[0], x : x + window.shape[1]] = window

        floor = min(HINT_SCORE, self._finder.min_score)
        boxes = self._finder.find([[ScaledImage.unscaled(mosaic)]], floor)[0].boxes
        size_px = np.minimum(WINDOW_PX, band.shape[1::-1])
        in_cell_px = boxes.xyxy_px[:, None] - np.tile(cells_px, 2)
        is_whole = (in_cell_px[..., :2] >= EDGE_PX) & (in_cell_px[..., 2:] <= size_px - EDGE_PX)
        whole, cells = np.nonzero(is_whole.all(axis=-1))
        return boxes[whole].shifted((corners_px - cells_px)[cells])


def _sharpened(first: Boxes, again: Boxes, small_px: float) -> Boxes:
    """A small box keeps its score, but takes its place from the best sharper box on it."""
    is_same = pairwise_iou(first.xyxy_px, again.xyxy_px) > SECOND_LOOK_IOU
    is_same &= sizes(first.xyxy_px)[:, 1:] < small_px
    xyxy_px = first.xyxy_px.copy()
    for row in np.flatnonzero(is_same.any(axis=1)):
        xyxy_px[row] = again.xyxy_px[is_same[row].argmax()]
    return Boxes(xyxy_px, first.scores, first.classes)


def _clusters_px(
    view: CameraView, lidars: Sequence[LidarClusters], car_pose: Array, small_px: float
) -> Array:
    centres_m = np.vstack([np.empty((0, 3)), *map(person_sized_centres_m, lidars)])
    centres_m = transform(invert(view.pose) @ car_pose, centres_m)
    far_m = view.model.matrix[1, 1] * ADULT_HEIGHT_M / small_px
    return view.model.project(centres_m[np.linalg.norm(centres_m, axis=1) > far_m])[0]


def _is_inside(uv_px: Array, xyxy_px: Array) -> Array:
    within = (uv_px[:, None] >= xyxy_px[:, :2]) & (uv_px[:, None] <= xyxy_px[:, 2:])
    return np.asarray(within.all(axis=-1).any(axis=1))
