"""Plans a canvas: which views of a picture the network sees, at which scales, and where they lie.

A plan depends on sizes alone, so a camera's canvas has one shape from frame to frame.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count

import numpy as np

from vru_perception.base.far_rows import BAND_ROWS
from vru_perception.detection.runtime.input_size import HeightWidth, place
from vru_perception.detection.runtime.model_info import DynamicSize, FixedSize

# From one level to the next. A network finds people over a range of about five to one, so each
# is well inside that range on some level.
REDUCTION = 0.4
# Whoever is too tall for a sharper band must still be large enough in the picture after it.
MIN_REDUCTION = 0.25
# Someone who fills a picture this small, even lying down, is of a size that the network knows.
LAST_LEVEL_ROWS, LAST_LEVEL_COLUMNS = 128, 320
# Where a band is too wide and is cut in pieces, they share the width of a distant cyclist.
OVERLAP_PX = 64
# Of the model's longest side: room for the sharpest band with the reduced picture beside it.
WIDEST_IN_SIDES = 3
SHRINK_STEP = 0.97


@dataclass(frozen=True)
class Pane:
    """Part of a level, which is the whole picture at the size `level_px`."""

    level_px: HeightWidth
    size_px: HeightWidth
    first_column: int = 0
    # Its place on the canvas.
    top_px: int = 0
    left_px: int = 0


@dataclass(frozen=True)
class Layout:
    """The sharpest panes come first."""

    size_px: HeightWidth
    panes: tuple[Pane, ...]


def largest_canvas_px(size: FixedSize | DynamicSize) -> HeightWidth:
    if isinstance(size, FixedSize):
        return size.height_px, size.width_px
    side_px = size.max_long_side_px + -size.max_long_side_px % size.stride_px
    return side_px, WIDEST_IN_SIDES * side_px


@lru_cache(maxsize=256)
def plan(picture_px: HeightWidth, size: FixedSize | DynamicSize, band_px: int = 0) -> Layout:
    """`band_px` is the width at which the band's pixels are to be had, or 0 for a still image."""
    fitted = place(picture_px, size)
    is_fixed = isinstance(size, FixedSize)
    # A model of a fixed size has learnt people of every size that fits it.
    plain = Layout(fitted.input_px, (Pane(fitted.picture_px, fitted.picture_px),))
    if is_fixed and not band_px:
        return plain
    whole_px = picture_px[1] if is_fixed else fitted.picture_px[1]
    sharpest_px = max(band_px, whole_px) if is_fixed or band_px > picture_px[1] else whole_px
    for step in count():
        shrink = SHRINK_STEP**step
        if (step or is_fixed) and shrink * sharpest_px <= fitted.picture_px[1]:
            break
        levels = list(_levels(picture_px, shrink * sharpest_px, shrink * whole_px))
        if options := list(_packings(levels, size, has_band=bool(band_px))):
            return min(options, key=lambda layout: layout.size_px[0] * layout.size_px[1])
    return plain


def _levels(picture_px: HeightWidth, sharpest_px: float, whole_px: float) -> Iterator[HeightWidth]:
    """The sizes of the picture, given the widths of its band and of the picture itself."""
    width_px = sharpest_px
    for level in count():
        rows = width_px * picture_px[0] / picture_px[1]
        yield max(1, round(rows)), max(1, round(width_px))
        if rows <= LAST_LEVEL_ROWS and width_px <= LAST_LEVEL_COLUMNS:
            return
        first_px = np.clip(MIN_REDUCTION * sharpest_px, REDUCTION * whole_px, whole_px)
        width_px = REDUCTION * width_px if level else float(first_px)


def _packings(
    levels: list[HeightWidth], size: FixedSize | DynamicSize, has_band: bool
) -> Iterator[Layout]:
    """Those that fit the model."""
    (rows, columns), most_px = levels[0], largest_canvas_px(size)
    reduced = [Pane(level, level) for level in levels[1:]]
    # A band that stands beside a taller pane gets the spare rows for nothing.
    heights = sorted({BAND_ROWS, *(max(BAND_ROWS, h) for h, _ in levels[1:2])}, reverse=True)
    for band_rows in [min(rows, each) for each in heights] if has_band else [rows]:
        pieces = list(_pieces(Pane(levels[0], (band_rows, columns)), most_px[1]))
        widths = np.cumsum([pane.size_px[1] for pane in [pieces[0], *reduced]]).tolist()
        for width_px in [most_px[1]] if isinstance(size, FixedSize) else widths:
            panes = _packed(pieces + reduced, width_px)
            ends = np.max([np.add((p.top_px, p.left_px), p.size_px) for p in panes], axis=0)
            if (ends <= most_px).all():
                ends = most_px if isinstance(size, FixedSize) else ends + -ends % size.stride_px
                yield Layout((int(ends[0]), int(ends[1])), panes)


def _pieces(pane: Pane, most_px: int) -> Iterator[Pane]:
    rows, columns = pane.size_px
    overlap_px = min(OVERLAP_PX, most_px // 2)
    pieces = 1 if columns <= most_px else -(-(columns - overlap_px) // (most_px - overlap_px))
    width_px = -(-(columns + (pieces - 1) * overlap_px) // pieces)
    for first in np.linspace(0, columns - width_px, pieces).round().astype(int).tolist():
        yield replace(pane, size_px=(rows, width_px), first_column=first)


def _packed(panes: list[Pane], width_px: int) -> tuple[Pane, ...]:
    """Each in turn goes as far up as it can, and then as far left."""
    skyline = np.zeros(max(width_px, *(pane.size_px[1] for pane in panes)), int)
    placed: list[Pane] = []
    for pane in panes:
        rows, columns = pane.size_px
        edges = [0, *(each.left_px + each.size_px[1] for each in placed)]
        lefts = [left for left in edges if left + columns <= len(skyline)]
        top, left = min((int(skyline[at : at + columns].max()), at) for at in lefts)
        skyline[left : left + columns] = top + rows
        placed.append(replace(pane, top_px=top, left_px=left))
    return tuple(placed)
