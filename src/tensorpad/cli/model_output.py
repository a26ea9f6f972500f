"""Reports on models, as text and as JSON."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import click
import numpy as np

from tensorpad.cli.text import printable
from tensorpad.models import Inspection, PadReport, Placement

_WIDEST_ALIGNED = 48  # longer cells overflow their column, rather than widen every row
_LONGEST_NAME = 40
_LONGEST_LINE = 93


def echo(line: str) -> None:
    click.echo(printable(line))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the rows of a table as lines. Cells are never cut or wrapped, so grep finds them."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [
        max(len(cell) if len(cell) <= _WIDEST_ALIGNED else 0 for cell in column)
        for column in zip(*rows, strict=True)
    ]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def label(pad: PadReport) -> str:
    return f"{pad.scope}/{pad.name}" if pad.scope else pad.name


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Shorten long names by cutting out the middle. Number those that then collide."""
    found: dict[str, str] = {}
    seen = Counter[str]()
    for name in dict.fromkeys(names):
        text = name if len(name) <= _LONGEST_NAME else f"{name[:12]}...{name[-25:]}"
        seen[text] += 1
        found[name] = text if seen[text] == 1 else f"{text}#{seen[text]}"
    return found


def echo_groups(entries: Iterable[tuple[str, str]]) -> None:
    """Print each message once, followed by the names that it applies to."""
    groups: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for message, name in entries:
        groups[message][name] = None
    for message, names in groups.items():
        echo(message)
        _echo_list(names)


def _echo_list(entries: Iterable[str]) -> None:
    """Print an indented, comma-separated list. Lines break only between entries."""
    line = ""
    for entry in map(printable, entries):
        if line and len(line) + len(entry) > _LONGEST_LINE:
            echo(f"    {line},")
            line = ""
        line = f"{line}, {entry}" if line else entry
    if line:
        echo(f"    {line}")


def echo_findings(reports: Sequence[PadReport], names: dict[str, str]) -> None:
    kinds: dict[str, Callable[[PadReport], Iterable[str | None]]] = {
        "problem:": lambda pad: pad.problems,
        "compiler:": lambda pad: pad.overruled,
        "lower:  ": lambda pad: [pad.plan],
        "not folded:": lambda pad: [pad.not_folded],
        "unknown:": lambda pad: pad.unknowns,
        "warning:": lambda pad: pad.warnings,
    }
    echo_groups(
        (f"{kind} {text}", names[label(pad)])
        for kind, texts in kinds.items()
        for pad in reports
        for text in filter(None, texts(pad))
    )


def echo_placements(placements: Sequence[Placement], when: str = "") -> None:
    for placement in placements:
        echo(f"{placement.target}{when}, by {placement.compiler}: {placement}")
        counts = Counter(each.operator for each in placement.on_cpu).most_common()
        _echo_list(f"{n} {operator}" for operator, n in counts)


def verdicts(found: Inspection) -> str:
    """Return the end of a summary, such as "; rknn refuses 2"."""
    text = ""
    for target in found.targets:
        count = sum(target in pad.refused_by for pad in found.pads)
        whole = target in found.refused_by
        text += f"; {target} refuses {count or ('the model' if whole else 'none')}"
    doubtful = sum(bool(pad.unknowns and not pad.problems) for pad in found.pads)
    joint = ";" if found.targets[1:] else ", and"
    return text + f"{joint} support is unknown for {doubtful}" * bool(doubtful)


def echo_remarks(found: Inspection) -> None:
    for problem in found.problems:
        echo(f"problem: {problem}")
    for note in found.notes:
        echo(f"note: {note}")


def show_progress(line: str) -> None:
    click.echo(printable(f"{line} ..."), err=True)


def pads(count: int) -> str:
    return "1 Pad" if count == 1 else f"{count} Pads"


def echo_json(value: Any) -> None:
    click.echo(json.dumps(plain(value), allow_nan=False))


def plain(value: Any) -> Any:
    """Return `value` in JSON's types. JSON has no NaN or infinity, so those become strings."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, (tuple, list)):
        return [plain(entry) for entry in value]
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, (np.generic, np.ndarray)):
        return plain(value.tolist())
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.name != "spec"}
    return str(value)
