"""`tensorpad bench`."""

import json
from statistics import geometric_mean

import click
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from tensorpad import _native
from tensorpad.bench.peers import OURS, compare, fastest_peer, installed_peers, measure
from tensorpad.bench.window_peers import measure_windows
from tensorpad.bench.workloads import WINDOW_WORKLOADS, WORKLOADS, WindowWorkload, Workload


@click.command()
@click.option("--rounds", type=click.IntRange(1), default=5, help="Rounds; the fastest counts.")
@click.option("--json", "as_json", is_flag=True, help="Print the seconds per call as JSON.")
def command(rounds: int, as_json: bool) -> None:
    """Time pads and windows against other libraries and a memory copy."""
    peers, errors = installed_peers(), Console(stderr=True)
    every: list[Workload | WindowWorkload] = [*WORKLOADS, *WINDOW_WORKLOADS]
    workloads = track(
        every,
        "Timing",
        auto_refresh=False,  # refreshing runs in a thread, which would disturb the timing
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
    )
    pads, windows = {}, {}
    for work in workloads:
        if isinstance(work, Workload):
            pads[work.name] = measure(work, peers, rounds=rounds)
        else:
            windows[work.name] = measure_windows(work, peers, rounds=rounds)
    if as_json:
        click.echo(json.dumps(pads | windows, indent=2))
        return
    settings = _native.settings()
    click.echo(f"{settings['isa']}, {settings['threads']} threads; peers: {', '.join(peers)}")
    Console().print(_table("pads", pads), _table("windows", windows))


def _table(kind: str, results: dict[str, dict[str, float]]) -> Table:
    table = Table(kind, box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("time, us", "time / copy", "vs NumPy", "vs fastest"):
        table.add_column(heading, justify="right")
    table.add_column("which is")
    ratios = []
    for name, times in results.items():
        ours, peer = times[OURS], fastest_peer(times)
        ratios.append(compare(times))
        table.add_row(name, f"{ours * 1e6:,.1f}", *(f"{r:.2f}x" for r in ratios[-1]), peer)
    means = (geometric_mean(column) for column in zip(*ratios, strict=True))
    table.add_row("geometric mean", "", *(f"{mean:.2f}x" for mean in means), style="bold")
    return table
