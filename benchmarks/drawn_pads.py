"""Ordinary pads drawn from a seed, beside a copy and the peers: no list of shapes can be tuned to.

Inputs have 128 KiB to 16 MiB, and borders up to 4.
"""

import argparse
import math
from statistics import geometric_mean

import numpy as np

from tensorpad.bench.peers import FLOOR, OURS, fastest_peer, installed_peers, measure
from tensorpad.bench.workloads import Workload

KINDS = ("rows", "planes", "cropped planes", "channels-last", "volumes")
MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def draw(rng, kind, mode, sizes=(2**17, 2**24), sides=(4, 256)):
    """Return a batch of items of one kind. Its bytes and its side are even on a log scale."""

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
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    peers, rows = installed_peers(), []
    for work in drawn(options.seed, options.count):
        times = measure(work, peers, rounds=3)
        lead = times[fastest_peer(times)] / times[OURS]
        rows.append((times[OURS] / times[FLOOR], lead, work.name))
        print("{:5.2f}x a copy, {:5.2f}x the fastest peer: {}".format(*rows[-1]), flush=True)
    for kind in (*KINDS, ""):
        copies, leads, _ = zip(*(row for row in rows if row[2].startswith(kind)), strict=True)
        print(
            f"{kind or 'all':15} {geometric_mean(copies):.2f}x a copy, worst {max(copies):.1f}; "
            f"{geometric_mean(leads):.2f}x the fastest peer, least {min(leads):.2f}"
        )


if __name__ == "__main__":
    main()
