"""Images whose road and pavement are labelled."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError

OTHER, ROAD, PAVEMENT, UNSCORED = 0, 1, 2, 255
# Cityscapes does not score the own car, shared ground, parking, rails or the border.
CITYSCAPES_KINDS = {25: ROAD, 26: PAVEMENT} | dict.fromkeys((9, 11, 16, 21, 22), UNSCORED)
CITYSCAPES_PX = (1280, 640)
CAMVID_KINDS = {3: ROAD, 4: PAVEMENT, 11: UNSCORED}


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


def read_cityscapes_mask(path: Path) -> Array:
    """From YOLO polygons, of which the later cover the earlier."""
    mask = np.zeros(CITYSCAPES_PX[::-1], np.uint8)
    for kind, *values in filter(None, map(str.split, path.read_text().splitlines())):
        outline_px = (np.array(values, float).reshape(-1, 2) * CITYSCAPES_PX).round()
        cv2.fillPoly(mask, [outline_px.astype(np.int32)], (CITYSCAPES_KINDS.get(int(kind), OTHER),))
    return mask


@dataclass(frozen=True)
class RoadImage:
    path: Path
    mask_path: Path
    mask_reader: Callable[[Path], Array] = read_mask

    def read(self) -> tuple[Array, Array]:
        """The picture at the size of its mask, which undoes any squeezing, and the mask."""
        mask = self.mask_reader(self.mask_path)
        return cv2.resize(read_image(self.path), mask.shape[::-1]), mask


def read_road_folder(folder: Path) -> list[RoadImage]:
    """KITTI's layout, with a mask in `road` for each image in `image_2` that is to be used."""
    pictures = {path.stem: path for path in folder.glob("image_2/*")}
    masks = sorted(folder.glob("road/*.png"))
    if not masks:
        raise UserError(f"{folder} holds no masks; they belong in road/NAME.png.")
    if lone := [path for path in masks if path.stem not in pictures]:
        raise UserError(f"{lone[0]} has no image of the same name in {folder / 'image_2'}.")
    return [RoadImage(pictures[path.stem], path) for path in masks]
