"""`tp.pad` beside `torch.nn.functional.pad` on CPU tensors, forward and with the backward pass.

PyTorch runs on one thread and on all, and keeps its better time. tensorpad runs on all.
"""

import argparse
from functools import partial

import torch
from drawn_pads import drawn
from tables import print_groups

import tensorpad as tp
from tensorpad.bench.peers import TORCH_MODES
from tensorpad.bench.timing import Prepared, race
from tensorpad.bench.workloads import WORKLOADS


def pads(work, tensor):
    """Return the tensor, with a batch axis if `F.pad` needs one, then our pad and PyTorch's."""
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


def speed_up(ours, theirs, threads, rounds):
    assert torch.equal(ours(), theirs())
    contenders = {"ours": Prepared(partial(torch.set_num_threads, threads), ours)}
    for count in {1, threads}:
        contenders[f"torch {count}"] = Prepared(partial(torch.set_num_threads, count), theirs)
    times = race(contenders, rounds)
    our_seconds = times.pop("ours")
    return min(times.values()) / our_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the 40 random pads")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    timing = torch.get_num_threads(), options.rounds
    forward, backward = {}, {}
    for work in *WORKLOADS, *drawn(options.seed, 40, modes=list(TORCH_MODES)):
        tensor, *both = pads(work, torch.from_numpy(work.make_input()))
        if None in both:
            continue
        forward[work.name] = speed_up(*(partial(pad, tensor) for pad in both), *timing)
        if tensor.is_floating_point():
            backward[work.name] = speed_up(*(with_backward(pad, tensor) for pad in both), *timing)
    print_groups(
        [
            ("CPU tensors", "`F.pad`", forward),
            ("CPU tensors, with the backward pass", "`F.pad`", backward),
        ]
    )


if __name__ == "__main__":
    main()
