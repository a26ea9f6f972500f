import importlib.util
import json
import re
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from click.testing import CliRunner

from tensorpad import _native
from tensorpad.bench import peers, timing
from tensorpad.bench.workloads import WindowWorkload, Workload
from tensorpad.cli import bench, main

SMALL = Workload("small", (6, 5, 3), "float32", ((1, 2), (2, 1), (0, 0)), "edge")
WINDOWS = [
    WindowWorkload("crops", (5, 2, 8, 9), "float32", (2, 3), (6, 7), 2, "reflect"),
    WindowWorkload("boxes", (8, 9, 3), "uint8", (0, 1), (4, 5), 2, "constant", 6),
]


@pytest.fixture(autouse=True)
def keep_the_peers_settings():
    with ExitStack() as restore:
        if "jax" in peers.installed_peers():
            import jax

            restore.callback(jax.config.update, "jax_enable_x64", jax.config.jax_enable_x64)
        if "torch" in peers.installed_peers():
            import torch

            restore.callback(torch.set_num_threads, torch.get_num_threads())
        yield


@pytest.fixture
def invoke(monkeypatch):
    monkeypatch.setattr(bench, "WORKLOADS", [SMALL])
    monkeypatch.setattr(bench, "WINDOW_WORKLOADS", WINDOWS)
    return lambda *options: CliRunner().invoke(main, ["bench", "--rounds=1", *options]).stdout


@pytest.mark.parametrize("name", peers._PEERS)
def test_a_peer_is_found(name):
    """The tests below leave out a missing peer. This one reports it as skipped."""
    for module in peers._PEERS[name][0]:
        pytest.importorskip(module)
    assert name in peers.installed_peers()


def test_every_installed_peer_is_timed(invoke):
    times = json.loads(invoke("--json"))["small"]
    left_out = {"jax"} if _native.settings()["threads"] == 1 else set()
    assert times.keys() >= {"tensorpad", "copy", *peers.installed_peers()} - left_out
    assert all(seconds > 0 for seconds in times.values())


def test_windows_are_timed_beside_each_peer_that_has_them(invoke):
    results = json.loads(invoke("--json"))
    able = {"numpy", "torch"} & set(peers.installed_peers())
    assert all(results[work.name].keys() >= {"tensorpad", "copy", *able} for work in WINDOWS)


def test_the_table_ends_with_the_means(invoke):
    assert invoke().strip().splitlines()[-1].split()[:2] == ["geometric", "mean"]


def test_a_peer_that_lacks_the_mode_is_left_out():
    times = peers.measure(SMALL._replace(mode="symmetric"), peers.installed_peers(), rounds=1)
    assert "numpy" in times and "torch" not in times


def test_a_long_call_is_warmed_up_only_once(monkeypatch):
    calls = []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: float(len(calls)))  # 1 s a call
    assert timing.race({"long": lambda: calls.append(1)}, rounds=3) == {"long": 1.0}
    assert len(calls) == 4


@pytest.fixture
def report():
    path = Path(__file__).parents[2] / "benchmarks" / "report.py"
    spec = importlib.util.spec_from_file_location("report", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_page_has_a_table_for_each_section_of_the_report(report):
    marked = re.findall(r"<!-- begin (.*) -->", report.PAGE.read_text("utf-8"))
    assert sorted(marked) == sorted(["machine", *report.SECTIONS])
    for name, commands in report.SECTIONS.items():
        assert report.split_page(name)[1].startswith("\n|")
        assert all((report.FOLDER / command.split()[0]).exists() for command in commands)


def test_the_report_never_mixes_two_machines(report, tmp_path, monkeypatch):
    def page(**blocks):
        marked = "{0}:\n<!-- begin {0} -->\n\n{1}\n\n<!-- end -->\n"
        return "".join(marked.format(*block) for block in blocks.items())

    def run(*sections):
        monkeypatch.setattr(sys, "argv", ["report.py", *sections])
        report.main()

    (tmp_path / "row.py").write_text("import sys; print('head', 'rule', sys.argv[1], sep='\\n')")
    (tmp_path / "fails.py").write_text("raise SystemExit(1)")
    report.FOLDER, report.PAGE = tmp_path, tmp_path / "page.md"
    report.SECTIONS = {"bad": ["fails.py"], "good": ["row.py 1", "row.py 2"]}
    report.describe_machine = lambda: "new"
    report.PAGE.write_text(old := page(machine="old", bad="old", good="old"))
    with pytest.raises(SystemExit):
        run("good")
    assert report.PAGE.read_text() == old
    with pytest.raises(SystemExit, match="not updated: bad"):
        run()
    cleared = {"machine": "new", "bad": "Not measured on this machine."}
    assert report.PAGE.read_text() == page(**cleared, good="head\nrule\n1\n2")
    report.SECTIONS["good"] = ["row.py 3"]
    run("good")
    assert report.PAGE.read_text() == page(**cleared, good="head\nrule\n3")
