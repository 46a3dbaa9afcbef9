"""The quick forms give what NumPy's own do."""

import numpy as np
import pytest

from vru_perception.base.quick import quantile, rows_in_box


@pytest.mark.parametrize("shape", [(1,), (2,), (7,), (9, 4, 3)])
@pytest.mark.parametrize("share", [0, 0.1, 0.25, 0.5, 0.8, 1])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_quantile_is_numpys(shape, share, dtype):
    values = np.random.default_rng(0).uniform(0, 255, shape).astype(dtype)
    assert quantile(values, share) == pytest.approx(np.quantile(values, share), rel=1e-6)


def test_a_box_holds_its_edges_and_no_nan():
    points = np.array([[0, 0], [1, 2], [0.5, 2.1], [-0.1, 1], [np.nan, 1], [0.5, 1]])
    assert rows_in_box(points, np.array([0, 0]), np.array([1, 2])).tolist() == [0, 1, 5]
