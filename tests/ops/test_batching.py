"""`pad_batch`: its results, its options and its errors."""

import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.batches import EVERYTHING, batches, one_by_one
from support.libraries import load
from support.reference import assert_same
from support.strategies import MODES, counting
from tensorpad._native import try_pad_arrays, try_pad_lists, try_pad_tensors
from tensorpad.core.batch_plan import BatchRequest


@given(batches(modes=(*MODES, "empty", "maximum")) | batches(dtypes=[">i2", "object", "int8"]))
def test_a_batch_is_the_stack_of_pad_to(case):
    items, options = case
    batch, mask = tp.pad_batch(items, **options)
    padded, expected_mask = one_by_one(items, **options)
    assert_same(batch, np.stack(padded, dtype=items[0].dtype))
    assert_same(mask, expected_mask)
    assert batch.flags.c_contiguous


def test_ragged_on_two_axes_without_broadcasting(library):
    items = [library.from_numpy(np.int32(item)) for item in ([[1, 1, 1]], [[2], [2]])]
    batch, mask = tp.pad_batch(items, return_mask=True)
    expected = np.int32([[[1, 1, 1], [0, 0, 0]], [[2, 0, 0], [2, 0, 0]]])
    read_mask = np.asarray if library.name.startswith(("astropy", "pint")) else library.to_numpy
    assert_same(library.values(batch, items[0]), expected)
    assert_same(read_mask(mask), expected > 0)
    batch, mask = tp.pad_batch(items, "edge", align="end", return_mask=True, mask_axes=-1)
    assert_same(library.values(batch, items[0]), np.int32([[[1] * 3] * 2, [[2] * 3] * 2]))
    assert_same(read_mask(mask), [[True, True, True], [False, False, True]])


def test_remembered_arguments_are_told_apart():
    items = [np.ones(1), np.ones(2)]
    assert [np.signbit(tp.pad_batch(items, fill=z)[0, 1]) for z in (0.0, -0.0)] == [False, True]
    shape = [2]
    assert tp.pad_batch(items, shape=shape).shape == (2, 2)
    shape[0] = 2.0
    with pytest.raises(tp.PadError, match="integers"):
        tp.pad_batch(items, shape=shape)


def test_a_function_as_the_mode():
    def count_down(line, widths, axis, keywords):
        line[len(line) - widths[1] :] = range(widths[1], 0, -1)

    assert tp.pad_batch([[7, 8, 9], [5]], count_down).tolist() == [[7, 8, 9], [5, 2, 1]]


def test_a_fixed_length_is_not_rounded():
    images = [np.ones((3, 5, 9)), np.ones((3, 7, 2))]
    assert tp.pad_batch(images, shape=(3, None, None), multiple=4).shape == (2, 3, 8, 12)
    assert tp.pad_batch(images, multiple={-1: 4, -2: 4}).shape == (2, 3, 8, 12)


@pytest.mark.parametrize("kind", ["numpy", "torch"])
def test_a_fill_per_channel(kind):
    pixel = np.uint8([[[1, 2, 3]]])
    batch = tp.pad_batch([load(kind).from_numpy(pixel)], shape=(1, 2, 3), fill=(10, 20, 30))
    assert batch.tolist() == [[[[1, 2, 3], [10, 20, 30]]]]
    batch = tp.pad_batch(
        [load(kind).from_numpy(pixel.T)], shape=(3, 1, 2), fill=[[[7]], [[8]], [[9]]]
    )
    assert batch.tolist() == [[[[1, 7]], [[2, 8]], [[3, 9]]]]
    with pytest.raises(tp.PadError, match="item 0: fill has length 3 on axis 2"):
        tp.pad_batch([load(kind).from_numpy(pixel)], multiple=4, fill=(10, 20, 30))


@pytest.mark.parametrize("kind", ["numpy", "torch"])
def test_fills_are_exact(kind):
    items = [load(kind).from_numpy(np.int64([1, 2])), load(kind).from_numpy(np.int64([3]))]
    assert tp.pad_batch(items, fill=2**63 - 1).tolist() == [[1, 2], [3, 2**63 - 1]]
    with pytest.raises(tp.PadError, match="does not fit"):
        tp.pad_batch(items, fill=1.7)


