"""`tp.pad` through Triton's compiler and launcher, with the PTX of each launch executed.

The stand-in for CUDA's driver needs a process of its own. Each new pattern of modes takes seconds
to compile, so the sweep over all of them runs only with `TENSORPAD_GPU_SWEEP` set to a count.
"""

import math
import os
import platform
import subprocess
import sys
import warnings
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support.gpu import ptx
from support.gpu.driver import StandIn
from support.strategies import specs

if platform.machine() != "x86_64":  # the PTX is the same on every host
    pytest.skip("the stand-in driver has been tried only on x86-64", allow_module_level=True)
torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

from support.gpu.sass import instructions  # noqa: E402
from tensorpad.backends.torch import gpu, gpu_jobs, gpu_launch, gpu_plan  # noqa: E402

IS_ALONE = os.environ.get("TENSORPAD_STAND_IN") == "1"
SWEEP = int(os.environ.get("TENSORPAD_GPU_SWEEP", "0"))
FEW = settings(max_examples=settings().max_examples // 8)
COLOUR = torch.tensor([1, 2, 3], dtype=torch.uint8)

if not IS_ALONE:

    def test_in_a_process_of_its_own():
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
        changes = {"TENSORPAD_STAND_IN": "1", "TRITON_INTERPRET": "0", "CUDA_VISIBLE_DEVICES": ""}
        subprocess.run(command, env=os.environ | changes, check=True)


@pytest.fixture(scope="module")
def stand_in():
    return StandIn()


@pytest.fixture
def forgetful(monkeypatch):
    for name in ("_calls", "_pads", "_gradients"):
        monkeypatch.setattr(gpu, name, {})
    monkeypatch.setattr(gpu_launch, "_compiled", {})


@contextmanager
def executing(stand_in):
    """Yield a list that grows with each launch, once that has run."""
    launches = []

    def execute(launched):
        target, *inputs = launched.tensors
        storages = [tensor.untyped_storage() for tensor in inputs]
        buffers = [ptx.Buffer(storage.data_ptr(), storage.nbytes()) for storage in storages]
        ptx.execute(launched, [ptx.Buffer(target.data_ptr(), target.nbytes, True), *buffers])
        launches.append(launched)

    with stand_in.routed(), stand_in.watched(execute), warnings.catch_warnings(action="error"):
        yield launches


def noise(shape, dtype, offset=0):
    """Its storage ends where it does. Floats are small whole numbers, whose sums are exact."""
    count, random = offset + math.prod(shape), torch.Generator().manual_seed(0)
    low, high = (-3, 4) if dtype.is_floating_point or dtype.is_complex else (0, 128)
    return torch.randint(low, high, (count,), generator=random).to(dtype)[offset:].view(shape)


def check(stand_in, tensor, *arguments, **keywords):
    """Compare a pad and any gradient with the CPU's, and return the launches."""
    tensor = tensor.detach().requires_grad_(tensor.is_floating_point() or tensor.is_complex())

    def both_ways():
        result = tp.pad(tensor, *arguments, **keywords)
        if not tensor.requires_grad:
            return [result]
        upstream = torch.empty_like(result).copy_(noise(result.shape, result.dtype))
        return [result, *torch.autograd.grad(result, tensor, upstream)]

    expected = both_ways()
    with executing(stand_in) as launches:
        actual = both_ways()
    for one, other in zip(actual, expected, strict=True):
        assert torch.equal(one, other)
        assert one.stride() == other.stride()
    return launches


def moves_words(launched):
    return any(part[0] for part in launched.plan.variant[0])


def widths(most, count):
    pair = st.tuples(st.integers(1, most), st.integers(1, most))
    return st.tuples(*[pair] * count)


class TestResults:
    __test__ = IS_ALONE

    @pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.int64])
    @FEW
    @given(st.integers(9, 20), st.integers(150, 400), st.integers(0, 17), widths(9, 1))
    def test_long_rows_at_any_alignment(self, stand_in, dtype, rows, length, offset, pairs):
        launches = check(stand_in, noise((rows, length), dtype, offset), pairs, "wrap", axes=[1])
        assert all(map(moves_words, launches))

    @FEW
    @given(st.integers(32, 300), st.integers(9, 14), st.integers(9, 14), widths(3, 2))
    def test_small_planes(self, stand_in, batch, height, width, pairs):
        planes = noise((batch, height, width), torch.float16)
        assert len(check(stand_in, planes, pairs, "reflect", axes=(1, 2))) == 2

    @pytest.mark.parametrize("fill", [200, COLOUR], ids=["grey", "colour"])
    @FEW
    @given(st.integers(32, 40), st.integers(50, 90), st.integers(0, 3), widths(4, 2))
    def test_pictures(self, stand_in, fill, height, width, offset, pairs):
        picture = noise((height, width, 3), torch.uint8, offset)
        assert moves_words(*check(stand_in, picture, pairs, axes=(0, 1), fill=fill))

    def test_groups_need_an_aligned_address(self, stand_in):
        for offset, group in ((0, 4), (1, 1), (4, 4)):
            (launched,) = check(stand_in, noise((9, 5, 8), torch.int32, offset), 2, "edge", axes=1)
            assert launched.plan.variant[1] == group

    def test_offsets_past_32_bits(self, stand_in):
        rows = torch.empty(2**32 + 300, dtype=torch.uint8).as_strided((9, 299), (2**29, 1), 1)
        rows.copy_(noise(rows.shape, rows.dtype))  # the other pages are never touched
        (launched,) = check(stand_in, rows, 3, "symmetric", axes=1)
        assert launched.plan.variant[2]

    def test_many_rounds_and_a_strided_view(self, stand_in, forgetful, monkeypatch):
        monkeypatch.setattr(gpu_plan, "_ROUND", 2)
        (launched,) = check(stand_in, noise((300, 82), torch.int16)[:, ::2], 3, "edge")
        assert launched.grid[1] > 1

    def test_a_wide_corner_is_summed_axis_by_axis_and_rounded_once(self, stand_in):
        x = torch.zeros(1, 1, dtype=torch.bfloat16, requires_grad=True)
        upstream = torch.zeros(41, 41, dtype=torch.bfloat16)
        upstream[0, 0], upstream[1, 0], upstream[0, 1] = 2048, 1, -2048
        with executing(stand_in) as launches:
            tp.pad(x, 20, "edge").backward(upstream)
        assert (x.grad.item(), len(launches)) == (1, 3)

    @pytest.mark.skipif(not SWEEP, reason="run by .ci/full gpu")
    @settings(max_examples=SWEEP or 1)
    @given(st.data())
    def test_any_pad(self, stand_in, data):
        sizes = st.lists(
            st.sampled_from([1, 2, 3, 8, 11, 16, 37, 140, 600]), min_size=1, max_size=4
        )
        shape = data.draw(sizes.filter(lambda shape: math.prod(shape) < 50_000))
        names = ["uint8", "int16", "float16", "bfloat16", "float32", "float64", "complex128"]
        dtype = getattr(torch, data.draw(st.sampled_from(names)))
        tensor = noise(shape, dtype, data.draw(st.sampled_from([0, 0, 1, 3])))
        cuts = st.sampled_from([slice(None), slice(None), slice(1, None), slice(None, None, 2)])
        tensor = tensor[tuple(data.draw(cuts) for _ in shape)]
        tensor = tensor.permute(data.draw(st.permutations(range(len(shape)))))
        spec = data.draw(specs(tuple(tensor.shape), max_width=5))
        fill_shape = [
            1 if a in spec.geometry.padded_axes else n for a, n in enumerate(tensor.shape)
        ]
        fill = data.draw(st.sampled_from([None, 7, noise(fill_shape, dtype)]))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(gpu_plan, "_INT32_LIMIT", data.draw(st.sampled_from([2**30, 0])))
            arguments = {"interior": spec.interior, "crop_first": spec.crop_first, "fill": fill}
            check(stand_in, tensor, spec.geometry.widths, spec.geometry.modes, **arguments)


