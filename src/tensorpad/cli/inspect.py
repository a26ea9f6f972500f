"""`tensorpad inspect`."""

from collections import Counter
from pathlib import Path

import click

from tensorpad.cli import model_options as options
from tensorpad.cli.model_output import aligned, echo, echo_json, findings, label, pads
from tensorpad.models import Inspection, PadReport, inspect
from tensorpad.models.pads import Shape

_HEADER = ("NAME", "MODE", "WIDTHS", "FILL", "TYPE", "INPUT", "OUTPUT", "READ BY")


@click.command("inspect")
@options.model_argument
@options.target_option
@options.shape_option
@click.option(
    "--as", "dialect", metavar="DIALECT", help="Print each Pad as that system's operator."
)
@click.option(
    "--layout",
    multiple=True,
    metavar="NHWC",
    help="The model's order of axes. --as then reorders Pads of that rank to channels first.",
)
@options.json_option
def command(
    model: Path,
    target: str | None,
    shapes: dict[str, tuple[int, ...]],
    dialect: str | None,
    layout: tuple[str, ...],
    as_json: bool,
) -> None:
    """List a model's Pads, and say which of them a target refuses.

    The exit status is 1 if the target refuses any.
    """
    found = inspect(model, target, shapes=shapes, dialect=dialect, layout=layout)
    if as_json:
        echo_json(found)
    else:
        _echo_table(found)
    if found.target and found.refused:
        raise SystemExit(1)


def _echo_table(found: Inspection) -> None:
    if found.pads:
        header, *lines = aligned([_HEADER, *map(_row, found.pads)])
        echo(header)
        for pad, line in zip(found.pads, lines, strict=True):
            echo(line)
            for finding in findings(pad):
                echo(f"    {finding}")
    summary = pads(len(found.pads))
    if found.target:
        summary += f"; {found.target} refuses {len(found.refused) or 'none'}"
        if doubtful := sum(bool(pad.unknowns and not pad.problems) for pad in found.pads):
            summary += f", and for {doubtful} it is unknown"
    echo(summary)
    for note in found.notes:
        echo(f"note: {note}")


def _row(pad: PadReport) -> tuple[str, ...]:
    widths = "run time" if pad.widths is None else " ".join(f"{a},{b}" for a, b in pad.widths)
    fill = "run time" if "runtime_fill" in pad.traits else "-" if pad.fill is None else pad.fill
    readers = [name if n == 1 else f"{n} {name}" for name, n in Counter(pad.readers).items()]
    return (
        label(pad),
        pad.mode,
        widths,
        str(fill),
        pad.dtype or "?",
        _shape(pad.input_shape),
        _shape(pad.output_shape),
        ", ".join(readers) or "-",
    )


def _shape(shape: Shape | None) -> str:
    if shape is None:
        return "?"
    return f"[{','.join('?' if size is None else str(size) for size in shape)}]"
