import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_pad
from support.strategies import counting, shapes, specs


def stale(interior, widths):
    return reference_pad(interior, widths, "constant", fill=77)


@given(data=st.data(), shape=shapes(max_rank=3), fill=st.sampled_from([None, 5]))
def test_the_buffer_becomes_the_pad_of_its_interior(writable, data, shape, fill):
    interior, spec = counting(shape), data.draw(specs(shape, negative=False, interior=False))
    buffer = writable.from_numpy(stale(interior, spec.widths))
    assert tp.fill_border(buffer, spec.widths, spec.modes, fill=fill) is buffer
    assert_same(writable.to_numpy(buffer), reference_pad(interior, spec.widths, spec.modes, fill))


@given(st.data(), shapes(min_rank=1), st.sampled_from(["uint8", ">f8", "object"]))
def test_a_strided_view_is_written_and_nothing_around_it(data, shape, dtype):
    interior = counting(shape, dtype)
    spec = data.draw(specs(shape, max_width=4, negative=False, interior=False))
    expected = reference_pad(interior, spec.widths, spec.modes)
    order = data.draw(st.sampled_from("CF"))
    steps = [data.draw(st.sampled_from([1, 2, -1])) for _ in shape]
    window = tuple(slice(None, None, step) for step in steps)
    sizes = [size * abs(step) for size, step in zip(expected.shape, steps, strict=True)]
    whole = np.full(sizes, 99, dtype, order)
    wanted = whole.copy()
    wanted[window], whole[window] = expected, stale(interior, spec.widths)
    tp.fill_border(whole[window], spec)
    assert_same(whole, wanted)


def test_axes_and_a_fill_per_channel(writable):
    image = writable.from_numpy(np.ones((1, 3, 2), "uint8"))
    tp.fill_border(image, 1, axes=1, fill=(8, 9))
    assert writable.to_numpy(image).tolist() == [[[8, 9], [1, 1], [8, 9]]]


def numbered(line, widths, axis, keywords):
    line[: widths[0]] = line[len(line) - widths[1] :] = axis + 10


@pytest.mark.parametrize("mode", ["mean", "maximum", "linear_ramp", numbered])
def test_computed_modes(mode):
    interior = counting((2, 3))
    assert_same(tp.fill_border(stale(interior, [(2, 2)] * 2), 2, mode), np.pad(interior, 2, mode))


def test_empty_mode_leaves_its_sides_as_they_are(writable):
    buffer = writable.from_numpy(counting((3, 3)))
    assert_same(writable.to_numpy(tp.fill_border(buffer, 1, "empty")), counting((3, 3)))
    tp.fill_border(buffer, 1, ["empty", "wrap"])
    assert writable.to_numpy(buffer).tolist() == [[1, 2, 3], [5, 5, 5], [7, 8, 9]]


@pytest.mark.parametrize("dtype", ["float32", "U3", "M8[s]", "i1,f8"])
def test_a_fill_of_any_dtype(dtype):
    buffer = tp.fill_border(np.ones(4, dtype), (1, 2), fill=7)
    assert_same(buffer, np.array([7, 1, 7, 7]).astype(dtype))


def test_a_masked_array_refreshes_its_mask():
    buffer = np.ma.array([9, 1, 2, 9], mask=[True, False, True, False])
    assert tp.fill_border(buffer, 1, "edge").tolist() == [1, 1, None, None]


def test_a_memory_map_is_written_through(tmp_path):
    np.save(tmp_path / "grid.npy", [0, 1, 2, 0])
    tp.fill_border(np.load(tmp_path / "grid.npy", "r+"), 1, "wrap").flush()
    assert np.load(tmp_path / "grid.npy").tolist() == [2, 1, 2, 1]


@given(st.data(), shapes(1, 3, 1, 90), st.sampled_from(["uint8", "int16", "float32", "float64"]))
def test_rows_that_are_long_enough_for_vectors_and_threads(data, shape, dtype):
    interior = counting(shape, dtype)
    spec = data.draw(specs(shape, max_width=40, negative=False, interior=False))
    buffer = tp.pad(interior, spec.widths, fill=77)
    assert_same(tp.fill_border(buffer, spec), tp.pad(interior, spec))


def test_a_large_grid_is_not_copied():
    interior = counting((130, 130, 130))
    grid = np.pad(interior, 1)
    tracemalloc.start()
    tp.fill_border(grid, 1, "wrap")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 18
    assert_same(grid, np.pad(interior, 1, "wrap"))


def test_a_fill_taken_from_the_buffer_is_read_before_writing():
    grid = counting((4, 3))
    tp.fill_border(grid, 1, axes=0, fill=grid[0, ::-1])
    assert grid[[0, -1]].tolist() == [[3, 2, 1]] * 2