@pytest.mark.parametrize("lengths", [[300_000] * 2, range(0, 3000, 10), [600_000, 1]])
def test_a_large_batch_takes_one_allocation(lengths):
    items = [np.full(length, index + 1) for index, length in enumerate(lengths)]
    tracemalloc.start()
    batch, mask = tp.pad_batch(items, align="end", return_mask=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < batch.nbytes + mask.nbytes + (1 << 18)
    assert_same(batch[mask], np.concatenate(items))
    assert not batch[~mask].any()


@pytest.mark.parametrize("mode", MODES)
def test_a_batch_larger_than_the_caches(mode):
    items = [counting((3, 300 + 7 * n, 701 - 13 * n)) for n in range(10)]
    batch, mask = tp.pad_batch(items, mode, fill=2, align="center", return_mask=True)
    for row, inside, item in zip(batch, mask, items, strict=True):
        assert_same(row, tp.pad_to(item, row.shape, mode, fill=2, align="center"))
        assert_same(row[inside], item.ravel())


def test_no_reference_is_kept():
    items = [np.ones(2), np.ones(3)]
    before = [sys.getrefcount(value) for value in (*items, items[0].dtype)]
    for _ in range(10):
        tp.pad_batch(items, return_mask=True)
        with pytest.raises(tp.PadError):
            tp.pad_batch(items, shape=1)
    assert [sys.getrefcount(value) for value in (*items, items[0].dtype)] == before


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ([], {}, "the batch is empty"),
        (None, {}, "not NoneType"),
        ({"ids": [1]}, {}, "not dict"),
        ([{"ids": [1]}], {}, "item 0: it is a dict; tp.Collator"),
        ([1, None], {}, "item 1 is None, but item 0 has rank 0"),
        ([np.ones(2), np.ones((2, 1))], {}, "item 1 has rank 2, but item 0 has rank 1"),
        ([[1], [[1]]], {}, "item 1 has rank 2, but item 0 has rank 1"),
        ([1, []], {}, "item 1 has rank 1, but item 0 has rank 0"),
        ([[[1]], [[1], [2, 3]]], {"shape": (2, 1)}, "item 1: axis 1 has length 2"),
        ([[[1]], [[1], [2, [3]]]], {}, r"item 0\[0\]\[0\] has rank 0|item 1\[1\]"),
        ([[[1]], [[1], []]], {"mode": "edge"}, r"item 1\[1\]: axis 0 is empty"),
        ([[1]], {"crop": "false"}, "crop must be True or False"),
        ([[1]], {"keep": "left"}, "keep says which part"),
        ([[1]], {"dtype": "flaot32"}, "dtype must be"),
        ([[1], [300]], {"dtype": "uint8"}, "item 1: the value 300 does not fit uint8"),
        ([[1], [0, 0.5, 2]], {"dtype": int}, "item 1: not all its values are whole"),
        ([np.int8([1]), np.int8([-1])], {"dtype": np.uint8}, "item 1: the value -1"),
        ([[1.0], [np.nan]], {"dtype": int}, "item 1: the value nan"),
        ([[1j]], {"dtype": float}, "item 0: its values are complex128"),
        ([["a"]], {"dtype": float}, "item 0: its values are"),
        ([np.ones(1), np.ones(1, "M8[D]")], {}, "item 1 has dtype datetime64"),
        ([[1], [1, 2, 3]], {"shape": 2}, "item 1: axis 0 has length 3, more than the target's 2"),
        ([[1], []], {"mode": "edge"}, "item 1: axis 0 is empty"),
        ([[1]], {"mode": "circular"}, "did you mean 'wrap'"),
        ([[1]], {"shape": (1, 4)}, "shape has 2 entries for 1 axis"),
        ([[1]], {"shape": 2**70}, "overflows"),
        ([[1]], {"multiple": 2**64}, "overflows"),
        ([[1]], {"multiple": 0}, "1 or more"),
        ([[1]], {"mask_axes": 0}, "needs return_mask"),
        ([[1]], {"mask_axes": 1, "return_mask": True}, "mask_axes names axis 1"),
    ],
)
def test_bad_input(arrays, options, message):
    with pytest.raises(tp.PadError, match=message):
        tp.pad_batch(arrays, **options)


