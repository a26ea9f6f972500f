"""Output files that appear only when they are complete."""

import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tensorpad.core.errors import PadError

_PREFIX = ".tensorpad-"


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
        stage = tempfile.TemporaryDirectory(prefix=_PREFIX, dir=destination.parent)
    except OSError as error:
        raise PadError(f"cannot write {given}: {error.strerror}") from error
    with stage as folder, ExitStack() as locks:
        with suppress(OSError):  # some network file systems have no locks
            locks.enter_context(_locked(Path(folder)))
        path = Path(folder, given.name)
        try:
            yield path
        except BaseException as error:
            _release_variables(error)
            raise
        if destination.exists() and path.is_dir() != is_empty_folder:
            kind = "a regular file" if is_empty_folder else "a folder"
            raise PadError(f"cannot write {given}: it is not {kind}")
        for companion in set(Path(folder).iterdir()) - {path}:
            _move(companion, destination.with_name(companion.name))
        _move(path, destination)


def leftovers(folder: Path) -> list[Path]:
    """Return the unfinished outputs that killed processes left in `folder`.

    A running process holds a lock on its own. Without locks, as on Windows, those are listed too.
    """
    found = []
    for stage in sorted(folder.glob(f"{_PREFIX}*/")):
        with suppress(OSError):  # its process has just finished
            if any(stage.iterdir()) and not _is_locked(stage):
                found.append(stage)
    return found


def copy_contents(source: Path, destination: Path) -> None:
    """Copy a file or folder without its permissions, so that a read-only one can be staged."""
    if not source.is_dir():
        shutil.copyfile(source, destination)
        return
    destination.mkdir()
    for entry in source.iterdir():
        copy_contents(entry, destination / entry.name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold a lock that the system releases when this process ends, however it ends."""
    descriptor = os.open(folder, os.O_RDONLY)  # Windows refuses this
    try:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _is_locked(folder: Path) -> bool:
    try:
        with _locked(folder):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


def _release_variables(error: BaseException | None) -> None:
    """A traceback keeps its memory maps alive, and Windows cannot delete a mapped file."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _move(path: Path, destination: Path) -> None:
    if destination.is_file():
        # Otherwise a power cut could lose the old contents without saving the new.
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        shutil.copymode(destination, path)
    elif path.is_dir() and destination.is_dir():
        destination.rmdir()  # Windows does not replace even an empty folder
    path.replace(destination)