def test_immutable_arrays_are_refused(library):
    if library.is_writable:
        pytest.skip("its arrays are mutable")
    with pytest.raises(tp.PadError, match="in place"):
        tp.fill_border(library.from_numpy(np.ones(4, "float32")), 1)


@pytest.mark.parametrize(
    ("arguments", "fill", "message"),
    [
        (([(1, 1), (2, 2)],), None, "more than the length 3 of axis 1"),
        (([(1, 1), (-1, 0)],), None, "axis 1 must not be negative"),
        (([(1, 1), (1, 2)], "wrap"), None, "axis 1 is empty"),
        ((1, ["wrap", "constant"]), 300, "does not fit"),
        ((1, ["wrap", "constant"]), [[1], [2]], "axis 0, which is padded"),
        ((tp.PadSpec(0, interior=1, rank=2),), None, "interior"),
        ((tp.PadSpec(1, rank=2), "wrap"), None, "whole pad"),
        ((tp.PadSpec(1, rank=3),), None, "rank 3"),
    ],
)
def test_bad_arguments_change_nothing(writable, arguments, fill, message):
    buffer = writable.from_numpy(counting((4, 3), "uint8"))
    with pytest.raises(tp.PadError, match=message):
        tp.fill_border(buffer, *arguments, fill=fill)
    assert_same(writable.to_numpy(buffer), counting((4, 3), "uint8"))


def test_what_cannot_be_written_is_refused():
    with pytest.raises(tp.PadError, match="in place"):
        tp.fill_border([1, 2, 3], 1)
    with pytest.raises(tp.PadError, match="hard mask"):
        tp.fill_border(np.ma.array([1, 2, 3], mask=[1, 0, 0], hard_mask=True), 1)
    with pytest.raises(tp.PadError, match="read-only"):
        tp.fill_border(np.frombuffer(b"abc", "uint8"), 1)
    with pytest.raises(tp.PadError, match="share memory"):
        tp.fill_border(np.lib.stride_tricks.as_strided(np.ones(1), (4,), (0,)), 1)


def test_autograd_sees_the_write():
    torch = pytest.importorskip("torch")
    leaf = torch.rand(5, 4, dtype=torch.double, requires_grad=True)
    for mode in "wrap", ["constant", "reflect"], "mean":
        assert torch.autograd.gradcheck(
            lambda x, mode=mode: tp.fill_border(x * 2, 1, mode), leaf, check_forward_ad=True
        )
    factor = torch.ones(5, 4)
    product = (leaf * factor).sum()
    tp.fill_border(factor, 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_tensors_that_torch_would_not_write():
    torch = pytest.importorskip("torch")
    leaf = torch.ones(3, requires_grad=True)
    with torch.inference_mode():
        frozen = torch.ones(3)
    for tensor, message in [
        (leaf, "leaf"),
        (leaf[:], "leaf"),
        (frozen, "inference"),
        (torch.ones(1).expand(3), "share memory"),
    ]:
        with pytest.raises(tp.PadError, match=message):
            tp.fill_border(tensor, 1)
        assert tensor.tolist() == [1, 1, 1]
    with torch.no_grad():
        assert tp.fill_border(leaf, 1).tolist() == [0, 1, 0]


def test_a_conjugate_view_gets_the_fill_as_it_is_read():
    torch = pytest.importorskip("torch")
    view = torch.tensor([9j, 1j]).conj()
    assert tp.fill_border(view, (1, 0), fill=2j).tolist() == [2j, -1j]


def test_under_torch_compile():
    torch = pytest.importorskip("torch")
    step = torch.compile(lambda x: tp.fill_border(x, 1, "wrap"), backend="eager", fullgraph=True)
    buffer = torch.tensor([0, 1, 2, 0])
    step(buffer)
    assert buffer.tolist() == [2, 1, 2, 1]


def test_a_border_can_be_masked():
    grid = np.ma.array([1, 2, 3, 4], mask=[0, 0, 1, 0])
    assert tp.fill_border(grid, 1, fill=np.ma.masked).tolist() == [None, 2, None, None]


@pytest.mark.parametrize(
    ("mode", "keywords"),
    [
        ("constant", {"constant_values": ((1, 2), (3, 4))}),
        ("reflect", {"reflect_type": "odd"}),
        ("symmetric", {"reflect_type": "even"}),
        ("maximum", {"stat_length": 1}),
        ("linear_ramp", {"end_values": (9, -1)}),
    ],
)
def test_the_keywords_of_numpy(writable, mode, keywords):
    interior = counting((2, 3))
    buffer = tp.fill_border(writable.from_numpy(stale(interior, [(2, 2)] * 2)), 2, mode, **keywords)
    assert_same(writable.to_numpy(buffer), np.pad(interior, 2, mode, **keywords))
