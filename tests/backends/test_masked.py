"""Masked arrays, and the NumPy arrays whose elements are references."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.computed_strategies import arrays, computed_modes, plain_widths
from support.reference import assert_same, reference_pad
from support.strategies import counting, shapes, specs

_ = None  # `tolist` shows a masked element so


def test_the_mask_takes_the_same_pad():
    assert tp.pad(np.ma.array([1, 2], mask=[0, 1]), 1, "edge").tolist() == [1, 1, _, _]


@given(st.data(), shapes())
def test_data_and_mask_equal_the_reference(data, shape):
    values, spec = counting(shape), data.draw(specs(shape))
    result = tp.pad(np.ma.array(values, mask=values % 3 == 0), spec.replace(fill=5))
    arguments = {"interior": spec.interior, "crop_first": spec.crop_first}
    assert_same(result.data, reference_pad(values, spec.widths, spec.modes, 5, **arguments))
    assert_same(result.mask, reference_pad(values % 3 == 0, spec.widths, spec.modes, **arguments))


def test_a_masked_fill_masks_the_border():
    array = np.ma.array([[1], [2]])
    assert tp.pad(array, 1, axes=1, fill=np.ma.masked).tolist() == [[_, 1, _], [_, 2, _]]
    assert tp.pad(array[0], 1, constant_values=(np.ma.masked, 7)).tolist() == [_, 1, 7]
    mixed = tp.pad(array, (1, 0), ["constant", "maximum"], fill=np.ma.masked)
    assert mixed.tolist() == [[_, _], [1, 1], [2, 2]]
    per_row = np.ma.array([[8], [9]], mask=[[1], [0]])
    assert tp.pad(array, (1, 0), axes=1, fill=per_row).tolist() == [[_, 1], [9, 2]]


@pytest.mark.parametrize("mode", ["constant", "mean"])
def test_keeps_the_fill_value_hardness_order_and_an_absent_mask(mode):
    array = np.ma.masked_equal(counting((2, 3)), 2).harden_mask().T
    result = tp.pad(array, 1, mode)
    assert (result.fill_value, result.hardmask) == (2, True)
    assert result.flags.f_contiguous and result.mask.flags.f_contiguous
    assert tp.pad(np.ma.array([1, 2]), 1, mode).mask is np.ma.nomask


def test_a_function_may_mask():
    def mask_front(vector, widths, axis, keywords):
        vector[: widths[0]] = np.ma.masked

    assert tp.pad(np.ma.array([1, 2]), 1, mask_front).tolist() == [_, 1, 2, 0]


def test_a_mask_per_field():
    array = np.ma.array([(1, 2.0)], dtype="i4,f4", mask=[(0, 1)])
    assert tp.pad(array, (1, 0), "edge").tolist() == [(1, _), (1, _)]
    assert tp.pad(array, (1, 0), fill=np.ma.masked).tolist() == [(_, _), (1, _)]


@pytest.mark.parametrize(
    ("mode", "keywords", "expected"),
    [
        ("maximum", {}, [8, 8, 2, 8, _, 8, 8]),
        ("mean", {}, [5, 5, 2, 8, _, 5, 5]),
        ("median", {}, [5, 5, 2, 8, _, 5, 5]),
        ("minimum", {"stat_length": 1}, [2, 2, 2, 8, _, _, _]),
        ("linear_ramp", {}, [0, 1, 2, 8, _, _, _]),
        ("reflect", {"reflect_type": "odd"}, [_, -4, 2, 8, _, _, _]),
    ],
)
def test_computed_values_never_come_from_masked_elements(mode, keywords, expected):
    array = np.ma.array([2, 8, 100], mask=[0, 0, 1])
    assert tp.pad(array, 2, mode, **keywords).tolist() == expected


@pytest.mark.parametrize(("mode", "expected"), [("wrap", [_, 1, _, 1]), ("mean", [1, 1, _, 1])])
def test_out_takes_the_mask(mode, expected):
    array, out = np.ma.array([1, 2], mask=[0, 1]), np.ma.masked_all(4, int).harden_mask()
    assert tp.pad(array, 1, mode, out=out) is out
    assert out.tolist() == expected and out.hardmask
    with pytest.raises(TypeError, match="out must be a MaskedArray"):
        tp.pad(array, 1, mode, out=np.empty(4, int))


def test_out_takes_the_mask_when_modes_mix():
    array, out = np.ma.array([[1, 2]], dtype=">i2", mask=[[0, 1]]), np.ma.masked_all((2, 3), ">i2")
    tp.pad(array, (0, 1), ["empty", "mean"], out=out.harden_mask())
    assert out.tolist() == [[1, _, 1], [_, _, _]]


@given(st.data(), shapes(max_rank=3), st.sampled_from(["O", "T"]))
def test_objects_and_strings_equal_the_reference_in_the_same_order(data, shape, dtype):
    order = data.draw(st.permutations(range(len(shape))))
    array = counting(shape, "int64").astype(dtype).transpose(order)
    spec = data.draw(specs(array.shape)).replace(fill="a text too long to be held inline")
    result = tp.pad(array, spec)
    expected = reference_pad(
        array, spec.widths, spec.modes, spec.fill, spec.interior, spec.crop_first
    )
    assert_same(result, expected)
    assert not np.may_share_memory(result, array)
    if min(shape, default=0) > 1:
        assert result.transpose(np.argsort(order)).flags.c_contiguous


@pytest.mark.parametrize(("dtype", "zero"), [("O", 0), ("T", "")])
def test_fills_and_out_for_objects_and_strings(dtype, zero):
    array = np.array([["a", "b"]], dtype)
    assert tp.pad(array, (1, 0), axes=0).tolist() == [[zero, zero], ["a", "b"]]
    assert tp.pad(array, (1, 0), axes=0, fill=("x", "y")).tolist() == [["x", "y"], ["a", "b"]]
    assert tp.pad(array[0], 1, constant_values=("<", ">")).tolist() == list("<ab>")
    out = np.full(4, "-", dtype)
    assert tp.pad(array[0], 1, "empty", out=out).tolist() == list("-ab-")
    with pytest.raises(tp.PadError, match="overlaps"):
        tp.pad(out[1:3], 1, out=out)


def test_objects_are_shared_and_counted():
    item = ["not", "an", "axis"]
    array = np.empty(1, object)
    array[0] = item
    references = sys.getrefcount(item)
    result = tp.pad(array, 2, "wrap")
    assert all(entry is item for entry in result)
    assert sys.getrefcount(item) == references + 5


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("mask", [np.ma.nomask, False])
@given(st.data(), arrays())
def test_with_nothing_masked_a_computed_mode_is_that_of_the_plain_array(mask, data, array):
    mode, keywords = data.draw(computed_modes(array.ndim))
    widths = data.draw(plain_widths(array.ndim))
    result = tp.pad(np.ma.array(array, mask=mask), widths, mode, **keywords)
    assert not np.ma.getmaskarray(result).any()
    assert_same(result.data, tp.pad(array, widths, mode, **keywords))


@pytest.mark.parametrize("mode", ["mean", "median", "maximum"])
def test_infinity_is_a_value_like_any_other(mode):
    assert tp.pad(np.ma.array([5, np.inf]), 1, mode).tolist() == [np.inf, 5, np.inf, np.inf]
    readings = np.ma.array([5, np.inf, 1], mask=[0, 0, 1])
    assert tp.pad(readings, (1, 0), mode).tolist() == [np.inf, 5, np.inf, None]
