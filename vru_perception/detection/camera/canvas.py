"""The one image that the network sees of a picture, and the way back from it to the picture.

Far people stand in a narrow band, and near people need few pixels. So a canvas holds that band
at full size, and the whole picture at reduced scales.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import Boxes, centres, pairwise_iou, sizes
from vru_perception.detection.camera.canvas_layout import plan
from vru_perception.detection.camera.shadows import shadow_curve
from vru_perception.detection.runtime.input_size import resized
from vru_perception.detection.runtime.model_info import ModelInfo

# The band moves in steps, so that it holds still on a level road, and stays straight unless the
# horizon bends or slants by more than two of them.
BAND_STEP_PX = 16
# A box that comes this near to where a pane cuts through the picture may show part of someone.
CUT_MARGIN_PX = 3
# A reduced level is often wrong about anything smaller, so it yields to a sharper one that shows
# the place with this much room to spare.
MIN_REDUCED_PX, SPARE_PX = 40, 8
# Two panes' boxes on one person overlap by more than this.
SAME_ACROSS_PANES_IOU = 0.45


@dataclass(frozen=True)
class Band:
    """Where far people stand. Rows are in heights of the picture."""

    # At even steps from the left edge to the right.
    middle_rows: Array
    # Rows from `sharp_top` down, across the picture's width, with more detail than it has.
    sharp_pixels: Array | None = None
    sharp_top: float = 0.0


class Canvas:
    def __init__(self, picture: Array, band: Band | None, info: ModelInfo) -> None:
        self._picture, self._info = picture, info
        sharp = band.sharp_pixels if band else None
        band_px = 0 if band is None else (picture if sharp is None else sharp).shape[1]
        layout = plan((picture.shape[0], picture.shape[1]), info.size, band_px)
        self.size_px, self._panes = layout.size_px, layout.panes
        # From here on, sizes and places are x before y.
        self._levels_px = np.array([pane.level_px[::-1] for pane in self._panes])
        corners_px = np.array([(pane.left_px, pane.top_px) for pane in self._panes])
        ends_px = corners_px + np.array([pane.size_px[::-1] for pane in self._panes])
        self._frames_px = np.hstack([corners_px, ends_px]).astype(np.float32)

        # The sharpest level is made from `_source`, which gives its rows from `_first_row` on.
        self._rows, (level_rows, columns) = self._panes[0].size_px[0], self._panes[0].level_px
        self._source, self._source_rows, self._first_row = picture, level_rows, 0
        if band and sharp is not None:
            rows = min(round(len(sharp) * columns / band_px), level_rows)
            if rows >= self._rows:
                self._source, self._source_rows = sharp, rows
                self._first_row = min(round(band.sharp_top * level_rows), level_rows - rows)
        # The row at which the band starts, in each of that level's columns.
        self._tops_px = self._band_tops(band) if band else np.zeros(columns, int)

    def draw(self) -> Array:
        """BGR, with thermal as a fourth channel if the picture has it."""
        picture, sharpest_px = np.atleast_3d(self._picture), self._panes[0].level_px
        canvas = np.full((*self.size_px, picture.shape[2]), self._info.pad_value, np.uint8)
        curve = shadow_curve(picture) if self._info.lifts_shadows else None
        sharpest = np.atleast_3d(resized(self._source, (self._source_rows, sharpest_px[1])))
        for pane in self._panes:
            rows, columns = pane.size_px
            target = canvas[pane.top_px :, pane.left_px :][:rows, :columns]
            if pane.level_px == sharpest_px:
                part = sharpest[:, pane.first_column :]
                tops_px = self._tops_px[pane.first_column :][:columns] - self._first_row
                steps = np.flatnonzero(np.diff(tops_px)) + 1
                for left, right in pairwise([0, *steps.tolist(), columns]):
                    target[:, left:right] = part[tops_px[left] :, left:right][:rows]
            else:
                # Each reduced level is made from the last, unless that was enlarged.
                target[:] = level = np.atleast_3d(resized(picture, pane.level_px))
                picture = min(picture, level, key=len)
            if curve is not None:
                target[:] = np.atleast_3d(cv2.LUT(target, curve))
        return cv2.cvtColor(canvas, cv2.COLOR_GRAY2BGR) if canvas.shape[2] == 1 else canvas

    @property
    def overview_px(self) -> Array:
        """Left, top, right and bottom of the largest reduced pane, which shows all the picture."""
        is_whole = [pane.size_px == pane.level_px for pane in self._panes[1:]]
        return np.asarray(self._frames_px[is_whole.index(True) + 1 if any(is_whole) else 0], int)

    def clipped(self, xyxy_px: Array) -> Array:
        """Each box within the pane that holds its centre."""
        frames_px = self._frames_px[self._panes_of(xyxy_px)]
        return xyxy_px.clip(frames_px[:, [0, 1, 0, 1]], frames_px[:, [2, 3, 2, 3]])

    def people(self, found: Boxes) -> Boxes:
        """From clipped boxes on the canvas, best first, to one in the picture for each person."""
        numbers = self._panes_of(found.xyxy_px)
        frames_px, levels_px = self._frames_px[numbers], self._levels_px[numbers]
        is_sharpest = levels_px[:, 0] == self._levels_px[0, 0]
        own_px = found.xyxy_px - frames_px[:, [0, 1, 0, 1]]
        firsts_px = np.array([pane.first_column for pane in self._panes])[numbers]
        gains = self._levels_px[0] / levels_px
        columns = ((firsts_px + centres(own_px)[:, 0]) * gains[:, 0]).astype(int)
        tops_px = self._tops_px.take(columns, mode="clip")
        origins_px = np.column_stack([firsts_px, tops_px * is_sharpest])
        in_level_px = own_px + np.tile(origins_px, 2)

        is_cut = np.hstack([origins_px > 0, origins_px + sizes(frames_px) < levels_px])
        is_partial = (is_cut & (np.abs(found.xyxy_px - frames_px) < CUT_MARGIN_PX)).any(axis=1)
        heads_px, feet_px = (in_level_px[:, 1::2] * gains[:, 1:]).T
        level_rows = self._levels_px[0, 1]
        is_in_band = (tops_px <= (heads_px - SPARE_PX).clip(min=0)) & (
            tops_px + self._rows >= (feet_px + SPARE_PX).clip(max=level_rows)
        )
        # The first reduced level shows everything, so the later ones always have a sharper one.
        reduced_px = self._levels_px[:, 0][self._levels_px[:, 0] < self._levels_px[0, 0]]
        is_shown_sharper = is_in_band | (levels_px[:, 0] < reduced_px.max(initial=0))
        yields = ~is_sharpest & is_shown_sharper & (sizes(own_px).max(axis=1) < MIN_REDUCED_PX)

        places_px = in_level_px * np.tile(self._picture.shape[1::-1] / levels_px, 2)
        kept = ~(is_partial | yields)
        found = replace(found, xyxy_px=places_px.astype(np.float32))
        return _one_for_each(found[kept], numbers[kept], levels_px[kept, 0])

    def _panes_of(self, xyxy_px: Array) -> Array:
        """By each box's centre. One in the padding gets the nearest pane."""
        centres_px, frames_px = centres(xyxy_px)[:, None], self._frames_px
        outside_px = np.maximum(frames_px[:, :2] - centres_px, centres_px - frames_px[:, 2:])
        return np.asarray(outside_px.max(axis=2).argmin(axis=1))

    def _band_tops(self, band: Band) -> Array:
        columns, level_rows = self._levels_px[0]
        middles_px = band.middle_rows * level_rows
        if np.ptp(middles_px) <= 2 * BAND_STEP_PX:
            middles_px = np.full_like(middles_px, (middles_px.min() + middles_px.max()) / 2)
        knots_px = np.round((middles_px - self._rows / 2) / BAND_STEP_PX) * BAND_STEP_PX
        tops_px = np.interp(np.arange(columns), np.linspace(0, columns, len(knots_px)), knots_px)
        last_px = self._first_row + self._source_rows - self._rows
        return tops_px.round().astype(int).clip(self._first_row, last_px)


def _one_for_each(found: Boxes, panes: Array, levels_px: Array) -> Boxes:
    """The best box on a person gives the score and class. Sure, sharp boxes place them."""
    is_same = pairwise_iou(found.xyxy_px, found.xyxy_px) > SAME_ACROSS_PANES_IOU
    is_same &= panes[:, None] != panes
    is_best, xyxy_px = np.ones(len(found), bool), found.xyxy_px.copy()
    weights = found.scores**2 * levels_px
    for row in np.flatnonzero(is_same.any(axis=1)):
        if is_best[row]:
            others = np.flatnonzero(is_same[row] & is_best)
            is_best[others] = False
            rows = [row, *others]
            xyxy_px[row] = weights[rows] @ found.xyxy_px[rows] / weights[rows].sum()
    return replace(found, xyxy_px=xyxy_px)[is_best]
