"""Images whose road and pavement are labelled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.detection.boxes import shared_areas
from vru_perception.lab.datasets.labels import CYCLIST, PEDESTRIAN, read_kitti

OTHER, ROAD, PAVEMENT, UNSCORED = 0, 1, 2, 255
# Cityscapes does not score the own car, shared ground, parking, rails or the border.
CITYSCAPES_KINDS = {25: ROAD, 26: PAVEMENT} | dict.fromkeys((9, 11, 16, 21, 22), UNSCORED)
CITYSCAPES_PX = (1280, 640)
CITYSCAPES_BICYCLE, CITYSCAPES_PERSON, CITYSCAPES_RIDER = 0, 17, 23
CAMVID_KINDS = {3: ROAD, 4: PAVEMENT, 11: UNSCORED}
# A person's place is the commoner of road and pavement in so many rows below their box.
FOOT_ROWS = 8


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> Array:
    pixels = cv2.imread(str(path), flags) if path.is_file() else None
    if pixels is None:
        raise UserError(f"{path} is missing, or is not an image.")
    return pixels


def read_mask(path: Path) -> Array:
    mask = read_image(path, cv2.IMREAD_GRAYSCALE)
    if ((mask > PAVEMENT) & (mask != UNSCORED)).any():
        raise UserError(
            f"{path} may hold only {ROAD} for road, {PAVEMENT} for pavement, {OTHER} for anything "
            f"else and {UNSCORED} for what is not scored."
        )
    return mask


def read_camvid_mask(path: Path) -> Array:
    kinds = np.array([CAMVID_KINDS.get(value, OTHER) for value in range(256)], np.uint8)
    return cv2.LUT(read_image(path, cv2.IMREAD_GRAYSCALE), kinds)


def _outlines_px(path: Path) -> Iterator[tuple[int, Array]]:
    for kind, *values in filter(None, map(str.split, path.read_text().splitlines())):
        yield int(kind), np.array(values, float).reshape(-1, 2) * CITYSCAPES_PX


def read_cityscapes_mask(path: Path) -> Array:
    """From YOLO polygons, of which the later cover the earlier."""
    mask = np.zeros(CITYSCAPES_PX[::-1], np.uint8)
    for kind, outline in _outlines_px(path):
        cv2.fillPoly(mask, [outline.round().astype(np.int32)], (CITYSCAPES_KINDS.get(kind, OTHER),))
    return mask


def read_cityscapes_people(mask_path: Path) -> Array:
    """Pedestrians, and riders together with the bicycle under them."""
    outlines = list(_outlines_px(mask_path))
    people, riders, bicycles = (
        np.reshape([np.r_[o.min(axis=0), o.max(axis=0)] for k, o in outlines if k == kind], (-1, 4))
        for kind in (CITYSCAPES_PERSON, CITYSCAPES_RIDER, CITYSCAPES_BICYCLE)
    )
    pairs = [
        np.array([rider, bicycles[shared.argmax()]])
        for rider, shared in zip(riders, shared_areas(riders, bicycles), strict=True)
        if shared.any()
    ]
    return np.vstack([people, *(np.r_[p[:, :2].min(axis=0), p[:, 2:].max(axis=0)] for p in pairs)])


def read_people(mask_path: Path) -> Array:
    """From KITTI's labels in the folder beside the mask's, if there are any."""
    path = mask_path.parent.with_name("label_2") / f"{mask_path.stem}.txt"
    if not path.is_file():
        return np.zeros((0, 4))
    labels = read_kitti(path)
    return np.asarray(labels.xyxy[np.isin(labels.kinds, (PEDESTRIAN, CYCLIST))])


@dataclass(frozen=True)
class RoadImage:
    path: Path
    mask_path: Path
    mask_reader: Callable[[Path], Array] = read_mask
    people_reader: Callable[[Path], Array] = read_people

    def read(self) -> tuple[Array, Array]:
        """The picture at the size of its mask, which undoes any squeezing, and the mask."""
        mask = self.mask_reader(self.mask_path)
        return cv2.resize(read_image(self.path), mask.shape[::-1]), mask

    def people_px(self) -> Array:
        """Their boxes, at the size of the mask."""
        return self.people_reader(self.mask_path)


def read_road_folder(folder: Path) -> list[RoadImage]:
    """KITTI's layout, with a mask in `road` for each image in `image_2` that is to be used."""
    pictures = {path.stem: path for path in folder.glob("image_2/*")}
    masks = sorted(folder.glob("road/*.png"))
    if not masks:
        raise UserError(f"{folder} holds no masks; they belong in road/NAME.png.")
    if lone := [path for path in masks if path.stem not in pictures]:
        raise UserError(f"{lone[0]} has no image of the same name in {folder / 'image_2'}.")
    return [RoadImage(pictures[path.stem], path) for path in masks]
