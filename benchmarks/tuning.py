"""How the time changes when each threshold in native/tuning.hpp is divided or multiplied by 8.

It builds a copy of the package in which the thresholds are variables, so it needs a compiler.
Each figure is a ratio to the time with the threshold unchanged, as the geometric mean over
calls that the threshold affects.
"""

import argparse
import ctypes
import importlib
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean

import numpy as np

ROOT = Path(__file__).parents[1]
K, M = 2**10, 2**20


def build(folder):
    for name in ("native", "src"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so"))
    for name in ("CMakeLists.txt", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    header = folder / "native/tuning.hpp"
    exported = r'extern "C" { [[gnu::used, gnu::visibility("default")]] inline Index \1; }'
    header.write_text(re.sub(r"constexpr Index (k\w+ = [^;]*);", exported, header.read_text()))
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*install, folder / "site", folder], check=True)
    sys.path.insert(0, str(folder / "site"))


def calls_by_threshold(tp):
    """Return, for each threshold, a function that builds the calls to time."""
    import torch
    from drawn_pads import KINDS, drawn

    rng = np.random.default_rng(0)

    def pads(sizes=(128 * K, 16 * M), sides=(4, 256), kinds=KINDS, count=30, view=np.asarray):
        works = drawn(0, count, kinds, sizes=sizes, sides=sides)
        return [partial(tp.pad, view(w.make_input()), w.widths, w.mode) for w in works]

    def ones(*shape):
        return np.ones(shape, "f4")

    def windows(side, counts, length=1500):
        starts = [rng.integers(-3, length - side + 3, (count, 2)) for count in counts]
        return [
            partial(tp.windows, ones(length, length), at, (side, side), "edge") for at in starts
        ]

    def items(count, length):
        return [ones(n) for n in rng.integers(length // 2, length, count)]

    def batches(*shapes):
        return [partial(tp.pad_batch, items(*shape)) for shape in shapes]

    def borders():
        return [partial(tp.fill_border, ones(n, n, n), 1, "wrap") for n in (48, 64, 128, 256)]

    def gradients():
        leaves = [torch.ones(n, 56, 56, requires_grad=True) for n in (256, 1024, 4096)]
        outs = [tp.pad(leaf, 1, "reflect", axes=(1, 2)) for leaf in leaves]
        return [
            partial(torch.autograd.grad, out, leaf, out.detach(), retain_graph=True)
            for out, leaf in zip(outs, leaves, strict=True)
        ]

    def packs():
        found = [tp.pad_batch(items(64, n), return_mask=True) for n in (4 * K, 16 * K, 96 * K)]
        return [partial(tp.pack, *pair) for pair in found]

    def wide():
        arrays = [ones(64, 3, n) for n in (16, 256, 1024, 8192)]
        return [partial(tp.pad, x, 20, mode, axes=1) for x in arrays for mode in ("edge", "wrap")]

    def in_turn(calls):
        """Alternate two shapes, so that every call has to build a new tile table."""
        return [lambda pair=pair: [call() for call in pair] for pair in pairwise(calls)]

    small = lambda: in_turn(pads((2 * K, 128 * K), (4, 64)))  # noqa: E731
    middling = partial(pads, (32 * K, M))
    cropped = partial(pads, sides=(4, 32), kinds=["cropped planes"])
    deep = partial(pads, sides=(8, 128), kinds=["channels-last"])
    long_rows = partial(pads, sides=(256, 1024), kinds=["rows"], count=15)
    huge = partial(pads, (4 * M, 128 * M), (128, 1024), ["planes"], 15)
    far = lambda: windows(32, [2000], 4000) + windows(100, [200], 4000)  # noqa: E731
    return {
        "kMinStreamedBytes": huge,
        "kMinStreamedRowBytes": partial(pads, (32 * M, 64 * M), (64, 128), ["rows"], 15),
        "kMinFramedRows": partial(pads, (2 * K, 128 * K), (16, 128), ["planes"]),
        "kTabledVectorsPerPiece": partial(pads, sides=(8, 64)),
        **dict.fromkeys(["kTableCost", "kPlaneCost", "kOutputsPerTable"], small),
        "kGroupBytes": partial(pads, sides=(4, 12), kinds=["rows", "planes"]),
        "kMaxGapBytes": cropped,
        "kMaxStripedTiles": partial(pads, sides=(6, 32), kinds=["volumes"]),
        **dict.fromkeys(["kBlockBytes", "kMinLongRowBytes", "kMaxColumns"], deep),
        **dict.fromkeys(["kMinInPlaceRows", "kInPlaceDiscount"], borders),
        **dict.fromkeys(["kMaxRepeatedBytes", "kMaxElementBytes"], wide),
        "kMinLibraryCopyBytes": long_rows,
        "kMinAlignedVectors": partial(pads, (128 * K, M), (64, 256), ["planes"]),
        **dict.fromkeys(["kMaxPrefetchedRowBytes", "kPrefetchBytes"], far),
        **dict.fromkeys(["kPieceCost", "kBytesPerThread", "kMinTaskBytes"], middling),
        **dict.fromkeys(["kTasksPerThread", "kMaxTaskBytes"], pads),
        "kItemsPerThread": partial(batches, (3, 100 * K), (9, 30 * K), (40, 10 * K)),
        "kMinItemTaskBytes": partial(batches, (256, 500), (1024, 1500), (256, 8000)),
        "kRowCostBytes": lambda: windows(2, [3000, 9000]) + windows(5, [500, 1500]),
        "kMaxBoxNumbers": gradients,
        "kMinPlannedWindowBytes": lambda: [c for n in (80, 160, 400) for c in windows(n, [32])],
        "kMinWindowsPerTable": partial(windows, 8, [4, 8, 32, 64]),
        "kMaxCopiedItemBytes": partial(batches, (256, 500), (256, 1500), (256, 8000)),
        "kMaxCopiedRunBytes": packs,
        "kMinPooledBytes": partial(pads, (32 * K, 2 * M)),
        "kMinHugeTensorBytes": partial(pads, (4 * M, 64 * M), count=10, view=torch.from_numpy),
        "kMinUnlockedBytes": small,
    }


def seconds(call, pause):
    """Return the mean time of a call, with a pause after each."""
    total, count, end = 0.0, 0, time.perf_counter() + max(0.002, 10 * pause)
    while count < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        total, count = total + (finish := time.perf_counter()) - start, count + 1
        while time.perf_counter() < finish + pause:
            pass
    return total / count


def ratios(variable, calls, pause=0.0):
    chosen, found = variable.value, []
    values = [chosen, max(chosen // 8, 1), chosen * 8]
    for call in calls:
        best = [float("inf")] * 3
        for turn in range(6):
            for at in np.roll(range(3), turn):
                variable.value = values[at]
                seconds(call, 0)  # to settle the caches
                best[at] = min(best[at], seconds(call, pause))
        found.append([best[1] / best[0], best[2] / best[0]])
    variable.value = chosen
    return [geometric_mean(column) for column in zip(*found, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="all thresholds by default")
    wanted = parser.parse_args().names
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder))
        tp = importlib.import_module("tensorpad")
        library = ctypes.CDLL(tp._native.__file__)
        table = {name: (make, 0.0) for name, make in calls_by_threshold(tp).items()}
        lone = [partial(tp.pad, np.ones((n, n), "f4"), 1, "edge") for n in (300, 500, 800, 1300)]
        table["kWorthWakingBytes"] = table["kWorthWakingBytesPerMicrosecond"] = lone.copy, 1e-3
        table["kSpinMicroseconds"] = lone.copy, 5e-5
        for name in wanted or table:
            make, pause = table[name]
            less, more = ratios(ctypes.c_int64.in_dll(library, name), make(), pause)
            print(f"{name:32} {less:.2f} {more:.2f}", flush=True)


if __name__ == "__main__":
    main()
