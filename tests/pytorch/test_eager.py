"""CPU tensors on the native kernel."""

import io
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_pad
from support.strategies import MODES, counting, shapes, specs
from tensorpad import _native

torch = pytest.importorskip("torch")

from support.torch_routes import pad_with_operators  # noqa: E402
from tensorpad.backends.torch.memory import dense_of  # noqa: E402

DTYPES = sorted(
    {
        dtype
        for dtype in vars(torch).values()
        if isinstance(dtype, torch.dtype) and not str(dtype).startswith("torch.q")
    },
    key=str,
)


@st.composite
def strided_tensors(draw, shape):
    """Permuted, stepped and expanded."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, 2, 0])) for _ in shape]
    stored = torch.tensor(counting([shape[a] * steps[a] or min(shape[a], 1) for a in order]))
    view = stored.permute(np.argsort(order).tolist())
    return view[tuple(slice(None, None, step or 1) for step in steps)].expand(shape)


@given(st.data())
def test_any_pad_of_any_view(data):
    shape = data.draw(shapes(max_rank=5))
    tensor, spec = data.draw(strided_tensors(shape)), data.draw(specs(shape))
    fill = data.draw(st.sampled_from([7, np.array(7), torch.tensor(7)]))
    result = tp.pad(
        tensor,
        spec.widths,
        spec.modes,
        fill=fill,
        interior=spec.interior,
        crop_first=spec.crop_first,
    )
    array = tensor.clone().numpy()
    assert_same(
        result, reference_pad(array, spec.widths, spec.modes, 7, spec.interior, spec.crop_first)
    )
    assert result.permute(dense_of(tensor).order).is_contiguous()
    assert pad_with_operators(tensor, spec, 7).permute(dense_of(tensor).order).is_contiguous()


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_keeps_its_bits(dtype):
    noise = np.random.default_rng(0).integers(0, 256, (3, 4, dtype.itemsize), np.uint8)
    tensor = torch.tensor(noise.reshape(3, -1)).view(dtype)
    for mode in MODES:
        result = tp.pad(tensor, ((1, 2), (5, -1)), mode)
        expected = reference_pad(noise, ((1, 2), (5, -1), (0, 0)), mode)
        assert result.dtype == dtype
        assert_same(result.view(torch.uint8), expected.reshape(6, -1))


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        (torch.int64, 2**63 - 1),
        (torch.int64, 2**53 + 1),
        (torch.uint64, 2**64 - 1),
        (torch.bool, True),
        (torch.bfloat16, 0.1),
        (torch.bfloat16, -np.inf),
        (torch.bfloat16, 3),
        (torch.float8_e4m3fn, 0.3),
        (torch.float8_e5m2, -2),
        (torch.complex32, 1 - 2j),
        (torch.complex128, 1 - 2j),
        (torch.float32, -0.0),
    ],
)
@pytest.mark.parametrize(
    "pad", [tp.pad, lambda x, w, fill: pad_with_operators(x, tp.PadSpec([w]), fill)]
)
def test_a_fill_is_exact(dtype, fill, pad):
    result = pad(torch.zeros(1, dtype=dtype), (1, 0), fill=fill)
    assert_same(result.view(torch.uint8), torch.tensor([fill, 0], dtype=dtype).view(torch.uint8))


def test_a_half_fill_is_rounded_once_as_in_numpy():
    fill = 1 + 2**-11 + 2**-30  # through float32, it would become a tie and round down
    for given_as in (fill, [fill]):
        result = tp.pad(torch.zeros(1, 1, dtype=torch.half), 1, axes=0, fill=given_as)
        assert result[0].item() == 1 + 2**-10


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        (torch.uint8, 300),
        (torch.int32, 1.7),
        (torch.int32, np.nan),
        (torch.int8, torch.tensor(200)),
    ],
)
@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_fill_that_does_not_fit_is_refused(dtype, fill, device):
    with pytest.raises(tp.PadError, match="does not fit"):
        tp.pad(torch.zeros(2, dtype=dtype, device=device), 1, fill=fill)


@pytest.mark.parametrize(
    ("values", "widths", "mode", "keywords", "expected"),
    [
        ([1, 2, 3], (0, 3), "reflect", {}, [1, 2, 3, 2, 1, 2]),
        ([1, 2, 3], (2, 2), "symmetric", {}, [2, 1, 1, 2, 3, 3, 2]),
        ([1, 2, 3], (3, -1), "wrap", {"crop_first": True}, [2, 1, 2, 1, 2]),
        ([True, False], (1, 1), "edge", {}, [True, True, False, False]),
        ([[1, 2]], ((1, 0), (1, 1)), ("constant", "wrap"), {}, [[0, 0, 0, 0], [2, 1, 2, 1]]),
        (
            [[[1, 2, 3]]],
            {1: (1, 0)},
            "constant",
            {"fill": (10, 20, 30)},
            [[[10, 20, 30], [1, 2, 3]]],
        ),
        ([1], 1, "constant", {"constant_values": (8, 9)}, [8, 1, 9]),
        ([1], 1, "constant", {"constant_values": 8}, [8, 1, 8]),
        ([1], 1, "empty", {}, [0, 1, 0]),
    ],
)
def test_pads_that_pytorch_lacks_or_gets_wrong(values, widths, mode, keywords, expected):
    assert tp.pad(torch.tensor(values), widths, mode, **keywords).tolist() == expected


def test_a_spec_for_another_rank_is_not_broadcast():
    with pytest.raises(tp.PadError, match="rank"):
        tp.pad(torch.ones(2, 2), tp.PadSpec([(1, 1)]))


def test_many_rows():
    array = counting((65_536, 3))
    assert_same(
        tp.pad(torch.tensor(array), 2, "reflect", axes=1),
        np.pad(array, ((0, 0), (2, 2)), "reflect"),
    )


@pytest.mark.skipif(not os.environ.get("TENSORPAD_HUGE"), reason="run by .ci/full pytorch")
def test_more_than_two_to_the_31_elements():
    row = torch.arange(2**15).to(torch.uint8)
    result = tp.pad(row.expand(2**16, -1), ((0, 0), (1, 2)), "wrap")
    assert result.numel() > 2**31
    for at in (0, 2**16 - 7, -1):
        assert_same(result[at], np.pad(row.numpy(), (1, 2), "wrap"))
    del result
    upstream = torch.ones((), dtype=torch.bfloat16).expand(2**16, 2**15 + 3)
    sums = _native.sum_gradient(
        upstream, (2**16, 2**15), None, ((0, 0), (1, 2)), "wrap", 0, False, 0
    )
    assert sums[-1, [0, 1, 2, -2, -1]].tolist() == [2, 2, 1, 1, 2]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(2, 3, 4, 4), (1, 3, 1, 1), (2, 1, 4, 4), (2, 3, 4, 1, 5)])
def test_channels_last_is_kept_even_where_it_is_also_contiguous(mode, shape):
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    for memory_format in (formats[len(shape)], torch.contiguous_format):
        result = tp.pad(torch.empty(shape, memory_format=memory_format).zero_(), 1, mode)
        assert result.is_contiguous(memory_format=memory_format)


def test_lazy_views_are_resolved():
    values = torch.tensor([1 + 2j, 3 - 4j])
    assert tp.pad(values.conj(), (0, 1), "edge").tolist() == [1 - 2j, 3 + 4j, 3 + 4j]
    assert tp.pad(values.conj().imag, (0, 1), "edge").tolist() == [-2, 4, 4]
    assert tp.pad(values, (0, 1), fill=values[0].conj()).tolist() == [1 + 2j, 3 - 4j, 1 - 2j]
    assert tp.pad(torch._efficientzerotensor(2), (0, 1), fill=5).tolist() == [0, 0, 5]
    out = torch.empty(3, dtype=values.dtype).conj()
    assert tp.pad(values, (0, 1), "edge", out=out).tolist() == [1 + 2j, 3 - 4j, 3 - 4j]


@pytest.mark.parametrize("fill", [1, np.ones((1, 1))])
@pytest.mark.parametrize("width", [0, 1])
def test_results_are_ordinary_tensors(fill, width):
    tensor = torch.zeros(2, 2)
    result = tp.pad(tensor, width, fill=fill)
    assert result._base is None
    assert result.data_ptr() != tensor.data_ptr()
    file = io.BytesIO()
    torch.save(result, file)
    assert torch.equal(torch.load(io.BytesIO(file.getvalue())), result)
    assert result.resize_(100).shape == tensor.resize_(100).shape


def test_dataloader_workers_pad_and_send_after_the_parent_used_threads():
    script = """