def test_an_impossible_batch_is_a_memory_error():
    with pytest.raises(MemoryError):
        tp.pad_batch([[1], [2]], shape=2**55)


@given(batches(modes=(*MODES, "maximum")))
def test_lengths_and_widths_describe_the_batch(case):
    items, options = case
    batch, mask, lengths, widths = tp.pad_batch(items, **options | EVERYTHING)
    axes = options["mask_axes"]
    assert widths.shape == (len(items), items[0].ndim, 2)
    assert lengths.shape == ((len(items),) if len(axes) == 1 else (len(items), len(axes)))
    for at, (item, view) in enumerate(zip(items, tp.unpad_batch(batch, widths), strict=True)):
        assert_same(tp.pad(item, widths[at], options["mode"], fill=options["fill"]), batch[at])
        assert_same(view, tp.pad(item, np.minimum(widths[at], 0)))
        assert np.ravel(lengths[at]).tolist() == [view.shape[axis] for axis in axes]
        assert mask[at].sum() == np.prod(lengths[at])


def test_lengths_and_widths_in_every_library(library):
    items = [library.from_numpy(np.int32(item)) for item in ([1, 2, 3, 4], [5])]
    options = {"shape": 3, "crop": True, "keep": "end", "return_lengths": True}
    batch, lengths, widths = tp.pad_batch(items, return_widths=True, **options)
    assert_same(library.values(batch, items[0]), np.int32([[2, 3, 4], [5, 0, 0]]))
    assert [int(lengths[at]) for at in range(2)] == [3, 1]
    views = [library.values(view, items[0]).tolist() for view in tp.unpad_batch(batch, widths)]
    assert views == [[2, 3, 4], [5]]


@given(batches(modes=(*MODES, "maximum")), st.sampled_from(["numpy", "torch"]))
def test_out_with_any_strides(case, kind):
    library, (arrays, options) = load(kind), case
    items = [library.from_numpy(array) for array in arrays]
    expected, mask = tp.pad_batch(arrays, **options)
    out = library.from_numpy(np.ones((*expected.shape, 2), expected.dtype))[..., 0]
    result, own_mask = tp.pad_batch(items, out=out, **options)
    assert result is out
    assert_same(out, expected)
    assert_same(own_mask, mask)


@pytest.mark.parametrize("kind", ["numpy", "torch"])
def test_a_bad_out_is_left_unwritten(kind):
    make = load(kind).from_numpy
    out = make(np.full((2, 2), 9))
    for items, message in [
        ([make(np.int64([1])), out[1, :2]], "out overlaps item 1"),
        ([[1, 2], [3, 4, 5]], "out"),
        ([make(np.int8([1, 2]))] * 2, "out has dtype"),
        ([make(np.int64([1]))] * 2, r"out has shape \(2, 2\)"),
        ([[1, 2], [3, "x"]], "out|item 1"),
    ]:
        with pytest.raises(tp.PadError, match=message):
            tp.pad_batch(items, out=out)
        assert (out == 9).all()


JUNK = st.sampled_from(
    [None, True, -1, 2**61, 2**64, 1.5, "wrap", (), (None,), (-1,), (2**61,), ("end",), (3, 3)]
)


@given(st.integers(0, 9), JUNK, JUNK | st.sampled_from([np.ones(0), np.ones(5), np.ones((1, 1))]))
def test_the_extension_declines_what_python_would_never_pass(field, junk, fill):
    plan = list(BatchRequest().plan(1))
    plan[field] = junk
    items, rows = [np.ones(2), np.ones(1)], [[1, 1], [1]]
    for arguments in (tuple(plan), None), (junk, fill):
        for result in (
            try_pad_arrays(items, None, *arguments, None, 0),
            try_pad_lists(rows, None, *arguments, None, 0, np.dtype(int), False),
        ):
            assert result is None or result[0].sum() in (3, 4)
    assert try_pad_arrays([*items, 1.5], None, tuple(plan), fill, None, 0) is None
    assert try_pad_arrays(items[:1], np.array([0, 3]), tuple(plan), None, None, 0) is None
    assert try_pad_tensors(items, None, tuple(plan), fill, None, 1, junk) is None
