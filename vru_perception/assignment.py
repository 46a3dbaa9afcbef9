"""One-to-one matching of positions that have covariances."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from vru_perception.arrays import Array

# Squared Mahalanobis distance that 99.9% of true pairs stay within, in two dimensions.
GATE = 13.8
_FORBIDDEN = 1e6


def match_positions(
    first_m: Array, first_m2: Array, second_m: Array, second_m2: Array
) -> tuple[Array, Array]:
    """Indices of the likeliest pairs. Positions are (N, 2), covariances (N, 2, 2)."""
    dx, dy = (first_m[:, None, axis] - second_m[None, :, axis] for axis in (0, 1))
    xx, xy, yy = (
        first_m2[:, None, row, column] + second_m2[None, :, row, column]
        for row, column in ((0, 0), (0, 1), (1, 1))
    )
    determinant = xx * yy - xy**2
    distance = (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinant
    # The determinant keeps a vague position from outbidding a sharp one.
    cost = np.where(distance < GATE, distance + np.log(determinant), _FORBIDDEN)
    # Leaving both unpaired costs a little more than the worst allowed pair. Without that, the
    # solver would break up a good pair to make two poor ones.
    gain = np.minimum(cost - (GATE + 8), 0)
    rows, columns = linear_sum_assignment(gain)
    paired = gain[rows, columns] < 0
    return rows[paired], columns[paired]
