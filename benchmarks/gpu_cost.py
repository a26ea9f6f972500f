"""The two costs of a GPU pad that can be measured without a GPU: host time and instructions.

CPU tensors go through Triton's compiler and launcher into a stand-in for CUDA's driver. It needs
Triton and a C compiler. Host time leaves out the real driver's own, and has PyTorch's CPU allocator
in place of the GPU's. Instructions are those of sm_90, summed over all threads.
"""

import argparse
import math
import random
import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from tables import duration, note, print_table

import tensorpad as tp
from tensorpad.backends.torch import gpu_plan

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.gpu.driver import StandIn
from support.gpu.sass import instructions

DTYPES = (torch.uint8, torch.float16, torch.float32, torch.float64)
ROUNDS, CALLS = 100, 50
COLOUR = "colour"
EVERYTHING = (...,)
# Name, shape in memory order, the part of it that is padded, the padded axes, width, mode.
CASES = (
    ("planes 56x56", (8192, 56, 56), EVERYTHING, (1, 2), 1, "reflect"),
    ("planes 56x56", (8192, 56, 56), EVERYTHING, (1, 2), 1, "constant"),
    ("planes 14x14", (65536, 14, 14), EVERYTHING, (1, 2), 1, "reflect"),
    ("planes 7x7", (262144, 7, 7), EVERYTHING, (1, 2), 1, "reflect"),
    ("planes 224x224", (768, 224, 224), EVERYTHING, (1, 2), 4, "reflect"),
    ("planes 224x224", (768, 224, 224), EVERYTHING, (1, 2), 16, "edge"),
    ("planes 224x224", (768, 224, 224), EVERYTHING, (1, 2), 64, "edge"),
    ("planes 56x56", (2048, 56, 56), EVERYTHING, (1, 2), 16, "edge"),
    ("planes 56x56", (2048, 56, 56), EVERYTHING, (1, 2), 64, "edge"),
    ("channels-last 128", (64, 56, 56, 128), EVERYTHING, (1, 2), 1, "reflect"),
    ("channels-last 3", (256, 224, 224, 3), EVERYTHING, (1, 2), 4, "reflect"),
    ("photo", (4320, 7680, 3), EVERYTHING, (0, 1), 16, "reflect"),
    ("photo", (4320, 7680, 3), EVERYTHING, (0, 1), 3, "constant"),
    ("photo", (4320, 7680, 3), EVERYTHING, (0, 1), 16, COLOUR),
    ("letterbox", (32, 360, 640, 3), EVERYTHING, (1,), 140, COLOUR),
    ("volume", (96, 96, 96), EVERYTHING, (0, 1, 2), 2, "wrap"),
    ("audio", (64, 480_000), EVERYTHING, (1,), 200, "reflect"),
    ("one row", (32_000_001,), EVERYTHING, (0,), 200, "reflect"),
    ("short rows", (2_000_000, 5), EVERYTHING, (0, 1), 2, "symmetric"),
    ("tokens", (32, 1000, 1024), EVERYTHING, (1,), 12, "constant"),
    ("cropped view", (256, 16, 40, 40), (..., slice(3, 35), slice(5, 36)), (2, 3), 2, "reflect"),
    ("every other column", (48, 512, 1024), (..., slice(None, None, 2)), (1, 2), 3, "edge"),
)


