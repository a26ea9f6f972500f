"""The Triton kernels against the CPU's results: on a GPU, or else in Triton's interpreter.

Triton chooses its interpreter when it is imported, so that run needs a process of its own.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same
from support.strategies import MODES, counting, shapes, specs

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

from support.torch_routes import pad_with  # noqa: E402
from tensorpad.backends import cupy  # noqa: E402
from tensorpad.backends.torch import cpu, gpu, gpu_plan, routes, tensors  # noqa: E402
from tensorpad.backends.torch.gpu_launch import Launch  # noqa: E402
from tensorpad.backends.torch.memory import dense_of  # noqa: E402
from tensorpad.core.fills import Fill  # noqa: E402

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"
CAN_RUN = INTERPRETED or torch.cuda.is_available()

if not CAN_RUN:

    def test_in_the_interpreter():
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
        subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


def on_device(tensor):
    """A copy with the same strides and offset, dense or not."""
    stored = torch.empty(0, dtype=tensor.dtype, device=DEVICE)
    storage = tensor.untyped_storage().to(device=DEVICE)
    return stored.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def noise(shape, dtype, order=None):
    tensor = torch.empty_permuted(shape, order or list(range(len(shape))), dtype=dtype)
    return tensor.copy_(torch.randint(-3, 4, shape, generator=torch.manual_seed(0)))


def check_both_ways(tensor, spec, fill=None, same_order=True):
    expected = pad_with(cpu, tensor, spec, fill)
    actual = pad_with(gpu, on_device(tensor), spec, fill)
    assert_same(*(x.cpu().flatten().clone().view(torch.uint8) for x in (actual, expected)))
    assert actual.stride() == expected.stride()
    if (
        tensor.dtype in (torch.float16, torch.float32, torch.float64)
        and spec.rank
        and actual.numel()
    ):
        source, upstream = dense_of(tensor), noise(actual.shape, tensor.dtype)
        upstream = torch.empty_like(expected).copy_(upstream) if same_order else upstream
        sums = gpu.gradient(on_device(upstream), spec.geometry, source)
        assert torch.equal(sums.cpu(), cpu.gradient(upstream, spec.geometry, source))


class TestKernels:
    __test__ = CAN_RUN

    @pytest.fixture(autouse=True)
    def forget_plans(self, monkeypatch):
        for name in ("_calls", "_pads", "_gradients"):
            monkeypatch.setattr(gpu, name, {})

    @pytest.fixture
    def public(self, monkeypatch):
        """Send `tp.pad` to the kernels, and return a list that grows with each launch."""
        launches, launch = [], Launch.__call__
        monkeypatch.setattr(Launch, "__call__", lambda *all: (launches.append(all), launch(*all)))
        if INTERPRETED:
            monkeypatch.setattr(routes, "cpu", gpu)
            monkeypatch.setattr(tensors, "try_pad_tensor", lambda *_: None)
        return launches

    @settings(max_examples=settings().max_examples // 4)  # the interpreter is slow
    @given(st.data(), st.sampled_from([torch.int8, torch.float16, torch.float32, torch.complex128]))
    def test_any_pad(self, data, dtype):
        shape = data.draw(shapes(max_rank=3))
        order = data.draw(st.permutations(range(len(shape))))
        tensor = torch.empty_permuted(shape, order, dtype=dtype).copy_(
            torch.tensor(counting(shape))
        )
        check_both_ways(tensor, data.draw(specs(shape, max_width=5)), 9, data.draw(st.booleans()))

    @pytest.mark.parametrize(
        ("mode", "wide"),
        [*((mode, False) for mode in MODES), ("constant", True), ("reflect", True)],
    )
    @pytest.mark.parametrize(
        ("shape", "widths"),
        [
            ((11, 5, 4), ((0, 0), (1, 2), (2, -1))),  # a sweep, whose last block steps back
            ((2, 150), ((1, 0), (-2, 1))),  # an interior
            ((3, 5, 16), ((0, 0), (6, 1), (0, 0))),  # groups
        ],
    )
    def test_each_kind_of_part(self, shape, widths, mode, wide, monkeypatch):
        if wide:
            monkeypatch.setattr(gpu_plan, "_INT32_LIMIT", 0)
        check_both_ways(torch.tensor(counting(shape)), tp.PadSpec(widths, mode), -1)

    @pytest.mark.parametrize("mode", MODES)
    def test_views_and_windows_far_from_the_data(self, mode):
        tensor = torch.tensor(counting((4, 9, 12)))
        check_both_ways(tensor[1:, ::2, 1:9], tp.PadSpec(((0, 0), (1, 1), (0, 0)), mode))
        check_both_ways(tensor[0, 0].expand(3, -1), tp.PadSpec(((1, 0), (4, 4)), mode))
        check_both_ways(tensor[0], tp.PadSpec(((-2, 3), (4, -4)), mode, crop_first=True))
        for far in (2**31 - 5, 2**40):
            check_both_ways(tensor[0, 0], tp.PadSpec([(far, -far)], mode))
            check_both_ways(tensor[0, 0], tp.PadSpec([(-far, far)], mode))

    @pytest.mark.parametrize(
        ("dtype", "fill"),
        [
            (torch.bool, True),
            (torch.uint8, 200),
            (torch.float8_e4m3fn, 0.3),
            (torch.bfloat16, -0.0),
            (torch.bfloat16, 0.0),
            (torch.int64, 2**63 - 1),
            (torch.uint64, 2**64 - 1),
            (torch.float64, np.nan),
            (torch.complex64, 1 - 2j),
            (torch.complex128, 1 - 2j),
            (torch.int16, np.int16(1)),
        ],
    )
    def test_dtypes_and_their_fills(self, dtype, fill):
        bits = torch.randint(0, 2, (3, 16 * dtype.itemsize), dtype=torch.uint8)
        for widths in (((1, 2), (0, 0)), ((0, 0), (1, 2))):
            check_both_ways(bits.view(dtype), tp.PadSpec(widths), fill)

    @pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.complex128])
    @pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
    @pytest.mark.parametrize("fill_shape", [(8, 1), (5, 1, 1), (5, 8, 1)])
    def test_a_fill_per_channel(self, dtype, order, fill_shape):
        spec = tp.PadSpec(((0, 0), (0, 0), (1, 2)), interior=(0, 0, 1))
        check_both_ways(noise((5, 8, 3), dtype, order), spec, counting(fill_shape).tolist())

    @pytest.mark.parametrize(
        "dtype", [torch.float16, torch.bfloat16, torch.complex64, torch.complex128]
    )
    def test_a_gradient_is_summed_in_float32_or_wider(self, dtype):
        upstream = torch.tensor([2048, 1, 1, -2048, 5]).to(dtype) * (1j if dtype.is_complex else 1)
        spec, source = tp.PadSpec([(3, 0)], "edge"), dense_of(torch.ones(2))
        assert gpu.gradient(upstream.to(DEVICE), spec.geometry, source).abs().tolist() == [2, 5]

    def test_a_pad_and_its_backward_are_one_launch_each(self, public):
        x = torch.zeros(3, device=DEVICE, requires_grad=True)
        tp.pad(x, 2, "reflect").backward(torch.ones(7, device=DEVICE))
        assert (x.grad.tolist(), len(public)) == ([2, 3, 2], 2)

    def test_autograd_of_a_fill_and_of_every_order(self, public):
        def pad(x, fill):
            return tp.pad(x, (2, 1), ("symmetric", "constant"), fill=fill)

        inputs = [noise(s, torch.float64).to(DEVICE).requires_grad_() for s in ((2, 2), ())]
        assert torch.autograd.gradcheck(pad, inputs, check_forward_ad=True, fast_mode=True)
        assert torch.autograd.gradgradcheck(pad, inputs, fast_mode=True)
        assert public

    def test_out_and_the_pads_that_operators_take_over(self, public):
        x, buffer = torch.tensor([1, 2], device=DEVICE), torch.full((4, 2), 7, device=DEVICE)
        assert tp.pad(x, 1, "empty", out=buffer[:, 0]).tolist() == [7, 1, 2, 7]
        tp.pad(x, 1, "wrap", out=buffer[:, 1])
        assert buffer.T.tolist() == [[7, 1, 2, 7], [2, 1, 2, 1]]
        assert tp.pad(x[:, None], (0, 1), axes=1, out=buffer[:2].T).tolist() == [[1, 0], [2, 0]]
        assert tp.pad(x, 1, constant_values=(8, 9)).tolist() == [8, 1, 2, 9]
        mixed = tp.pad(x[None], (1, 0), ("constant", "empty"), fill=5)
        assert mixed.tolist() == [[0, 5, 5], [0, 1, 2]]
        with pytest.raises(tp.PadError, match="does not fit"):
            tp.pad(x, 1, fill=0.5)
        with pytest.raises(tp.PadError, match="which is padded"):
            tp.pad(x, 1, fill=(1, 2))

    def test_a_fill_may_lie_in_out(self, public):
        out = torch.arange(3 * 256, device=DEVICE).view(3, -1)
        tp.pad(out.new_zeros(3, 2), 127, axes=1, fill=out[0, 1:4, None], out=out)
        assert out[:, -1].tolist() == [1, 2, 3]

    @pytest.mark.parametrize("fill", [None, 3, np.float32(3), (1, 2, 3)])
    def test_the_bridge_to_cupy(self, fill, public, monkeypatch):
        """Without a GPU, NumPy stands in: CuPy has its interface, DLPack included."""
        xp = np if INTERPRETED else pytest.importorskip("cupy", reason="needs a GPU")
        if INTERPRETED:
            monkeypatch.setattr(cupy, "_DLPACK_GPUS", (1,))
            monkeypatch.setattr(cupy, "_NO_WAIT", None)
        backend = cupy.CupyBackend(np, (np.ndarray,)) if INTERPRETED else cupy.BACKEND
        array = np.asfortranarray(counting((4, 5, 3)))
        spec = tp.PadSpec(((1, 2), (3, 0), (0, 0)), ("reflect", "constant", "constant"))
        expected = tp.pad(array, spec.replace(fill=fill))
        for out in (None, xp.empty(expected.shape, "f"), xp.empty(expected.shape, "f")[::-1]):
            there, geometry = xp.asarray(array), spec.geometry
            checked = backend.checked_fill(Fill((fill,)), there, geometry)
            result = backend.move_with_kernel(there, geometry, checked, out)
            assert result.tolist() == expected.tolist()
            assert result.flags.f_contiguous if out is None else result is out
        assert len(public) == 3
        assert not cupy._can_share(xp.asarray(array)[::-1])
