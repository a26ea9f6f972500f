"""The warning about what a killed run left on the disk."""

import os
from pathlib import Path

import click

from tensorpad.cli.text import printable
from tensorpad.files import leftovers


def warn_of_leftovers(output: Path, is_folder: bool = False) -> None:
    """Name the unfinished outputs in the folder where `output` is written."""
    output = Path(os.path.realpath(output))
    for stage in leftovers(output if is_folder else output.parent):
        advice = "holds the unfinished output of another run; delete it if that run has ended"
        click.echo(printable(f"Warning: {stage} {advice}"), err=True)
