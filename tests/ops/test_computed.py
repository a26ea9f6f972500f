"""The modes that compute their borders, on NumPy arrays, against `numpy.pad` bit for bit."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.computed_strategies import COMPUTED, arrays, computed_modes, noise, plain_widths
from support.reference import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ODD = {"reflect_type": "odd"}
EVERY_MODE = [*((mode, {}) for mode in COMPUTED), ("reflect", ODD), ("symmetric", ODD)]


@given(st.data(), arrays())
def test_equals_numpy(data, array):
    widths = data.draw(plain_widths(array.ndim))
    mode, keywords = data.draw(computed_modes(array.ndim))
    result = tp.pad(array, widths, mode, **keywords)
    assert_same(result, np.pad(array, widths, mode, **keywords))
    assert not np.shares_memory(result, array)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", "i8"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1), (1, 2, 0)])
@pytest.mark.parametrize("shape", [(20011, 2, 3), (2, 3, 20011)])
def test_long_means_sum_in_numpys_order(shape, order, dtype):
    array = (noise(shape, dtype) * (2**53 + 1 if dtype == "i8" else 1)).astype(dtype)
    array = array.transpose(order)
    assert_same(tp.pad(array, 1, "mean"), np.pad(array, 1, "mean"))


@given(st.data(), arrays(dtypes=("f4", "i4")), st.booleans())
def test_negative_widths_move_the_window(data, array, crop_first):
    mode, keywords = data.draw(computed_modes(array.ndim))
    sides = [st.integers(-((size - 1) // 2), 8) for size in array.shape]
    widths = [data.draw(st.tuples(side, side)) for side in sides]
    added = [(max(before, 0), max(after, 0)) for before, after in widths] or 0
    window = (*(slice(max(-before, 0), min(after, 0) or None) for before, after in widths), ...)
    if crop_first:
        expected = np.pad(array[window], added, mode, **keywords)
    else:
        expected = np.pad(array, added, mode, **keywords)[window]
    assert_same(tp.pad(array, widths, mode, crop_first=crop_first, **keywords), expected)


@given(st.data(), arrays(dtypes=("i4", "u1")), st.sampled_from(["even", "odd"]))
def test_a_mode_per_axis_equals_a_call_per_axis(data, array, parity):
    names = st.sampled_from([*COMPUTED, "constant", "edge", "wrap", "reflect", "symmetric"])
    modes = [data.draw(names) for _ in array.shape]
    widths = [data.draw(st.tuples(st.integers(0, 8), st.integers(0, 8))) for _ in array.shape]
    expected, keywords = array, {}
    for axis, mode in enumerate(modes):
        mirrors = {"reflect_type": parity} if mode in ("reflect", "symmetric") else {}
        own = {"constant_values": 5} if mode == "constant" else mirrors
        one_axis = [pair if a == axis else (0, 0) for a, pair in enumerate(widths)]
        expected, keywords = np.pad(expected, one_axis, mode, **own), keywords | own
    assert_same(tp.pad(array, widths, modes, **keywords), expected)


@pytest.mark.parametrize(("mode", "keywords"), [*EVERY_MODE, ("wrap", {})])
@pytest.mark.parametrize("dtype", ["f8", "O"])
def test_numpys_highest_rank(mode, keywords, dtype):
    vector = noise((3,), "f8").astype(dtype)
    result = tp.pad(vector.reshape((1,) * 63 + (3,)), 9, mode, axes=-1, **keywords)
    assert_same(result.ravel(), np.pad(vector, 9, mode, **keywords))


def test_a_median_keeps_the_payload_of_nan():
    array = np.array([1, 0x7FC01234, 2] * 30, "u4").view("f4")
    assert_same(tp.pad(array, 1, "median"), np.pad(array, 1, "median"))


@pytest.mark.parametrize("size", [100, 101])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_median_of_zeros_has_numpys_sign(size, dtype):
    array = noise((20, size), dtype) * 0
    assert_same(tp.pad(array, 1, "median"), np.pad(array, 1, "median"))


def test_a_repeated_call_does_not_mistake_similar_arguments():
    array = noise((3,), "f4")
    for ends in (0.0, -0.0, 1, (1, 2), [1, 3]) * 2:
        expected = np.pad(array, 2, "linear_ramp", end_values=ends)
        assert_same(tp.pad(array, 2, "linear_ramp", end_values=ends), expected)
    with pytest.raises(tp.PadError, match="must hold integers"):
        tp.pad(array, 2.0, "linear_ramp", end_values=1)


def test_odd_reflection():
    assert tp.pad([1, 2, 4], 1, "reflect", reflect_type="odd").tolist() == [0, 1, 2, 4, 6]


def test_a_window_may_lie_wholly_in_the_border():
    assert tp.pad([4, 8], (-3, 4), "linear_ramp").tolist() == [4, 2, 0]


def test_keywords_follow_the_order_of_axes():
    array = noise((3, 4), "f8")
    result = tp.pad(array, 2, "linear_ramp", axes=(1, 0), end_values=((1, 2), (3, 4)))
    assert_same(result, np.pad(array, 2, "linear_ramp", end_values=((3, 4), (1, 2))))


def test_interior_and_a_colour_mix_with_a_statistic():
    image = np.array([[[1, 2]], [[3, 4]]])
    widths, modes = [(0, 0), (0, 1)], ["constant", "maximum"]
    result = tp.pad(image, widths, modes, axes=(0, 1), interior=(1, 0), fill=(8, 9))
    assert result.tolist() == [[[1, 2]] * 2, [[8, 9]] * 2, [[3, 4]] * 2]


@pytest.mark.parametrize(("mode", "keywords"), [*EVERY_MODE, (lambda *_: None, {})])
@pytest.mark.parametrize("widths", [2, (-1, 2)])
def test_keeps_the_memory_order(mode, keywords, widths):
    channels_last = noise((2, 5, 6, 3), "f4").transpose(0, 3, 1, 2)
    result = tp.pad(channels_last, widths, mode, axes=(2, 3), **keywords)
    assert result.transpose(0, 2, 3, 1).flags.c_contiguous


@pytest.mark.parametrize("mode", ["mean", ["wrap", "linear_ramp"], lambda *_: None])
@pytest.mark.parametrize("widths", [2, (-1, 2)])
def test_writes_into_out(mode, widths):
    array = noise((30, 40), "f4")
    expected = tp.pad(array, widths, mode)
    out = np.full(expected.shape, 7, "f4", order="F")
    assert tp.pad(array, widths, mode, out=out) is out
    assert_same(out, expected)
    for wrong, message in [(out[1:], "shape"), (out.astype("f8"), "dtype")]:
        with pytest.raises(tp.PadError, match=message):
            tp.pad(array, widths, mode, out=wrong)
    with pytest.raises(tp.PadError, match="overlaps"):
        tp.pad(out[:30, :40], widths, mode, out=out)


def test_an_empty_axis_leaves_its_border_in_out():
    out = np.full((2, 3), 9)
    tp.pad([[2, 4]], [(1, 0), (0, 1)], ["empty", "mean"], out=out)
    assert out.tolist() == [[9, 9, 9], [2, 4, 3]]


@pytest.mark.parametrize(("mode", "keywords"), EVERY_MODE)
def test_objects(mode, keywords):
    array = np.array([[Fraction(1, 3), Fraction(5)], [Fraction(-2, 7), Fraction(1, 2)]])
    assert_same(tp.pad(array, 3, mode, **keywords), np.pad(array, 3, mode, **keywords))


@pytest.mark.parametrize(("mode", "keywords"), EVERY_MODE)
def test_bfloat16(mode, keywords):
    array = noise((4, 5), "f4").astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert_same(tp.pad(array, 3, mode, **keywords), np.pad(array, 3, mode, **keywords))


@pytest.mark.parametrize(("mode", "keywords"), EVERY_MODE)
def test_empty_arrays(mode, keywords):
    assert tp.pad(np.ones((0, 2)), 1, mode, axes=1, **keywords).shape == (0, 4)
    with pytest.raises(tp.PadError, match=f"axis 0 is empty, so mode '{mode}'"):
        tp.pad(np.ones((0, 2)), 1, mode, **keywords)


@pytest.mark.parametrize(
    ("mode", "keywords", "message"),
    [
        ("maximum", {"stat_length": 0}, "stat_length of 0 on axis 0"),
        ("mean", {"stat_length": ((1, 1), (1, -2))}, "stat_length of -2 on axis 1"),
        ("mean", {"stat_length": "all"}, "stat_length must hold integers"),
        ("linear_ramp", {"end_values": (1, 2, 3)}, "end_values must be one value"),
        ("linear_ramp", {"end_values": "1"}, "end_values must hold numbers"),
        (["constant", "mean"], {"fill": (1, 2, 3)}, "axis 1, which is padded"),
        (["constant", "mean"], {"fill": np.ones(3)}, "axis 1, which is padded"),
    ],
)
def test_bad_keywords(mode, keywords, message):
    with pytest.raises(tp.PadError, match=message):
        tp.pad(np.ones((2, 3)), 1, mode, **keywords)


def test_a_dtype_without_arithmetic_leaves_out_alone():
    out = np.full(4, "x")
    with pytest.raises(TypeError, match="numpy cannot compute mode 'mean' on <U1"):
        tp.pad(np.array(["a", "b"]), 1, "mean", out=out)
    assert out.tolist() == ["x"] * 4


def test_the_error_for_an_odd_reflection_does_not_blame_plain_reflect():
    with pytest.raises(TypeError, match="""mode 'reflect' with reflect_type="odd" on <U1"""):
        tp.pad(np.array(["a", "b"]), 1, "reflect", reflect_type="odd")


def sum_outside(vector, widths, axis, keywords):
    total = vector.sum() * keywords.get("scale", 1) + axis
    vector[: widths[0]] = total
    vector[len(vector) - widths[1] :] = -total


@given(st.data(), arrays(dtypes=("i8",), min_size=0))
def test_a_function_equals_numpy(data, array):
    widths = data.draw(plain_widths(array.ndim))
    expected = np.pad(array, widths, sum_outside, scale=2)
    assert_same(tp.pad(array, widths, sum_outside, scale=2), expected)


def test_a_function_sees_only_the_named_axes_and_then_negative_widths_crop():
    assert tp.pad([[1, 2, 3]], (-1, 1), sum_outside, axes=1).tolist() == [[2, 3, -7]]
    assert tp.pad([1, 2, 3], (-1, 1), sum_outside, crop_first=True).tolist() == [2, 3, -5]


def test_a_length_in_an_array_of_rank_0_is_rounded():
    row, length = np.arange(5.0), np.array(2.4)
    assert_same(tp.pad(row, 1, "mean", stat_length=length), np.pad(row, 1, "mean", stat_length=2))


def test_a_ramp_that_cannot_be_computed_is_a_pad_error():
    with pytest.raises(tp.PadError, match="cannot compute mode 'linear_ramp'"):
        tp.pad(np.arange(3), 2, "linear_ramp", end_values=np.array([1j, 2j]))


@pytest.mark.parametrize("mode", ["mean", "median", "maximum", "linear_ramp"])
@pytest.mark.parametrize("widths", [(9, -10), (50000, -50001), (-50004, 50005)])
def test_a_window_far_out_in_a_computed_border(mode, widths):
    array = np.array([[1.0, 5, 2], [7, 0, 4]])
    whole = np.pad(array, ((1, 1), tuple(max(width, 0) for width in widths)), mode)
    expected = whole[:, :2] if widths[0] > 0 else whole[:, -4:]
    np.testing.assert_array_equal(tp.pad(array, ((1, 1), widths), mode), expected)


def test_a_far_window_needs_memory_only_for_itself():
    assert tp.pad([1.0, 5], (10**13, -(10**13)), "mean").tolist() == [3, 3]
    assert tp.pad([1.0, 2**42], (-(2**42), 2**42), "linear_ramp").tolist() == [1, 0]
