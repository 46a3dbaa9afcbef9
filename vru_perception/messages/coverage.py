"""`/vru/coverage`: the chance that a child would be missed, as a grid round the car."""

from functools import cache
from typing import Any

import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.messages.fields import Fields, grid_fields
from vru_perception.sensors.sets import SetContext

COVERAGE_TOPIC = "/vru/coverage"
COVERAGE_TYPE = "nav_msgs/msg/OccupancyGrid"
CELL_M, REACH_M = 0.5, 64.0
SIDE = round(2 * REACH_M / CELL_M)


def missed_percent(context: SetContext) -> Array:
    """Rows run along y and columns along x. Where nothing is known, everyone would be missed."""
    seen = next((each.seen_percent[polar.CHILD] for each in context.coverage), None)
    return np.full((SIDE, SIDE), 100, np.uint8) if seen is None else (100 - seen).take(_cells())


def coverage_fields(context: SetContext, base_frame: str, base_height_m: float) -> Fields:
    corner_m = -REACH_M, -REACH_M, -base_height_m
    return grid_fields(missed_percent(context), CELL_M, corner_m, context.stamp_ns, base_frame)


def read_coverage(message: Any) -> Array:
    return np.asarray(message.data, np.uint8).reshape(SIDE, SIDE)


@cache
def _cells() -> Array:
    middles_m = (np.arange(SIDE) + 0.5) * CELL_M - REACH_M
    return polar.cells_of(np.stack(np.meshgrid(middles_m, middles_m), axis=-1))
