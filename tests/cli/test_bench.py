import json
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from tensorpad import _native
from tensorpad.bench import peers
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
    sits_out = {"jax"} if _native.settings()["threads"] == 1 else set()
    assert times.keys() >= {"tensorpad", "copy", *peers.installed_peers()} - sits_out
    assert all(seconds > 0 for seconds in times.values())


def test_windows_are_timed_beside_each_peer_that_has_them(invoke):
    results = json.loads(invoke("--json"))
    able = {"numpy", "torch"} & set(peers.installed_peers())
    assert all(results[work.name].keys() >= {"tensorpad", "copy", *able} for work in WINDOWS)


def test_the_table_ends_with_the_means(invoke):
    assert invoke().strip().splitlines()[-1].split()[:2] == ["geometric", "mean"]


def test_a_peer_that_lacks_the_mode_sits_out():
    times = peers.measure(SMALL._replace(mode="symmetric"), peers.installed_peers(), rounds=1)
    assert "numpy" in times and "torch" not in times
