"""Check the Triton kernels on a real GPU, then time them beside PyTorch, CuPy and a device copy.

The exit status is 1 if a check fails. `--rehearse` runs the same steps on tiny CPU tensors in
Triton's interpreter, leaving out what needs a GPU: it tests this script, and measures nothing.
"""

import argparse
import importlib.util
import math
import os
import random
import statistics
import sys
import timeit
import traceback
from functools import partial

if "--rehearse" in sys.argv:
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported

import numpy as np
import torch

import tensorpad as tp
from tensorpad.backends.torch import cpu, routes
from tensorpad.backends.torch.memory import dense_of
from tensorpad.core.fills import Fill

TORCH_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "edge": "replicate",
    "wrap": "circular",
}
MODES = (*TORCH_MODES, "symmetric")
DTYPES = (
    torch.uint8,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
    torch.complex128,
)
# Name, shape, dtype, memory format, the width on each axis after the second. All are 64 MB or more.
CASES = (
    ("images", (16, 64, 256, 256), torch.float32, torch.contiguous_format, 1),
    ("half images", (32, 64, 256, 256), torch.float16, torch.contiguous_format, 3),
    ("odd images", (32, 48, 201, 201), torch.float32, torch.contiguous_format, 2),
    ("channels-last", (32, 64, 256, 256), torch.bfloat16, torch.channels_last, 1),
    ("small planes", (512, 512, 14, 14), torch.float32, torch.contiguous_format, 1),
    ("volume", (1, 1, 384, 384, 384), torch.float32, torch.contiguous_format, 8),
    ("audio", (128, 1, 480_000), torch.float32, torch.contiguous_format, 200),
    ("bytes", (64, 3, 1080, 1920), torch.uint8, torch.contiguous_format, 16),
    ("64 MB", (4, 64, 256, 256), torch.float32, torch.contiguous_format, 1),
)
COPY_TARGET, TORCH_TARGET = 0.9, 1.5


def whole_numbers(shape, dtype, device="cpu"):
    """Values whose sums are exact in any order."""
    return torch.randint(0, 3, shape, dtype=torch.uint8, device=device).to(dtype)


def check_against_the_cpu(device, count):
    chance = random.Random(0)
    for _ in range(count):
        rank, dtype = chance.randint(1, 4), chance.choice(DTYPES)
        longest = round((2_000_000 if device == "cuda" else 200) ** (1 / rank))
        shape = [chance.choice([1, 3, 8, chance.randint(1, longest)]) for _ in range(rank)]
        order = chance.sample(range(rank), rank)
        tensor = torch.empty_permuted(shape, order, dtype=dtype).copy_(whole_numbers(shape, dtype))
        modes = [chance.choice(MODES) for _ in shape]
        widths = [chance.choice([(0, 0), (1, 2), (4, 4), (5, -1)]) for _ in shape]
        gaps = [chance.randint(0, 1) if mode == "constant" else 0 for mode in modes]
        spec = tp.PadSpec(widths, modes, interior=gaps)
        case = f"{spec} of {shape} in order {order}, {dtype}"
        expected = cpu.pad(tensor, spec.geometry, Fill((7,)))
        there = tensor.to(device).requires_grad_(dtype != torch.uint8)
        result = tp.pad(there, spec.replace(fill=7))
        assert torch.equal(result.detach().cpu(), expected), case
        if there.requires_grad:
            upstream = whole_numbers(result.shape, dtype)
            (sums,) = torch.autograd.grad(result, there, upstream.to(device))
            wanted = cpu.gradient(upstream, spec.geometry, dense_of(tensor))
            # The interpreter truncates to bfloat16, where a GPU rounds.
            assert torch.equal(sums.cpu(), wanted) or (device, dtype) == ("cpu", torch.bfloat16), (
                case
            )


def check_same_bits_every_run():
    x = torch.zeros(8, 16, 40, 40, device="cuda", requires_grad=True)
    result = tp.pad(x, 50, "reflect", axes=(2, 3))
    upstream = torch.randn_like(result)
    runs = [torch.autograd.grad(result, x, upstream, retain_graph=True)[0] for _ in range(5)]
    assert all(torch.equal(run, runs[0]) for run in runs)


