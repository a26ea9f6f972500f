"""Pad and sum a 4 GB Dask array on two workers of 1 GB each, beside `dask.array.pad`."""

import argparse
import resource
import sys
from functools import partial

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from tables import duration, print_table

import tensorpad as tp
from tensorpad.bench.timing import race

SHAPE, CHUNK, WIDTH = (20_000, 25_000), 2_500, 100


def make_chunk(block_id):
    """Whole numbers make sums exact. They vary with the position, so a wrong pad changes a sum."""
    steps = np.arange(CHUNK, dtype="float64")
    return np.add.outer(steps + block_id[0], steps * block_id[1])


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def pad_and_sum(pad, array, mode, totals):
    totals.add(float(pad(array, WIDTH, mode).sum().compute()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", nargs="*", default=["constant", "reflect"])
    modes = parser.parse_args().modes
    chunks = [(CHUNK,) * (size // CHUNK) for size in SHAPE]
    array = da.map_blocks(make_chunk, chunks=chunks, meta=np.empty((0, 0)))
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, memory_limit="1GB", **options) as cluster,
        Client(cluster) as client,
    ):
        totals = {mode: set() for mode in modes}
        calls = {"no pad": array.sum().compute}
        for mode in modes:
            for name, pad in {"`dask.array.pad`": da.pad, "`tp.pad`": tp.pad}.items():
                calls[f"{name}, {mode}"] = partial(pad_and_sum, pad, array, mode, totals[mode])
        seconds = race(calls, rounds=5)
        assert all(len(sums) == 1 for sums in totals.values()), totals
        peak = max(client.run(peak_megabytes).values())
    rows = [(f"Time with {name}", duration(time)) for name, time in seconds.items()]
    rows.append(("Peak memory of a worker", f"{peak:.0f} MB"))
    print_table((f"Summing {array.nbytes / 1e9:.0f} GB in {array.npartitions} chunks", ""), rows)


if __name__ == "__main__":
    main()
