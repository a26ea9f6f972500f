"""Output files that appear only when they are complete."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorpad.core.errors import PadError


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a path to write to, and move it to `destination` if the block succeeds.

    The path has the destination's name, in a folder of its own. Files written beside it, such as
    a model's weights, move too. A folder may take the place of an empty one.
    """
    given, destination = destination, Path(os.path.realpath(destination))
    if not destination.parent.is_dir():
        raise PadError(f"cannot write {given}: {destination.parent} is not a folder")
    is_empty_folder = destination.is_dir() and not any(destination.iterdir())
    if destination.exists() and not destination.is_file() and not is_empty_folder:
        raise PadError(f"cannot write {given}: it is not a regular file")
    try:
        stage = tempfile.TemporaryDirectory(prefix=".tensorpad-", dir=destination.parent)
    except OSError as error:
        raise PadError(f"cannot write {given}: {error.strerror}") from error
    with stage as folder:
        path = Path(folder, given.name)
        yield path
        if destination.exists() and path.is_dir() != is_empty_folder:
            kind = "a regular file" if is_empty_folder else "a folder"
            raise PadError(f"cannot write {given}: it is not {kind}")
        for companion in set(Path(folder).iterdir()) - {path}:
            _move(companion, destination.with_name(companion.name))
        _move(path, destination)


def copy_contents(source: Path, destination: Path) -> None:
    """Copy a file or folder without its permissions, so that a read-only one can be staged."""
    if not source.is_dir():
        shutil.copyfile(source, destination)
        return
    destination.mkdir()
    for entry in source.iterdir():
        copy_contents(entry, destination / entry.name)


def _move(path: Path, destination: Path) -> None:
    if destination.is_file():
        # Otherwise a power cut could lose the old contents without saving the new.
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        shutil.copymode(destination, path)
    path.replace(destination)
