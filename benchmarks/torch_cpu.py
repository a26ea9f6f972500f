"""`tp.pad` beside `torch.nn.functional.pad` on CPU tensors, forward and with the backward pass.

PyTorch runs on one thread and on all, and keeps its better time. tensorpad runs on all.
"""

import argparse
import statistics
from functools import partial

import torch
from drawn_pads import drawn

import tensorpad as tp
from tensorpad.bench.peers import TORCH_MODES
from tensorpad.bench.timing import Prepared, race
from tensorpad.bench.workloads import WORKLOADS


def pads(work, tensor):
    """Return the tensor in a rank that PyTorch takes, and both pads as functions of it."""
    widths, fill = work.widths, work.fill or None
    first = next(axis for axis, pair in enumerate(widths) if any(pair))
    flat = [width for pair in reversed(widths[first:]) for width in pair]
    if not first and work.mode != "constant":
        tensor, widths = tensor[None], ((0, 0), *widths)
    mode, their_mode, their_pad = work.mode, TORCH_MODES.get(work.mode), torch.nn.functional.pad
    theirs = their_mode and (lambda x: their_pad(x, flat, their_mode, fill))
    return tensor, (lambda x: tp.pad(x, widths, mode, fill=fill)), theirs


def with_backward(pad, tensor):
    leaf = tensor.detach().requires_grad_()
    upstream = torch.ones_like(pad(tensor))
    return lambda: torch.autograd.grad(pad(leaf), leaf, upstream)[0]


def compare(ours, theirs, threads, rounds):
    """Return our seconds and PyTorch's."""
    assert torch.equal(ours(), theirs())
    contenders = {"ours": Prepared(partial(torch.set_num_threads, threads), ours)}
    for count in {1, threads}:
        contenders[f"torch {count}"] = Prepared(partial(torch.set_num_threads, count), theirs)
    times = race(contenders, rounds)
    return times.pop("ours"), min(times.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seed", type=int, help="draw 60 pads, instead of those of `tensorpad bench`"
    )
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    works = WORKLOADS if options.seed is None else drawn(options.seed, 60, modes=list(TORCH_MODES))
    threads = torch.get_num_threads()
    leads = {"forward": {}, "forward and backward": {}}
    print(f"torch {torch.__version__}, {threads} threads; microseconds for tensorpad, then PyTorch")
    for work in works:
        tensor, ours, theirs = pads(work, torch.from_numpy(work.make_input()))
        if theirs is None:
            continue
        calls = [(partial(ours, tensor), partial(theirs, tensor))]
        if tensor.is_floating_point():
            calls.append((with_backward(ours, tensor), with_backward(theirs, tensor)))
        row = f"{work.name:<56}"
        for lead, pair in zip(leads.values(), calls, strict=False):
            mine, other = compare(*pair, threads, options.rounds)
            lead[work.name] = other / mine
            row += f"{mine * 1e6:12.1f} {other * 1e6:9.1f} {other / mine:6.2f}x"
        print(row, flush=True)
    for name, lead in leads.items():
        mean, worst = statistics.geometric_mean(lead.values()), min(lead, key=lead.get)
        print(f"{name}: {mean:.2f}x PyTorch (geometric mean), least {lead[worst]:.2f}x on {worst}")


if __name__ == "__main__":
    main()
