"""Pads of rows from 1 to 4,096 long, in each element size and mode, to find slow row lengths."""

import argparse
import itertools
import math

import numpy as np
from tables import note_pad, print_pad_groups

import tensorpad as tp
from tensorpad.bench.peers import installed_peers, measure
from tensorpad.bench.workloads import Workload

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
ELEMENTS = {1: "u1", 2: "f2", 3: "u1", 4: "f4", 8: "f8", 16: "c16"}  # 3 is an RGB pixel
OUTPUT_BYTES = 2**21


def row_lengths(rng):
    """1 to 4,096, about evenly spread on a logarithmic scale."""
    return sorted({1, 4096, *np.rint(2 ** (np.arange(24) / 2 + rng.random(24) / 2)).astype(int)})


def workload(rng, length, element, mode, planes):
    widths = tuple(rng.integers(1, 1 + rng.choice([3, 3, length // 2 + 1]), 2).tolist())
    side = int(length) + sum(widths)
    rows = OUTPUT_BYTES // (side * element)
    shape, pairs = [rows, int(length)], [(0, 0), widths]
    if planes:
        height = min(int(length), rows)
        margins = tuple(min(width, math.ceil(height / 2)) for width in widths)
        shape = [max(rows // (height + sum(margins)), 1), height, int(length)]
        pairs = [(0, 0), margins, widths]
    if element == 3:
        shape, pairs = [*shape, 3], [*pairs, (0, 0)]
    return Workload(mode, tuple(shape), ELEMENTS[element], tuple(pairs), mode)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planes", action="store_true", help="pad two axes, not one")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tp.set_num_threads(options.threads)
    rng, peers, results = np.random.default_rng(options.seed), installed_peers(), []
    timing = {"rounds": 5, "round_seconds": 5e-4, "rest_seconds": 0.005 * (options.threads > 1)}
    for element, mode in itertools.product(ELEMENTS, MODES):
        for length in row_lengths(rng):
            work = workload(rng, length, element, mode, options.planes)
            results.append(measure(work, peers, **timing))
            note_pad(f"{work.shape} {work.dtype} {mode} {work.widths}", results[-1])
    print_pad_groups({f"sweep of {'planes' if options.planes else 'rows'}": results})


if __name__ == "__main__":
    main()
