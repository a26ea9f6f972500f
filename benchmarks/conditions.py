"""Conditions that a tight loop over one cached array hides: new shapes, cold data, busy cores."""

import itertools
import os
import subprocess
import sys
import time
from functools import partial
from statistics import median

import cv2
import numpy as np
from tables import duration, print_table, ratio

import tensorpad as tp
from tensorpad.bench.timing import Prepared, race

MIB = 2**20
SIDES, SIZES = (362, 1024, 4096), "0.5, 4, 64 MiB"  # of the float32 squares for the thread rows


def listed(ratios):
    return ", ".join(map(ratio, ratios))


def race_over(images):
    """Pad the images in turn, on one thread, with the widths as a list."""
    widths = [[4, 4], [4, 4], [0, 0]]
    pads = {
        "ours": lambda x: tp.pad(x, widths, "reflect"),
        "NumPy": lambda x: np.pad(x, widths, "reflect"),
        "OpenCV": lambda x: cv2.copyMakeBorder(x, 4, 4, 4, 4, cv2.BORDER_REFLECT_101),
    }

    def pad_each(pad):
        for image in images:
            pad(image)

    tp.set_num_threads(1)
    times = race({name: partial(pad_each, pad) for name, pad in pads.items()}, rounds=3)
    tp.set_num_threads(None)
    return times


def images_of_new_shapes(low, high):
    sides = range(low, high, (high - low) // 20)
    return [np.ones((*shape, 3), "u1") for shape in itertools.product(sides, repeat=2)]


def images_out_of_cache(side):
    images = list(np.ones((256 * MIB // (3 * side**2), side, side, 3), "u1"))
    np.random.default_rng(0).shuffle(images)
    return images


def image_rows():
    ranges = (8, 40), (50, 250), (500, 520)
    conditions = {
        ("A new shape on every call", "sides of 8-40, 50-250, 500-520"): [
            race_over(images_of_new_shapes(*sides)) for sides in ranges
        ],
        ("Inputs that are not in the cache", "sides of 32, 224, 1,024"): [
            race_over(images_out_of_cache(side)) for side in (32, 224, 1024)
        ],
        ("One of 16 interleaved channels", "sides of 32, 224, 1,024"): [
            race_over([np.ones((side, side, 16), "u1")[..., :1]]) for side in (32, 224, 1024)
        ],
    }
    for (condition, sizes), results in conditions.items():
        for peer in "NumPy", "OpenCV":
            yield condition, sizes, peer, listed(times[peer] / times["ours"] for times in results)
            condition = sizes = ""


def mean_seconds(contenders, pause=0.0):
    """Return each contender's mean time. Unlike `race`, this counts the slow calls too."""
    totals = {name: [0.0, 0] for name in contenders}
    for _, (name, (prepare, call)) in itertools.product(range(8), contenders.items()):
        prepare()
        end = time.perf_counter() + 0.25
        while (start := time.perf_counter()) < end:
            call()
            totals[name][0] += (finish := time.perf_counter()) - start
            totals[name][1] += 1
            while time.perf_counter() < finish + pause:
                pass
    return {name: seconds / count for name, (seconds, count) in totals.items()}


def thread_row(condition, time_each):
    speed_ups = []
    for side in SIDES:
        call = partial(tp.pad, np.ones((side, side), "f4"), 1, "edge")
        times = time_each({n: Prepared(partial(tp.set_num_threads, n), call) for n in (1, None)})
        speed_ups.append(times[1] / times[None])
    return condition, SIZES, "one thread", listed(speed_ups)


def thread_rows():
    yield thread_row("All threads, in a tight loop", partial(race, rounds=9))
    yield thread_row("All threads, 2 ms between calls", partial(mean_seconds, pause=0.002))
    spin = "import time\nend = time.time() + 60\nwhile time.time() < end: pass"
    others = [subprocess.Popen([sys.executable, "-c", spin]) for _ in os.sched_getaffinity(0)]
    try:
        yield thread_row("All threads, with every core busy", mean_seconds)
    finally:
        for other in others:
            other.kill()
            other.wait()


def size_scaling():
    makers = [
        lambda n: partial(tp.pad, np.ones((n // 1000, 1000), "u1"), 2, "reflect"),
        lambda n: partial(tp.pad, np.ones((3, 3), "u1"), {0: n // 6}, "reflect"),
        lambda n: partial(
            tp.pad, np.ones((1,) * 8, "u1"), [(9, 0)] * 7 + [(n // 10**7 - 1, 0)], "wrap"
        ),
    ]
    previous = tp.set_pool_limit(2**30)
    results = [race({"60": make(6 * 10**7), "600": make(6 * 10**8)}, rounds=3) for make in makers]
    tp.set_pool_limit(previous)
    return listed(times["600"] / times["60"] for times in results)


def batch_calls(count):
    mask = np.arange(16) < np.random.default_rng(0).integers(2, 17, (count, 1))
    batch = np.ones((count, 16), "f4")
    widths = tp.pad_batch(
        [row[keep] for row, keep in zip(batch, mask, strict=True)], return_widths=True
    )[1]
    items = tp.unpad_batch(batch, widths)
    return [
        partial(tp.pad_batch, items, return_mask=True, return_lengths=True),
        partial(tp.unpad_batch, batch, widths),
        partial(tp.pack, batch, mask),
    ]


def batch_scaling():
    pairs = zip(batch_calls(1_000), batch_calls(100_000), strict=True)
    results = [race({"few": few, "many": many}) for few, many in pairs]
    return listed(times["many"] / times["few"] for times in results)


def in_new_process(script):
    return float(subprocess.check_output([sys.executable, "-c", script]))


def extra_memory():
    script = """if True:
        import numpy as np, tensorpad as tp
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        array = np.ones((400, 250, 250), "f4")[:, ::-1]
        before = peak()
        result = tp.pad(array, 3, "symmetric")
        print(peak() - before - result.nbytes / 1024)
    """
    return f"{in_new_process(script):.0f} KiB"


def idle_time():
    tp.pad(np.ones((1024, 1024), "f4"), 1)
    start = time.process_time()
    time.sleep(1)
    return duration(time.process_time() - start)


def import_time():
    script = "import numpy, timeit; print(timeit.timeit('import tensorpad', number=1))"
    return duration(median(in_new_process(script) for _ in range(9)))


def main():
    headings = "Condition", "Sizes", "Compared with", "Speed-up at each size"
    print_table(headings, [*image_rows(), *thread_rows()], text_columns=3)
    costs = {
        "Time ratio of 600 MB to 60 MB: long rows, a very wide pad, eight axes": size_scaling,
        "Time ratio of 100,000 items to 1,000: `pad_batch`, `unpad_batch`, `pack`": batch_scaling,
        "Peak memory beyond a 102 MiB output": extra_memory,
        "CPU time in the idle second after a pad": idle_time,
        "`import tensorpad`, after NumPy": import_time,
    }
    print_table(("Cost", "Measured"), [(name, measure()) for name, measure in costs.items()])


if __name__ == "__main__":
    main()
