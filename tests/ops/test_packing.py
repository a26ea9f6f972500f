"""The ways back from a batch: `unpad_batch`, `pack`, and `pad_batch` with offsets."""

from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.launches import Launches
from support.libraries import load
from support.reference import assert_same
from support.strategies import MODES, counting

ALIGNS = st.sampled_from(["start", "center", "end"])
ROUTES = st.sampled_from([nullcontext, Launches])


@st.composite
def masked_batches(draw):
    shape = [draw(st.integers(0, 9)), draw(st.integers(0, 20))]
    shape += draw(st.lists(st.integers(0, 3), max_size=2))
    batch = counting(shape, draw(st.sampled_from(["uint8", "float32", "int64", "complex128"])))
    batch = draw(st.sampled_from([batch, np.flip(batch), np.asfortranarray(batch)]))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    mask = random.random(shape[:2]) < draw(st.sampled_from([0.1, 0.5, 0.9, 1]))
    return batch, draw(st.sampled_from([mask, np.sort(mask), np.sort(mask)[:, ::-1]]))


@given(masked_batches(), st.sampled_from([bool, int, np.uint8]))
def test_pack_is_boolean_indexing(case, dtype):
    batch, mask = case
    values, offsets = tp.pack(batch, mask.astype(dtype))
    assert_same(values, batch[mask])
    assert_same(offsets, np.int32([0, *mask.sum(axis=1).cumsum()]))


@given(masked_batches(), ROUTES)
def test_so_it_is_for_tensors_and_their_gradients(case, route):
    torch = pytest.importorskip("torch")
    batch, mask = torch.from_numpy(case[0].copy("K")), torch.tensor(case[1].copy())
    batch.requires_grad_(case[0].dtype.kind in "fc")
    with route():
        values, offsets = tp.pack(batch, mask.long())
    assert_same(values.detach(), case[0][case[1]])
    assert_same(offsets, tp.pack(*case)[1])
    if batch.requires_grad:
        ours, theirs = (torch.autograd.grad(y, batch, y.detach()) for y in (values, batch[mask]))
        assert torch.equal(*ours, *theirs)


@pytest.mark.parametrize("shape", [(2, 300_000), (3000, 70), (40, 50, 300), (3, 100, 3000)])
@pytest.mark.parametrize("share", [0.5, 1])
def test_there_and_back_at_sizes_that_threads_share(shape, share):
    batch, random = counting(shape), np.random.default_rng(0)
    lengths = random.integers(0, shape[1], (shape[0], 1))
    mask = (np.arange(shape[1]) < lengths) & (random.random(shape[:2]) < share)
    values, offsets = tp.pack(batch, mask)
    assert_same(values, batch[mask])
    again, inside = tp.pad_batch(values, offsets=offsets, return_mask=True, mask_axes=0)
    assert_same(again[inside], values)
    assert not again[~inside].any()


@st.composite
def packed(draw):
    mode = draw(st.sampled_from([*MODES, "mean"]))
    lengths = draw(st.lists(st.integers(mode != "constant", 5), min_size=1, max_size=5))
    tail = draw(st.lists(st.integers(1, 3), max_size=2))
    options = {
        "mode": mode,
        "fill": 7 if mode == "constant" else None,
        "align": draw(ALIGNS),
        "keep": draw(ALIGNS),
        "multiple": draw(st.sampled_from([1, {0: 4}, 2])),
        "mask_axes": draw(st.sampled_from([0, None])),
        **draw(st.sampled_from([{}, {"shape": {0: 3}, "crop": True}])),
        **dict.fromkeys(["return_mask", "return_lengths", "return_widths"], True),
    }
    return counting([sum(lengths), *tail], "float64"), np.cumsum([0, *lengths]), options


@given(packed())
def test_offsets_name_the_items(case):
    values, offsets, options = case
    expected = tp.pad_batch(np.split(values, offsets[1:-1]), **options)
    for ours, wanted in zip(
        tp.pad_batch(values, offsets=offsets, **options), expected, strict=True
    ):
        assert_same(ours, wanted)


