"""`tp.windows` on NumPy's arrays: its meaning, its arguments and its errors."""

import array as arrays

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_windows
from support.strategies import MODES, counting, shapes, window_calls

PLANE = counting((4, 5))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("constant", [[0, 0, 1], [2, 3, 0]]),
        ("edge", [[1, 1, 1], [2, 3, 3]]),
        ("reflect", [[3, 2, 1], [2, 3, 2]]),
        ("symmetric", [[2, 1, 1], [2, 3, 3]]),
        ("wrap", [[2, 3, 1], [2, 3, 1]]),
    ],
)
def test_each_mode(mode, expected):
    assert tp.windows([1, 2, 3], [[-2], [1]], (3,), mode).tolist() == expected


@given(st.data(), shapes(1, 4), st.sampled_from(["u1", ">i2", "f4", "c16", "U3", "O", "T"]))
def test_any_call_equals_a_pad_for_each_window(data, shape, dtype):
    order = data.draw(st.permutations(range(len(shape))))
    array = counting([shape[axis] for axis in order], dtype).transpose(np.argsort(order))
    array = array[..., :: data.draw(st.sampled_from([1, -1]))]
    arguments, keywords = data.draw(window_calls(shape))
    if keywords["fill"] is not None:
        keywords["fill"] = np.asarray(keywords["fill"]).astype(dtype)
    expected = reference_windows(array, *arguments, **keywords)
    result = tp.windows(array, *arguments, **keywords)
    assert_same(result, expected)
    assert result.flags.c_contiguous and not np.shares_memory(result, array)

    out = np.empty((*expected.shape[::-1], 2), dtype)[..., 0].T
    assert tp.windows(array, *arguments, **keywords, out=out) is out
    assert_same(out, expected)


@given(st.data(), shapes(1, 4), st.sampled_from([None, 7, 300, (1, 2), [1, 2, 3]]))
def test_the_shortcut_agrees_with_python(data, shape, fill):
    (starts, *arguments), keywords = data.draw(window_calls(shape))
    starts, keywords["fill"] = np.ascontiguousarray(starts, np.int64), fill
    array = counting(shape, "u1")
    try:  # starts of another dtype go through Python
        expected = tp.windows(array, starts.astype(">i8"), *arguments, **keywords)
    except tp.PadError:
        with pytest.raises(tp.PadError):
            tp.windows(array, starts, *arguments, **keywords)
    else:
        assert_same(tp.windows(array, starts, *arguments, **keywords), expected)


def test_the_batch_axis_appears_once():
    images = counting((2, 3, 4, 4))
    assert tp.windows(images, [[0, 0], [1, 1]], 2, axes=(2, 3), batched=True).shape == (2, 3, 2, 2)
    several = tp.windows(images, np.zeros((2, 5, 2), int), (4, 4), axes=(-2, -1), batched=True)
    assert_same(several, np.repeat(images[:, None], 5, 1))
    shifted = tp.windows([[1, 2, 3], [4, 5, 6]], [[1], [-1]], 3, batched=True)
    assert shifted.tolist() == [[2, 3, 0], [0, 4, 5]]


def test_each_item_has_its_own_fill():
    fill = np.array([[0], [0x0102]], "i2")  # the first is one repeated byte, and the second not
    result = tp.windows(np.ones((2, 1), "i2"), [[-2], [-2]], 3, batched=True, fill=fill)
    assert result.tolist() == [[0, 0, 1], [0x0102, 0x0102, 1]]


@pytest.mark.parametrize(
    "starts",
    [
        *(np.array([[1, 2], [3, 0]], dtype) for dtype in ("i1", "u1", ">i4", "u8", ">i8", "O")),
        np.array([[1, 3], [2, 0]]).T,
        np.ma.array([[1, 2], [3, 0]]),
        ((1, 2), range(3, -1, -3)),
        [np.array([1, 2]), arrays.array("i", [3, 0])],
    ],
)
def test_starts_of_any_kind(starts):
    assert tp.windows(PLANE, starts, (1, 2)).tolist() == [[[8, 9]], [[16, 17]]]


