"""Markdown tables for the benchmarks. A script prints tables to stdout, and details to stderr."""

import sys
from statistics import geometric_mean

from tensorpad.bench.peers import compare


def print_table(headings, rows, text_columns=1):
    """Print a table. The columns after the first `text_columns` are aligned to the right."""
    rule = ["---"] * text_columns + ["--:"] * (len(headings) - text_columns)
    lines = [f"| {' | '.join(map(str, row))} |" for row in (headings, *rows)]
    print(lines[0], f"|{'|'.join(rule)}|", *lines[1:], "", sep="\n")


def note(text):
    print(text, file=sys.stderr, flush=True)


def ratio(value):
    decimals = sum(value < limit for limit in (0.1, 2, 20))
    return f"{value:.{decimals}f}x"


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.{1 if seconds * scale < 10 else 0}f} {unit}"


def print_speed_ups(races):
    """Print a row for each (work, the rival's name, the rival's seconds, our seconds)."""
    rows = [
        (work, rival, duration(theirs), duration(ours), ratio(theirs / ours))
        for work, rival, theirs, ours in races
    ]
    print_table(("Work", "Compared with", "Theirs", "Ours", "Speed-up"), rows, text_columns=2)


def print_groups(groups):
    """Print a row for each (kind of call, the rival's name, {case: speed-up})."""
    rows = []
    for calls, rival, speed_ups in groups:
        for case, speed_up in speed_ups.items():
            note(f"{ratio(speed_up):>7} {calls}: {case}")
        values = speed_ups.values()
        summary = geometric_mean(values), min(values), max(values)
        rows.append((calls, rival, len(values), *map(ratio, summary)))
    headings = "Calls", "Compared with", "Cases", "Speed-up", "Worst", "Best"
    print_table(headings, rows, text_columns=2)


def print_pad_groups(groups):
    """Print a row for each group of pads, from {name: [a result of `measure` for each pad]}."""
    rows = []
    for name, results in groups.items():
        over_copy, _, over_peer = zip(*map(compare, results), strict=True)
        cells = geometric_mean(over_copy), max(over_copy), geometric_mean(over_peer), min(over_peer)
        rows.append((name, len(results), *map(ratio, cells)))
    headings = "Pads", "Cases", "Time / copy", "Worst", "Speed-up over the fastest peer", "Worst"
    print_table(headings, rows)


def note_pad(name, times):
    over_copy, _, over_peer = compare(times)
    note(f"time / copy {ratio(over_copy):>6}, speed-up {ratio(over_peer):>6}: {name}")
