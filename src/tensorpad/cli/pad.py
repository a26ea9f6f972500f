"""`tensorpad pad`."""

import dataclasses
import os
import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from numpy.lib.format import MAGIC_PREFIX
from rich.console import Console
from rich.progress import Progress, TaskID
from rich.text import Text

from tensorpad.cli.blocks import Report, Shape
from tensorpad.cli.leftovers import warn_of_leftovers
from tensorpad.cli.losses import LostData
from tensorpad.cli.pad_npy import pad_npy
from tensorpad.cli.pad_options import ImageSize, PadOptions, lengths, literal, target
from tensorpad.cli.text import printable
from tensorpad.core.errors import PadError, import_extra
from tensorpad.core.modes import check_mode
from tensorpad.core.placement import parse_align
from tensorpad.files import staged

_FILE_SUFFIXES = (".npy", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")


def _explained(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Keep the message of a parser's error, which older versions of click drop."""

    def read(text: str) -> Any:
        try:
            return parse(text)
        except PadError as error:
            raise click.BadParameter(str(error)) from error

    return read


def _names(text: str) -> str | list[str]:
    names = [name.strip() for name in text.split(",")]
    return names if len(names) > 1 else names[0]


@click.command()
@click.argument("sources", metavar="IN...", nargs=-1, required=True)
@click.argument("output", metavar="OUT")
@click.option(
    "--width", type=_explained(lengths), metavar="W", help="2, or 1,2, or [[1,2],[0,0]] per axis."
)
@click.option(
    "--to",
    type=_explained(target),
    metavar="SHAPE",
    help="A target: 480,640 or none,640 (height first), 640x480 (width first), or square.",
)
@click.option(
    "--multiple", type=_explained(lengths), metavar="N", help="Round lengths up to a multiple."
)
@click.option(
    "--mode",
    type=_names,
    metavar="M",
    default="constant",
    help="constant (default), edge, reflect, symmetric, wrap, empty, linear_ramp, maximum, "
    "minimum, mean or median; or one per axis, such as edge,wrap.",
)
@click.option(
    "--axes",
    type=_explained(literal),
    metavar="A",
    help="Default: all, or an image's height and width.",
)
@click.option("--fill", metavar="V", help="A number, one per channel, or a colour. Default: 0.")
@click.option(
    "--align",
    type=lambda text: _names(text.replace("centre", "center")),
    metavar="PLACE",
    help="Where --to and --multiple put the data: start (default), center or end.",
)
@click.option("--crop", is_flag=True, help="Let --to cut an axis that is too long.")
def command(sources: Sequence[str], output: str, **given: Any) -> None:
    """Pad .npy arrays and TIFF, PNG, JPEG, WebP or BMP images.

    OUT is a file, or a folder for several inputs. Give one of --width, --to and --multiple.
    In a list, height comes before width. Negative widths crop.
    """
    options = _checked(given)
    into_folder = len(sources) > 1 or os.path.isdir(output) or output.endswith(("/", os.sep))
    warn_of_leftovers(Path(output), into_folder)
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
        reading = f"; {options.sizes}" if isinstance(options.sizes, ImageSize) else ""
        click.echo(printable(f"{output}: {summary}{reading}"))
    if written < len(sources):
        raise click.exceptions.Exit(2)


def _checked(given: dict[str, Any]) -> PadOptions:
    """Check what does not depend on a file, so that a mistake is reported once."""
    if sum(given[name] is not None for name in ("width", "to", "multiple")) != 1:
        raise PadError("give one of --width, --to and --multiple")
    if isinstance(given["width"], ImageSize):
        raise PadError("a size such as 640x480 goes with --to; --width takes numbers, such as 1,2")
    if given["crop"] and given["to"] is None:
        raise PadError("--crop goes with --to; a negative --width crops by itself")
    if given["align"] and given["width"] is not None:
        raise PadError("--align goes with --to or --multiple")
    given["align"] = given["align"] or "start"
    options = PadOptions(**given)
    if isinstance(options.sizes, ImageSize) and 0 in options.sizes:
        raise PadError(f"{options.sizes}, and neither may be 0")
    for mode in _listed(options.mode):
        check_mode(mode)
    for align in _listed(options.align):
        parse_align(align, [0], 1)
    if options.fill is not None and "constant" not in _listed(options.mode):
        click.echo("Warning: only constant mode uses --fill", err=True)
        return dataclasses.replace(options, fill=None)
    return options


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
                warnings.simplefilter("ignore", DeprecationWarning)  # says nothing about the file
                if _identity(source) == _identity(destination):
                    warnings.simplefilter("error", LostData)
                with staged(destination) as path:
                    before, after = _pad_file(source, path, self.options, self._advance)
        except Exception as error:  # whatever one file does, the others are still padded
            self._say("Error", source, _reason(error, source))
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


def _reason(error: Exception, source: Path) -> str:
    if isinstance(error, LostData):
        return f"{error}, so it must not replace the input; write it to another file"
    if isinstance(error, MemoryError):
        return str(error) or "out of memory"
    if isinstance(error, OSError) and error.filename == str(source):
        return str(error.strerror)
    if isinstance(error, (PadError, OSError)):
        return str(error)
    return f"it cannot be padded ({type(error).__name__}: {error})"


def _pad_file(
    source: Path, destination: Path, options: PadOptions, report: Report
) -> tuple[Shape, Shape]:
    """Nothing stays open or mapped afterwards, since Windows could not then replace the file."""
    if source.exists() and not source.is_file():
        raise PadError("it is a folder; name its files" if source.is_dir() else "it is not a file")
    with source.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"PK") and zipfile.is_zipfile(source):
        raise PadError("it is a ZIP or .npz archive; unzip it, and pad the files inside")
    if start.startswith(MAGIC_PREFIX) or source.suffix.lower() == ".npy":
        return pad_npy(source, destination, options, report)
    for library in "PIL", "tifffile", "imagecodecs":
        import_extra(library, "image")
    from tensorpad.cli.images import pad_image

    return pad_image(source, start, destination, options, report)
