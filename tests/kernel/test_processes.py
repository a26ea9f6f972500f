"""Threads, forks, exits and settings. What could hang or crash runs in a process of its own."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorpad as tp
from tensorpad.ops.neighbours import allowed_threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PRELUDE = """
import os, sys, threading, time
import numpy as np, tensorpad as tp
array = np.arange(1000 * 1000, dtype="f4").reshape(1000, 1000)
expected = np.pad(array, 3, "wrap")
def check():
    assert np.array_equal(tp.pad(array, 3, "wrap"), expected)
def pad_for_ever():
    while True:
        tp.pad(array, 3, "wrap")
def thread_count():
    return len(os.listdir("/proc/self/task"))
"""


def run(script, **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TENSORPAD_", "OMP_"))}
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(script)],
        env=inherited | {"OPENBLAS_NUM_THREADS": "1"} | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.usefixtures("threads")
def test_many_threads_pad_at_once():
    def is_right(seed):
        rng = np.random.default_rng(seed)
        array = rng.integers(0, 256, rng.integers(1, 1500, 2), "u1")
        return np.array_equal(tp.pad(array, 5, "symmetric"), np.pad(array, 5, "symmetric"))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(300)))


@linux_only
def test_fork_while_the_threads_are_busy():
    run("""
        tp.set_num_threads(3)
        threading.Thread(target=pad_for_ever, daemon=True).start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                check()
                os._exit(0 if thread_count() == 3 else 1)
            assert os.waitpid(child, 0)[1] == 0
            check()
    """)


def test_multiprocessing_workers():
    run("""
        import multiprocessing
        check()
        for method in multiprocessing.get_all_start_methods():
            with multiprocessing.get_context(method).Pool(2) as pool:
                for result in pool.starmap(tp.pad, [(array, 3, "wrap")] * 4):
                    assert np.array_equal(result, expected)
    """)


def test_exit_while_threads_pad_and_results_live():
    done = run("""
        tp.set_num_threads(3)
        kept = tp.pad(array, 1)
        for _ in range(3):
            threading.Thread(target=pad_for_ever, daemon=True).start()
        time.sleep(0.05)
    """)
    assert not done.stderr


@linux_only
def test_running_out_of_memory_and_of_threads():
    run("""
        import resource
        tp.set_num_threads(64)
        used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGESIZE")
        resource.setrlimit(resource.RLIMIT_AS, (used + 60 * 2**20,) * 2)
        for width in (3000, 30000):
            try:
                tp.pad(array, width)
                sys.exit("it fitted")
            except MemoryError:
                assert (tp.pad(array, 3, "wrap")[::7] == expected[::7]).all()
    """)


@linux_only
def test_threads_stay_within_the_affinity_and_sleep_when_idle():
    run("""
        everywhere = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(everywhere)])
        check()
        assert thread_count() == 1
        tp.set_num_threads(3)
        check()
        assert thread_count() == 3
        helpers = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
        while any(open(f"/proc/self/task/{t}/stat").read().split()[2] != "S" for t in helpers):
            time.sleep(0.01)
    """)


@linux_only
def test_a_million_calls_leak_nothing():
    run("""
        from tensorpad import _native
        small, widths, fill = np.ones((4, 4), "u1"), [[1, 2], [np.int64(1), 300]], np.uint8(7)
        planes, table, out = np.ones((99, 4, 4), "u1"), np.ones((3, 2), int), np.ones((6, 6), "u1")
        watched = small, small.dtype, widths, widths[1][1], fill, table, out
        def fail(function, *arguments, **keywords):
            try:
                function(*arguments, **keywords)
            except (ValueError, TypeError, MemoryError):
                return
            sys.exit("no error")
        def calls(count):
            for _ in range(count // 100):
                for _ in range(19):
                    tp.pad(small, widths, fill=fill)
                    tp.pad(small, 1, "edge", out=out)
                    tp.pad(planes, table, "reflect")
                    _native.fingerprint(small, widths, fill, table)
                    fail(_native.pad_into, small, out, widths, ())
                tp.pad(small, (0, 600))
                tp.pad(small, widths, constant_values=(1, 2))
                fail(tp.pad, small, widths, fill=300)
                fail(tp.pad, small, 1, out=small)
                fail(tp.pad, small, 2**29)
        def state():
            pages = int(open("/proc/self/statm").read().split()[1])
            return pages * os.sysconf("SC_PAGESIZE"), [sys.getrefcount(x) for x in watched]
        calls(20_000)
        memory, references = state()
        calls(1_000_000)
        assert state()[1] == references, (state(), references)
        assert state()[0] - memory < 2**20, state()[0] - memory
    """)


def test_the_environment_overrides_the_choices():
    shown = run("check(); tp.show_config()", TENSORPAD_ISA="portable", TENSORPAD_NUM_THREADS="5")
    assert "instruction set: portable\nthreads: 5\n" in shown.stdout


@pytest.mark.parametrize("value", ["1", " 1,4"])
def test_the_default_obeys_openmps_variable(value):
    script = "tp.show_config(); tp.set_num_threads(3); tp.set_num_threads(None); tp.show_config()"
    assert run(script, OMP_NUM_THREADS=value).stdout.count("threads: 1\n") == 2
    assert "threads: 5\n" in run(script, OMP_NUM_THREADS=value, TENSORPAD_NUM_THREADS="5").stdout


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 0),
        ("0::/a/b:c", {"a/cpu.max": "300000 100000", "a/b:c/cpu.max": "800000 100000"}, 3),
        ("0::/on/the/host", {"cpu.max": "20000 100000"}, 1),
        (
            "2:memory:/a\n1:cpu,cpuacct:/a",
            {
                "cpu,cpuacct/a/cpu.cfs_quota_us": "400000",
                "cpu,cpuacct/a/cpu.cfs_period_us": "100000",
            },
            4,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 0),
        ("", {}, 0),
    ],
)
@linux_only
def test_the_default_obeys_a_cpu_quota(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", "many")
    texts = {f"sys/fs/cgroup/{name}": f"{text}\n" for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert allowed_threads(str(tmp_path)) == expected


@pytest.mark.parametrize("order", ["threadpoolctl, tensorpad", "tensorpad, threadpoolctl"])
def test_threadpoolctl_limits_the_threads(order):
    pytest.importorskip("threadpoolctl")
    script = f"""
        import {order}
        tensorpad.set_num_threads(5)
        with threadpoolctl.threadpool_limits(1):
            tensorpad.show_config()
        tensorpad.show_config()
    """
    shown = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True)
    assert [line for line in shown.splitlines() if "threads" in line] == [
        "threads: 1",
        "threads: 5",
    ]


@linux_only
@pytest.mark.parametrize("setting", ["0", "1"])
def test_huge_pages_follow_numpys_setting(setting):
    script = """
        def is_advised(array):
            address, found = array.ctypes.data + array.nbytes // 2, False
            for line in open("/proc/self/smaps"):
                low, dash, high = line.split()[0].partition("-")
                if dash:
                    found = int(low, 16) <= address < int(high, 16)
                elif found and low == "VmFlags:":
                    return "hg" in line.split()
        assert is_advised(tp.pad(array, 1000)) == is_advised(np.empty(10**7))
    """
    run(script, NUMPY_MADVISE_HUGEPAGE=setting)


@linux_only
def test_the_drop_ins_empty_mode_leaves_the_pages_of_its_border_alone():
    run("""
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
        for small in (np.ones(4), np.ones(4, "S300")):
            before = resident()
            result = tp.dialects.numpy.pad(small, 160 * 10**6 // small.itemsize, "empty")
            assert resident() - before < result.nbytes / 10
    """)


def test_a_bad_environment_warns_and_pads():
    warned = run("check()", TENSORPAD_ISA="mmx", TENSORPAD_NUM_THREADS="0").stderr
    assert "TENSORPAD_ISA='mmx' is ignored" in warned
    assert "TENSORPAD_NUM_THREADS='0' is ignored" in warned


@pytest.mark.parametrize("setter", [tp.set_num_threads, tp.set_pool_limit])
@pytest.mark.parametrize("value", [-1, 1.5, "2"])
def test_bad_settings_are_refused(setter, value):
    with pytest.raises(tp.PadError):
        setter(value)
