"""A training step of three reflecting convolutions: PyTorch's, converted, and with zeros.

Each figure is a ratio to zero padding. `--routes` also times each of our two routes.
"""

import argparse
import copy
import itertools
from contextlib import nullcontext
from statistics import geometric_mean
from unittest import mock

import torch
from torch import nn

from tensorpad.bench.timing import race
from tensorpad.nn import convert, convolution

SHAPES = [(16, 128, 24), (8, 64, 56), (4, 64, 128), (2, 32, 256), (1, 32, 512)]
SMALL_SHAPES = [(1, 16, 24), (4, 32, 24), (8, 32, 32), (4, 32, 64), (8, 256, 14), (32, 64, 14)]
LAYOUTS = {"channels-first": torch.contiguous_format, "channels-last": torch.channels_last}


def stack(channels, groups, mode, layout):
    torch.manual_seed(0)
    layers = []
    for _ in range(3):
        conv = nn.Conv2d(channels, channels, 3, padding=1, groups=groups, padding_mode=mode)
        layers += [conv, nn.ReLU()]
    return nn.Sequential(*layers).to(memory_format=layout)


def kept_bytes(model, x):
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
    parser.add_argument("--routes", action="store_true", help="on small layers too")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    shapes, rows = (SMALL_SHAPES if options.routes else []) + SHAPES, []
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
        row = {f"{who} time": times[who] / times["zeros"] for who in steps}
        least = kept_bytes(zeros, x)
        row |= {f"{who} memory": kept_bytes(models[who], x) / least for who in models}
        rows.append(row)
        if len(rows) == 1:
            print(" " * 44, *(f"{column:>17}" for column in row))
        print(f"{tuple(x.shape)!s:19}{kind:10}{name:15}", *(f"{r:17.2f}" for r in row.values()))
    means = (geometric_mean(row[column] for row in rows) for column in rows[0])
    print(f"{'geometric mean':44}", *(f"{mean:17.2f}" for mean in means))


if __name__ == "__main__":
    main()
