"""`tensorpad inspect`."""

from collections import Counter
from pathlib import Path

import click

from tensorpad.cli import model_options as options
from tensorpad.cli import model_output as report
from tensorpad.cli.model_output import aligned, echo, echo_json, label, pads
from tensorpad.models import Inspection, PadReport, inspect
from tensorpad.models.pads import Shape

_HEADER = ("NAME", "MODE", "WIDTHS", "FILL", "TYPE", "INPUT", "OUTPUT", "READ BY")


@click.command("inspect")
@options.model_argument
@options.target_option
@options.shape_option
@click.option(
    "--as",
    "dialect",
    metavar="DIALECT",
    help="Print each Pad as a call in this system, such as torch.",
)
@click.option(
    "--layout",
    multiple=True,
    metavar="NHWC",
    help="The model's axis order. With it, --as prints Pads of that rank with channels first.",
)
@options.strict_option
@options.compile_option
@options.json_option
def command(
    model: Path,
    targets: tuple[str, ...],
    shapes: dict[str, tuple[int, ...]],
    dialect: str | None,
    layout: tuple[str, ...],
    strict: bool,
    compiles: bool,
    as_json: bool,
) -> None:
    """List a model's Pads, and say which of them a target refuses.

    The exit status is 1 if a target refuses a Pad or the model as a whole.
    """
    found = inspect(
        model,
        targets,
        shapes=shapes,
        dialect=dialect,
        layout=layout,
        strict=strict,
        compile=compiles,
        progress=report.show_progress,
    )
    if as_json:
        echo_json(found)
    else:
        _echo_table(found)
    if not found.ok:
        raise SystemExit(1)


def _echo_table(found: Inspection) -> None:
    names = report.short_names(map(label, found.pads))
    if found.pads:
        header, *lines = aligned([_HEADER, *(_row(pad, names[label(pad)]) for pad in found.pads)])
        echo(header)
        for pad, line in zip(found.pads, lines, strict=True):
            echo(line)
            if pad.code or pad.no_code:
                echo(f"    {pad.code or f'no code: {pad.no_code}'}")
    report.echo_findings(found.pads, names)
    report.echo_placements(found.placements)
    echo(pads(len(found.pads)) + report.verdicts(found))
    report.echo_remarks(found)


def _row(pad: PadReport, name: str) -> tuple[str, ...]:
    widths = "run time" if pad.widths is None else " ".join(f"{a},{b}" for a, b in pad.widths)
    fill = "run time" if "runtime_fill" in pad.traits else "-" if pad.fill is None else pad.fill
    readers = [name if n == 1 else f"{n} {name}" for name, n in Counter(pad.readers).items()]
    return (
        name,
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