def check_many_rows_and_64_bit_indices():
    row = (torch.arange(2**15, device="cuda") % 7).half()
    x = row.repeat(2**16 + 1, 1).requires_grad_()
    result = tp.pad(x, (1, 2), "wrap", axes=1)
    expected = torch.cat([row[-1:], row, row[:2]])
    assert all(bool((part == expected).all()) for part in result.detach().split(4096))
    (sums,) = torch.autograd.grad(result, x, result.detach())
    row[[0, 1, -1]] *= 2
    assert all(bool((part == row).all()) for part in sums.split(4096))


def check_one_launch_each_way():
    x = torch.zeros(4, 8, 30, 30, device="cuda", requires_grad=True)
    upstream = torch.ones(4, 8, 34, 34, device="cuda")

    def both():
        torch.autograd.grad(tp.pad(x, 2, ("edge", "constant"), axes=(2, 3), fill=3), x, upstream)
        torch.cuda.synchronize()

    both()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        both()
    names = [e.name for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    assert names == ["pad_kernel", "gradient_kernel"], names


def check_capture_in_a_graph():
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        x = torch.zeros(3, 9, 9, device="cuda", requires_grad=True)
        colour = torch.ones(3, 1, 1, device="cuda")

    def step(x, colour):
        inner = tp.pad(x, 2, ("reflect", "constant"), axes=(1, 2), fill=5)
        outer = tp.pad(inner, 1, axes=(1, 2), fill=colour)
        return outer.detach(), torch.autograd.grad(outer, x, outer.detach())[0]

    with torch.cuda.stream(stream):
        step(x, colour)  # compiles
    with torch.cuda.graph(graph, stream=stream):
        results = step(x, colour)
    x.detach().copy_(whole_numbers(x.shape, x.dtype))
    colour.fill_(4)
    graph.replay()
    expected = step(x.detach().cpu().requires_grad_(), colour.cpu())
    assert all(torch.equal(a.cpu(), b) for a, b in zip(results, expected, strict=True))


def check_cupy_on_its_streams():
    import cupy

    from tensorpad.backends.cupy import _has_kernel

    assert _has_kernel(cupy.cuda.Device().id)
    for stream in (cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)):
        with stream:
            for mode in MODES:
                array = cupy.zeros((4096, 4096), "float32")
                for _ in range(50):  # queue work, so that the stream is busy when the pad starts
                    array += cupy.arange(4096, dtype="float32")
                for view in (array, array.T, array[::-1]):
                    result = tp.pad(view, (3, 5), mode)
                    assert type(result) is cupy.ndarray
                    assert np.array_equal(result.get(), np.pad(view.get(), (3, 5), mode)), mode


def seconds(call, device):
    """Return the GPU's time for a call, as the best of five rounds."""
    call()  # compiles
    if device != "cuda":
        return timeit.timeit(call, number=1)
    repeats, best = 20, math.inf
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(5):
        torch.cuda._sleep(30_000_000)  # keep the GPU busy while the host queues the calls
        start.record()
        for _ in range(repeats):
            call()
        stop.record()
        stop.synchronize()
        best = min(best, start.elapsed_time(stop) / 1e3 / repeats)
    return best


def time_each(calls, device):
    times = {}
    for who, call in calls.items():
        try:
            times[who] = seconds(call, device)
        except Exception as refusal:  # the peers raise many kinds of error for unsupported pads
            if who == "ours":
                raise
            print(f"  ({who} is skipped: {type(refusal).__name__})")
    return times


def report_host_time(device):
    """Print the CPU time that a call takes to launch its kernel. It dominates on small tensors."""
    x, count = torch.zeros(1, 3, 8, 8, device=device), 2000 if device == "cuda" else 1
    for who, call in {
        "ours": partial(tp.pad, x, 1, "reflect", axes=(2, 3)),
        "F.pad": partial(torch.nn.functional.pad, x, (1, 1, 1, 1), "reflect"),
    }.items():
        best = min(timeit.repeat(call, number=count, repeat=3)) / count
        print(f"host time of a small call, us: {who} {best * 1e6:.1f}")


def backward_of(pad, tensor):
    leaf = tensor.detach().requires_grad_()
    result = pad(leaf)
    return partial(torch.autograd.grad, result, leaf, torch.ones_like(result), retain_graph=True)


