"""Pad and sum a 16 GB Dask array on two workers of 1 GB each, beside `dask.array.pad`."""

import argparse
import resource
import sys
from functools import partial

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import tensorpad as tp
from tensorpad.bench.timing import race

SHAPE, CHUNK, WIDTH = (40_000, 50_000), 2_500, 100


def make_chunk(block_id):
    """Whole numbers that depend on the place, so that sums are exact and tell pads apart."""
    steps = np.arange(CHUNK, dtype="float64")
    return np.add.outer(steps + block_id[0], steps * block_id[1])


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def pad_and_sum(pad, array, mode, totals):
    totals.add(float(pad(array, WIDTH, mode).sum().compute()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", nargs="*", default=["constant", "edge", "reflect", "wrap"])
    modes = parser.parse_args().modes
    chunks = [(CHUNK,) * (size // CHUNK) for size in SHAPE]
    array = da.map_blocks(make_chunk, chunks=chunks, meta=np.empty((0, 0)))
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, memory_limit="1GB", **options) as cluster,
        Client(cluster) as client,
    ):
        floor = race({"sum": array.sum().compute}, rounds=1)["sum"]
        print(f"{array.nbytes / 1e9:.0f} GB in {array.npartitions} chunks; unpadded {floor:.1f} s")
        for mode in modes:
            totals = set()
            pads = {"tensorpad": tp.pad, "dask": da.pad}
            calls = {name: partial(pad_and_sum, pads[name], array, mode, totals) for name in pads}
            seconds = race(calls, rounds=2)
            ours, theirs = seconds["tensorpad"], seconds["dask"]
            print(
                f"{mode:10} tensorpad {ours:5.1f} s, dask.array.pad {theirs:5.1f} s: "
                f"{theirs / ours:.2f}x, {'equal' if len(totals) == 1 else 'DIFFERENT'} sums"
            )
        print(f"peak memory of a worker: {max(client.run(peak_megabytes).values()):.0f} MB")


if __name__ == "__main__":
    main()