@given(packed(), ROUTES)
def test_so_they_do_for_tensors_and_their_gradients(case, route):
    torch = pytest.importorskip("torch")
    values, options = torch.tensor(case[0], requires_grad=True), case[2]
    with route():
        found = tp.pad_batch(values, offsets=torch.tensor(case[1]).int(), **options)
    expected = tp.pad_batch(values.split(np.diff(case[1]).tolist()), **options)
    for ours, wanted in zip(found, expected, strict=True):
        assert_same(ours.detach(), wanted.detach())
    if values.numel():
        upstream = torch.tensor(counting(found[0].shape, "float64"))
        ours, theirs = (torch.autograd.grad(y[0], values, upstream) for y in (found, expected))
        assert torch.allclose(*ours, *theirs)


def test_there_and_back_in_every_library(library):
    batch = np.float32([[[1], [2], [0]], [[0], [0], [0]], [[3], [4], [5]]])
    native = library.from_numpy(batch)
    for mask in batch[..., 0] > 0, [[1, 1, 0], [0, 0, 0], [1, 1, 1]]:
        values, offsets = tp.pack(native, mask)
        assert_same(library.values(values, native), np.float32([[1], [2], [3], [4], [5]]))
        assert [int(offsets[at]) for at in range(4)] == [0, 2, 2, 5]
        assert_same(library.to_numpy(tp.pad_batch(values, offsets=offsets)), batch)


def test_a_masked_array_keeps_its_mask():
    batch = np.ma.array([[1, 2], [3, 0]], mask=[[0, 1], [0, 0]])
    values, offsets = tp.pack(batch, [[1, 1], [1, 0]])
    assert values.tolist() == [1, None, 3]
    assert tp.pad_batch(values, offsets=offsets).tolist() == batch.tolist()


@pytest.mark.parametrize("kind", ["numpy", "torch"])
@pytest.mark.parametrize(
    "shapes", [[(2,), (0,), (3,)], [(1, 2), (3, 2)], [(2, 1), (1, 3)], [(), ()]]
)
def test_unpad_batch_gives_views(kind, shapes):
    items = [load(kind).from_numpy(counting(shape)) for shape in shapes]
    batch, widths = tp.pad_batch(items, align="center", return_widths=True)
    views = tp.unpad_batch(batch, widths)
    for view, item in zip(views, items, strict=True):
        assert_same(view, item)
        view[...] = 0
    assert type(views) is list
    assert not batch.any()


def test_a_view_of_a_read_only_batch_is_read_only():
    batch = np.broadcast_to(1, (2, 3))
    assert not tp.unpad_batch(batch, [[(0, 1)], [(1, 0)]])[0].flags.writeable