import torch, tensorpad as tp
images = torch.arange(4 * 2**20.).reshape(4, 1024, 1024)
expected = tp.pad(images, 3, "reflect", axes=(1, 2))
collate = lambda items: tp.pad(torch.stack(items), 3, "reflect", axes=(1, 2))
loader = torch.utils.data.DataLoader(
    images, 2, num_workers=2, collate_fn=collate, multiprocessing_context="fork", timeout=60
)
assert torch.equal(torch.cat(list(loader)), expected)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_no_thread_starts_until_pytorch_allows_one():
    script = """
import os, numpy as np, torch, tensorpad as tp
tp.set_num_threads(4)
count = lambda: len(os.listdir("/proc/self/task"))
torch.set_num_threads(1)
x = torch.from_numpy(np.ones((2048, 2048), "f")).requires_grad_()
before = count()
padded = tp.pad(x, 1, fill=np.ones((1, 1))), tp.pad(x, 1, "edge")
torch.autograd.grad(padded[1], x, padded[0].detach())
assert count() == before
torch.set_num_threads(2)
before = count()
tp.pad(x.detach(), 1)
assert count() == before + 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_default_device_and_dtype_do_not_matter():
    tensor = torch.ones(1, dtype=torch.bfloat16)
    with torch.device("meta"):
        results = tp.pad(tensor, 1, fill=2), tp.pad(tensor, 1, fill=np.array(2))
    assert [result.tolist() for result in results] == [[2, 1, 2]] * 2


def test_a_subclass_sees_operators_and_keeps_its_type():
    class Marked(torch.Tensor):
        pass

    result = tp.pad(torch.tensor([1, 2]).as_subclass(Marked), 1, "symmetric")
    assert (type(result), result.tolist()) == (Marked, [1, 1, 2, 2])


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_a_quantized_tensor_pads_as_in_pytorch(mode):
    with warnings.catch_warnings(action="ignore"):
        tensor = torch.quantize_per_tensor(torch.rand(1, 2, 4, 4), 0.1, 3, torch.quint8)
        expected = torch.nn.functional.pad(tensor, (1, 1, 1, 1), mode)
        assert torch.equal(tp.pad(tensor, 1, mode, axes=(2, 3)), expected)


def test_sparse_and_nested_tensors_are_refused():
    with pytest.raises(tp.PadError, match="to_dense"):
        tp.pad(torch.eye(2).to_sparse(), 1)
    with pytest.raises(tp.PadError, match="pad_batch"):
        tp.pad(torch.nested.nested_tensor([torch.ones(1), torch.ones(2)], layout=torch.jagged), 1)


@pytest.mark.parametrize("width", [2**40, 2**62, 2**70])
def test_a_result_too_large_to_count_is_refused(width):
    with pytest.raises(tp.PadError, match="overflows"):
        tp.pad(torch.ones(2, 2), width)


class TestOut:
    def test_it_may_be_strided_and_interleaved_with_the_input(self):
        buffer = torch.tensor([[1, 2, 0, 0, 0], [3, 4, 0, 0, 0]])
        out = buffer[:, 2:]
        assert tp.pad(buffer[:, :2], (0, 1), "wrap", axes=1, out=out) is out
        assert buffer.tolist() == [[1, 2, 1, 2, 1], [3, 4, 3, 4, 3]]

    def test_empty_mode_leaves_its_border(self):
        assert tp.pad(torch.tensor([1]), 1, "empty", out=torch.tensor([7, 8, 9])).tolist() == [
            7,
            1,
            9,
        ]

    def test_autograd_notices_the_write(self):
        out = torch.ones(3)
        product = (torch.ones(3, requires_grad=True) * out).sum()
        tp.pad(torch.zeros(1), 1, out=out)
        with pytest.raises(RuntimeError, match="inplace"):
            product.backward()

    def test_it_is_written_in_inference_mode_only(self):
        with torch.inference_mode():
            out = tp.pad(torch.ones(1), 1, out=torch.empty(3))
        with pytest.raises(tp.PadError, match="inference"):
            tp.pad(torch.zeros(1), 1, out=out)
        assert out.tolist() == [0, 1, 0]

    @pytest.mark.parametrize(
        ("make", "cause"),
        [
            (lambda buffer: np.ones(4, "f"), "must be a Tensor"),
            (lambda buffer: torch.ones(5), "shape"),
            (lambda buffer: torch.ones(4).int(), "dtype"),
            (lambda buffer: torch.ones(4, device="meta"), "is on meta"),
            (lambda buffer: torch.ones(4, requires_grad=True), "gradient"),
            (lambda buffer: torch.ones(1).expand(4), "expanded"),
            (lambda buffer: buffer[1:5], "overlaps"),
        ],
    )
    def test_a_wrong_one_is_refused(self, make, cause):
        buffer = torch.arange(6.0)
        with pytest.raises(tp.PadError, match=cause):
            tp.pad(buffer[:2], 1, out=make(buffer))
        assert buffer.tolist() == [0, 1, 2, 3, 4, 5]


def _without_storage(offset):
    tensor = torch.ones(8)[offset : offset + 2]
    tensor.untyped_storage().resize_(0)  # as sharded training does between uses
    return tensor


class _Misreported(torch.Tensor):
    dtype = torch.uint8


@pytest.mark.parametrize(
    "make",
    [
        lambda: None,
        lambda: np.ones(2),
        lambda: torch.ones(2, device="meta"),
        lambda: torch.ones(2).to_sparse(),
        lambda: _without_storage(0),
        lambda: _without_storage(3),
        lambda: torch.ones(2).as_subclass(_Misreported),
    ],
)
def test_the_extension_refuses_what_it_cannot_read_or_write(make):
    assert _native.try_pad_tensor(make(), 9, "edge", None, None, 0, False, None, 1) is None
    with pytest.raises((TypeError, ValueError, RuntimeError)):
        _native.sum_gradient(make(), (9,), (0,), ((0, -7),), ("edge",), (0,), False, 1)


@pytest.mark.parametrize(
    ("upstream", "shape", "order", "widths"),
    [
        (torch.ones(4), (3,), (0,), ((1, 1),)),
        (torch.ones(5), (3,), (1,), ((1, 1),)),
        (torch.ones(5), (-3,), (0,), ((4, 4),)),
        (torch.ones(5, 5), (3, 3), (0, 0), ((1, 1),)),
        (torch.ones(5), (3, 3), (0, 1), ((1, 1),)),
        (torch.ones(5).int(), (3,), (0,), ((1, 1),)),
        (torch.ones(5), (0,), (0,), ((2, 3),)),
    ],
)
def test_the_extension_checks_a_gradient(upstream, shape, order, widths):
    with pytest.raises((TypeError, ValueError)):
        _native.sum_gradient(upstream, shape, order, widths, "edge", 0, False, 1)


def test_the_profiler_names_our_kernels():
    leaf = torch.ones(3, 4, requires_grad=True)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        tp.pad(leaf, 1, "reflect").sum().backward()
        tp.windows(leaf, [[0, 0]], (2, 2))
        tp.pack(*tp.pad_batch([torch.ones(2), torch.ones(1)], return_mask=True))
    names = [event.name for event in profile.events() if event.name.startswith("tensorpad::")]
    jobs = ["pad", "pad_backward", "windows", "pad_batch", "pack"]
    assert names == [f"tensorpad::{job}" for job in jobs]
