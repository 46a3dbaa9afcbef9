"""Training images, each a patchwork of tiles from different sets.

Whole frames are nearly all road and sky. Tiles cut round people teach far more per pixel.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import sizes
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.datasets.labels import (
    BICYCLE,
    CYCLIST,
    LOOKALIKE,
    PEDESTRIAN,
    LabelledImage,
    Labels,
)
from vru_perception.lab.training.detector.images import Picture, PictureCache, decode
from vru_perception.lab.training.detector.pasting import cutouts_of, paste
from vru_perception.lab.training.detector.photometry import vary
from vru_perception.lab.training.detector.tiles import cut_tile

# Width and height. The canvas shows nearer people at a smaller scale, so none needs more.
MOSAIC_PX = (384, 256)
# Smaller people show little but their outline.
CLEAR_HEIGHT_PX = 32
# Most sets show few riders, and some few walkers.
RARER_CLASS_WEIGHT = 2.5
# Of the tiles of background, once there are known mistakes to cut them round.
LOOKALIKE_SHARE = 0.6
# Decoding costs more than cutting, so each picture gives a few tiles of background.
NEW_BACKGROUND_SHARE, RECENT_BACKGROUNDS = 0.35, 32


class Mosaics:
    def __init__(
        self, sets: Sequence[ImageSet], random: Generator, cache: PictureCache | None = None
    ) -> None:
        self._sets, self._random, self._cache = sets, random, cache or PictureCache()
        self._recent: dict[tuple[int, bool], deque[tuple[LabelledImage, Picture]]] = defaultdict(
            lambda: deque(maxlen=RECENT_BACKGROUNDS)
        )
        self._set_weights = np.cumsum([each.share for each in sets])
        self._image_weights = [np.cumsum(_weights(each.training)) for each in sets]
        self._lookalike_counts = [
            np.cumsum([(i.labels.kinds == LOOKALIKE).sum() for i in each.training]) for each in sets
        ]
        sources = sets if any(each.paste_share for each in sets) else []
        outlined = [image for each in sources for image in each.training if image.labels.outlines]
        self._cutouts = [cutout for image in outlined for cutout in cutouts_of(decode(image))]

    def reseed(self, random: Generator) -> None:
        self._random = random

    def draw(self) -> Picture:
        placed = [(left, top, self._tile(size)) for left, top, size in self._layout(*MOSAIC_PX)]
        pixels = np.empty((*MOSAIC_PX[::-1], placed[0][2].pixels.shape[2]), np.uint8)
        for left, top, tile in placed:
            height, width = tile.pixels.shape[:2]
            pixels[top : top + height, left : left + width] = tile.pixels
        xyxy = np.vstack([tile.labels.xyxy + np.tile((x, y), 2) for x, y, tile in placed])
        kinds = np.concatenate([tile.labels.kinds for _, _, tile in placed])
        return Picture(pixels, Labels(xyxy.astype(np.float32), kinds))

    def _layout(self, width: int, height: int) -> Iterator[tuple[int, int, tuple[int, int]]]:
        """One to three columns, of which some are cut in two."""
        random = self._random
        columns = random.choice([1, 2, 3], p=[0.04, 0.3, 0.66])
        inner = (np.arange(1, columns) + random.uniform(-0.2, 0.2, columns - 1)) / columns
        edges = [0, *(int(share * width) for share in inner), width]
        for left, right in pairwise(edges):
            is_cut = random.random() < (0.7 if columns > 1 else 0.25)
            cuts = [int(height * random.uniform(0.35, 0.65))] if is_cut else []
            for top, bottom in pairwise([0, *cuts, height]):
                yield left, top, (right - left, bottom - top)

    def _tile(self, size_px: tuple[int, int]) -> Picture:
        random = self._random
        index = self._pick(self._set_weights)
        image_set, weights = self._sets[index], self._image_weights[index]
        if weights[-1] > 0 and random.random() < image_set.person_share:
            image = image_set.training[self._pick(weights)]
            picture = self._cache[image]
            subject = self._pick_person(picture.labels)
        else:
            counts = self._lookalike_counts[index]
            is_aimed = bool(counts[-1]) and random.random() < LOOKALIKE_SHARE
            recent = self._recent[index, is_aimed]
            if not recent or random.random() < NEW_BACKGROUND_SHARE:
                row = self._pick(counts) if is_aimed else random.integers(len(weights))
                image = image_set.training[row]
                recent.append((image, self._cache[image]))
            image, picture = recent[random.integers(len(recent))]
            lookalikes = np.flatnonzero(picture.labels.kinds == LOOKALIKE)
            subject = int(random.choice(lookalikes)) if is_aimed else None
        tile = cut_tile(picture, size_px, subject, image.stretch, random)
        if self._cutouts and random.random() < image_set.paste_share:
            for cutout in random.integers(len(self._cutouts), size=random.integers(1, 4)):
                tile = paste(tile, self._cutouts[cutout], image.is_thermal, random)
        return Picture(vary(tile.pixels, image.is_thermal, random), tile.labels)

    def _pick_person(self, labels: Labels) -> int | None:
        clearness = (sizes(labels.xyxy)[:, 1] / CLEAR_HEIGHT_PX).clip(max=1) ** 2
        weights = labels.is_person * clearness * _uprightness(labels.xyxy)
        weights *= np.where(labels.kinds == CYCLIST, RARER_CLASS_WEIGHT, 1)
        return self._pick(np.cumsum(weights)) if weights.any() else None

    def _pick(self, cumulative_weights: Array) -> int:
        drawn = self._random.random() * cumulative_weights[-1]
        return int(np.searchsorted(cumulative_weights, drawn, side="right"))


def _weights(images: Sequence[LabelledImage]) -> Array:
    """How likely each image is to be picked for a tile with a person."""
    every = [image.labels for image in images]
    has_rider = np.array([np.isin(each.kinds, (BICYCLE, CYCLIST)).any() for each in every])
    has_walker = np.array([(each.kinds == PEDESTRIAN).any() for each in every])
    has_rarer = min(has_rider, has_walker, key=np.sum)
    # The root keeps crowds from taking over.
    people = np.sqrt([_uprightness(each.xyxy[each.is_person]).sum() for each in every])
    return people * np.where(has_rarer, RARER_CLASS_WEIGHT, 1)


def _uprightness(xyxy: Array) -> Array:
    """People in the street stand whole, so portraits matter less."""
    width, height = sizes(xyxy).T
    return (height / width.clip(min=1e-6) / 2).clip(0.6, 1) ** 2
