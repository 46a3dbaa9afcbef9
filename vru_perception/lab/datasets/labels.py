"""Labelled images, and readers of the label formats."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError
from vru_perception.detection.boxes import Boxes, corners, sizes
from vru_perception.detection.camera.riders import join_riders

# Kinds of box, besides the RoadUserClass values. UNKNOWN is a person who may be riding.
IGNORED = 254
BICYCLE = 253
# Background that the network once took for a person.
LOOKALIKE = 252
# Someone of whom a tile shows too little to ask for. A small box on their limb is still false.
PARTIAL = 251
PEDESTRIAN, CYCLIST, UNKNOWN = (
    int(RoadUserClass.PEDESTRIAN),
    int(RoadUserClass.CYCLIST),
    int(RoadUserClass.UNKNOWN),
)

# The class numbers of COCO and MSRS.
PERSON_AND_BICYCLE = {0: PEDESTRIAN, 1: BICYCLE}
KITTI_KINDS = {
    "Pedestrian": PEDESTRIAN,
    "Person_sitting": PEDESTRIAN,
    "Cyclist": CYCLIST,
    "DontCare": IGNORED,
}
KITTI_MOSTLY_HIDDEN = 2

# Height over width. A blob of pedestrian pixels that is squatter than this is a group.
MIN_WALKER_SLENDERNESS = 1.9
MIN_RIDER_SLENDERNESS = 1.0


@dataclass(frozen=True)
class Labels:
    xyxy: Array
    kinds: Array
    # Of some of the boxes, by row: a polygon round the person.
    outlines: Mapping[int, Array] = field(default_factory=dict)
    # YOLO labels are in fractions of the image's size, which is not known until it is decoded.
    in_pixels: bool = True

    @classmethod
    def of(cls, rows: list[tuple[int, Array]]) -> "Labels":
        xyxy = np.array([box for _, box in rows], np.float32).reshape(-1, 4)
        return cls(xyxy, np.array([kind for kind, _ in rows], np.uint8))

    @property
    def is_person(self) -> Array:
        return self.kinds <= CYCLIST

    def plus(self, xyxy: Array, kinds: Array | int) -> "Labels":
        kinds = np.concatenate([self.kinds, np.full(len(xyxy), kinds, np.uint8)])
        return replace(self, xyxy=np.vstack([self.xyxy, xyxy], dtype=np.float32), kinds=kinds)

    def scaled(self, factors: tuple[float, float]) -> "Labels":
        outlines = {row: outline * factors for row, outline in self.outlines.items()}
        xyxy = self.xyxy * np.array(factors * 2, np.float32)
        return replace(self, xyxy=xyxy, outlines=outlines)

    def to_pixels(self, width_px: int, height_px: int) -> "Labels":
        """Also joins each person on a bicycle into a cyclist, and drops the bicycles."""
        scale = np.array([1, 1] if self.in_pixels else [width_px, height_px], np.float32)
        xyxy, kinds = self.xyxy * np.tile(scale, 2), self.kinds.copy()
        kinds[(sizes(xyxy) < 1).any(axis=1) & self.is_person] = IGNORED
        people, bicycles = kinds <= CYCLIST, kinds == BICYCLE
        if people.any() and bicycles.any():
            certain = np.ones(len(kinds), np.float32)
            walkers = Boxes(xyxy[people], certain[people], kinds[people])
            joined = join_riders(walkers, xyxy[bicycles], certain[bicycles])
            xyxy[people], kinds[people] = joined.xyxy_px, joined.classes
        outlines = {
            row - int(bicycles[:row].sum()): outline * scale
            for row, outline in self.outlines.items()
            if kinds[row] == self.kinds[row]
        }
        return Labels(xyxy[~bicycles], kinds[~bicycles], outlines)


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    labels: Labels
    is_thermal: bool = False
    # A thermal image that is aligned with this visible one.
    thermal_twin: Path | None = None
    # Across and down. It undoes the squeeze of sets that were published as squares.
    stretch: tuple[float, float] = (1.0, 1.0)


def read_yolo(path: Path, kinds: Mapping[int, int]) -> Labels:
    """Boxes or polygons. `kinds` maps the file's class numbers; others are background."""
    rows: list[tuple[int, Array]] = []
    outlines = {}
    for number, words in read_lines(path):
        values = read_numbers(words, path, number)
        if len(values) < 5 or len(values) % 2 == 0 or np.abs(values[1:]).max() > 2:
            raise UserError(
                f"{path}, line {number}, is not a YOLO box or polygon in fractions of the image."
            )
        if int(values[0]) not in kinds:
            continue
        box = corners(values[1:])
        if len(values) > 5:
            points = outlines[len(rows)] = values[1:].reshape(-1, 2)
            box = np.concatenate([points.min(axis=0), points.max(axis=0)])
        rows.append((kinds[int(values[0])], box))
    return replace(Labels.of(rows), outlines=outlines, in_pixels=False)


