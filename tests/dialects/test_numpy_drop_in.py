"""`dialects.numpy.pad` against `numpy.pad`, and against NumPy's own tests for it."""

import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.computed_strategies import arrays, keywords_for, plain_widths
from support.reference import assert_same
from tensorpad.core.modes import MODES
from tensorpad.dialects.numpy import pad

RUN_WITH_OUR_PAD = """
import sys, numpy, pytest
from numpy.lib import _arraypad_impl
from tensorpad.dialects.numpy import pad

numpy.pad = pad
_arraypad_impl._pad_simple = None  # every call of NumPy's own would now fail
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_passes_the_tests_that_numpy_ships(tmp_path):
    suite = Path(np.lib.__file__).parent / "tests" / "test_arraypad.py"
    options = ["-q", "-p", "no:cacheprovider", "--noconftest", "--import-mode=importlib"]
    command = [sys.executable, "-c", RUN_WITH_OUR_PAD, str(suite), *options]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) > 500


def outcome(function, *arguments, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            return error


def assert_like_numpy(*arguments, **keywords):
    expected, actual = (outcome(f, *arguments, **keywords) for f in (np.pad, pad))
    if isinstance(expected, Exception):
        assert isinstance(actual, type(expected)), actual
        assert str(actual) == str(expected)
        return
    assert type(actual) is type(expected), actual
    if expected.dtype == object:  # the same types, and NaN as NaN
        assert repr(actual) == repr(expected)
    else:
        assert_same(actual, expected)
    for flag in ("C_CONTIGUOUS", "F_CONTIGUOUS", "WRITEABLE", "OWNDATA"):
        assert actual.flags[flag] == expected.flags[flag], flag


@given(st.data(), arrays(min_size=0), st.sampled_from([m for m in MODES if m != "empty"]))
def test_equals_numpy_in_bits_order_and_errors(data, array, mode):
    widths = data.draw(plain_widths(array.ndim))
    assert_like_numpy(array, widths, mode, **data.draw(keywords_for(mode, array.ndim)))


@pytest.mark.parametrize(
    "dtype", ["u1", "i4", "f2", ">f4", "c8", "?", "U3", "S1", "T", "O", "M8[s]", "i2,f4"]
)
@pytest.mark.parametrize(
    "values",
    [0, 300, -1, 1.7, np.nan, 1e40, 2**70, 1j, None, "abcd", (1, 2.5), ((300, 1), (2, 3))],
    ids=repr,
)
def test_converts_fills_as_numpy_does(dtype, values):
    assert_like_numpy(np.ones((2, 3), dtype), 1, constant_values=values)


@pytest.mark.parametrize("dtype", ["U2", "S2", "T", "O", "m8[s]", "i2,f4"])
def test_default_fill_is_the_number_zero(dtype):
    assert_like_numpy(np.ones(2, dtype), 1)


@pytest.mark.parametrize("dtype", ["u1", "f4", "c8", "?", "U2", "O", "M8[s]"])
@pytest.mark.parametrize("mode", ["maximum", "mean", "median", "linear_ramp"])
def test_a_computed_border_of_width_zero_still_needs_numbers(dtype, mode):
    array = np.ones((1, 3), dtype)
    expected, actual = (outcome(f, array, 0, mode) for f in (np.pad, pad))
    assert isinstance(actual, TypeError) == isinstance(expected, TypeError)
    assert isinstance(expected, TypeError) or np.array_equal(actual, expected)


@pytest.mark.parametrize(
    "widths",
    [
        *(-1, 1.0, True, np.uint8(1), np.int8(100), None, [], [[]], [[[1]]], (1, 2, 3)),
        *([[1], [2]], [[1, 2]], [[1, 2], [3]], {}, {0: 1, -2: 2}, {2: 1}, {0: [1, 2]}, {0: -1}),
    ],
    ids=repr,
)
def test_reads_widths_as_numpy_does(widths):
    if isinstance(widths, dict) and np.lib.NumpyVersion(np.__version__) < "2.4.0":
        pytest.skip("this NumPy takes no dict")
    assert_like_numpy(np.ones((2, 3)), widths, "edge")


@pytest.mark.parametrize(
    ("mode", "keywords"),
    [
        ("replicate", {}),
        (["edge"], {}),
        ("edge", {"constant_values": 1}),
        ("constant", {"fill": 1}),
        ("reflect", {"reflect_type": "neither"}),
        ("maximum", {"stat_length": ((1, 1), (0, 1))}),
        ("mean", {"stat_length": 1.6}),
    ],
)
def test_reads_modes_and_keywords_as_numpy_does(mode, keywords):
    assert_like_numpy(np.arange(6.0).reshape(2, 3), ((1, 1), (0, 0)), mode, **keywords)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_drops_masks_and_subclasses():
    for array in (np.ma.array([1, 2], mask=[0, 1]), np.matrix([[1, 2]]), [[1, 2]], 3, np.int8(3)):
        assert_like_numpy(array, 1, "edge")


def test_leaves_an_override_of_numpy_pad_in_charge():
    class WithUnit:
        def __array_function__(self, function, types, arguments, keywords):
            return function, arguments[1:], keywords

    assert pad(WithUnit(), 1, "mean", stat_length=2) == np.pad(WithUnit(), 1, "mean", stat_length=2)


@pytest.mark.parametrize("widths", [1, ((1, 2), (0, 0))])
def test_calls_a_function_as_numpy_does(widths):
    def record(vector, pair, axis, keywords):
        keywords["log"].append((vector.tolist(), repr(pair), axis))
        vector[0] = len(keywords["log"])

    logs = [], []
    array = np.array([["a", "b"], ["c", "d"]], "U2").T
    assert_same(pad(array, widths, record, log=logs[0]), np.pad(array, widths, record, log=logs[1]))
    assert logs[0] == logs[1]


def test_lifts_the_limits_when_not_strict():
    assert pad(np.arange(4), (-1, 1), "wrap", strict=False).tolist() == [1, 2, 3, 0]
    with pytest.raises(ValueError, match="does not fit uint8"):
        pad(np.ones(1, "u1"), 1, constant_values=300, strict=False)