def test_every_kind_of_derivative():
    torch = pytest.importorskip("torch")
    mask = torch.tensor([[1, 0, 1], [0, 0, 1]])

    def there_and_back(batch):
        values, offsets = tp.pack(batch, mask)
        again, widths = tp.pad_batch(values**2, offsets=offsets, multiple=3, return_widths=True)
        first_axis = tp.unpad_batch(again, widths * torch.tensor([[1], [0]]))
        return *tp.unpad_batch(again**2, widths), *first_axis

    batch = torch.rand(2, 3, 2, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(there_and_back, batch, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(there_and_back, batch)


def test_a_device_sees_as_many_launches_for_any_number_of_items():
    torch = pytest.importorskip("torch")

    def launches(count):
        batch, mask = torch.ones(count, 5, 4), torch.arange(5) <= torch.arange(count)[:, None] % 5
        with Launches() as counter:
            values, offsets = tp.pack(batch, mask)
            tp.unpad_batch(*tp.pad_batch(values, offsets=offsets, return_widths=True))
        return counter.count

    assert launches(10) == launches(200) < 40


def test_offsets_are_data_in_a_graph():
    torch = pytest.importorskip("torch")

    class Reverse(torch.nn.Module):
        def forward(self, values, offsets):
            return tp.pad_batch(values, offsets=offsets, shape=3, fill=-1, return_lengths=True)

    example = torch.arange(4), torch.tensor([0, 1, 4])
    for graph in (
        torch.compile(Reverse(), backend="aot_eager", fullgraph=True),
        torch.export.export(Reverse(), example).module(),
        torch.fx.symbolic_trace(Reverse()),
    ):
        graph(*example)
        batch, lengths = graph(torch.arange(4), torch.tensor([0, 2, 4]))
        assert (batch.tolist(), lengths.tolist()) == ([[0, 1, -1], [2, 3, -1]], [2, 2])
        with pytest.raises((RuntimeError, tp.PadError), match=r"must fit shape|item 0"):
            graph(torch.arange(4), torch.tensor([0, 4, 4]))
    with pytest.raises(tp.PadError, match="pass crop=True"):
        torch.jit.trace(Reverse(), example)


def test_a_compiled_function_may_go_there_and_back():
    torch = pytest.importorskip("torch")

    def there_and_back(batch, mask):
        values, offsets = tp.pack(batch, mask)
        return tp.unpad_batch(*tp.pad_batch(values + 1, offsets=offsets, return_widths=True))

    compiled = torch.compile(there_and_back, backend="aot_eager")
    for mask, expected in ([[1, 0], [1, 1]], [[1], [3, 4]]), ([[0, 1], [1, 0]], [[2], [3]]):
        views = compiled(torch.arange(4).view(2, 2), torch.tensor(mask))
        assert [view.tolist() for view in views] == expected


def test_under_jax_jit():
    jax = pytest.importorskip("jax")
    values, offsets = jax.numpy.arange(4), jax.numpy.array([0, 1, 4])
    reverse = jax.jit(lambda v, o: tp.pad_batch(v, offsets=o, shape=2, crop=True, keep="end"))
    assert reverse(values, offsets).tolist() == [[0, 0], [2, 3]]
    with pytest.raises(tp.PadError, match="give shape"):
        jax.jit(lambda v, o: tp.pad_batch(v, offsets=o))(values, offsets)
    with pytest.raises(tp.PadError, match="mask is traced"):
        jax.jit(tp.pack)(values[None], values[None] > 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tp.pack([1, 2], [1, 1]), r"needs the shape \(items, length"),
        (lambda: tp.pack([[1, 2]], [1, 1]), r"mask has shape \(2,\)"),
        (lambda: tp.pack([[1, 2]], [[1, 1, 1]]), r"needs one of shape \(1, 2\)"),
        (lambda: tp.pack([[1, 2]], [[0.0, -np.inf]]), "booleans or integers, not float64"),
        (lambda: tp.pad_batch([1, 2], offsets=[0]), "one entry more"),
        (lambda: tp.pad_batch([1, 2], offsets=[0.0, 2.0]), "integers"),
        (lambda: tp.pad_batch([1, 2], offsets=[1, 2]), "from 0 to the number of values, 2"),
        (lambda: tp.pad_batch([1, 2], offsets=[0, 1]), "runs from 0 to 1"),
        (lambda: tp.pad_batch([1, 2], offsets=np.uint8([0, 9, 2])), "item 1: offsets falls"),
        (lambda: tp.pad_batch([1, 2], offsets=[0, [1], 2]), "offsets must be a plain array"),
        (lambda: tp.pad_batch([1, 2], offsets=[0, 0, 2], shape=1), "item 1: axis 0 has length 2"),
        (lambda: tp.pad_batch([1, 300], offsets=[0, 1, 2], dtype="int8"), "item 1: the value 300"),
        (lambda: tp.pad_batch(1, offsets=[0, 1]), "rank 0"),
        (lambda: tp.unpad_batch([[1, 2]], [0, 1]), r"needs widths of shape \(1, 1, 2\)"),
        (lambda: tp.unpad_batch([[1, 2]], [[(0.0, 1.0)]]), "integers"),
        (lambda: tp.unpad_batch([[1], [2]], [[(0, 1)], [(2**62, 2**62)]]), "item 1: the widths"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(tp.PadError, match=message):
        call()
