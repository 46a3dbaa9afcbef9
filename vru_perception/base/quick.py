"""What NumPy also does, for the places in every set where its overhead would show."""

from math import floor

import numpy as np

from vru_perception.base.arrays import Array


def quantile(values: Array, share: float) -> float:
    """As np.quantile of all the values, which must be at least one and not NaN."""
    place = share * (values.size - 1)
    below = floor(place)
    ranks = [below, min(below + 1, values.size - 1)]
    low, high = np.partition(values, ranks, axis=None)[ranks].tolist()
    return float(low + (place - below) * (high - low))


def rows_in_box(points_m: Array, low_m: Array, high_m: Array) -> Array:
    """The indices of those whose x and y lie within the corners, or on them.

    NumPy is many times slower across rows of two than down a column.
    """
    x_m = points_m[:, 0]
    (rows,) = ((x_m >= low_m[0]) & (x_m <= high_m[0])).nonzero()
    y_m = points_m[:, 1].take(rows)
    return rows.compress((y_m >= low_m[1]) & (y_m <= high_m[1]))
