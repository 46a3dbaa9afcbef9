"""The coverage of another detector, which its message does not show and the settings must state."""

import numpy as np

from vru_perception.base import polar
from vru_perception.sensors.sets import Boxes3d, Coverage

# A child, and an adult.
CHANCES = np.array([0.5, 0.7])


def declared_coverage(boxes: Boxes3d) -> Coverage:
    in_sector = np.cos(polar.BEARINGS_RAD) >= np.cos(boxes.field_of_view_rad / 2)
    in_view = np.outer(in_sector, boxes.range_m > polar.RANGES_M)
    table = polar.in_percent(CHANCES[:, None, None] * in_view)
    return Coverage(boxes.name, np.zeros(3), table, table, 1.0)
