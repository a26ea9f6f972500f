"""Outputs large enough for streaming stores, and on request for more than 32-bit sizes."""

import os

import numpy as np
import pytest

import tensorpad as tp
from support.strategies import MODES


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("shape", "dtype", "widths"),
    [((1500, 1031), "u8", ((70, 301), (131, 700))), ((7, 901, 1201, 3), "u1", (0, 3, 201, 0))],
)
def test_streamed_outputs(shape, dtype, widths, mode):
    array = np.random.default_rng(0).integers(0, 256, shape, dtype)
    widths = np.broadcast_to(np.reshape(widths, (len(shape), -1)), (len(shape), 2))
    keywords = {"constant_values": 77} if mode == "constant" else {}
    result = tp.pad(array, widths, mode, **keywords)
    assert result.nbytes > 24 * 2**20
    assert np.array_equal(result, np.pad(array, widths, mode, **keywords))


def test_65536_rows():
    array = np.arange(65_536 * 2, dtype="f4").reshape(-1, 2)
    assert np.array_equal(tp.pad(array, 1, "reflect"), np.pad(array, 1, "reflect"))


huge = pytest.mark.skipif(not os.environ.get("TENSORPAD_HUGE"), reason="run by .ci/full sanitizers")


@huge
def test_one_axis_of_more_than_2_to_the_32():
    period = np.arange(251, dtype="u1")
    result = tp.pad(period, (251 * 2**24, 251 * 2**20), "wrap")
    assert result.size > 2**32
    for block in np.array_split(result.reshape(-1, 251), 64):
        assert (block == period).all()


@huge
def test_planes_of_more_than_2_to_the_32():
    row = np.random.default_rng(0).integers(0, 256, 70_001, "u1")
    array = np.lib.stride_tricks.sliding_window_view(np.tile(row, 2), 66_000)[:66_000]
    result = tp.pad(array, (3, 2), "reflect")
    assert array.size > 2**32
    for target, source in enumerate(np.pad(np.arange(66_000), (3, 2), "reflect")):
        assert np.array_equal(result[target], np.pad(array[source], (3, 2), "reflect"))
