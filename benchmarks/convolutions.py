"""A forward and backward pass through three reflecting convolutions, before and after `convert`.

Each figure is a ratio to the same convolutions with zero padding. A converted convolution either
pads its input, or convolves with zeros and then recomputes strips along the border. `--routes`
also times each of those two routes on its own.
"""

import argparse
import copy
import itertools
from contextlib import nullcontext
from statistics import geometric_mean
from unittest import mock

import torch
from tables import note, print_table, ratio
from torch import nn

from tensorpad.bench.timing import race
from tensorpad.nn import convert, convolution

SHAPES = [(16, 128, 24), (8, 64, 56), (4, 64, 128), (2, 32, 256), (1, 32, 512)]
TINY_SHAPE = (1, 16, 24)
SMALL_SHAPES = [(4, 32, 24), (8, 32, 32), (4, 32, 64), (8, 256, 14), (32, 64, 14)]
LAYOUTS = {"channels-first": torch.contiguous_format, "channels-last": torch.channels_last}


def stack(channels, groups, mode, layout):
    torch.manual_seed(0)
    layers = []
    for _ in range(3):
        conv = nn.Conv2d(channels, channels, 3, padding=1, groups=groups, padding_mode=mode)
        layers += [conv, nn.ReLU()]
    return nn.Sequential(*layers).to(memory_format=layout)


def kept_bytes(model, x):
    """Return the size of the tensors that autograd keeps for the backward pass."""
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        model(x)
    storages = [tensor.untyped_storage() for tensor in saved]
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def step_of(model, x, uses_strips=None):
    upstream, inputs = torch.ones_like(x), [x, *model.parameters()]
    forced = nullcontext()
    if uses_strips is not None:
        forced = mock.patch.multiple(
            convolution, _route=convolution._route.__wrapped__, _strips_pay=lambda *_: uses_strips
        )

    def step():
        with forced:
            return torch.autograd.grad(model(x), inputs, upstream)

    return step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", default="reflect", choices=["reflect", "replicate", "circular"])
    parser.add_argument(
        "--routes", action="store_true", help="time each route, and add small layers"
    )
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    shapes = [*SHAPES, *(SMALL_SHAPES if options.routes else []), TINY_SHAPE]
    rows = {"dense": [], "depthwise": [], "tiny": []}
    for (batch, channels, side), kind, name in itertools.product(
        shapes, ("dense", "depthwise"), LAYOUTS
    ):
        x = torch.randn(batch, channels, side, side).to(memory_format=LAYOUTS[name])
        groups, x = channels if kind == "depthwise" else 1, x.requires_grad_()
        zeros, theirs = (stack(channels, groups, m, LAYOUTS[name]) for m in ("zeros", options.mode))
        models = {"PyTorch": theirs, "converted": convert(copy.deepcopy(theirs))}
        steps = {who: step_of(model, x) for who, model in models.items()}
        if options.routes:
            steps["pad"] = step_of(models["converted"], x, False)
            steps["strips"] = step_of(models["converted"], x, True)
        times = race({"zeros": step_of(zeros, x), **steps}, options.rounds)
        row = {f"Time, {who}": times[who] / times["zeros"] for who in steps}
        least = kept_bytes(zeros, x)
        row |= {f"Memory, {who}": kept_bytes(models[who], x) / least for who in models}
        rows["tiny" if (batch, channels, side) == TINY_SHAPE else kind].append(row)
        cells = "; ".join(f"{column} {value:.2f}" for column, value in row.items())
        note(f"{tuple(x.shape)!s:19}{kind:10}{name:15}{cells}")
    means = [
        (kind, *(ratio(geometric_mean(case[column] for case in cases)) for column in row))
        for kind, cases in rows.items()
    ]
    print_table(("Convolutions", *row), means)


if __name__ == "__main__":
    main()
