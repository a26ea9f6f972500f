"""The Triton kernels, built for real GPUs by the path that a launch takes. Nothing is run."""

import os
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
if os.environ.get("TRITON_INTERPRET") == "1":
    pytest.skip("the interpreter compiles nothing", allow_module_level=True)

from triton.backends.compiler import GPUTarget  # noqa: E402

from support.torch_routes import pad_with  # noqa: E402
from tensorpad.backends.torch import gpu, gpu_plan  # noqa: E402
from tensorpad.backends.torch.memory import dense_of  # noqa: E402
from tensorpad.core.runs import AxisMap  # noqa: E402

TARGETS = {"sm_90": GPUTarget("cuda", 90, 32), "gfx942": GPUTarget("hip", "gfx942", 64)}
PLANES = ((0, 0), (0, 0), (1, 1), (1, 1))


@pytest.fixture
def build(request, monkeypatch):
    """Return a function that gives the built kernels of a pad and, for floats, of its gradient."""
    target = TARGETS[getattr(request, "param", "sm_90")]
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: target,
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    built = []
    for kernel in (gpu.pad_kernel, gpu.gradient_kernel):

        def only_build(*arguments, run=kernel.run, **keywords):
            built.append(run(*arguments, **keywords | {"warmup": True}))

        monkeypatch.setattr(kernel, "device_caches", defaultdict(kernel.create_binder))
        monkeypatch.setattr(kernel, "run", only_build)

    def build(tensor, spec, fill=None):
        built.clear()
        result = pad_with(gpu, tensor, spec, fill)
        if tensor.is_floating_point():
            gpu.gradient(result, spec.geometry, dense_of(tensor))
        return list(built)

    return build


def accesses(kernel, kind):
    """The sizes in bytes of a kernel's global loads ("ld") or stores ("st")."""
    found = re.findall(rf"\b{kind}\.global\S*?(?:\.v(\d))?\.b(\d+)", kernel.asm["ptx"])
    return {int(count or 1) * int(bits) // 8 for count, bits in found}


@pytest.mark.parametrize("build", TARGETS, indirect=True)
@pytest.mark.parametrize("wide", [False, True], ids=["32 bits", "64 bits"])
def test_every_rule_builds(build, wide):
    far = 2**40 if wide else 0
    widths = ((0, 0), (1, 1), (1, 1), (1, 1), (far + 1, -far), (0, 0))
    modes = ("constant", "constant", "constant", "edge", "reflect", "constant")
    spec = tp.PadSpec(widths, modes, interior=(0, 1, 0, 0, 0, 0))
    kernels = build(torch.empty(2, 2, 2, 2, 2, 8, dtype=torch.bfloat16), spec, list(range(8)))
    assert len(kernels) == 2
    for kernel in kernels:
        assert kernel.asm.get("cubin") or kernel.asm["hsaco"]
        assert "atomic" not in kernel.asm["ttir"]


def test_channels_last_moves_16_bytes_at_a_time(build):
    images = torch.empty(2, 32, 9, 9, dtype=torch.half, memory_format=torch.channels_last)
    for kernel in build(images, tp.PadSpec(PLANES, "reflect")):
        assert accesses(kernel, "ld") == accesses(kernel, "st") == {16}


@pytest.mark.parametrize("size", [14, 15])
def test_neighbouring_threads_take_neighbouring_columns(build, size):
    for kernel in build(torch.empty(3, 3, size, size), tp.PadSpec(PLANES, "reflect")):
        assert accesses(kernel, "st") == {4 if size % 2 else 16}
        layouts = re.findall(r"threadsPerWarp = \[(.*?)\]", kernel.asm["ttgir"])
        assert "1, 32, 1" in layouts
        assert not re.search(r"\b(div|rem)\.[su]\d", kernel.asm["ptx"])


def test_shapes_widths_and_fills_need_no_new_kernel(build):
    kernels = set()
    for batch in (2, 16, 17, 70_000):
        for size, width in ((2, 1), (4, 16), (16, 1), (10, 25)):
            for mode in ("reflect", "symmetric"):
                if batch * (size + 2 * width) ** 2 < 2**22:
                    spec = tp.PadSpec((width, width), (mode, "constant"), axes=(2, 1), rank=3)
                    kernels |= set(build(torch.empty(batch, size, size), spec, width))
    assert len(kernels) == 2  # a pad and a gradient; odd areas would add a pair with narrow stores


@pytest.mark.parametrize(("rows", "wide"), [(2**16 - 32, False), (2**16, True)])
def test_indices_widen_only_past_two_to_the_31(rows, wide):
    last = gpu_plan.Axis(AxisMap(2**15 - 2, 1, 1, "reflect"), 2**15, 1)
    assert gpu_plan.plan([gpu_plan.untouched(rows, 2**15 - 2), last], 1).variant.WIDE is wide
    assert gpu_plan.plan([gpu_plan.untouched(2, 2**31), last], 1).variant.WIDE  # a far-flung view


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
def test_division_by_multiplication_is_exact(value, number):
    divisor = gpu_plan._divisor(value)
    assert divisor.magic < 2**32
    for n in (number, 2**31 - 1, (2**31 - 1) // value * value - 1):
        assert n * divisor.magic >> divisor.shift == n // value
