"""`tensorpad targets`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import click

from tensorpad.cli.model_options import json_option
from tensorpad.cli.model_output import aligned, echo, echo_json
from tensorpad.core.limits import ModeLimits
from tensorpad.models.targets import Target, list_targets, load_target

_ANSWERS = {True: "yes", False: "no", None: "unknown"}


@click.command("targets")
@click.argument("name", required=False)
@json_option
def command(name: str | None, as_json: bool) -> None:
    """List the targets, or show the limits of one target or TOML profile."""
    found = [target for target in list_targets() if name in (None, target.name)]
    if name is not None and not found:
        found = [load_target(name)]
    if as_json:
        echo_json({"targets": [_as_dict(target) for target in found]})
        return
    rows: Sequence[Sequence[str]]
    if name is None:
        rows = [("TARGET", "FORMATS", "BASIS", "VERSION", "SOURCE"), *map(_row, found)]
    else:
        rows = [row for target in found for row in (("", ""), *_details(target))][1:]
    for line in aligned(rows):
        echo(line)


def _basis(target: Target) -> str:
    return "confirmed" if target.confirmed else "read"


def _row(target: Target) -> tuple[str, ...]:
    formats = " ".join(target.formats) or "any"
    return target.name, formats, _basis(target), target.version, target.source


def _details(target: Target) -> Iterator[tuple[str, str]]:
    yield "target", f"{target.name}: {target.description}".removesuffix(": ")
    yield "formats", ", ".join(target.formats) or "any"
    yield "version", target.version
    yield (
        "basis",
        "confirmed by running it" if target.confirmed else "read from its source, never run",
    )
    yield "source", target.source or "unknown"
    yield from ((mode, _mode_text(limits)) for mode, limits in target.limits.modes.items())
    yield "non-zero fill", _ANSWERS[target.limits.nonzero_fill]
    if target.limits.dtypes:
        yield "types", ", ".join(sorted(target.limits.dtypes))
    if target.limits.max_width is not None:
        yield "widths", f"up to {target.limits.max_width}"
    if target.max_opset is not None:
        yield "opsets", f"up to {target.max_opset}"
    if target.max_rank is not None:
        yield "rewrites", f"Slice, Gather and Concat up to rank {target.max_rank}"
    if not target.dynamic_shapes:
        yield "sizes", "must be fixed"
    if target.compiler:
        yield "--compile", f"{target.compiler} {target.accelerator}".strip()
    if target.gather:
        yield "rewrites", "a Gather may replace many slices"
    if not target.dynamic_fill:
        yield "rewrites", "a fill block must have a fixed size"
    if target.fill_dtypes:
        yield "rewrites", f"a fill block must be {', '.join(target.fill_dtypes)}"
    yield from ((rule.effect, rule.message) for rule in target.rules)
    yield from (("note", note) for note in target.notes)


def _mode_text(limits: ModeLimits) -> str:
    parts = [
        f"rank {limits.ranks[0]} to {limits.ranks[-1]}" if limits.ranks else "any rank",
        "any axis" if limits.axes is None else f"axes {list(limits.axes)}",
    ]
    if limits.overhang is not None:
        parts.append(f"widths up to length{limits.overhang:+}".removesuffix("+0"))
    return f"{', '.join(parts)}; negative widths: {_ANSWERS[limits.negative]}"


def _as_dict(target: Target) -> dict[str, Any]:
    limits = target.limits
    modes = {
        mode: asdict(entry) | {"ranks": entry.ranks and [entry.ranks[0], entry.ranks[-1]]}
        for mode, entry in limits.modes.items()
    }
    return {key: value for key, value in vars(target).items() if key != "limits"} | {
        "modes": modes,
        "nonzero_fill": limits.nonzero_fill,
        "max_width": limits.max_width,
        "dtypes": limits.dtypes and sorted(limits.dtypes),
    }
