"""A pad means the same under autocast, in a subclass, on a mesh, and in another PyTorch."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorpad as tp

torch = pytest.importorskip("torch")

from support import tracers  # noqa: E402


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


ROUTES = {
    "eager": lambda function, x: function(x),
    "compiled": lambda function, x: torch.compile(function, backend="aot_eager", fullgraph=True)(x),
    "exported": lambda function, x: torch.export.export(tracers.module(function), (x,)).module()(x),
    "traced": lambda function, x: torch.jit.trace(function, x)(x),
    "vmap": lambda function, x: torch.func.vmap(function)(x[None])[0],
}


@pytest.fixture(params=ROUTES)
def route(request):
    torch._dynamo.reset()
    return ROUTES[request.param]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_fill_has_one_value_on_every_route(route, dtype):
    step = torch.finfo(dtype).eps
    near_a_tie = 1 + step / 2 + 2**-30  # through float32, it would become one and round down
    forms = [
        near_a_tie,
        [near_a_tie],
        np.float64(near_a_tie),
        torch.tensor(near_a_tie, dtype=float),
    ]

    def pads(x):
        sides = tp.pad(x, {0: 1}, constant_values=(near_a_tie, 0))
        return torch.stack([sides, *[tp.pad(x, {0: 1}, fill=fill) for fill in forms]])

    assert route(pads, torch.zeros(2, 1, dtype=dtype))[:, 0, 0].tolist() == [1 + step] * 5


@pytest.mark.parametrize(
    "fill", [1000.0, [1000.0], torch.tensor(1000.0), np.float32(1000)], ids=type
)
@pytest.mark.parametrize("dtype", [torch.float8_e4m3fnuz, torch.float8_e4m3fn])
def test_an_8_bit_float_takes_no_fill_that_it_would_lose(dtype, fill):
    x = torch.zeros(1, 1, dtype=dtype)
    with pytest.raises(tp.PadError, match="does not fit"):
        tp.pad(x, {0: 1}, fill=fill)
    with pytest.raises(tp.PadError, match="does not fit"):
        tp.pad_batch([x], shape=(2, 1), fill=fill)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("mode", ["reflect", "mean"])
def test_autocast_changes_nothing(route, mode):
    if route is ROUTES["traced"]:
        pytest.skip("TorchScript applies autocast to any graph that it runs")

    def pads(x):
        return tp.pad_batch([tp.pad(x, 1, mode), tp.pad(x, 1, fill=[x[0]])], mode)

    x = torch.tensor([1.0, 2, 6], dtype=torch.half)
    with torch.autocast("cpu", torch.bfloat16):
        result = route(pads, x)
    assert (result.dtype, result.tolist()) == (torch.half, pads(x).tolist())


def test_no_array_that_overlaps_itself_is_written():
    memory = torch.zeros(8)
    windows = memory.unfold(0, 4, 1)
    for mode in "edge", "mean":
        with pytest.raises(tp.PadError, match="overlap each other"):
            tp.pad(torch.ones(3, 2), 1, mode, out=windows)
        with pytest.raises(tp.PadError, match="overlap each other"):
            tp.fill_border(windows, 1, mode)
    assert not memory.any()


@pytest.mark.parametrize("mode", ["constant", "mean"])
def test_a_tensor_too_large_is_a_memory_error(mode):
    with pytest.raises(MemoryError):
        tp.pad(torch.ones(1), 2**55, mode)
    with pytest.raises(MemoryError):
        tp.pad_batch([torch.ones(1)], mode, shape=2**55)


@pytest.mark.parametrize("fill", [torch.ones((), requires_grad=True), torch.ones(()).bfloat16()])
def test_a_spec_refuses_a_fill_that_it_cannot_hold(fill):
    with pytest.raises(tp.PadError, match="a PadSpec holds plain values"):
        tp.PadSpec([(1, 1)], fill=fill)


def test_metadata_that_a_pad_would_falsify_is_dropped_with_a_warning():
    meta_tensor = pytest.importorskip("monai.data").MetaTensor
    scans = [meta_tensor(torch.ones(1, size, 2, 2), torch.eye(4) * size) for size in (2, 3)]
    for call in (
        lambda: tp.pad(scans[0], 1),
        lambda: tp.unpad(scans[1], {1: 1}),
        lambda: tp.pad_to_multiple(scans[0], 4),
        lambda: tp.pad_batch(scans),
        lambda: tp.dialects.torch.pad(scans[0], (1, 1)),
    ):
        with pytest.warns(UserWarning, match="metadata of a MetaTensor") as caught:
            assert type(call()) is torch.Tensor
        assert caught[0].filename == __file__
    assert type(tp.pad(torch.ones(1), 1, fill=scans[0].min())) is torch.Tensor


@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs torch.distributed")
def test_a_tensor_that_two_processes_share(tmp_path):
    script, store = Path(__file__).with_name("on_a_mesh.py"), (tmp_path / "store").as_uri()
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    commands = [[sys.executable, script, rank, store] for rank in "01"]
    processes = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        assert [process.wait(120) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize(
    "names",
    [
        "torch.Tensor.__dlpack_c_exchange_api__",
        "torch._C._has_storage, torch._C._is_torch_function_mode_enabled",
    ],
)
def test_standard_operators_serve_where_pytorch_lacks_a_name(names):
    run(f"""
import torch
del {names}
import tensorpad as tp
x = torch.tensor([1.0, 2, 3], requires_grad=True)
padded = tp.pad(x, 2, "reflect")
padded.sum().backward()
assert (padded.tolist(), x.grad.tolist()) == ([3, 2, 1, 2, 3, 2, 1], [2, 3, 2])
x = x.detach()
assert tp.pad(x, 1, fill=[5], out=torch.empty(5)).tolist() == [5, 1, 2, 3, 5]
assert tp.pad_batch([x, x[:1]], fill=9).tolist() == [[1, 2, 3], [1, 9, 9]]
assert tp.fill_border(x, 1, "edge").tolist() == [2, 2, 2]
""")
