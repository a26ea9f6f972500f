import itertools
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.launches import Launches
from support.libraries import load
from support.reference import assert_same
from support.strategies import MODES, counting
from tensorpad._native import try_pad_arrays, try_pad_lists, try_pad_tensors
from tensorpad.core.batch_plan import BatchRequest


@st.composite
def batches(draw, dtypes=("uint8", "float32", "int64", "complex128"), modes=(*MODES, "empty")):
    """Items with any strides, and arguments that have a result on them."""
    rank, dtype = draw(st.integers(0, 3)), draw(st.sampled_from(dtypes))

    def each_axis(strategy):
        return [draw(strategy) for _ in range(rank)]

    mode = each_axis(st.sampled_from(modes)) if draw(st.booleans()) else ["constant"] * rank
    items = []
    for _ in range(draw(st.integers(1, 4))):
        shape = [draw(st.integers(name != "constant", 6)) for name in mode]
        item = counting(shape, dtype)
        if rank:
            item = draw(st.sampled_from([item, np.flip(item), np.asfortranarray(item)]))
        items.append(item)
    return items, {
        "mode": mode,
        "fill": draw(st.sampled_from([None, 0, 99])),
        "align": each_axis(st.sampled_from(["start", "center", "end"])),
        "keep": each_axis(st.sampled_from([None, "start", "center", "end"])),
        "shape": each_axis(st.none() | st.integers(0, 20)),
        "multiple": each_axis(st.integers(1, 4)),
        "crop": True,
        "return_mask": True,
        "mask_axes": [axis for axis in range(rank) if draw(st.booleans())],
    }


