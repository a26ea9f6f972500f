"""Time over a plain copy for every row length, element size and mode: a cliff would show here.

usage: python benchmarks/sweep.py [--planes] [--threads N] [--seed N] [--plot FILE]
"""

import argparse
import math
from statistics import geometric_mean

import numpy as np

import tensorpad as tp
from tensorpad.bench.peers import FLOOR, OURS, fastest_peer, installed_peers, measure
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


def plot(results, path):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(
        2, 3, figsize=(10, 5), sharex=True, sharey=True, layout="constrained"
    )
    for panel, element in zip(panels.flat, ELEMENTS, strict=True):
        for mode in MODES:
            lengths, times = zip(*results[element, mode], strict=True)
            peers = [t[fastest_peer(t)] / t[FLOOR] for t in times]
            panel.plot(lengths, peers, color="0.7", lw=1, label="fastest peer" * (mode == MODES[0]))
            panel.plot(lengths, [t[OURS] / t[FLOOR] for t in times], lw=1.2, label=mode)
        panel.axhline(1, color="black", lw=0.6)
        panel.set(title=f"{element}-byte elements", xscale="log", yscale="log")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.supxlabel("row length")
    figure.supylabel("time / copy")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--planes", action="store_true", help="pad two axes, not one")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", help="needs matplotlib")
    options = parser.parse_args()
    tp.set_num_threads(options.threads)
    rng, peers, results = np.random.default_rng(options.seed), installed_peers(), {}
    timing = {"rounds": 5, "round_seconds": 5e-4, "rest_seconds": 0.005 * (options.threads > 1)}
    print(
        "element mode       time / copy: mean, worst (length)   lead on peers: mean, least (length)"
    )
    for element in ELEMENTS:
        for mode in MODES:
            results[element, mode] = measured = [
                (
                    length,
                    measure(workload(rng, length, element, mode, options.planes), peers, **timing),
                )
                for length in row_lengths(rng)
            ]
            report(f"{element:7} {mode}", measured)
    report("all", [entry for measured in results.values() for entry in measured])
    if options.plot:
        plot(results, options.plot)


def report(name, measured):
    over_copy = [(t[OURS] / t[FLOOR], length) for length, t in measured]
    leads = [(t[fastest_peer(t)] / t[OURS], length) for length, t in measured]
    cells = [
        f"{geometric_mean(ratio for ratio, _ in ratios):17.2f} {worst:6.2f} ({length:4})    "
        for ratios, (worst, length) in ((over_copy, max(over_copy)), (leads, min(leads)))
    ]
    print(f"{name:18}", *cells, flush=True)


if __name__ == "__main__":
    main()
