"""What serves a GPU's arrays where the Triton kernels cannot."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same
from support.strategies import counting, shapes, specs
from tensorpad.backends import cupy


def test_a_triton_that_cannot_be_imported_gives_a_warning(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "triton").mkdir()  # as a user's folder for NVIDIA's server of that name
    (tmp_path / "triton" / "__init__.py").touch()
    code = (
        "import torch; from tensorpad.backends.torch.routes import gpu_kernels; "
        "torch.cuda.get_device_capability = lambda device: (9, 0); print(gpu_kernels(0))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout == "None\n"
    assert "Triton cannot run" in done.stderr


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_cupys_operators_keep_the_memory_order(order):
    """NumPy stands in, with a result in C order as CuPy's concatenation gives it."""
    array = counting((2, 3, 4)).transpose(order)
    expected = tp.pad(array, 1, "wrap")
    result = cupy.CupyBackend(np, (np.ndarray,)).arranged(expected.copy("C"), array)
    assert_same(result, expected)
    assert result.strides == expected.strides


@pytest.fixture(scope="module")
def builtin():
    pytest.importorskip("torch")
    from tensorpad.backends.torch import gpu_builtin

    return gpu_builtin


@pytest.fixture
def without_triton(builtin, monkeypatch):
    """Send CPU tensors the way of a GPU without Triton, and list the calls of `F.pad`."""
    import torch.nn.functional as functional

    from tensorpad.backends.torch import routes, tensors

    calls, pad = [], functional.pad
    monkeypatch.setattr(routes, "cpu", builtin)
    monkeypatch.setattr(tensors, "try_pad_tensor", lambda *_: None)
    monkeypatch.setattr(functional, "pad", lambda *all: (calls.append(all), pad(*all))[1])
    return calls


@given(st.data(), st.sampled_from(["uint8", "bool", "float16", "float64", "complex128"]))
def test_operators_give_the_kernels_bits_order_and_gradient(builtin, data, name):
    import torch

    from support.torch_routes import pad_with
    from tensorpad.backends.torch import cpu
    from tensorpad.backends.torch.memory import as_array, dense_of

    shape, dtype = data.draw(shapes(min_rank=1, max_rank=5, max_size=4)), getattr(torch, name)
    order = data.draw(st.permutations(range(len(shape))))
    tensor = torch.empty_permuted(shape, order, dtype=dtype).copy_(torch.tensor(counting(shape)))
    spec = data.draw(specs(shape, max_width=data.draw(st.sampled_from([1, 2, 9]))))
    actual, expected = (pad_with(kernels, tensor, spec, 1) for kernels in (builtin, cpu))
    assert_same(as_array(actual), as_array(expected))
    assert actual.stride() == expected.stride() or not actual.numel()
    if name not in ("uint8", "bool") and actual.numel():
        arguments = (
            torch.tensor(counting(actual.shape) % 3).to(dtype),
            spec.geometry,
            dense_of(tensor),
        )
        actual, expected = builtin.gradient(*arguments), cpu.gradient(*arguments)
        assert torch.equal(actual, expected)
        assert actual.stride() == expected.stride() or not actual.numel()


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)], ids=["planes", "channels-last"])
def test_images_take_one_call_that_keeps_nan_payloads(without_triton, mode, order):
    import torch

    bits = torch.empty_permuted((2, 3, 4, 5), order, dtype=torch.int32)
    bits.copy_(torch.arange(120).view(bits.shape) + 0x7F800001)  # signalling NaNs
    result = tp.pad(bits.view(torch.float32), 2, mode, axes=(2, 3))
    assert_same(result.view(torch.int32).numpy(), tp.pad(bits.numpy(), 2, mode, axes=(2, 3)))
    assert result.permute(order).is_contiguous()
    assert len(without_triton) == 1


def test_autograd_never_sees_f_pad(without_triton):
    import torch

    x = torch.zeros(4, 3, dtype=torch.float64, requires_grad=True)
    result = tp.pad(x, 2, "reflect")
    assert "Padded" in result.grad_fn.name()
    result.mul_(2).sum().backward()  # a result may be written to
    assert x.grad[0].tolist() == [4, 6, 4]

    def pad(x, fill):
        return tp.pad(x, (2, 1), ("edge", "constant"), fill=fill)

    inputs = x, torch.ones((), dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(pad, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(pad, inputs)


def test_slices_serve_where_a_device_lacks_f_pad(without_triton, monkeypatch):
    import torch

    def refuse(*_):
        raise NotImplementedError

    monkeypatch.setattr(torch.nn.functional, "pad", refuse)
    assert tp.pad(torch.tensor([1, 2, 3]), 1, "reflect").tolist() == [2, 1, 2, 3, 2]
