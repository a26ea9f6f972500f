"""Ordinary pads with random shapes, timed beside a copy and the peers.

A kernel can be tuned to a fixed list of shapes, but not to these. Inputs have 128 KiB to 16 MiB,
and borders are up to 4 wide.
"""

import argparse
import math

import numpy as np
from tables import note_pad, print_pad_groups

from tensorpad.bench.peers import installed_peers, measure
from tensorpad.bench.workloads import Workload

KINDS = ("rows", "planes", "cropped planes", "channels-last", "volumes")
MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def draw(rng, kind, mode, sizes=(2**17, 2**24), sides=(4, 256)):
    """Return a batch of items of one kind. Its size and side length are log-uniform."""

    def between(low, high):
        return int(math.exp(rng.uniform(math.log(low), math.log(high))))

    side, dtype = between(*sides), str(rng.choice(["uint8", "float16", "float32", "float64"]))
    item = {
        "rows": (between(sides[0], 16 * sides[1]),),
        "channels-last": (side, side, int(rng.choice([2, 3, 4, 16, 64]))),
        "volumes": (min(side, 48),) * 3,
    }.get(kind, (side, side + int(rng.integers(4))))
    pairs = [(int(rng.integers(1, min(side, 5))), int(rng.integers(4))) for _ in item]
    if kind == "channels-last":
        pairs[-1] = (0, 0)
    shape = (max(between(*sizes) // (math.prod(item) * np.dtype(dtype).itemsize), 1), *item)
    within = None
    if kind == "cropped planes":
        within = (shape[0], *(length + int(rng.integers(1, 7)) for length in item))
    name = f"{kind} {shape} {dtype} {mode}"
    return Workload(name, shape, dtype, ((0, 0), *pairs), mode, within=within)


def drawn(seed, count, kinds=KINDS, modes=MODES, **ranges):
    rng = np.random.default_rng(seed)
    return [
        draw(rng, kinds[at % len(kinds)], modes[at // len(kinds) % len(modes)], **ranges)
        for at in range(count)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=75)
    options = parser.parse_args()
    peers, results = installed_peers(), []
    for work in drawn(options.seed, options.count):
        results.append(measure(work, peers, rounds=3))
        note_pad(work.name, results[-1])
    kinds = {kind: results[at :: len(KINDS)] for at, kind in enumerate(KINDS[: len(results)])}
    print_pad_groups(kinds | {"all of these": results})


if __name__ == "__main__":
    main()