def test_one_window_and_none():
    assert tp.windows(PLANE, (3, 4), 2).tolist() == [[20, 0], [0, 0]]
    assert tp.windows(PLANE, [], (2, 3)).shape == (0, 2, 3)


@pytest.mark.parametrize("mode", MODES)
def test_starts_as_far_as_they_go(mode):
    call = [[2**61, -(2**61)], [-(2**61), 2**61]], (3, 7), (mode, mode)
    assert_same(tp.windows(PLANE, *call), reference_windows(PLANE, *call, (0, 1)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"starts": [[0.0, 1.0]]}, "must hold integers, not float64"),
        ({"starts": [[True, False]]}, "must hold integers, not bool"),
        ({"starts": [["0", "1"]]}, "must hold integers"),
        ({"starts": None}, "must hold integers"),
        ({"starts": [[0, 1], [2]]}, "plain array of integers"),
        ({"starts": np.ma.array([[0, 1]], mask=[[0, 1]])}, "masked"),
        ({"starts": [[0, 1, 2]]}, r"shape \(1, 3\), but its last axis must have length 2"),
        ({"starts": 0}, "last axis must have length 2"),
        ({"starts": [0, 1], "axes": 0, "shape": 2}, r"write starts\[..., None\]"),
        ({"starts": [[0, 2**61 + 1]]}, r"within 2\*\*61"),
        ({"starts": np.array([[0, -(2**63)]])}, r"within 2\*\*61"),
        ({"starts": np.array([[0, 2**64 - 1]], "u8")}, r"within 2\*\*61"),
        ({"starts": [[0, 10**30]]}, r"within 2\*\*61"),
        ({"starts": [[0]], "shape": 2, "batched": True}, "the batch has 4 items"),
        ({"starts": [0], "shape": 2, "batched": True}, "the batch has 4 items"),
        ({"axes": (0, 1), "batched": True}, "axis 0, which is the batch"),
        ({"batched": "no"}, "True or False"),
        ({"axes": ()}, "need an axis"),
        ({"axes": (0, 0)}, "twice"),
        ({"shape": (2,)}, "give axes="),
        ({"shape": (2, -1)}, "lengths from 0"),
        ({"shape": (2, 2.0)}, "must hold integers"),
        ({"mode": "mean"}, "computes new values"),
        ({"mode": "empty"}, "cannot be used here"),
        ({"mode": "circular"}, "did you mean 'wrap'"),
        ({"fill": [1, 2, 3, 4, 5]}, "needs 1"),
        ({"fill": "x"}, "does not fit"),
        ({"array": PLANE[:0], "mode": "edge"}, "axis 0 is empty"),
        ({"array": PLANE.astype(int)}, "out has dtype"),
        ({"shape": (2, 3)}, "out has shape"),
    ],
)
def test_bad_arguments_write_nothing(change, message):
    out = np.full((1, 2, 2), -1, "f4")
    with pytest.raises(tp.PadError, match=message):
        tp.windows(**{"array": PLANE, "starts": [[0, 1]], "shape": (2, 2), "out": out} | change)
    assert (out == -1).all()


def test_results_that_cannot_exist():
    with pytest.raises(tp.PadError, match="overflows"):
        tp.windows(PLANE, [[0, 0]], 2**40)
    with pytest.raises(tp.PadError, match="65 axes"):
        tp.windows(np.zeros((1,) * 64), [[0]], 1, axes=0)


def test_out_may_hold_the_starts_and_the_fill_but_not_the_array():
    out = np.array([[3, -5], [1, 0]])
    tp.windows(np.arange(4), out.reshape(4, 1)[1:3], 2, fill=out[0, 0, ...], out=out)
    assert out.tolist() == [[3, 3], [1, 2]]
    with pytest.raises(tp.PadError, match="overlaps"):
        tp.windows(out[0], [[0], [0]], 2, out=out)
