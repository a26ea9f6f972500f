"""`tensorpad pad`."""

import dataclasses
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from numpy.lib.format import MAGIC_PREFIX
from rich.console import Console
from rich.progress import Progress, TaskID
from rich.text import Text

from tensorpad.cli.pad_npy import pad_npy
from tensorpad.cli.pad_options import PadOptions, literal
from tensorpad.cli.text import printable
from tensorpad.core.errors import PadError, import_extra
from tensorpad.core.modes import check_mode
from tensorpad.core.placement import parse_align

_FILE_SUFFIXES = (".npy", ".png", ".jpg", ".jpeg", ".tif", ".tiff")


def _names(text: str) -> str | list[str]:
    names = [name.strip() for name in text.split(",")]
    return names if len(names) > 1 else names[0]


@click.command()
@click.argument("sources", metavar="IN...", nargs=-1, required=True)
@click.argument("output", metavar="OUT")
@click.option("--width", type=literal, metavar="W", help="2, or 1,2, or [[1,2],[0,0]] per axis.")
@click.option("--to", type=literal, metavar="SHAPE", help="A target, such as 480,640 or none,640.")
@click.option("--multiple", type=literal, metavar="N", help="Round lengths up to a multiple.")
@click.option(
    "--mode",
    type=_names,
    metavar="M",
    default="constant",
    help="constant (default), edge, reflect, symmetric, wrap, empty, linear_ramp, maximum, "
    "minimum, mean or median; or one per axis, such as edge,wrap.",
)
@click.option("--axes", type=literal, metavar="A", help="Default: all; for an image, 0,1.")
@click.option("--fill", metavar="V", help="A number, one per channel, or a colour. Default: 0.")
@click.option(
    "--align",
    type=_names,
    metavar="PLACE",
    help="Where --to and --multiple put the data: start (default), center or end.",
)
@click.option("--crop", is_flag=True, help="Let --to cut an axis that is too long.")
def command(sources: Sequence[str], output: str, **given: Any) -> None:
    """Pad .npy arrays and PNG, JPEG or TIFF images.

    OUT is a file, or a folder for several inputs. Give one of --width, --to and --multiple.
    Height comes before width, and negative widths crop.
    """
    options = _checked(given)
    _unwind_when_terminated()
    into_folder = len(sources) > 1 or os.path.isdir(output) or output.endswith(("/", os.sep))
    console = Console(stderr=True)
    hidden = not console.is_terminal
    with Progress(console=console, auto_refresh=False, transient=True, disable=hidden) as progress:
        run = _Run(options, progress, progress.add_task("Padding", total=len(sources)))
        if into_folder:
            written = run.pad_into_folder([Path(source) for source in sources], Path(output))
            summary = f"{written} of {len(sources)} files padded"
        else:
            summary = run.pad(Path(sources[0]), Path(output))
            written = bool(summary)
    if summary:
        click.echo(printable(f"{output}: {summary}"))
    if written < len(sources):
        raise click.exceptions.Exit(2)


def _checked(given: dict[str, Any]) -> PadOptions:
    """Check what does not depend on a file, so that a mistake is reported once."""
    if sum(given[name] is not None for name in ("width", "to", "multiple")) != 1:
        raise PadError("give one of --width, --to and --multiple")
    if given["crop"] and given["to"] is None:
        raise PadError("--crop goes with --to; a negative --width crops by itself")
    if given["align"] and given["width"] is not None:
        raise PadError("--align goes with --to or --multiple")
    given["align"] = given["align"] or "start"
    options = PadOptions(**given)
    for mode in _listed(options.mode):
        check_mode(mode)
    for align in _listed(options.align):
        parse_align(align, [0], 1)
    if options.fill is not None and "constant" not in _listed(options.mode):
        click.echo("Warning: only constant mode uses --fill", err=True)
        return dataclasses.replace(options, fill=None)
    return options


def _unwind_when_terminated() -> None:
    """Let a scheduler's time limit remove the unfinished output, as Ctrl-C does."""
    with suppress(ValueError):  # outside the main thread
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, previous))


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


class _Run:
    """Pads files one by one under a progress bar. A bad file is reported and passed over."""

    def __init__(self, options: PadOptions, progress: Progress, task: TaskID) -> None:
        self.options, self.progress, self.task = options, progress, task
        self.finished = 0

    def pad_into_folder(self, sources: Sequence[Path], folder: Path) -> int:
        """Return the number of files written."""
        if not folder.is_dir() and (folder.exists() or folder.suffix.lower() in _FILE_SUFFIXES):
            raise PadError(f"the last argument must be a folder for the results, not {folder}")
        folder.mkdir(parents=True, exist_ok=True)
        inputs = {_identity(source) for source in sources} - {None}
        results: dict[object, Path] = {}
        for self.finished, source in enumerate(sources):
            destination = folder / source.name
            identity = _identity(destination)
            if identity in inputs:
                self._say("Error", source, f"{destination} is an input; choose another folder")
            elif identity in results:
                self._say("Error", source, f"{destination} is the result for {results[identity]}")
            elif self.pad(source, destination):
                results[_identity(destination)] = source
        return len(results)

    def pad(self, source: Path, destination: Path) -> str:
        """Return the change of shape in words, or nothing after an error."""
        self._advance(0)
        try:
            with warnings.catch_warnings(record=True, action="default") as notes:
                before, after = _pad_file(source, destination, self.options, self._advance)
        except (PadError, OSError, MemoryError) as error:
            about_source = isinstance(error, OSError) and error.filename == str(source)
            reason = getattr(error, "strerror", None) if about_source else str(error)
            self._say("Error", source, reason or "out of memory")
            return ""
        for note in notes:
            self._say("Warning", source, str(note.message))
        return f"{before} -> {after}"

    def _advance(self, fraction: float) -> None:
        self.progress.update(self.task, completed=self.finished + fraction, refresh=True)

    def _say(self, level: str, source: Path, message: str) -> None:
        line = Text(printable(f"{level}: {source}: {message}"))  # not read as markup
        self.progress.console.print(line, soft_wrap=True)


def _identity(path: Path) -> tuple[int, int] | None:
    """Equal for two names of one file, through links and on case-blind file systems."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if path.is_file() else None


def _pad_file(
    source: Path, destination: Path, options: PadOptions, report: Callable[[float], None]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if source.exists() and not source.is_file():
        raise PadError("it is a folder; name its files" if source.is_dir() else "it is not a file")
    with source.open("rb") as file:
        is_array = file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX
    if is_array or source.suffix.lower() == ".npy":
        return pad_npy(source, destination, options, report)
    import_extra("PIL", "image")
    from tensorpad.cli.pad_image import pad_image

    return pad_image(source, destination, options)
