"""Copy-paste: people cut out along their outlines, and stood in other scenes."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from vru_perception.base.arrays import Array
from vru_perception.lab.datasets.labels import CYCLIST, IGNORED, PEDESTRIAN, Labels
from vru_perception.lab.evaluation.box_metrics import shares_inside
from vru_perception.lab.training.detector.images import Picture
from vru_perception.lab.training.detector.tiles import MIN_AIMED_HEIGHT_PX, log_uniform, resized

MIN_CUTOUT_HEIGHT_PX = 54
MAX_CUTOUT_HEIGHT_PX = 256
# Height over width of someone on their feet, rather than seated or shown from the chest up.
MIN_STANDING_SLENDERNESS = 2.0
# A coarser polygon, or one that fills more of its box, is not a silhouette.
MIN_OUTLINE_POINTS = 16
MAX_OUTLINE_FILL = 0.75
# A label that is covered by more than this is no longer a fair target.
MAX_COVERED_SHARE = 0.6
# A person who cannot be seen against the scene would teach the network to guess.
MIN_CONTRAST_LEVELS = 23
# No set shows people who lie in a road, so this share of the walkers are laid down.
LYING_SHARE = 0.25


@dataclass(frozen=True)
class Cutout:
    bgra: Array
    kind: int


def cutouts_of(picture: Picture) -> Iterator[Cutout]:
    """Whole, upright people."""
    for row, outline in picture.labels.outlines.items():
        points = outline.round().astype(np.int32)
        left, top, width, height = cv2.boundingRect(points)
        kind = CYCLIST if picture.labels.kinds[row] == CYCLIST else PEDESTRIAN
        if (
            height < MIN_CUTOUT_HEIGHT_PX
            or len(points) < MIN_OUTLINE_POINTS
            or cv2.contourArea(points) > MAX_OUTLINE_FILL * width * height
            or (kind == PEDESTRIAN and height < MIN_STANDING_SLENDERNESS * width)
            or points.min() < 2
            or (points.max(axis=0) + 3 > picture.pixels.shape[1::-1]).any()
        ):
            continue
        alpha = cv2.fillPoly(np.zeros((height, width), np.uint8), [points - (left, top)], 255)
        bgra = np.dstack([picture.pixels[top : top + height, left : left + width, :3], alpha])
        scale = min(1, MAX_CUTOUT_HEIGHT_PX / height)
        yield Cutout(resized(bgra, (round(width * scale), round(height * scale))), kind)


def paste(tile: Picture, cutout: Cutout, is_thermal: bool, random: Generator) -> Picture:
    """Draws on the tile's pixels."""
    tile_height, tile_width = tile.pixels.shape[:2]
    is_lying = cutout.kind == PEDESTRIAN and random.random() < LYING_SHARE
    source = _laid_down(cutout.bgra, random) if is_lying else cutout.bgra
    source_height, source_width = source.shape[:2]
    largest = min(0.9 * tile_height / source_height, 0.9 * tile_width / source_width, 1.3)
    # Someone who lies shows less than someone who stands, so they are drawn longer.
    smallest = MIN_AIMED_HEIGHT_PX * (1 + is_lying) / max(source_height, source_width)
    scale = log_uniform(min(smallest, largest), largest, random)
    height = max(2, round(source_height * scale))
    width = round(source_width * scale * random.uniform(0.9, 1.2))
    width = int(np.clip(width, 2, tile_width))
    left = int(random.integers(tile_width - width + 1))
    top = int((tile_height - height) * random.uniform(0.5 * is_lying, 1))

    person = resized(source, (width, height))[:, :: random.choice([1, -1])].astype(np.float32)
    behind = tile.pixels[top : top + height, left : left + width]
    colour, alpha = person[..., :3], cv2.GaussianBlur(person[..., 3], (3, 3), 0.6)[..., None] / 255
    if is_thermal:
        # Warmer than the scene, with a trace of the clothes.
        texture = colour[..., 1:2] - colour[..., 1].mean()
        colour = behind.mean() + random.uniform(30, 130) + texture * random.uniform(-0.5, 0.5)
    else:
        # Part of the way to the scene's brightness, since someone in shade is dark too.
        colour = colour * ((behind.mean() + 10) / (colour.mean() + 10)) ** random.uniform(0.2, 0.8)
    change = alpha * (colour.clip(0, 255) - behind)
    if np.abs(change).mean() < MIN_CONTRAST_LEVELS * alpha.mean():
        return tile
    behind[:] = behind + change

    box = np.array([[left, top, left + width, top + height]], np.float32)
    covered = shares_inside(tile.labels.xyxy, box)[:, 0] > MAX_COVERED_SHARE
    kinds = np.where(covered & tile.labels.is_person, IGNORED, tile.labels.kinds).astype(np.uint8)
    return Picture(tile.pixels, Labels(tile.labels.xyxy, kinds).plus(box, cutout.kind))


def _laid_down(bgra: Array, random: Generator) -> Array:
    """Turned on to their side, and flattened as the road is by the view along it."""
    side = round(np.hypot(bgra.shape[0], bgra.shape[1]))
    centre = np.array(bgra.shape[1::-1]) / 2
    turn = cv2.getRotationMatrix2D(tuple(centre), random.uniform(65, 115), 1)
    turn[:, 2] += side / 2 - centre
    turn[1] *= random.uniform(0.7, 1)
    turned = cv2.warpAffine(bgra, turn, (side, side))
    left, top, width, height = cv2.boundingRect(turned[..., 3])
    return turned[top : top + height, left : left + width]
