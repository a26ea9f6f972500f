"""The pads or the windows of `tensorpad bench`, as a table for the docs."""

import argparse
import math
from statistics import geometric_mean

from tables import duration, print_table, ratio

from tensorpad.bench.peers import OURS, compare, fastest_peer, installed_peers, measure
from tensorpad.bench.window_peers import measure_windows
from tensorpad.bench.workloads import WINDOW_WORKLOADS, WORKLOADS

PEER_NAMES = {"numpy": "NumPy", "torch": "PyTorch", "opencv": "OpenCV", "jax": "JAX"}
ROUNDS = 9
TINY_ELEMENTS = 4096


def row_of(work, times):
    over_copy, over_numpy, over_peer = map(ratio, compare(times))
    described = f"{'x'.join(map(str, work.shape))} {work.dtype}, {work.mode}"
    peer = PEER_NAMES.get(fastest_peer(times), fastest_peer(times))
    return (
        work.name,
        described,
        duration(times[OURS]),
        over_copy,
        over_numpy,
        f"{over_peer} ({peer})",
    )


def mean_row(name, results):
    columns = zip(*map(compare, results), strict=True)
    return name, "", "", *(ratio(geometric_mean(column)) for column in columns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["pads", "windows"])
    parser.add_argument("--chart", help="a PNG file to draw; it needs matplotlib")
    options = parser.parse_args()
    kinds = {"pads": (WORKLOADS, measure), "windows": (WINDOW_WORKLOADS, measure_windows)}
    workloads, measure_one = kinds[options.kind]
    results = {work: measure_one(work, installed_peers(), rounds=ROUNDS) for work in workloads}
    rows = [row_of(work, times) for work, times in results.items()]
    rows.append(mean_row("**Mean**", results.values()))
    large = [times for work, times in results.items() if math.prod(work.shape) > TINY_ELEMENTS]
    if tiny := len(results) - len(large):
        rows.append(mean_row(f"Mean without the {tiny} tiny arrays", large))
    speed_ups = "Speed-up over NumPy", "Over the fastest peer"
    print_table(("Workload", "Input", "Time", "Time / copy", *speed_ups), rows, text_columns=2)
    if options.chart:
        from chart import draw

        draw({work.name: times for work, times in results.items()}, options.chart)


if __name__ == "__main__":
    main()
