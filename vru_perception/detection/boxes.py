"""People found in one image."""

from dataclasses import dataclass

from vru_perception.arrays import Classes, Floats32, PixelBoxes


@dataclass(frozen=True)
class Boxes:
    """A row for each person, best first. `classes` holds RoadUserClass values."""

    xyxy_px: PixelBoxes
    scores: Floats32
    classes: Classes
