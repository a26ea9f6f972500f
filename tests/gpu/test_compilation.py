"""The Triton kernels, built for real GPUs by the path that a launch takes. Nothing is run."""

import os
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest

import tensorpad as tp

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
if os.environ.get("TRITON_INTERPRET") == "1":
    pytest.skip("the interpreter compiles nothing", allow_module_level=True)

from triton.backends.compiler import GPUTarget  # noqa: E402

from support.torch_routes import pad_with  # noqa: E402
from tensorpad.backends.torch import gpu, gpu_launch  # noqa: E402
from tensorpad.backends.torch.gpu_kernels import gradient_kernel, pad_kernel  # noqa: E402
from tensorpad.backends.torch.memory import dense_of  # noqa: E402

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
    monkeypatch.setattr(gpu_launch.Launch, "__call__", lambda it, *_: built.append(it._compiled))
    monkeypatch.setattr(gpu_launch, "_compiled", {})
    for name in ("_pads", "_gradients"):
        monkeypatch.setattr(gpu, name, {})
    for kernel in (pad_kernel, gradient_kernel):
        monkeypatch.setattr(kernel, "device_caches", defaultdict(kernel.create_binder))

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


@pytest.mark.parametrize("build", TARGETS, indirect=True)
def test_the_interior_builds_and_assumes_nothing_of_its_arguments(build):
    (kernel,) = build(torch.empty(9, 256, dtype=torch.uint8), tp.PadSpec([(0, 0), (16, 16)]))
    assert not re.search(r"%\w+: \S+ \{tt\.(divisibility|pointer_range)", kernel.asm["ttir"])
    assert not kernel.metadata.shared
    if "ptx" in kernel.asm:
        assert (accesses(kernel, "ld"), accesses(kernel, "st")) == ({1, 4}, {1, 16})
        assert not re.search(r"\b(div|rem)\.[su]\d", kernel.asm["ptx"])


def test_channels_last_moves_16_bytes_at_a_time(build):
    images = torch.empty(2, 32, 9, 9, dtype=torch.half, memory_format=torch.channels_last)
    for kernel in build(images, tp.PadSpec(PLANES, "edge")):
        assert accesses(kernel, "ld") == accesses(kernel, "st") == {16}


def test_shapes_widths_and_fills_need_no_new_kernel(build):
    kernels = set()
    for batch in (32, 33, 7000):
        for size, width in ((2, 1), (4, 16), (16, 1), (11, 25)):
            for mode in ("reflect", "symmetric"):
                spec = tp.PadSpec((width, width), (mode, "constant"), axes=(2, 1), rank=3)
                kernels |= set(
                    build(torch.empty(batch, size, size, dtype=torch.int32), spec, width)
                )
    assert len(kernels) == 1
