"""One-to-one matching of positions that have covariances."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from vru_perception.base.arrays import Array

# Squared Mahalanobis distance that 99.9% of true pairs stay within, in two dimensions.
GATE = 13.8


def match_positions(
    first_m: Array, first_m2: Array, second_m: Array, second_m2: Array
) -> tuple[Array, Array]:
    """Indices of the likeliest pairs. Positions are (N, 2), covariances (N, 2, 2)."""
    rows, columns = near_pairs(first_m, reaches_m(first_m2), second_m, reaches_m(second_m2))
    distances, log_determinants = mahalanobis(
        first_m[rows] - second_m[columns], first_m2[rows] + second_m2[columns]
    )
    # The determinant keeps a vague position from outbidding a sharp one. Leaving both unpaired
    # costs only a little more than the worst allowed pair, lest a good pair be broken up for two
    # poor ones.
    gains = np.where(distances < GATE, GATE + 8 - distances - log_determinants, 0)
    chosen = best_pairs(rows, columns, gains)
    return rows[chosen], columns[chosen]


def reaches_m(covariances_m2: Array) -> Array:
    """Two positions within the gate are no farther apart than the sum of these."""
    return np.sqrt(GATE * (covariances_m2[:, 0, 0] + covariances_m2[:, 1, 1]))


def near_pairs(
    first_m: Array, first_reach_m: Array, second_m: Array, second_reach_m: Array
) -> tuple[Array, Array]:
    """Indices of the pairs that are worth a closer look, in order."""
    gaps_m = cdist(first_m, second_m)
    gaps_m -= second_reach_m
    return np.divmod((gaps_m < first_reach_m[:, None]).ravel().nonzero()[0], max(len(second_m), 1))


def mahalanobis(offsets_m: Array, covariances_m2: Array) -> tuple[Array, Array]:
    """Squared distances, and the covariances' log determinants."""
    dx, dy = offsets_m[..., 0], offsets_m[..., 1]
    xx, xy, yy = covariances_m2[..., 0, 0], covariances_m2[..., 0, 1], covariances_m2[..., 1, 1]
    determinants = xx * yy - xy * xy
    return (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinants, np.log(determinants)


def best_pairs(rows: Array, columns: Array, gains: Array) -> Array:
    """Which of the pairs give the most gain in all, with no row or column used twice."""
    (useful,) = (gains > 0).nonzero()
    if not len(useful):
        return useful
    rows, columns = rows[useful], columns[useful]
    table = np.zeros((rows.max() + 1, columns.max() + 1))
    table[rows, columns] = gains[useful]
    solved_rows, solved_columns = linear_sum_assignment(table, maximize=True)
    partners = np.full(len(table), -1)
    partners[solved_rows] = solved_columns
    return useful[partners[rows] == columns]


def best_in_table(gains: Array) -> tuple[Array, Array]:
    """Likewise for a table of gains, of which only the positive count. Gives rows and columns."""
    rows, columns = np.nonzero(gains > 0)
    chosen = best_pairs(rows, columns, gains[rows, columns])
    return rows[chosen], columns[chosen]