def read_users_yolo(path: Path, kinds: Mapping[int, int]) -> Labels:
    """By YOLO's custom, an image without a label file shows nobody."""
    return read_yolo(path, kinds) if path.exists() else Labels.of([])


def read_kitti(path: Path) -> Labels:
    _, kinds, values = read_kitti_table(path)
    return Labels(
        values[:, 3:], np.where(values[:, 1] == KITTI_MOSTLY_HIDDEN, np.uint8(IGNORED), kinds)
    )


def read_kitti_table(path: Path, columns: int = 7) -> tuple[Array, Array, Array]:
    """Names, kinds and the first numbers of the rows that are people or `DontCare`.

    The numbers are truncation, occlusion, alpha, the box, height, width, length, and x, y, z.
    """
    names, rows = [], []
    for number, words in read_lines(path):
        if len(words) <= columns:
            raise UserError(f"{path}, line {number}, has too few fields for a KITTI label.")
        if words[0] in KITTI_KINDS:
            names.append(words[0])
            rows.append(read_numbers(words[1 : 1 + columns], path, number))
    kinds = np.array([KITTI_KINDS[name] for name in names], np.uint8)
    return np.array(names, str), kinds, np.array(rows, np.float32).reshape(-1, columns)


def kitti_matrices(lines: Iterable[list[str]]) -> dict[str, Array]:
    """A calibration file's flat matrices, by name. Raises ValueError if one is not numbers."""
    return {key.rstrip(":"): np.array(rest, float) for key, *rest in lines}


def read_voc(path: Path) -> Labels:
    """For sets that label people alone, whether they walk or ride."""
    sides = ("xmin", "ymin", "xmax", "ymax")
    boxes = ElementTree.parse(path).iterfind("object/bndbox")
    return Labels.of(
        [(UNKNOWN, np.array([float(box.findtext(side, "")) for side in sides])) for box in boxes]
    )


def from_class_mask(mask: Array, pedestrian_value: int, cyclist_value: int) -> Labels:
    """A box and an outline for each blob. Blobs that look like groups are ignored."""
    rows: list[tuple[int, Array]] = []
    outlines = {}
    for kind, value, min_slenderness in (
        (PEDESTRIAN, pedestrian_value, MIN_WALKER_SLENDERNESS),
        (CYCLIST, cyclist_value, MIN_RIDER_SLENDERNESS),
    ):
        blobs = (mask == value).astype(np.uint8)
        for outline in cv2.findContours(blobs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, width, height = cv2.boundingRect(outline)
            is_single = height >= min_slenderness * width
            if is_single:
                outlines[len(rows)] = outline[:, 0].astype(np.float32)
            rows.append((kind if is_single else IGNORED, np.array([x, y, x + width, y + height])))
    return replace(Labels.of(rows), outlines=outlines)


def read_lines(path: Path) -> list[tuple[int, list[str]]]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()]


def read_numbers(words: list[str], path: Path, line_number: int) -> Array:
    try:
        return np.asarray_chkfinite(words, np.float32)
    except ValueError:
        raise UserError(f"{path}, line {line_number}, has a field that is no number.") from None
