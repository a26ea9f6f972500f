"""The rule for fills, against the casts of NumPy and ml_dtypes."""

import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from tensorpad.core.conversion import exact_number
from tensorpad.core.dtypes import FLOATS


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", [name for name in FLOATS if name != "float8_e8m0fnu"])
@given(data=st.data())
def test_a_float_rounds_as_its_dtype_does(name, data):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    largest = float(ml_dtypes.finfo(dtype).max)
    assert FLOATS[name].largest == largest
    # ml_dtypes rounds a double twice.
    value = data.draw(st.floats(-largest, largest, width=64 if dtype.isbuiltin == 1 else 32))
    assert np.array(exact_number(value, name), dtype).tobytes() == np.array(value, dtype).tobytes()


@given(st.integers(-(2**63), 2**63 - 1), st.sampled_from(["float32", "float64"]))
def test_an_integer_is_rounded_once(value, name):
    assert exact_number(value, name) == np.int64(value).astype(name)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("float8_e4m3fnuz", 1000.0),
        ("float8_e4m3fn", math.inf),
        ("float8_e8m0fnu", -1),
        ("float6_e2m3fn", math.nan),
        ("float4_e2m1fn", 8),
        ("int4", 8),
    ],
)
def test_what_a_small_dtype_cannot_hold_is_refused(name, value):
    array = np.ones((1, 1), getattr(ml_dtypes, name))
    for fill in value, [value], np.array([value]):
        with pytest.raises(tp.PadError, match="out of range"):
            tp.pad(array, {0: 1}, fill=fill)


def test_an_overflow_to_infinity_always_warns():
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="infinite in float16"):
            assert tp.pad(np.ones(0, "float16"), (1, 0), fill=-1e9)[0] == -math.inf


@pytest.mark.parametrize("value", [1.5, 256.0, math.nan, -math.inf])
def test_a_plane_of_floats_must_fit_integers(value):
    array, plane = np.ones((1, 30, 30), "uint8"), np.full((30, 30), 255.0)
    assert (tp.pad(array, {0: (1, 0)}, fill=plane)[0] == 255).all()
    plane[7, 7] = value
    with pytest.raises(tp.PadError, match="does not fit"):
        tp.pad(array, {0: 1}, fill=plane)


def test_records_go_by_the_names_of_their_fields():
    array = np.zeros((1, 2), [("x", "i4"), ("y", "f4")])
    swapped = np.array([(1, 2), (3, 4)], [("y", "f8"), ("x", "i8")])
    assert tp.pad(array, {0: (1, 0)}, fill=swapped)[0].tolist() == [(2, 1), (4, 3)]
    assert tp.pad(array, {0: (1, 0)}, fill=swapped[0])[0].tolist() == [(2, 1)] * 2
    assert tp.pad(array, {0: (1, 0)}, fill=list(swapped))[0].tolist() == [(2, 1), (4, 3)]
    with pytest.raises(tp.PadError, match="has the fields"):
        tp.pad(array, 1, fill=np.zeros((), [("a", "i4"), ("y", "f4")]))


def test_a_fill_that_is_changed_later_is_read_again():
    array, fill, end = np.zeros((1, 2)), np.array([1.0, 2], "f4"), np.array(3.0)
    for value in (3, 4):
        fill[0] = end[()] = value
        assert tp.pad(array, {0: (1, 0)}, fill=fill)[0, 0] == value
        assert tp.pad(array, 1, "linear_ramp", end_values=end)[0, 0] == value
    assert tp.pad(array, 1, "linear_ramp", end_values=np.array(3.0))[0, 0] == 3


@pytest.mark.parametrize(
    "call",
    [
        lambda array, fill: tp.pad(array, 1, fill=fill),
        lambda array, fill: tp.pad(array, 1, constant_values=(fill, 0)),
        lambda array, fill: tp.dialects.numpy.pad(array, 1, constant_values=fill),
    ],
)
def test_an_object_as_the_fill_is_that_very_object(call):
    for fill in {}, {}:
        assert call(np.zeros(1, object), fill)[0] is fill


def test_a_masked_record_goes_by_name_too():
    fill = np.ma.array(np.array((1, 2), [("y", "i4"), ("x", "i4")]), mask=(1, 0))
    array = np.ma.zeros(1, [("x", "i4"), ("y", "i4")])
    assert tp.pad(array, (1, 0), fill=fill).tolist() == [(2, None), (0, 0)]
