"""The windows of tensors: gradients, transforms and graphs."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_windows
from support.strategies import MODES, counting, shapes, window_calls

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
STARTS = torch.tensor([[-2, 1], [3, 4], [0, -7]])


@pytest.mark.parametrize("device", DEVICES)
@given(data=st.data(), shape=shapes(1, 4))
def test_the_gradient_counts_each_reading(device, data, shape):
    arguments, keywords = data.draw(window_calls(shape))
    numbers = counting(shape, "int64")
    read = reference_windows(numbers, *arguments, **keywords | {"fill": 0})
    upstream = counting(read.shape) % 7
    expected = np.bincount(read.ravel(), upstream.ravel(), numbers.size + 1)[1:].reshape(shape)
    x = torch.zeros(shape, device=device, requires_grad=True)
    result = tp.windows(x, *arguments, **keywords)
    if result.requires_grad or device == "cpu":
        result.backward(torch.tensor(upstream, device=device))
        assert_same(x.grad.cpu(), expected.astype("f4"))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("mode", MODES)
def test_derivatives_of_every_kind(mode, dtype):
    x = torch.randn(3, 4, 5, dtype=dtype, requires_grad=True)
    fill = torch.randn(3, 1, 1, dtype=dtype, requires_grad=True)

    def cut(x, fill):
        return tp.windows(x, STARTS, (3, 2), (mode, "constant"), batched=True, fill=fill)

    options = {"check_batched_grad": True, "fast_mode": True}
    assert torch.autograd.gradcheck(cut, (x, fill), check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(cut, (x, fill), check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("in_dims", [(0, 0), (None, 0), (0, None)])
def test_vmap_of_values_and_gradients(in_dims, batched):
    arrays, starts = torch.randn(2, 3, 4, 5), torch.stack([STARTS, 1 - STARTS])
    given = [x if axis == 0 else x[0] for x, axis in zip((arrays, starts), in_dims, strict=True)]

    def cut(x, starts):
        return tp.windows(
            x, starts, 3, ("constant", "reflect"), axes=(1, 2), batched=batched, fill=2
        )

    for job in (cut, torch.func.grad(lambda *both: cut(*both).square().sum())):
        each = [
            job(arrays[n if in_dims[0] == 0 else 0], starts[n if in_dims[1] == 0 else 0])
            for n in (0, 1)
        ]
        assert torch.equal(torch.vmap(job, in_dims)(*given), torch.stack(each))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [(40, 40), (2, 40, 40)])
def test_the_gradient_has_the_same_bits_on_any_number_of_threads(shape, device):
    x = torch.randn(shape, device=device, requires_grad=True)
    starts = torch.randint(-9, 40, (*shape[:-2], 3000, 2), device=device)
    result = tp.windows(x, starts, 11, ("edge", "reflect"), batched=len(shape) > 2)
    upstream, before, found = torch.randn_like(result), torch.get_num_threads(), []
    try:
        for threads in (1, 2, 3, 2):
            torch.set_num_threads(threads)
            found += torch.autograd.grad(result, x, upstream, retain_graph=True)
    finally:
        torch.set_num_threads(before)
    assert all(torch.equal(found[0], other) for other in found)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_gradient_is_rounded_once(dtype):
    x = torch.ones(1, dtype=dtype, requires_grad=True)
    tp.windows(x, [[0]] * 4096, 1).sum().backward()
    assert x.grad.item() == 4096


def test_starts_may_change_before_the_backward_pass():
    for starts in (np.array([[0]]), torch.tensor([[0]])):
        x = torch.ones(2, requires_grad=True)
        result = tp.windows(x, starts, 1)
        starts += 1
        result.sum().backward()
        assert x.grad.tolist() == [1, 0]


@pytest.mark.parametrize("name", ["bool", "uint16", "bfloat16", "float8_e5m2", "complex64"])
def test_dtypes(name):
    x, expected = (torch.tensor(values).to(getattr(torch, name)) for values in ([1, 0], [[0, 1]]))
    assert torch.equal(
        tp.windows(x, [[1]], 2, fill=1).view(torch.uint8), expected.view(torch.uint8)
    )


def test_unusual_tensors():
    assert tp.windows(torch.tensor([1j]).conj(), [[0]], 2).tolist() == [[-1j, 0]]
    assert tp.windows(torch.ones(4, 5, device="meta"), STARTS, 2).shape == (3, 2, 2)
    quantized = torch.quantize_per_tensor(torch.tensor([1.0]), 0.5, 10, torch.quint8)
    assert tp.windows(quantized, [[-1]], 2).dequantize().tolist() == [[0, 1]]
    channels_last = torch.ones(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert tp.windows(channels_last, STARTS, 2, axes=(2, 3)).is_contiguous()
    with pytest.raises(tp.PadError, match="records no gradient"):
        tp.windows(torch.ones(2, requires_grad=True), [0], 2, out=torch.ones(2))


class Crop(torch.nn.Module):
    def forward(self, x, starts):
        return tp.windows(x, starts, (3, 4), ("reflect", "constant"), batched=True, fill=-1)


def graphs(example):
    batch, free = torch.export.Dim("batch"), torch.export.Dim.DYNAMIC
    dynamic = {"dynamic_shapes": [{0: batch, 1: free, 2: free}, {0: batch}]}
    yield torch.compile(Crop(), backend="aot_eager", fullgraph=True, dynamic=True)
    yield torch.export.export(Crop(), example, **dynamic).module()
    yield torch.export.export(Crop(), example, **dynamic, strict=True).module()
    yield torch.jit.trace(Crop(), example)
    yield torch.fx.symbolic_trace(Crop())


def test_starts_are_data_in_a_graph():
    x = torch.randn(5, 9, 6, requires_grad=True)
    starts = torch.tensor([[1, 2], [-(2**61), 3], [8, -2], [20, 2**61], [-3, 5]])
    expected = Crop()(x, starts)
    (gradient,) = torch.autograd.grad(expected.sum(), x)
    for graph in graphs((torch.randn(3, 4, 5), STARTS)):
        result = graph(x, starts)
        assert torch.equal(result, expected)
        assert torch.equal(*torch.autograd.grad(result.sum(), x), gradient)
        with pytest.raises((tp.PadError, RuntimeError, AssertionError)):
            graph(x, starts[:1])


@pytest.mark.parametrize("dynamo", [True, False])
def test_starts_are_an_input_in_onnx(dynamo):
    runtime, file = pytest.importorskip("onnxruntime"), io.BytesIO()
    pytest.importorskip("onnxscript")
    example, batch = (torch.randn(3, 4, 5), STARTS), {0: torch.export.Dim("batch")}
    if dynamo:
        program = torch.onnx.export(
            Crop().eval(), example, dynamic_shapes=[batch] * 2, verbose=False
        )
        file.write(program.model_proto.SerializeToString())
    else:
        names = {"input_names": ["x", "starts"], "dynamic_axes": {"x": [0], "starts": [0]}}
        torch.onnx.export(Crop(), example, file, dynamo=False, **names)
    inputs = {"x": counting((2, 4, 5)), "starts": np.array([[-11, -2], [2, 3]])}
    assert_same(runtime.InferenceSession(file.getvalue()).run(None, inputs)[0], Crop()(**inputs))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_nothing_waits_for_the_gpu():
    x, starts = torch.randn(3, 4, 5, device="cuda", requires_grad=True), STARTS.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        Crop()(x, starts).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert x.grad.shape == x.shape