def contenders(tensor, width, mode, with_compile):
    """Return the calls of the forward pass and those of the backward pass, by name."""
    widths = ((0, 0), (0, 0), *[(width, width)] * (tensor.ndim - 2))
    pads = {"ours": lambda x: tp.pad(x, widths, mode)}
    if mode in TORCH_MODES:
        flat, their_mode = [width] * (2 * tensor.ndim - 4), TORCH_MODES[mode]
        pads["F.pad"] = lambda x: torch.nn.functional.pad(x, flat, their_mode)
        assert torch.equal(pads["ours"](tensor[:2]), pads["F.pad"](tensor[:2]))
    half = (tensor.nbytes + pads["ours"](tensor).nbytes) // 2
    source, target = torch.zeros(2, half // 256 * 256, dtype=torch.uint8, device=tensor.device)
    copy = {"copy": partial(target.copy_, source)}
    backward = {}
    if tensor.is_floating_point():
        backward = {name: backward_of(pad, tensor) for name, pad in pads.items()} | copy
    if with_compile and "F.pad" in pads:
        torch.compiler.reset()
        pads["compile"] = torch.compile(pads["F.pad"], dynamic=False)
    forward = {name: partial(pad, tensor) for name, pad in pads.items()} | copy
    if tensor.is_cuda and tensor.dtype != torch.bfloat16 and importlib.util.find_spec("cupy"):
        import cupy

        forward["cupy.pad"] = partial(cupy.pad, cupy.from_dlpack(tensor), widths, mode)
    return {"forward": forward, "backward": backward}


def run_timings(device, with_compile):
    ratios = {}
    for name, shape, dtype, memory_format, width in CASES if device == "cuda" else CASES[3::4]:
        if device != "cuda":
            shape, width = [min(size, 3) for size in shape], 1
        tensor = whole_numbers(shape, dtype, device).contiguous(memory_format=memory_format)
        for mode in MODES:
            for way, calls in contenders(tensor, width, mode, with_compile).items():
                times = time_each(calls, device)
                if not times:
                    continue
                cells = "  ".join(f"{who} {value * 1e6:.0f}" for who, value in times.items())
                print(f"{name:<14} {mode:<10} {way:<9} us: {cells}", flush=True)
                rivals = {"copy", "F.pad"} if mode != "constant" else {"copy"}
                for who in rivals & times.keys():
                    ratios.setdefault((way, who), {})[f"{name}, {mode}"] = (
                        times[who] / times["ours"]
                    )
    for (way, who), lead in sorted(ratios.items()):
        worst, target = min(lead, key=lead.get), COPY_TARGET if who == "copy" else TORCH_TARGET
        print(
            f"{way}: {statistics.geometric_mean(lead.values()):.2f}x the speed of {who} "
            f"(geometric mean; target {target}), least {lead[worst]:.2f}x on {worst}"
        )


def run_checks(device):
    """Run every check, even after a failure, and return whether all passed."""
    checks = [partial(check_against_the_cpu, device, 80 if device == "cuda" else 4)]
    if device == "cuda":
        checks += [check_same_bits_every_run, check_one_launch_each_way, check_capture_in_a_graph]
        if torch.cuda.mem_get_info()[0] > 16 << 30:
            checks.append(check_many_rows_and_64_bit_indices)
        else:
            print("skipped: 64-bit indices, which need 16 GB")
        if importlib.util.find_spec("cupy"):
            checks.append(check_cupy_on_its_streams)
        else:
            print("skipped: CuPy, which is not installed")
    passed = True
    for check in checks:
        name = getattr(check, "func", check).__name__
        try:
            check()
        except Exception:
            passed = False
            print(f"FAILED: {name}\n{traceback.format_exc()}", flush=True)
        else:
            print(f"passed: {name}", flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="run without a GPU")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    device = "cpu" if options.rehearse else "cuda"
    if options.rehearse:
        from tensorpad.backends.torch import gpu, tensors

        routes.cpu, tensors.try_pad_tensor = gpu, lambda *_: None
    elif not torch.cuda.is_available() or routes.gpu_kernels(torch.cuda.current_device()) is None:
        parser.error("it needs a GPU that PyTorch and Triton can use; try --rehearse")
    else:
        triton = importlib.import_module("triton")
        print(
            torch.cuda.get_device_name(), "torch", torch.__version__, "Triton", triton.__version__
        )
    torch.manual_seed(0)
    passed = run_checks(device)
    run_timings(device, with_compile=not (options.rehearse or options.no_compile))
    report_host_time(device)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
