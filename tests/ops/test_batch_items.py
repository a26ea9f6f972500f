"""The items that `pad_batch` takes: lists, ragged lists, empty items and mixed dtypes."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.libraries import load
from support.reference import assert_same


@given(
    st.lists(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=20), min_size=1, max_size=5),
    st.sampled_from(["start", "center", "end"]),
    st.none() | st.integers(0, 9),
)
def test_lists_of_ids_are_int64_arrays(rows, align, length):
    options = {"fill": -100, "align": align, "shape": length, "crop": True, "return_mask": True}
    arrays = [np.array(row, np.int64) for row in rows]
    for ours, wanted in zip(*(tp.pad_batch(x, **options) for x in (rows, arrays)), strict=True):
        assert_same(ours, wanted)


def test_mixed_dtypes_are_promoted(library):
    if not library.promotes:
        pytest.skip("it promotes no integer to a float")
    items = [library.from_numpy(np.int16([1, 2])), [], library.from_numpy(np.float32([3.7]))]
    batch = library.values(tp.pad_batch(items, fill=0.5), items[0])
    assert_same(batch, np.float32([[1, 2], [0.5, 0.5], [3.7, 0.5]]))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[1, 2], [3.7]], [[1, 2], [3.7, 0]]),
        ([[1, 2], (3,), range(2), []], [[1, 2], [3, 0], [0, 1], [0, 0]]),
        ([[True], [True, False]], [[True, False], [True, False]]),
        ([[np.int32(1)], np.int32([2, 3])], np.int32([[1, 0], [2, 3]])),
        ([[], [[1, 2, 3, 4]]], [[[0, 0, 0, 0]], [[1, 2, 3, 4]]]),
        ([["a", "bc"], ["def"]], [["a", "bc"], ["def", ""]]),
        ([[2**70], [1, 2]], [[2**70, 0], [1, 2]]),
        ([[2**64 - 1, 1], [], [2]], np.uint64([[2**64 - 1, 1], [0, 0], [2, 0]])),
        ([[], []], np.zeros((2, 0), np.int64)),
        ([1, 2.5], [1, 2.5]),
        (np.eye(2), np.eye(2)),
        (iter([[1], [2, 3]]), [[1, 0], [2, 3]]),
    ],
)
def test_plain_python(rows, expected):
    assert_same(tp.pad_batch(rows), expected)


def test_a_batch_of_empty_lists_takes_the_rank_of_its_shape():
    assert_same(tp.pad_batch([[], []], shape=(3, 4), fill=-1), np.full((2, 3, 4), -1))


def test_a_masked_item_keeps_its_mask_among_plain_ones():
    masked = np.ma.array([1, 2], mask=[False, True])
    for items in itertools.permutations([np.array([3.5]), masked]):
        rows = tp.pad_batch(items, "edge", shape=3).tolist()
        assert rows[items[1] is masked] == [1, None, None]
        assert rows[items[0] is masked] == [3.5] * 3


def test_an_array_is_a_batch_of_its_rows(library):
    rows = library.from_numpy(np.int32([[1], [2]]))
    assert_same(library.values(tp.pad_batch(rows, shape=2), rows), np.int32([[1, 0], [2, 0]]))


def test_a_dtype_in_every_library(library):
    items = [library.from_numpy(np.int16(item)) for item in ([1, 2], [300])]
    batch = tp.pad_batch([*items, None], dtype="float32", fill=0.5)
    assert_same(library.to_numpy(batch), np.float32([[1, 2], [300, 0.5], [0.5, 0.5]]))
    with pytest.raises(tp.PadError, match=r"item [01]: .*fit uint8"):
        tp.pad_batch(items, dtype=np.uint8)


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int32", "uint64", "float16", "float32", complex]
)
def test_lists_and_arrays_take_a_dtype_alike(dtype):
    rows, expected = [[1, 0.0, True], [], [1]], np.array([[1, 0, 1], [0, 0, 0], [1, 0, 0]], dtype)
    assert_same(tp.pad_batch(rows, dtype=dtype), expected)
    assert_same(tp.pad_batch([np.array(row) for row in rows], dtype=dtype), expected)


@pytest.mark.parametrize("kind", ["numpy", "torch", "list"])
def test_a_value_that_becomes_infinite_is_a_warning(kind):
    item = [1e6, 1.0] if kind == "list" else load(kind).from_numpy(np.array([1e6, 1]))
    with pytest.warns(RuntimeWarning, match="1000000.0 is infinite in float16"):
        assert tp.pad_batch([item], dtype="float16").tolist() == [[np.inf, 1]]


def test_an_empty_item_has_no_say():
    torch = pytest.importorskip("torch")
    for nothing in (torch.tensor([]), torch.empty(0, 4), None, []):
        for items in itertools.permutations([[16777217, 2], nothing]):
            batch = tp.pad_batch(items)
            assert (str(batch.dtype)[-5:], batch.max().item()) == ("int64", 16777217)
    for nothing in (np.array([]), None):
        batch, mask = tp.pad_batch([np.int8([[1, 2, 3, 4]]), nothing], return_mask=True)
        assert_same(batch, np.int8([[[1, 2, 3, 4]], [[0, 0, 0, 0]]]))
        assert_same(mask, batch > 0)
    assert tp.pad_batch([np.empty(0), np.empty((0, 4))]).shape == (2, 0, 4)


def ragged(depth):
    return st.lists(ragged(depth - 1) if depth > 1 else st.integers(1, 9), max_size=3)


@given(st.data(), st.integers(2, 4), st.sampled_from(["start", "center", "end"]))
def test_lists_that_are_ragged_to_any_depth(data, depth, align):
    items = [*data.draw(st.lists(ragged(depth), max_size=3)), np.ones([1] * depth, int).tolist()]
    batch, mask, widths = tp.pad_batch(
        items, fill=-1, align=align, multiple=2, return_mask=True, return_widths=True
    )
    expected = np.full(batch.shape, -1)

    def place(rows, room):
        before = (len(room) - len(rows)) * ["start", "center", "end"].index(align) // 2
        for at, row in enumerate(rows, before):
            place(row, room[at]) if room.ndim > 1 else room.put(at, row)

    for item, room in zip(items, expected, strict=True):
        place(item, room)
    assert_same(batch, expected)
    assert_same(mask, expected > 0)
    assert [(v > 0).sum() for v in tp.unpad_batch(batch, widths)] == [m.sum() for m in mask]


def test_ragged_rows_have_their_own_borders():
    items = [[[1, 2, 3]], [[4], [5, 6]]]
    assert tp.pad_batch(items, "edge").tolist() == [[[1, 2, 3]] * 2, [[4, 4, 4], [5, 6, 6]]]
    _, mask, lengths = tp.pad_batch(items, return_mask=True, return_lengths=True, mask_axes=1)
    assert (mask.tolist(), lengths.tolist()) == ([[1, 1, 1], [1, 1, 0]], [3, 2])
    endless = [[1]]
    endless.append(endless)
    with pytest.raises(tp.PadError, match="nested more deeply"):
        tp.pad_batch([endless])


@pytest.mark.parametrize("item", [{1, 2}, map(int, "12")], ids=type)
def test_what_numpy_would_wrap_as_one_object_is_refused(item):
    with pytest.raises(tp.PadError, match=f"item 0: .* not a {type(item).__name__}"):
        tp.pad_batch([item, item])


def test_a_list_beside_double_tensors_keeps_its_digits():
    torch = pytest.importorskip("torch")
    assert tp.pad_batch([torch.ones(2, dtype=torch.float64), [0.1]])[1].tolist() == [0.1, 0]
