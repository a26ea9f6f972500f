"""tensorpad under the conditions that a tight loop over one warm array hides.

usage: python benchmarks/conditions.py [PART...]     PART is a function below; all by default.
"""

import importlib.util
import itertools
import os
import subprocess
import sys
import time
from functools import partial
from statistics import median

import numpy as np

import tensorpad as tp
from tensorpad.bench.timing import Prepared, race

MIB = 2**20


def race_over(images, width, **timing):
    """Pad the images in turn, on one thread, with the widths as a list."""
    widths = [[width, width], [width, width], [0, 0]]
    pads = {"tensorpad": tp.pad, "numpy": np.pad}
    pads = {name: lambda x, pad=pad: pad(x, widths, "reflect") for name, pad in pads.items()}
    if importlib.util.find_spec("cv2"):
        import cv2

        pads["opencv"] = lambda x: cv2.copyMakeBorder(x, width, width, width, width, 4)
    tp.set_num_threads(1)
    times = race(
        {
            name: lambda pad=pad: [None for x in images if pad(x) is None]
            for name, pad in pads.items()
        },
        **timing,
    )
    tp.set_num_threads(None)
    ours = times.pop("tensorpad")
    return ", ".join(f"{seconds / ours:.2f}x {name}" for name, seconds in times.items())


def new_shapes():
    for low, high in (8, 40), (50, 250), (500, 520):
        images = [
            np.ones((*shape, 3), "u1")
            for shape in itertools.product(range(low, high, (high - low) // 20), repeat=2)
        ]
        print(f"a new shape every call, sides {low}-{high}: {race_over(images, 4)}")


def cold_inputs():
    for side in 32, 224, 1024:
        images = list(np.ones((256 * MIB // (3 * side**2), side, side, 3), "u1"))
        np.random.default_rng(0).shuffle(images)
        print(f"inputs out of cache, side {side}: {race_over(images, 4, rounds=3)}")


def _one_and_all_threads(array):
    call = partial(tp.pad, array, 1, "edge")
    return {
        name: Prepared(partial(tp.set_num_threads, n), call)
        for name, n in (("one", 1), ("all", None))
    }


def _report_threads(condition, array, times):
    print(f"{condition}, {array.nbytes // 1024} KiB: {times['one'] / times['all']:.2f}x one thread")


def threads():
    for side in 256, 362, 512, 1024, 4096:
        times = race(_one_and_all_threads(array := np.ones((side, side), "f4")), rounds=9)
        _report_threads("threads", array, times)
    start = time.process_time()
    time.sleep(1)
    print(f"CPU time in the next idle second: {(time.process_time() - start) * 1e3:.1f} ms")


def _mean_seconds(contenders, pause=0.0):
    """The mean over interleaved rounds: here the slow calls are the point."""
    totals = {name: [0.0, 0] for name in contenders}
    for _, (name, (prepare, call)) in itertools.product(range(10), contenders.items()):
        prepare()
        end = time.perf_counter() + 0.25
        while (start := time.perf_counter()) < end:
            call()
            totals[name][0] += (finish := time.perf_counter()) - start
            totals[name][1] += 1
            while time.perf_counter() < finish + pause:
                pass
    return {name: seconds / count for name, (seconds, count) in totals.items()}


def occasional_calls():
    for side in 362, 724, 1024, 2048:
        times = _mean_seconds(_one_and_all_threads(array := np.ones((side, side), "f4")), 0.002)
        _report_threads("a call every 2 ms", array, times)


def busy_cores():
    command = [
        sys.executable,
        "-c",
        "import time\nend = time.time() + 60\nwhile time.time() < end: pass",
    ]
    others = [subprocess.Popen(command) for _ in range(os.cpu_count())]
    try:
        for side in 362, 1024, 4096:
            times = _mean_seconds(_one_and_all_threads(array := np.ones((side, side), "f4")))
            _report_threads("all cores busy", array, times)
    finally:
        for other in others:
            other.kill()


def scaling():
    ladders = {
        "rows": lambda n: partial(tp.pad, np.ones((n // 1000, 1000), "u1"), 2, "reflect"),
        "a very wide pad": lambda n: partial(tp.pad, np.ones((3, 3), "u1"), {0: n // 6}, "reflect"),
        "many axes": lambda n: partial(
            tp.pad, np.ones((1,) * 8, "u1"), [(9, 0)] * 7 + [(n // 10**7 - 1, 0)], "wrap"
        ),
    }
    previous = tp.set_pool_limit(2**30)
    for name, make in ladders.items():
        times = race({"small": make(6 * 10**7), "large": make(6 * 10**8)}, rounds=3)
        print(f"{name}: 600 MB take {times['large'] / times['small']:.1f}x as long as 60 MB")
    tp.set_pool_limit(previous)


def _in_new_process(script):
    return float(subprocess.check_output([sys.executable, "-c", script]))


def memory():
    script = """if True:
        import numpy as np, tensorpad as tp
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        array = np.ones((400, 250, 250), "f4")[:, ::-1]
        before = peak()
        result = tp.pad(array, 3, "symmetric")
        print(peak() - before - result.nbytes / 1024)
    """
    print(f"peak memory beyond a 102 MiB output: {_in_new_process(script):.0f} KiB")


def import_time():
    script = "import numpy, timeit; print(timeit.timeit('import tensorpad', number=1))"
    print(f"import after NumPy: {median(_in_new_process(script) for _ in range(9)) * 1e3:.1f} ms")


PARTS = new_shapes, cold_inputs, threads, occasional_calls, busy_cores, scaling, memory, import_time

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
