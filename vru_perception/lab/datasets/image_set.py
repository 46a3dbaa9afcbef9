"""A set of labelled images, and its part in training."""

from dataclasses import dataclass, field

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
    # Undoes the squeeze of sets that were published as squares.
    widening: float = 1.0
    # Whether its labels leave out people or riders, for the teacher to fill in.
    has_gaps: bool = False
