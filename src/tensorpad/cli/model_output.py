"""Reports on models, as text and as JSON."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import click
import numpy as np

from tensorpad.cli.text import printable
from tensorpad.models import PadReport

_WIDEST_ALIGNED = 48  # one long name must not push every row aside


def echo(line: str) -> None:
    click.echo(printable(line))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the rows of a table as lines. No cell is cut or wrapped, so they can be searched."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [
        max(len(cell) if len(cell) <= _WIDEST_ALIGNED else 0 for cell in column)
        for column in zip(*rows, strict=True)
    ]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def label(pad: PadReport) -> str:
    return f"{pad.scope}/{pad.name}" if pad.scope else pad.name


def findings(pad: PadReport) -> Iterator[str]:
    if pad.code or pad.no_code:
        yield pad.code or f"no code: {pad.no_code}"
    yield from (f"problem: {text}" for text in pad.problems)
    if pad.plan:
        yield f"lower:   {pad.plan}"
    if pad.not_folded:
        yield f"not folded: {pad.not_folded}"
    yield from (f"unknown: {text}" for text in pad.unknowns)
    yield from (f"warning: {text}" for text in pad.warnings)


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
