"""Many Python threads call tensorpad at once.

These pass on any Python, but find the most faults on one without a GIL.
`.ci/full thread-sanitizer` runs them on such a Python, under ThreadSanitizer.
"""

import os
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import tensorpad as tp
from tensorpad import _native
from tensorpad.core.cache import MOST_ENTRIES
from tensorpad.dialects import numpy as drop_in
from tensorpad.dialects import onnx

THREADS = 8
ROUNDS = int(os.environ.get("TENSORPAD_THREAD_ROUNDS", "100"))
SMALL = np.arange(12.0).reshape(3, 4)


def together(*jobs):
    """Run each job in a thread of its own, all from the same moment."""
    start = threading.Barrier(len(jobs))

    def run(job):
        start.wait()
        job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(run, jobs))


def while_repeating(disturb, job):
    """Run `job` in several threads, while another calls `disturb` over and over."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            disturb()

    def run_jobs():
        try:
            together(*[job] * (THREADS // 2))
        finally:
            done.set()

    together(repeat, run_jobs)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_the_import_leaves_the_gil_off():
    script = "import sys, tensorpad; sys.exit(sys._is_gil_enabled())"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHON_GIL"}
    subprocess.run([sys.executable, "-W", "error", "-c", script], env=environment, check=True)


def test_the_process_ends_after_threads_that_cached_a_table_have_ended():
    script = """if True:
        import threading, numpy, tensorpad
        planes = numpy.ones((2000, 7, 7), "f")
        for _ in range(20):
            thread = threading.Thread(target=tensorpad.pad, args=(planes, {1: 1, 2: 1}, "reflect"))
            thread.start()
            thread.join()
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


def check_every_function(seed):
    rng = np.random.default_rng(seed)
    for _ in range(ROUNDS // 4):
        # The larger sizes use the buffer pool and the helper threads.
        array = rng.random(rng.integers(4, rng.choice([12, 400]), 2))
        width = int(rng.integers(1, 4))
        mode = str(rng.choice(["constant", "edge", "reflect", "wrap", "maximum"]))
        expected = np.pad(array, width, mode)
        assert np.array_equal(tp.pad(array, width, mode), expected)
        assert np.array_equal(drop_in.pad(array, width, mode), expected)
        if mode == "maximum":
            continue
        assert np.array_equal(onnx.pad(array, [width] * 4, mode=mode), expected)
        starts = np.full((20, 2), -width)
        assert (tp.windows(array, starts, expected.shape, mode) == expected).all()
        framed = np.pad(array, width, constant_values=-1)
        assert np.array_equal(tp.fill_border(framed, width, mode), expected)
        items = [array, array[:2]]
        batch, mask = tp.pad_batch(items, mask_axes=0, return_mask=True)
        assert np.array_equal(tp.pack(batch, mask)[0], np.concatenate(items))


@pytest.mark.usefixtures("threads")
def test_every_function_at_once():
    together(*(partial(check_every_function, seed) for seed in range(THREADS)))


def test_settings_change_while_threads_pad():
    before = _native.settings()

    def change():
        for count, isa in enumerate(before["supported_isas"] * 2):
            _native.select_isa(isa)
            tp.set_num_threads(count + 1)
            tp.set_pool_limit(count << 20)

    try:
        while_repeating(change, partial(check_every_function, 0))
    finally:
        _native.select_isa(before["isa"])
        tp.set_num_threads(before["threads"])
        tp.set_pool_limit(before["pool_limit"])


def test_caches_overflow_while_threads_read_them():
    def pad_with_many_fills():
        for fill in range(MOST_ENTRIES + ROUNDS):
            assert tp.pad(SMALL[0], 1, constant_values=(0, fill))[-1] == fill
            assert onnx.pad(SMALL[0], [0, 1], fill)[-1] == fill

    together(*[pad_with_many_fills] * THREADS)


def test_a_buffer_is_freed_by_another_thread_than_made_it():
    results = {}

    def replace(fill):
        results[fill % THREADS] = tp.pad(SMALL, 100, fill=fill)

    for first in range(0, ROUNDS, THREADS):  # each turn has new threads
        together(*(partial(replace, first + place) for place in range(THREADS)))
        for place, result in results.items():
            assert np.array_equal(result, np.pad(SMALL, 100, constant_values=first + place))


def test_tensors_of_two_types_at_once():
    torch = pytest.importorskip("torch")
    expected = np.pad(SMALL, 1, "reflect")

    def check(wrap):
        for _ in range(ROUNDS):
            tensor = wrap(torch.tensor(SMALL))
            assert np.array_equal(tp.pad(tensor, 1, "reflect"), expected)
            assert np.array_equal(tp.pad_batch([tensor, tensor[:1]])[0], SMALL)

    wraps = [torch.Tensor.detach, partial(torch.nn.Parameter, requires_grad=False)]
    together(*(partial(check, wrap) for wrap in wraps * (THREADS // 2)))


def numbers(*values):
    """Return new objects, which are freed with their list. Python shares its small integers."""
    return [np.int64(value) for value in values]


@pytest.mark.parametrize(
    ("make", "call"),
    [
        (lambda: [numbers(1, 2), numbers(3, 4)], lambda widths: tp.pad(SMALL, widths)),
        (lambda: [numbers(1, 2), numbers(3, 4)], lambda widths: drop_in.pad(SMALL, widths)),
        (lambda: {0: numbers(1, 2), 1: numbers(3, 4)}, lambda widths: tp.pad(SMALL, widths)),
        (lambda: numbers(1, 0), lambda axes: tp.pad(SMALL, 1, axes=axes)),
        (lambda: numbers(1, 2), lambda interior: tp.pad(SMALL, 1, interior=interior)),
        (lambda: numbers(5, 6, 7, 8), lambda fill: tp.pad(SMALL, 1, axes=0, fill=fill)),
        (lambda: numbers(1, 2, 3, 4), lambda pads: onnx.pad(SMALL, pads)),
        (lambda: list(range(1000, 1100)), lambda row: tp.pad_batch([row, [1]])),
        (lambda: [SMALL.copy(), SMALL[:1].copy()], tp.pad_batch),
    ],
    ids=["widths", "drop-in", "dict", "axes", "interior", "colour", "dialect", "row", "items"],
)
def test_an_argument_is_refilled_during_the_call(make, call):
    """Equal items replace the old ones, so a wrong result means that freed memory was read."""
    shared, expected = make(), call(make())

    def refill():
        if isinstance(shared, dict):
            shared.update(make())
        else:
            shared[:] = make()

    def check():
        for _ in range(10 * ROUNDS):
            assert np.array_equal(call(shared), expected)

    while_repeating(refill, check)


def test_a_row_changes_its_length_during_the_call():
    row = [1000]

    def resize():
        row.extend(range(1001, 1200))
        del row[1:]

    def check():
        for _ in range(10 * ROUNDS):
            with suppress(ValueError, RuntimeError):  # NumPy may notice the change, and say so
                batch = tp.pad_batch([row, [1]])
                assert batch[0, 0] == 1000 and batch[1].sum() == 1

    while_repeating(resize, check)
