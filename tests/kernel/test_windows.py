"""Windows in the numbers and sizes that bring in threads and each way of writing them."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tensorpad as tp
from support.reference import assert_same
from support.strategies import MODES


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("dtype", "shape", "axes", "window", "count"),
    [
        ("f4", (90, 70), (0, 1), (11, 11), 2000),
        ("u1", (40, 50), (0, 1), (5, 5), 9000),
        ("i2", (30, 9), (0, 1), (3, 1), 200),
        ("u1", (3, 32, 32), (1, 2), (32, 32), 300),
        ("u1", (60, 50, 3), (0, 1), (21, 30), 300),
        ("f8", (40, 9, 9), (2, 1), (7, 7), 100),
        ("i2", (5000,), (0,), (3000,), 90),
        ("f4", (4, 150, 130), (1, 2), (100, 120), 3),
        ("f4", (4, 150, 130), (1, 2), (100, 120), 30),
        ("u1", (20, 20, 20), (0, 1, 2), (9, 9, 17), 400),
    ],
)
def test_equal_to_views_of_the_padded_array(isa, threads, mode, dtype, shape, axes, window, count):
    random, margin = np.random.default_rng(0), 12
    array = random.integers(1, 250, shape).astype(dtype)
    padded = np.pad(array, [(margin * (a in axes),) * 2 for a in range(array.ndim)], mode)
    views = np.moveaxis(sliding_window_view(padded, window, axes), axes, range(len(axes)))
    corners = random.integers(0, views.shape[: len(axes)], (count, len(axes)))
    expected = np.moveaxis(views[tuple(corners.T)], range(-len(axes), 0), np.add(axes, 1))
    assert_same(tp.windows(array, corners - margin, window, mode, axes=axes), expected)
