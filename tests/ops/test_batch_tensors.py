"""`pad_batch` in PyTorch and JAX: gradients, devices and compilers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.batches import EVERYTHING, batches, one_by_one
from support.launches import Launches
from support.reference import assert_same
from support.strategies import counting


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