class TestCost:
    __test__ = IS_ALONE

    @pytest.mark.parametrize(
        ("shape", "dtype", "axes", "keywords"),
        [
            ((2000, 300), torch.uint8, [1], {"mode": "wrap"}),
            ((2000, 300), torch.float16, [1], {"mode": "wrap"}),
            ((480, 640, 3), torch.uint8, [0, 1], {"fill": COLOUR}),
            ((4096, 7, 7), torch.float16, [1, 2], {"mode": "reflect"}),
        ],
    )
    def test_a_byte_takes_at_most_8_instructions(self, stand_in, shape, dtype, axes, keywords):
        x, launches = torch.empty(shape, dtype=dtype, requires_grad=dtype.is_floating_point), []
        with stand_in.routed(), stand_in.watched(launches.append):
            result = tp.pad(x, 1, axes=axes, **keywords)
            if x.requires_grad:
                result.backward(result.detach())
        for launched in launches:
            assert 1 < sum(instructions(launched)) / result.nbytes <= 8


@pytest.mark.usefixtures("forgetful")
class TestLaunches:
    __test__ = IS_ALONE
    ROWS = noise((9, 200), torch.uint8)

    def launch(self, stand_in):
        return check(stand_in, self.ROWS, 2, "wrap", axes=[1])[0]

    def test_each_call_takes_the_current_stream(self, stand_in, monkeypatch):
        for stream in (0, 0x7000, 0x8000):  # that of a graph's capture is one of them
            monkeypatch.setitem(stand_in.streams, 0, stream)
            assert self.launch(stand_in).stream == stream

    def test_each_device_loads_its_own_kernel(self, stand_in, monkeypatch):
        @contextmanager
        def device(index):
            before, stand_in.device = stand_in.device, stand_in.device if index < 0 else index
            yield
            stand_in.device = before

        first = self.launch(stand_in)
        gpu._calls.clear()
        monkeypatch.setattr(torch.cuda, "device", device)
        monkeypatch.setattr(gpu_jobs, "_device", lambda tensor: 1)
        monkeypatch.setitem(stand_in.streams, 1, 0x9000)
        for second in (self.launch(stand_in), self.launch(stand_in)):
            assert (second.device, second.stream, stand_in.device) == (1, 0x9000, 0)
            assert second.kernel is not first.kernel

    def test_a_profiler_that_comes_later_hears_of_launches(self, stand_in, monkeypatch):
        heard = []
        self.launch(stand_in)
        monkeypatch.setattr(triton.knobs.runtime, "launch_enter_hook", heard.append)
        self.launch(stand_in)
        assert [metadata.get()["name"] for metadata in heard] == ["pad_kernel"]

    def test_this_release_is_launched_directly_if_it_is_known(self, stand_in):
        self.launch(stand_in)
        ((_, direct),) = gpu_launch._compiled.values()
        assert (direct is not None) == gpu_launch._KNOWS_LAUNCHER

    @pytest.mark.parametrize("lack", ["version", "hooks", "compiled kernel"])
    def test_other_releases_take_slower_launches(self, stand_in, monkeypatch, lack):
        if lack == "compiled kernel":
            monkeypatch.delattr(triton.compiler.CompiledKernel, "__getitem__")
        else:
            monkeypatch.setattr(
                gpu_launch, "_HOOKS" if lack == "hooks" else "_KNOWS_LAUNCHER", None
            )
        self.launch(stand_in)
        ((compiled, direct),) = gpu_launch._compiled.values()
        assert (compiled is None, direct) == (lack == "compiled kernel", None)

    def test_a_remembered_call_tells_fills_apart_and_still_warns(self, stand_in):
        x = torch.ones(1, dtype=torch.float16)
        with executing(stand_in):
            for fill in (0.0, -0.0, 1, 0.0):
                assert repr(tp.pad(x, 1, fill=fill)[0].item()) == repr(float(fill))
            for _ in range(2):
                with pytest.warns(RuntimeWarning, match="overflow"):
                    tp.pad(x, 1, fill=1e9)

    def test_a_remembered_call_still_checks_out(self, stand_in):
        memory, x = torch.zeros(32, dtype=torch.half), torch.ones(8, dtype=torch.half)
        with executing(stand_in):
            out = tp.pad(x, 4, out=memory[:16])
            version = out._version
            assert tp.pad(x, 4, out=out) is out
            assert out._version > version
            with pytest.raises(tp.PadError, match="overlaps"):
                tp.pad(memory[8:16], 4, out=out)
            with pytest.raises(tp.PadError, match="gradient"):
                tp.pad(x.clone().requires_grad_(), 4, out=out)
            with pytest.raises(tp.PadError, match="shape"):
                tp.pad(x, 3, out=out)
            with torch.inference_mode():
                frozen = tp.pad(x, 4, out=out.clone())
            with pytest.raises(tp.PadError, match="inference"):
                tp.pad(x, 4, out=frozen)

    def test_odd_tensors_are_not_taken_for_plain_memory(self, stand_in):
        x = torch.ones(2, dtype=torch.half)
        with executing(stand_in):
            assert tp.pad(x, 1).tolist() == [0, 1, 1, 0]
            assert tp.pad(torch._neg_view(x), 1).tolist() == [0, -1, -1, 0]
            assert not tp.pad(torch._efficientzerotensor(2, dtype=torch.half), 1).any()
            with pytest.raises(tp.PadError, match="to_dense"):
                tp.pad(x.to_sparse(), 1)
            with pytest.raises(tp.PadError, match="overflows"):
                tp.pad(x, 2**62)
