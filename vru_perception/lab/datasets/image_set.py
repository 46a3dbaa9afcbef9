"""A set of labelled images, and its part in training."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.lab.datasets.labels import LabelledImage


@dataclass(frozen=True)
class ImageSet:
    name: str
    training: list[LabelledImage]
    validation: list[LabelledImage] = field(default_factory=list)
    # Relative to the other sets', how often a tile is cut from this one.
    share: float = 1.0
    # How often a tile is cut round a person. The rest are cut anywhere, to learn the background.
    person_share: float = 0.7
    # How often people from other images are pasted on to a tile. It suits open road scenes.
    paste_share: float = 0.0
    # Whether its labels may leave people out, so that a sure box without a label is no mistake.
    has_gaps: bool = False


def files_in(root: Path, pattern: str) -> list[Path]:
    paths = sorted(root.glob(pattern))
    if not paths:
        raise UserError(f"{root} holds no {pattern}; docs/training.md lists what it must hold.")
    return paths


def thumbnails(images: Iterable[LabelledImage]) -> Array:
    """A row of a few grey levels for each, by which copies and neighbouring frames are found."""
    small = (cv2.imread(str(image.path), cv2.IMREAD_REDUCED_GRAYSCALE_8) for image in images)
    return np.array(
        [cv2.resize(grey, (24, 8), interpolation=cv2.INTER_AREA).ravel() for grey in small]
    )


def split(
    images: Iterable[LabelledImage], is_held: Callable[[Path], bool]
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """The images that are not held, and those that are."""
    parts: tuple[list[LabelledImage], list[LabelledImage]] = ([], [])
    for image in images:
        parts[bool(is_held(image.path))].append(image)
    return parts