def drawn_cases(seed, count):
    """Pads of about four million elements, in random shapes."""
    chance = random.Random(seed)
    for _ in range(count):
        rank = chance.randint(1, 3)
        sides = [round(2 ** chance.uniform(2.5, 19 / rank)) for _ in range(rank)]
        channels = chance.choice([[], [], [3], [chance.randint(2, 64)]])
        batch = 2**22 // torch.Size(sides + channels).numel() + 1
        width = chance.randint(1, min(min(sides) // 3, 16))
        mode = chance.choice(["constant", "edge", "reflect", "symmetric", "wrap"])
        shape = batch, *sides, *channels
        yield "x".join(map(str, shape)), shape, EVERYTHING, tuple(range(1, rank + 1)), width, mode


def per_byte(stand_in, call, size):
    launches = []
    with stand_in.watched(launches.append):
        call()
    counts = [instructions(launched) for launched in launches]
    interior, border = (sum(column) / size for column in zip(*counts, strict=True))
    return f"{interior:5.1f} +{border:5.1f} ={interior + border:5.1f}"


def report_instructions(stand_in, cases, dtypes):
    print("Instructions per byte of the padded array, as interior + border = all. The last column")
    print("divides the backward pass by the bytes of the input's gradient instead.")
    print(f"{'':<46}{'forward':>19}{'backward':>22}")
    for name, shape, view, axes, width, mode in cases:
        for dtype in dtypes:
            x = torch.empty(shape, dtype=dtype)[view].requires_grad_(dtype.is_floating_point)
            fill = torch.ones(shape[-1], dtype=dtype) if mode == COLOUR else None
            pad = partial(
                tp.pad, x, width, mode if fill is None else "constant", axes=axes, fill=fill
            )
            y = pad()
            cells = [per_byte(stand_in, pad, y.nbytes)]
            if x.requires_grad:
                backward = partial(
                    torch.autograd.grad, y, x, torch.empty_like(y), retain_graph=True
                )
                cells.append(per_byte(stand_in, backward, y.nbytes))
                cells.append(f"{float(cells[1].partition('=')[2]) * y.nbytes / x.nbytes:5.1f}")
            label = f"{name}, {mode} {width}"
            print(f"{label:<38}{str(dtype)[6:]:<8}{'   '.join(cells)}", flush=True)


def report_host_time():
    planes, image = torch.empty(4, 8, 14, 14), torch.empty(32, 200, 3, dtype=torch.uint8)
    colour, leaf = image[0, 0].clone(), planes.clone().requires_grad_()
    out, memory = torch.empty(4, 8, 16, 16), torch.empty(2**20)

    def reflect(x, out=None):
        return tp.pad(x, 1, "reflect", axes=(-2, -1), out=out)

    def repeated(tensor):
        return [tensor] * (ROUNDS * CALLS)

    def each_new(shape_of):
        shapes = [shape_of(number) for number in range(ROUNDS * CALLS)]
        random.Random(0).shuffle(shapes)
        return [memory[: math.prod(shape)].view(shape) for shape in shapes]

    cases = {
        "A repeated shape": (reflect, repeated(planes)),
        "A repeated shape, with long rows": (reflect, repeated(torch.empty(40, 4, 200))),
        "A repeated shape, with a number as the fill": (
            lambda x: tp.pad(x, 1, axes=(2, 3), fill=-2.5),
            repeated(planes),
        ),
        "A repeated shape, with a tensor as the fill": (
            lambda x: tp.pad(x, 2, axes=(0, 1), fill=colour),
            repeated(image),
        ),
        "A repeated shape, with `out=`": (lambda x: reflect(x, out), repeated(planes)),
        "A repeated shape, recorded by autograd": (reflect, repeated(leaf)),
        "A new shape: rows": (
            lambda x: tp.pad(x, 200, "reflect", axes=1),
            each_new(lambda n: (8, 600 + n)),
        ),
        "A new shape: small planes": (
            reflect,
            each_new(lambda n: (4, 8, 10 + n // 100, 10 + n % 100)),
        ),
        "A new shape: long rows": (reflect, each_new(lambda n: (32, 10 + n // 100, 200 + n % 100))),
        "A new shape: one picture": (
            lambda x: tp.pad(x, 3, axes=(0, 1)),
            each_new(lambda n: (200 + n // 100, 300 + n % 100, 3)),
        ),
    }
    best = dict.fromkeys(cases, math.inf)
    for first in range(0, ROUNDS * CALLS, CALLS):  # interleaved, so noise hits all cases alike
        for name, (call, tensors) in cases.items():
            start = time.thread_time()
            for tensor in tensors[first : first + CALLS]:
                call(tensor)
            best[name] = min(best[name], (time.thread_time() - start) / CALLS)
    rows = []
    for kind in "A repeated shape", "A new shape":
        times = {name: seconds for name, seconds in best.items() if name.startswith(kind)}
        note("\n".join(f"{duration(seconds):>7} {name}" for name, seconds in times.items()))
        rows.append(
            (kind, len(times), duration(min(times.values())), duration(max(times.values())))
        )
    print_table(("Call", "Cases", "Least host time", "Most"), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["host", "instructions"])
    parser.add_argument("--wide", action="store_true", help="use 64-bit indices at every size")
    parser.add_argument("--seed", type=int, help="count on 30 random shapes instead")
    parser.add_argument("--bytes", type=int, nargs="+", default=[1, 2, 4], help="element sizes")
    options = parser.parse_args()
    torch.set_num_threads(1)
    stand_in = StandIn()
    widened = patch.object(gpu_plan, "_INT32_LIMIT", 0) if options.wide else nullcontext()
    with stand_in.routed(), widened:
        if options.only != "instructions":
            report_host_time()
        if options.only != "host":
            cases = CASES if options.seed is None else drawn_cases(options.seed, 30)
            report_instructions(stand_in, cases, [d for d in DTYPES if d.itemsize in options.bytes])


if __name__ == "__main__":
    main()
