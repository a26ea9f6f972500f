"""`tensorpad lower`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from tensorpad.cli import model_options as options
from tensorpad.cli import model_output as report
from tensorpad.cli.leftovers import warn_of_leftovers
from tensorpad.cli.model_output import aligned, echo, echo_json, label, pads
from tensorpad.core.errors import PadError
from tensorpad.models import Lowering, lower
from tensorpad.models.lowering import protect


@click.command("lower")
@options.model_argument
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(path_type=Path),
    help="Where to write the result.",
)
@options.target_option
@options.shape_option
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="[NAME=]FILE",
    help="Verify with this .npy array, or with all the arrays of an .npz file.",
)
@click.option("--verify/--no-verify", default=True, help="Compare the result with the original.")
@options.strict_option
@options.compile_option
@options.json_option
def command(
    model: Path,
    output: Path,
    targets: tuple[str, ...],
    shapes: dict[str, tuple[int, ...]],
    inputs: tuple[str, ...],
    verify: bool,
    strict: bool,
    compiles: bool,
    as_json: bool,
) -> None:
    """Clean up a model's Pads, and rewrite those that a target refuses.

    The exit status is 1 if a refused Pad is left. If verification fails, or the result compiles
    worse than the original, the status is 2 and nothing is written.
    """
    files = [_named_file(entry) for entry in inputs]
    protect([file for _, file in files], output)
    arrays = {name: array for entry in files for name, array in _load(*entry).items()}
    warn_of_leftovers(output)
    result = lower(
        model,
        output,
        targets,
        shapes=shapes,
        inputs=arrays,
        verify=verify,
        strict=strict,
        compile=compiles,
        progress=report.show_progress,
    )
    if as_json:
        echo_json(result)
    else:
        _echo_report(result, output)
    if not result.ok:
        raise SystemExit(1)


def _named_file(entry: str) -> tuple[str, Path]:
    name, file = entry.split("=", 1) if "=" in entry and not Path(entry).is_file() else ("", entry)
    return name, Path(file)


def _load(name: str, file: Path) -> dict[str, NDArray[Any]]:
    with file.open("rb") as stream:
        try:
            loaded = np.load(stream)
            return {name: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except Exception as error:  # NumPy's header parser raises many kinds
            raise PadError(f"{file} is not an .npy or .npz file of plain arrays") from error


def _echo_report(result: Lowering, output: Path) -> None:
    names = report.short_names([*dict(result.changes), *map(label, result.pads)])
    counts = Counter(action for _, action in result.changes)
    for line in aligned([(names[pad], done) for pad, done in result.changes if counts[done] == 1]):
        echo(line)
    report.echo_groups((done, names[pad]) for pad, done in result.changes if counts[done] > 1)
    report.echo_findings(result.pads, names)
    report.echo_placements(result.placements_before, " before")
    report.echo_placements(result.placements, " after")
    summary = f"wrote {output}: {pads(result.pads_before)} before, {len(result.pads)} now"
    echo(summary + report.verdicts(result))
    echo("{:,} to {:,} nodes, {:,} to {:,} bytes".format(*result.nodes, *result.bytes))
    echo(result.verification)
    report.echo_remarks(result)