def one_by_one(items, mode, fill, align, keep, shape, multiple, mask_axes, **_):
    longest = map(max, zip(*(item.shape for item in items), strict=True))
    target = [
        -(-size // step) * step if fixed is None else fixed
        for size, step, fixed in zip(longest, multiple, shape, strict=True)
    ]

    def mask_of(item):
        data = np.ones([item.shape[axis] for axis in mask_axes], bool)
        lengths, places, kept = ([one[a] for a in mask_axes] for one in (target, align, keep))
        return tp.pad_to(data, lengths, align=places, keep=kept, crop=True)

    padded = [
        tp.pad_to(item, target, mode, align=align, keep=keep, fill=fill, crop=True)
        for item in items
    ]
    return padded, np.stack([mask_of(item) for item in items])


@given(batches(modes=(*MODES, "empty", "maximum")) | batches(dtypes=[">i2", "object", "int8"]))
def test_a_batch_is_the_stack_of_pad_to(case):
    items, options = case
    batch, mask = tp.pad_batch(items, **options)
    padded, expected_mask = one_by_one(items, **options)
    assert_same(batch, np.stack(padded, dtype=items[0].dtype))
    assert_same(mask, expected_mask)
    assert batch.flags.c_contiguous


@given(batches(), st.booleans())
def test_tensors_and_their_gradients_are_those_of_pad_to(case, differentiated):
    torch = pytest.importorskip("torch")
    arrays, options = case
    differentiated &= arrays[0].dtype.kind in "fc"
    items = [torch.from_numpy(a.copy("K")).requires_grad_(differentiated) for a in arrays]
    batch, mask = tp.pad_batch(items, **options)
    padded, expected_mask = one_by_one(items, **options)
    expected = torch.stack(padded)
    assert_same(batch.detach(), expected.detach())
    assert_same(mask, expected_mask)
    assert (batch.requires_grad, mask.requires_grad) == (differentiated, False)
    if differentiated:
        upstream = torch.tensor(counting(batch.shape, arrays[0].dtype))
        ours, theirs = (torch.autograd.grad(y, items, upstream) for y in (batch, expected))
        for gradient, wanted in zip(ours, theirs, strict=True):
            assert_same(gradient, wanted)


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


def test_a_masked_item_keeps_its_mask_among_plain_ones():
    masked = np.ma.array([1, 2], mask=[False, True])
    for items in itertools.permutations([np.array([3.5]), masked]):
        rows = tp.pad_batch(items, "edge", shape=3).tolist()
        assert rows[items[1] is masked] == [1, None, None]
        assert rows[items[0] is masked] == [3.5] * 3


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


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_a_nested_tensor_is_a_batch():
    torch = pytest.importorskip("torch")
    nested = torch.nested.nested_tensor([torch.ones(1), torch.ones(2)])
    assert tp.pad_batch(nested).tolist() == [[1, 0], [1, 1]]


def test_mixed_devices_and_libraries():
    torch = pytest.importorskip("torch")
    with pytest.raises(tp.PadError, match="item 1 is on meta, but item 0 is on cpu"):
        tp.pad_batch([torch.ones(1), torch.ones(2, device="meta")])
    with pytest.raises(tp.PadError, match="item 1 is a numpy ndarray, but item 0 is a torch"):
        tp.pad_batch([torch.ones(1), np.ones(2)])
    with pytest.raises(tp.PadError, match="item 1: the tensor has layout"):
        tp.pad_batch([torch.ones(1), torch.ones(2).to_sparse()])
    assert tp.pad_batch([[1], torch.tensor([2, 3])]).tolist() == [[1, 0], [2, 3]]


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_every_kind_of_derivative(mode):
    torch = pytest.importorskip("torch")
    short, long, fill = (torch.rand(s, dtype=torch.double, requires_grad=True) for s in (2, 5, ()))

    def batch(short, long, fill=None):
        return tp.pad_batch([short, long, short], mode, align="center", fill=fill) ** 2

    for inputs in (short, long), (short, long.detach()), (short, long, fill):
        assert torch.autograd.gradcheck(batch, inputs, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(batch, inputs)
    mapped = torch.func.vmap(batch)(short[None], long[None])
    assert torch.equal(mapped[0], batch(short, long))


def test_tensors_whose_memory_is_not_their_values():
    torch = pytest.importorskip("torch")
    values = torch.tensor([1 + 2j, 3 + 4j])
    assert tp.pad_batch([values, values[:1].conj()]).tolist() == [[1 + 2j, 3 + 4j], [1 - 2j, 0]]
    assert tp.pad_batch([values.conj().imag, values.real[:1]]).tolist() == [[-2, -4], [1, 0]]
    on_meta = [torch.ones(size, device="meta") for size in (1, 3)]
    batch, mask = tp.pad_batch(on_meta, fill=2, return_mask=True)
    assert (batch.shape, batch.is_meta, mask.is_meta) == ((2, 3), True, True)


EVERYTHING = {"return_mask": True, "return_lengths": True, "return_widths": True}


@given(batches(), st.booleans())
def test_the_route_for_gpus_gives_the_same_on_the_cpu(case, differentiated):
    torch = pytest.importorskip("torch")
    arrays, options = case[0], case[1] | EVERYTHING
    differentiated &= arrays[0].dtype.kind in "fc"
    items = [torch.from_numpy(a.copy("K")).requires_grad_(differentiated) for a in arrays]
    with Launches():
        gathered = tp.pad_batch(items, **options)
    native = tp.pad_batch(items, **options)
    for ours, wanted in zip(gathered, native, strict=True):
        assert_same(ours.detach(), wanted.detach())
    assert gathered[0].is_contiguous()
    if differentiated and native[0].numel() and sum(map(torch.numel, items)):
        upstream = torch.tensor(counting(native[0].shape, arrays[0].dtype))
        ours, theirs = (torch.autograd.grad(y[0], items, upstream) for y in (gathered, native))
        assert all(map(torch.equal, ours, theirs))


@pytest.mark.parametrize("shape", [(None,), (None, 4), (4, None), (3, None, None)])
@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_a_device_sees_as_many_launches_for_any_number_of_items(shape, mode):
    torch = pytest.importorskip("torch")

    def launches(count):
        sizes = [[n or 2 + at % 5 for n in shape] for at in range(count)]
        items = [torch.empty(size, device="meta") for size in sizes]
        with Launches() as counter:
            tp.pad_batch(items, mode, dtype="float64", return_mask=True)
        return counter.count

    assert launches(10) == launches(200) < 20 * len(shape) + 10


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


def test_under_torch_compile():
    torch = pytest.importorskip("torch")

    def batch(items):
        return tp.pad_batch(items, fill=-1, align="end", return_mask=True)

    compiled = torch.compile(batch, backend="eager", fullgraph=True)
    for sizes in (2, 3), (5, 4):
        items = [torch.arange(size) for size in sizes]
        assert all(map(torch.equal, compiled(items), batch(items)))


def test_under_jax_jit_and_grad():
    jax = pytest.importorskip("jax")
    total = jax.jit(jax.grad(lambda items: tp.pad_batch(items, "edge").sum()))
    assert [g.tolist() for g in total([jax.numpy.ones(1), jax.numpy.ones(3)])] == [[3], [1, 1, 1]]


@pytest.mark.parametrize("item", [{1, 2}, map(int, "12")], ids=type)
def test_what_numpy_would_wrap_as_one_object_is_refused(item):
    with pytest.raises(tp.PadError, match=f"item 0: .* not a {type(item).__name__}"):
        tp.pad_batch([item, item])


def test_a_list_beside_double_tensors_keeps_its_digits():
    torch = pytest.importorskip("torch")
    assert tp.pad_batch([torch.ones(2, dtype=torch.float64), [0.1]])[1].tolist() == [0.1, 0]
