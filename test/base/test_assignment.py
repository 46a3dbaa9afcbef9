from itertools import permutations

import numpy as np
import pytest

from vru_perception.base.assignment import (
    GATE,
    best_pairs,
    mahalanobis,
    match_positions,
    near_pairs,
    reaches_m,
)


def gaussians(random, count):
    roots = random.normal(0, 0.5, (count, 2, 2))
    return random.uniform(0, 10, (count, 2)), roots @ roots.swapaxes(1, 2) + 0.01 * np.eye(2)


@pytest.mark.parametrize("seed", range(10))
def test_the_best_pairs_gain_as_much_as_a_full_search(seed):
    random = np.random.default_rng(seed)
    gains = random.normal(size=(4, 5)) * (random.random((4, 5)) < 0.7)
    rows, columns = np.nonzero(gains)
    chosen = best_pairs(rows, columns, gains[rows, columns])
    best = max(gains.clip(min=0)[range(4), order].sum() for order in permutations(range(5), 4))
    assert gains[rows[chosen], columns[chosen]].sum() == pytest.approx(best)
    assert len(set(rows[chosen])) == len(set(columns[chosen])) == len(chosen)


@pytest.mark.parametrize("seed", range(5))
def test_no_pair_within_the_gate_is_passed_over(seed):
    random = np.random.default_rng(seed)
    (first, first_m2), (second, second_m2) = gaussians(random, 30), gaussians(random, 40)
    offsets, spreads = first[:, None] - second, first_m2[:, None] + second_m2
    expected = np.einsum("abi,abij,abj->ab", offsets, np.linalg.inv(spreads), offsets)
    np.testing.assert_allclose(
        mahalanobis(offsets, spreads), [expected, np.linalg.slogdet(spreads)[1]]
    )
    near = np.zeros((30, 40), bool)
    near[near_pairs(first, reaches_m(first_m2), second, reaches_m(second_m2))] = True
    assert near[expected < GATE].all()
    assert not near.all()


def test_a_vague_position_does_not_outbid_a_sharp_one():
    spreads = np.array([25 * np.eye(2), 0.01 * np.eye(2)])
    rows, _ = match_positions(
        np.array([[0.0, 0], [0.2, 0]]), spreads, np.zeros((1, 2)), spreads[1:]
    )
    assert rows.tolist() == [1]


@pytest.mark.parametrize(("first", "second"), [(0, 0), (0, 3), (3, 0)])
def test_an_empty_side_gives_no_pairs(first, second):
    random = np.random.default_rng(0)
    rows, columns = match_positions(*gaussians(random, first), *gaussians(random, second))
    assert len(rows) == len(columns) == 0
